"""Reads the settings from the YAML file and the environment."""

import logging
import os
import re
from collections.abc import Hashable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from ptu_agent.config.problems import describe_problems
from ptu_agent.config.settings import Settings
from ptu_agent.config.values import respelled_date
from ptu_agent.errors import UserError

ENV_PREFIX = "PTU_AGENT_"
MAX_FILE_BYTES = 1_000_000
_MOST_ALIASES = 1_000
_DATE_KEYS = ("start", "end", "since", "retires")

logger = logging.getLogger(__name__)


def load_settings(path: Path | None) -> Settings:
    given = _read_file(path) if path else {}
    variables = _apply_environment(given)
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        raise UserError(describe_problems(error, path, variables)) from None


class _Loader(yaml.SafeLoader):
    """Folds the case of keys, and refuses a repeated one, where YAML would silently keep the last."""

    _aliases = 0

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        if self.check_event(yaml.AliasEvent):
            self._aliases += 1
            if self._aliases > _MOST_ALIASES:
                raise yaml.MarkedYAMLError(problem=f"there are over {_MOST_ALIASES:,} aliases")
        return super().compose_node(parent, index)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode):
                key.value = key.value.lower()
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"`{key.value}` is set twice", problem_mark=key.start_mark)
                seen.add(key.value)
                if key.value in _DATE_KEYS and isinstance(value, yaml.ScalarNode):
                    value.value = respelled_date(value.value)
        return super().construct_mapping(node, deep)


# Dates stay text, so that one that does not exist is reported under its key like any other bad value.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
# YAML would read 8:00 in base 60 and 010 in base 8.
_Loader.add_constructor(
    "tag:yaml.org,2002:int",
    lambda _, node: int(node.value) if re.fullmatch("-?(0|[1-9][0-9]{0,17})", node.value) else node.value,
)


def _read_file(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read the config file {path}: {error.strerror}. Check --config.") from None
    if len(content) > MAX_FILE_BYTES:
        raise UserError(f"{path} is over {MAX_FILE_BYTES:,} bytes, too large for a config file. Check --config.")
    given = _parse(content, str(path))
    if not isinstance(given, dict | None):
        raise UserError(f"{path} must hold `key: value` lines, such as `backfill: 30d`.")
    return given or {}


def _parse(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a secret.
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(
            f"{origin}{line}: {error.problem}. Correct the YAML: use plain spaces, not tabs or non-breaking ones."
        ) from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise UserError(f"{origin} cannot be read as YAML. Save it as plain UTF-8 text.") from None


def _apply_environment(given: dict[str, Any]) -> dict[tuple[str, ...], str]:
    """Lay the variables over `given`, and say which variable set which key."""
    variables = {}
    for name, text in sorted(os.environ.items()):
        if not name.startswith(ENV_PREFIX) or not text:
            continue
        keys = tuple(name.removeprefix(ENV_PREFIX).lower().split("__"))
        if keys[0] not in Settings.model_fields:
            # Not an error: Kubernetes sets PTU_AGENT_PORT and the like for a service named ptu-agent.
            for meant in get_close_matches(keys[0], Settings.model_fields, n=1, cutoff=0.8):
                logger.warning("%s is not a setting. Did you mean %s%s?", name, ENV_PREFIX, meant.upper())
            continue
        section = given
        for key in keys[:-1]:
            if not isinstance(section.get(key), dict):
                section[key] = {}
            section = section[key]
        is_collection = text.lstrip().startswith(("[", "{")) and keys[-1] not in ("listen", "token", "password")
        section[keys[-1]] = _parse(text, name) if is_collection else text
        variables[keys] = name
    return variables
