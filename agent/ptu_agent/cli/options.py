"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

ConfigOption = Annotated[
    Path | None, typer.Option("--config", envvar="PTU_AGENT_CONFIG", help="YAML settings. None are needed.")
]
DemoOption = Annotated[bool, typer.Option("--demo", help="Read the demo's history in place of the real one.")]


class TextOrJson(StrEnum):
    TEXT = "text"
    JSON = "json"
