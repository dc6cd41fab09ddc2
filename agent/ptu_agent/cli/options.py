"""Options that several commands share, and what is done with them."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ptu_agent.errors import UserError


class TextOrJson(StrEnum):
    TEXT = "text"
    JSON = "json"


ConfigOption = Annotated[
    Path | None, typer.Option("--config", envvar="PTU_AGENT_CONFIG", help="YAML settings. None are needed.")
]
DemoOption = Annotated[bool, typer.Option("--demo", help="Read the demo's history in place of the real one.")]
OutputOption = Annotated[Path | None, typer.Option("--output", help="Write to this file in place of stdout.")]
TextOrJsonOption = Annotated[
    TextOrJson, typer.Option("--format", case_sensitive=False, help="For a terminal or a program.")
]
ModelOption = Annotated[str, typer.Option("--model", help="The model's name, such as gpt-5.2.")]
DeploymentTypeOption = Annotated[
    str, typer.Option("--deployment-type", help="global, data-zone, regional, or Azure's SKU name.")
]
LocationOption = Annotated[str, typer.Option("--location", help="The Azure region. Without it, US prices apply.")]

_FORMATS_BY_SUFFIX = {".html": "html", ".htm": "html", ".json": "json", ".csv": "csv"}


def check_range(option: str, value: float | None, lowest: float, highest: float, example: str) -> None:
    if value is not None and not lowest <= value <= highest:
        raise UserError(f"{option} is {value:g}: give a number from {lowest:,} to {highest:,}, such as {example}.")


def check_share(option: str, value: float | None) -> None:
    percent = value if value and 1 < value <= 100 else 50  # most likely a percentage, so show that one as a share
    check_range(option, value, 0, 1, f"{percent / 100:g} for {percent:g}%")


def format_of(output: Path | None) -> str | None:
    return _FORMATS_BY_SUFFIX.get(output.suffix.lower()) if output else None


def write_result(document: str, output: Path | None = None) -> None:
    """As UTF-8 in any locale, since few others have €, ≥ and every letter of a name."""
    content = (document.removesuffix("\n") + "\n").encode(errors="replace")
    try:
        if output:
            output.write_bytes(content)
        else:
            typer.echo(content, nl=False)
    except BrokenPipeError:
        raise  # Typer ends quietly on this, as after `| head`
    except OSError as error:
        remedy = "Check --output." if output else "Check where it is redirected."
        raise UserError(f"Cannot write {output or 'to stdout'}: {error.strerror}. {remedy}") from None
