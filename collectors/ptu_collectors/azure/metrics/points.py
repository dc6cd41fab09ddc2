"""From the bytes of one series to an array with a place for each minute."""

from datetime import UTC, datetime
from functools import cache, lru_cache
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from ptu_collectors.azure.spelling import parse_time

Values = NDArray[np.float64]

# A decoded minute is NaN where Azure gave no value, which for a count means no traffic. A value that was given but is
# no use must not read as that, so it is negative until `as_counts` or `as_readings` has been applied.
UNUSABLE = -1.0

SHORT_MINUTES = 60  # a poll is shorter than this, and a step of a backfill longer

_stamp_of = attrgetter("timeStamp")


def stamp(minute: int) -> str:
    return datetime.fromtimestamp(minute * 60, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class MinuteRange(dict[str, int]):
    """The minutes asked for, as the position of each timestamp. Only unusual spellings are ever parsed."""

    def __init__(self, start_minute: int, end_minute: int) -> None:
        self.start_minute = start_minute
        self.end_minute = end_minute
        self.minutes = end_minute - start_minute
        self.is_short = self.minutes <= SHORT_MINUTES
        times = np.arange(start_minute, end_minute).astype("datetime64[m]")
        self.stamps: list[str] = np.datetime_as_string(times, unit="s", timezone="UTC").tolist()
        super().__init__(zip(self.stamps, range(self.minutes), strict=True))

    def __missing__(self, text: str) -> int:
        minute, seconds = divmod(int(parse_time(text).timestamp()), 60)
        if seconds:
            raise ValueError("a point does not start on a minute")
        position = minute - self.start_minute
        if len(self) < 3 * self.minutes:
            self[text] = position
        return position


window_of = lru_cache(maxsize=4)(MinuteRange)


@cache
def _decoder(fields: tuple[str, ...], value_type: Any) -> msgspec.json.Decoder[list[Any]]:
    point = msgspec.defstruct("Point", [("timeStamp", str), *((name, value_type, None) for name in fields)], gc=False)
    return msgspec.json.Decoder(list[point])  # type: ignore[valid-type]


_NUMBER = float | None


def decode(data: msgspec.Raw, fields: tuple[str, ...], window: MinuteRange) -> list[Values]:
    """An array for each of `fields`, such as "total"."""
    try:
        points = _decoder(fields, _NUMBER).decode(data)
        columns = [np.fromiter(map(attrgetter(name), points), np.float64, len(points)) for name in fields]
    except msgspec.ValidationError:
        points = _decoder(fields, msgspec.Raw).decode(data)
        columns = [np.array([_lenient(getattr(point, name)) for point in points], np.float64) for name in fields]
    stamps = list(map(_stamp_of, points))
    if stamps == window.stamps:
        return columns
    positions = np.fromiter(map(window.__getitem__, stamps), np.int64, len(stamps))
    return [_place(column, positions, window.minutes) for column in columns]


def _lenient(value: msgspec.Raw | None) -> float | None:
    try:
        number: float | None = None if value is None else msgspec.json.decode(value, type=_NUMBER)
    except msgspec.ValidationError:  # "NaN", "Infinity" or out of range
        return UNUSABLE
    return number


def _place(column: Values, positions: NDArray[np.int64], minutes: int) -> Values:
    given = (positions >= 0) & (positions < minutes) & (column == column)
    column, positions = column[given], positions[given]
    placed = np.full(minutes, np.nan)
    placed[positions] = column
    placed[positions[placed[positions] != column]] = UNUSABLE  # one minute with two values
    return placed


def as_readings(values: Values) -> Values:
    """In place: NaN wherever there is no usable value."""
    values[values < 0] = np.nan
    return values


def as_counts(values: Values) -> Values:
    """In place: 0 where Azure gave no value, and NaN where it gave an unusable one."""
    values[values != values] = 0
    return as_readings(values)
