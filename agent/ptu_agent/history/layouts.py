"""Which columns a block holds, and in what order. Every block states its layout, so columns can be added freely."""

import zlib
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ptu_agent.history.block_codec import unpack
from ptu_domain.arrays import Floats
from ptu_domain.hourly_sums import Sum
from ptu_domain.minutes import Column


class Layout(NamedTuple):
    """The names of a block's rows, in lower case and separated by spaces."""

    minute_columns: str
    sum_columns: str

    @property
    def id(self) -> int:
        """Made from the names, so that blocks can still be read if damage takes the table of layouts."""
        return zlib.crc32("/".join(self).encode())


def _names(columns: Iterable[IntEnum]) -> str:
    return " ".join(column.name.lower() for column in columns)


CURRENT_LAYOUT = Layout(_names(Column), _names(Sum))


def unpack_minutes(layout: Layout, blobs: list[bytes], length: int, times: slice) -> Floats:
    """Return the `times` of blocks that each hold `length` minutes, as today's columns. One they lack is unknown."""
    return _unpack_as(CURRENT_LAYOUT.minute_columns, layout.minute_columns, blobs, length, times)


def has_current_sums(layout: Layout) -> bool:
    """Return whether the layout has all of today's sums. If not, they are worked out again from the minutes."""
    return layout == CURRENT_LAYOUT or set(CURRENT_LAYOUT.sum_columns.split()) <= set(layout.sum_columns.split())


def unpack_sums(layout: Layout, blobs: list[bytes], length: int, times: slice) -> Floats:
    """Return the `times` of hourly sums as today's columns. The layout must have them all: see `has_current_sums`."""
    return _unpack_as(CURRENT_LAYOUT.sum_columns, layout.sum_columns, blobs, length, times)


def _unpack_as(wanted_names: str, stored_names: str, blobs: list[bytes], length: int, times: slice) -> Floats:
    stored = stored_names.split()
    values = unpack(blobs, len(stored), length, times)
    if stored_names == wanted_names:
        return values
    rows, unknown = dict(zip(stored, values, strict=True)), np.full(values.shape[1:], np.nan)
    return np.array([rows.get(name, unknown) for name in wanted_names.split()])
