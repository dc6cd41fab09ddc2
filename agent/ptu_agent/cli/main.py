"""`ptu-agent`: the entry point."""

import sys

import typer

from ptu_agent.errors import UserError

app = typer.Typer(
    help="Is your Azure provisioned throughput paying for itself?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # rich tracebacks print local variables, which may hold a secret
    rich_markup_mode=None,
)


@app.callback()
def _options() -> None:
    pass


def main() -> None:
    try:
        app(prog_name="ptu-agent")
    except UserError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
