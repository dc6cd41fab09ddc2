"""Reads the TOML files in `data/`."""

import tomllib
from pathlib import Path
from typing import TypeVar

import msgspec

T = TypeVar("T")


def read_data_file(name: str, shape: type[T]) -> T:
    with (Path(__file__).parent / "data" / name).open("rb") as file:
        return msgspec.convert(tomllib.load(file), shape)
