"""`ptu-agent check`: shows what the Azure identity can read, and which roles it lacks."""

from pathlib import Path
from typing import Annotated

import typer

from ptu_agent.cli.options import ConfigOption, write_result

BundleOption = Annotated[
    Path | None, typer.Option("--bundle", help="Also write the results as JSON, with names and ids replaced.")
]


def check(config: ConfigOption = None, bundle: BundleOption = None) -> None:
    """Show what the Azure identity can read, and what it lacks."""
    from contextlib import closing

    from ptu_agent.cli.startup import configure
    from ptu_agent.providers.azure.check.bundle import bundle_text
    from ptu_agent.providers.azure.check.names import RealNames
    from ptu_agent.providers.azure.check.review import review
    from ptu_agent.providers.azure.check.survey import survey
    from ptu_agent.providers.azure.provider import connect
    from ptu_agent.views.terminal.check import check_text

    settings = configure(config)
    with closing(connect(settings.azure)) as azure:
        observations = survey(azure, settings)
    result = review(observations, settings, RealNames())
    write_result(check_text(result))
    if bundle:
        write_result(bundle_text(observations, settings), bundle, "--bundle")
        typer.echo(f"Wrote {bundle}. Names and ids are replaced; read it before you share it.", err=True)
    raise typer.Exit(0 if result.is_ready else 1)
