"""Converts a column of dates, epoch numbers or offsets to seconds."""

import re
from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from ptu_agent.files.traffic import limits
from ptu_agent.files.traffic.numbers import TextColumn, is_number, read_numbers
from ptu_agent.files.traffic.options import DateOrder, DecimalMark, ReadOptions, TimeUnit
from ptu_agent.files.traffic.series import ReadingNotes
from ptu_domain.arrays import Floats

_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001 - wall-clock times are counted from it, and given a zone afterwards
_DAY_SECONDS = 86_400
_PLAUSIBLE_SECONDS = (1e9, 4e9)  # 2001 to 2096
_PLAUSIBLE_SERIAL_DAYS = (43_831, 55_153)  # 2020 to 2050, as spreadsheets count
_SERIAL_DAY_OF_EPOCH = 25_569
_UNITS = {  # the seconds in each unit, and the endings of a column's name that indicate it
    TimeUnit.MILLISECONDS: (0.001, "ms|msecs?|millis(?:econds?)?"),
    TimeUnit.SECONDS: (1, r"(?:\b|offset|time|elapsed)sec(?:ond)?s?|\bs"),
    TimeUnit.MINUTES: (60, "min|minutes?"),
    TimeUnit.HOURS: (3600, r"\bh|hours?"),
    TimeUnit.DAYS: (_DAY_SECONDS, "days?"),
}
_CLOCK = re.compile(
    r"(?<![\d:+])T?(\d\d?):([0-5]\d)(?::([0-5]\d)(?:[.,]\d+)?)?\s*(?:([ap])\.?m\.?)?"
    r"\s*(z|utc|gmt)?\s*(?:([+-])(\d\d):?(\d\d)?)?$",
    re.IGNORECASE,
)
_CHARACTERS_BEFORE_COLON = 4  # what _CLOCK may look at before the colon: the hour, a T and one more
_YEAR_LAST = re.compile(r"(\d\d?)([./-]) ?(\d\d?)\2 ?(\d\d|\d{4})\.?")
_COMPACT_DATE = re.compile(r"20[2-4]\d(?:0[1-9]|1[0-2])[0-3]\d(?:[0-2]\d(?:[0-5]\d){0,2})?")
_NOT_A_TIME = (
    "is not a date and time. Write it like 2026-11-30 14:05, or name another column with --column timestamp=NAME."
)


class Times(NamedTuple):
    seconds: Floats
    dated: bool
    repeated: list[tuple[float, float]]  # periods whose local times occurred twice, because the clocks went back


def read_times(column: TextColumn, mark: DecimalMark, options: ReadOptions, notes: ReadingNotes) -> Times:
    ends = column.cells[0], column.cells[-1]
    if not options.time_unit and all(_COMPACT_DATE.fullmatch(cell) for cell in ends):
        digits = [cell.ljust(14, "0") for cell in column.cells.tolist()]
        column = column._replace(cells=np.array([f"{cell[:8]}T{cell[8:]}" for cell in digits], column.cells.dtype))
    elif is_number(ends[0]):
        return _from_numbers(column, read_numbers(column, mark), options, notes)
    wall_seconds, offsets = _from_text(column, options.date_order)
    _check_range(column, wall_seconds, *_PLAUSIBLE_SECONDS, "is too far from today. Correct the date.")
    return _with_zone(wall_seconds, offsets, options.zone, notes)


def _check_range(column: TextColumn, values: Floats, lowest: float, highest: float, problem: str) -> None:
    if not (inside := (values >= lowest) & (values <= highest)).all():
        raise column.error(inside.argmin(), problem)


def _from_numbers(column: TextColumn, numbers: Floats, options: ReadOptions, notes: ReadingNotes) -> Times:
    """Read numbers as Unix times, as offsets or as spreadsheet day numbers, whichever fits first."""
    _check_range(column, numbers, 0, 1e19, "is not a time. Correct the cell or remove the row.")
    name = re.sub(r"[\W_]+", " ", column.name.casefold()).strip()
    unit = options.time_unit or next((u for u, (_, end) in _UNITS.items() if re.search(f"(?:{end})$", name)), None)
    lowest, highest = _PLAUSIBLE_SECONDS
    scales = [_UNITS[options.time_unit][0]] if options.time_unit else [1, 1e-3, 1e-6, 1e-9]
    for scale in scales:
        if lowest <= numbers.min() * scale <= highest:
            limits.check_span(float(np.ptp(numbers)) * scale)
            notes.understood.append("Times count from the Unix epoch.")
            return Times((numbers * scale).round(3), dated=True, repeated=[])
    if unit:
        _check_range(
            column, numbers * _UNITS[unit][0], 0, highest, f"is too large for an offset in {unit}. Check --time-unit."
        )
        notes.understood.append(f"Times are offsets in {unit}.")
        return Times((numbers * _UNITS[unit][0]).round(3), dated=False, repeated=[])
    _check_range(
        column, numbers, *_PLAUSIBLE_SERIAL_DAYS, "is not a date. For an offset, give --time-unit ms, s, min, h or d."
    )
    notes.understood.append("Times are spreadsheet day numbers.")
    wall_seconds = ((numbers - _SERIAL_DAY_OF_EPOCH) * _DAY_SECONDS).round()
    return _with_zone(wall_seconds, np.full_like(wall_seconds, np.nan), options.zone, notes)


def _from_text(column: TextColumn, order: DateOrder | None) -> tuple[Floats, Floats]:
    """Return each row's wall-clock time in seconds, and its offset from UTC, which is NaN if the row states none."""
    wall_seconds, offsets = np.zeros(len(column.cells)), np.full(len(column.cells), np.nan)
    days: dict[str, list[int]] = defaultdict(list)  # the rows of each day that is not written the ISO way
    read_clock = lru_cache(_DAY_SECONDS)(_read_clock)  # a long log repeats each time of day
    for row, cell in enumerate(column.cells):
        try:
            moment = datetime.fromisoformat(cell)
        except ValueError:
            if (clock := read_clock(cell[max(cell.find(":") - _CHARACTERS_BEFORE_COLON, 0) :])) is None:
                raise column.error(row, _NOT_A_TIME) from None
            length, wall_seconds[row], offsets[row] = clock
            days[cell[: len(cell) - length].rstrip(", ")].append(row)
            if len(days) > 4 * limits.MAX_SPAN_DAYS:
                raise column.error(row, _NOT_A_TIME) from None
            continue
        if (offset := moment.utcoffset()) is None:
            wall_seconds[row] = (moment - _EPOCH).total_seconds()
        else:
            offsets[row] = offset_seconds = offset.total_seconds()
            wall_seconds[row] = moment.timestamp() + offset_seconds

    order = order or _find_date_order(column, days)
    for day, rows in days.items():
        if (parsed := _parse_day(day, order)) is None:
            raise column.error(rows[0], _NOT_A_TIME)
        wall_seconds[rows] += (parsed - _EPOCH.date()).days * _DAY_SECONDS
    return wall_seconds, offsets


def _read_clock(ending: str) -> tuple[int, float, float] | None:
    """Parse the time of day at the end of a cell.

    Return its length in characters, its seconds since midnight and its offset from UTC, or None if the hour is
    impossible.
    """
    if not (clock := _CLOCK.search(ending)):
        return 0, 0, np.nan
    hours, minutes, seconds, am_or_pm, utc, sign, offset_hours, offset_minutes = clock.groups("")
    if int(hours) > (12 if am_or_pm else 24):
        return None
    hour = int(hours)
    if am_or_pm:
        hour = hour % 12 + (12 if am_or_pm in "pP" else 0)
    offset = 0 if utc else np.nan
    if sign:
        offset = int(sign + "1") * (int(offset_hours) * 3600 + int(offset_minutes or 0) * 60)
    return len(clock[0]), hour * 3600 + int(minutes) * 60 + int(seconds or 0), offset


def _find_date_order(column: TextColumn, days: dict[str, list[int]]) -> DateOrder:
    ambiguous_row = None
    for day, rows in days.items():
        if parts := _YEAR_LAST.fullmatch(day):
            if int(parts[3]) > 12:
                return DateOrder.MONTH_FIRST
            if int(parts[1]) > 12 or parts[2] == ".":
                return DateOrder.DAY_FIRST
            if ambiguous_row is None and int(parts[1]) != int(parts[3]):
                ambiguous_row = rows[0]
    if ambiguous_row is not None:
        raise column.error(ambiguous_row, "may start with the day or the month. Give --date-order dmy or mdy.")
    return DateOrder.DAY_FIRST  # every date reads the same in either order


def _parse_day(text: str, order: DateOrder) -> date | None:
    """Return the date, or None unless the text gives a year, a month and a day, and nothing more."""
    from dateutil import parser

    try:
        if parts := _YEAR_LAST.fullmatch(text):
            day, month = (parts[1], parts[3]) if order is DateOrder.DAY_FIRST else (parts[3], parts[1])
            return date(2000 + int(parts[4]) if len(parts[4]) == 2 else int(parts[4]), int(month), int(day))
        # The parser fills in what is missing from a default, so two defaults agree only on a whole date.
        first, second = (parser.parse(text[:100], default=_EPOCH + timedelta(days), ignoretz=True) for days in (0, 425))
    except (ValueError, ArithmeticError):
        return None
    return first.date() if first == second and ":" not in text and first.time() == _EPOCH.time() else None


def _with_zone(wall_seconds: Floats, offsets: Floats, zone: ZoneInfo | None, notes: ReadingNotes) -> Times:
    """Convert wall-clock times to UTC, using `zone` for the rows that state no offset."""
    limits.check_span(float(np.ptp(wall_seconds)))
    local = np.isnan(offsets)
    if not local.any():
        return Times(wall_seconds - offsets, dated=True, repeated=[])
    notes.understood.append(f"Times without a zone are taken as {zone or 'UTC'}.")
    if zone is None:
        return Times(wall_seconds - np.nan_to_num(offsets), dated=True, repeated=[])

    # Clocks change only on a quarter of an hour, so one look-up serves all the rows in it.
    quarters, quarter_of_row = np.unique(wall_seconds[local] // 900 * 900, return_inverse=True)
    moments = [datetime.fromtimestamp(quarter, UTC).replace(tzinfo=zone) for quarter in quarters]
    early, late = (np.array([moment.replace(fold=fold).timestamp() for moment in moments]) for fold in (0, 1))
    offsets[local] = (quarters - early)[quarter_of_row]
    repeated = [(start, end + 900) for start, end in zip(early, late, strict=True) if start < end]
    return Times(wall_seconds - offsets, dated=True, repeated=repeated)
