"""Axes and SVG paths. Paths use small whole numbers and relative moves, which keeps a thousand charts mailable."""

import math
from collections.abc import Callable, Sequence
from datetime import timedelta
from itertools import groupby
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo

import numpy as np

from ptu_domain.arrays import Floats
from ptu_domain.periods import DAY, HOUR, Period
from ptu_domain.weeks import local_time, midnight

HEIGHT = 160  # of every plot, in its own units
_MOST_TIME_TICKS = 7

Levels = Sequence[int | None]  # down from the top of the plot; None is a gap


class Tick(NamedTuple):
    percent: float  # from the left, or from the top
    label: str


class Scale(NamedTuple):
    low: float
    high: float
    step: float

    @classmethod
    def holding(cls, low: float, high: float, parts: int = 4) -> Self:
        """Out to round numbers, which are whole ones."""
        rough = max((high - low) / parts, 1)
        power = 10 ** math.floor(math.log10(rough))
        step = next(
            factor * power for factor in (1, 2, 2.5, 5, 10) if factor * power >= rough and factor * power % 1 == 0
        )
        first = math.floor(low / step) * step
        return cls(first, max(math.ceil(high / step) * step, first + step), step)

    def percent(self, value: float) -> float:
        return round(100 * float(value - self.low) / (self.high - self.low), 1)

    def levels(self, values: Floats) -> Levels:
        down = np.round(HEIGHT * (self.high - values) / (self.high - self.low))
        return [None if math.isnan(level) else int(level) for level in down.tolist()]

    def ticks(self, label: Callable[[float], str], *, from_top: bool) -> list[Tick]:
        values = [self.low + self.step * n for n in range(round((self.high - self.low) / self.step) + 1)]
        return [Tick(self.percent(self.low + self.high - v if from_top else v), label(v)) for v in values]


def steps(levels: Levels, *, filled: bool) -> str:
    """A level for each column. The pen lifts at a gap."""
    parts, x, pen = [], 0, None
    floor = f"V{HEIGHT}z" if filled else ""
    for level, run in groupby(levels):
        width = len(list(run))
        if level is None:
            parts.append("" if pen is None else floor)
        elif pen is None:
            parts.append(f"M{x} {HEIGHT}V{level}h{width}" if filled else f"M{x} {level}h{width}")
        else:
            parts.append(f"v{level - pen}h{width}")
        x, pen = x + width, level
    return "".join(parts) + ("" if pen is None else floor)


def bands(marked: Sequence[bool]) -> str:
    """The full height of each marked column."""
    return steps([0 if is_marked else None for is_marked in marked], filled=True)


def cells_by_shade(shades: Sequence[Sequence[int]]) -> dict[int, str]:
    """For each shade, strokes through the middle of its cells."""
    paths: dict[int, str] = {}
    for y, row in enumerate(shades):
        x = 0
        for shade, run in groupby(row):
            width = len(list(run))
            paths[shade] = f"{paths.get(shade, '')}M{x} {y}h{width}"
            x += width
    return paths


def time_ticks(period: Period, zone: ZoneInfo, *, dated: bool) -> list[Tick]:
    """Undated traffic counts from its own zero, which stands in for the epoch."""
    if period.minutes <= 2 * DAY:
        step = next(s for s in (15, HOUR, 4 * HOUR, 8 * HOUR) if period.minutes <= s * _MOST_TIME_TICKS)
        times = {quarter.start: local_time(quarter.start, zone) for quarter in period.split(15)}
        marks = {at: f"{time:%H:%M}" for at, time in times.items() if (time.hour * HOUR + time.minute) % step == 0}
    else:
        first, count = local_time(period.start, zone).date(), round(period.minutes / DAY)
        stride = math.ceil(count / _MOST_TIME_TICKS)
        days = [first + timedelta(n) for n in range(midnight(first, zone) < period.start, count + 1, stride)]
        marks = {midnight(day, zone): f"{day:%a} {day.day}" if stride == 1 else f"{day.day} {day:%b}" for day in days}
        marks = marks if dated else {at: f"day {at // DAY + 1}" for at in marks}
    ticks = [Tick(round(100 * (at - period.start) / period.minutes, 1), label) for at, label in marks.items()]
    return [tick for tick in ticks if tick.percent < 94]  # a label needs room on its right
