"""Sums a file's rows into intervals of equal length.

A file is either a table, with a row for each interval, or a log, with a row for each request. The spacing of the rows
tells which. It matters where rows are missing: in a log there was no traffic, but in a table it is unknown.
"""

import numpy as np
from numpy.typing import NDArray

from ptu_agent.errors import UserError
from ptu_agent.files.traffic import limits
from ptu_agent.files.traffic.options import EmptyAs, ReadOptions, Role
from ptu_agent.files.traffic.rows import TrafficRows
from ptu_agent.files.traffic.series import Counts, ReadingNotes, by_category
from ptu_domain.arrays import Floats
from ptu_domain.traffic import RecordedTraffic

Slots = NDArray[np.int64]  # the interval that each row falls in

# How far a row may be from its expected time, as a share of the interval. A scheduled export runs seconds late, and a
# day may have 23 hours.
_MAX_JITTER_RATIO = 0.05
# A run of widely spaced rows suggests that the interval changes, if the run is long and its rows hold more tokens.
_MIN_RUN_ROWS = 6
_COARSER_ROW_FACTOR = 1.5  # times the usual row's tokens


def to_traffic(rows: TrafficRows, options: ReadOptions, notes: ReadingNotes) -> RecordedTraffic:
    seconds = rows.times.seconds
    limits.check_span(float(np.ptp(seconds)))
    table_minutes = options.interval_minutes or _table_interval_minutes(rows)
    minutes = table_minutes or 1
    if table_minutes and not options.interval_minutes:
        start_minute = round(seconds.min() / 60)
        slots = ((seconds - seconds.min()) / (minutes * 60)).round().astype(np.int64)
        if options.empty_as is None:
            _refuse_mixed_intervals(rows, slots, minutes)
        _check_table(rows, slots, options, notes)
    else:
        start_minute = int(seconds.min() // 60)
        slots = (seconds // 60 - start_minute).astype(np.int64) // minutes

    if table_minutes:
        notes.understood.append(f"A table of {len(slots):,} rows, each counted in its {minutes:,}-minute interval.")
        counts = _sum_table(rows.counts, slots, options)
    else:
        notes.understood.append(f"A log of {len(slots):,} requests, summed per minute. A minute with none is idle.")
        counts = _sum_log(rows, slots, notes)
    _blank_repeated_hours(counts, rows, start_minute, minutes, notes)
    return RecordedTraffic(
        start_minute=start_minute,
        dated=rows.times.dated,
        interval_minutes=minutes,
        tokens=by_category(counts),
        cache_known=Role.CACHED in counts,
    )


def _table_interval_minutes(rows: TrafficRows) -> int | None:
    """Return the usual spacing of the rows, or None if their times are irregular, as in a log of requests."""
    seconds = rows.times.seconds
    distinct = np.unique(seconds)
    if len(distinct) == 1:
        raise UserError(
            "All rows have the same time, so the length of time is unknown. Give it with --interval MINUTES."
        )
    spacings, occurrences = np.unique((np.diff(distinct) / 60).round(), return_counts=True)
    minutes = int(spacings[occurrences.argmax()])
    if not minutes:
        return None
    position = (seconds - distinct[0]) / (minutes * 60)
    on_whole_minutes = not ((seconds - distinct[0]) % 60).any()
    off_grid = np.abs(position - position.round()) > _MAX_JITTER_RATIO
    if not off_grid.any():
        return minutes
    if (
        on_whole_minutes
        or rows.has_request_counts
        or (len(distinct) > 10 and occurrences.max() > 0.8 * occurrences.sum())
    ):
        raise UserError(
            f"Most rows are {minutes:,} minutes apart, but line {rows.lines[off_grid.argmax()]} is out of step. Give "
            "--interval MINUTES to sum rows into intervals, or --interval 1 --empty-as idle if each row is a request."
        )
    return None


def _refuse_mixed_intervals(rows: TrafficRows, slots: Slots, minutes: int) -> None:
    """Raise a `UserError` if part of the table has a longer interval than the rest.

    Hourly rows among one-minute rows would otherwise look like bursts of 60 times the demand, with gaps between them.
    """
    filled = np.unique(slots)
    steps, tokens = np.diff(filled), _sum_by_slot(slots, np.nan_to_num(rows.counts[Role.INPUT]))[filled[:-1]]
    run_edges = np.concatenate(([0], np.flatnonzero(np.diff(steps)) + 1, [len(steps)]))
    usual_tokens = np.mean(tokens[steps == 1]) if (steps == 1).any() else np.inf
    for run in np.flatnonzero((np.diff(run_edges) >= _MIN_RUN_ROWS) & (steps[run_edges[:-1]] > 1)):
        start, end = run_edges[run : run + 2]
        if np.median(tokens[start:end]) > usual_tokens * max(_COARSER_ROW_FACTOR, steps[start] / 4):
            wider_minutes = steps[start] * minutes
            line = rows.lines[(slots == filled[start]).argmax()]
            raise UserError(
                f"Most rows are {minutes:,} minutes apart, but from line {line} they are {wider_minutes:,}. "
                f"If the interval changes there, give --interval {wider_minutes}. "
                "If rows are missing, give --empty-as idle or unknown."
            )


def _check_table(rows: TrafficRows, slots: Slots, options: ReadOptions, notes: ReadingNotes) -> None:
    """Raise a `UserError` if the table repeats a row, or has gaps that may or may not be idle time."""
    rows_per_slot = np.bincount(slots)
    filled = rows_per_slot[rows_per_slot > 0]
    uneven = filled.min() < filled.max()
    missing = len(rows_per_slot) - len(filled)
    might_be_log = missing and not rows.has_request_counts and np.median(filled) > 1 and uneven
    if options.empty_as is None and (might_be_log or missing > len(filled)):
        raise UserError(
            f"{missing:,} of {len(rows_per_slot):,} intervals have no row. If nothing was asked in them, as in a "
            "request log, give --empty-as idle. If they were not recorded, give --empty-as unknown."
        )
    if filled.max() == 1:
        return

    busy = rows.counts[Role.INPUT] > 0
    for start, end in rows.times.repeated:
        busy &= (rows.times.seconds < start) | (rows.times.seconds >= end)
    order = np.argsort(rows.fingerprints[busy], kind="stable")
    if (same := np.flatnonzero(np.diff(rows.fingerprints[busy][order]) == 0)).size:
        first, second = min(rows.lines[busy][order][at : at + 2].tolist() for at in same[:1000])
        raise UserError(
            f"Line {second} repeats line {first}, as when two exports overlap. Remove the repeats or, to add up all "
            "rows, give --interval MINUTES, with --empty-as idle if each row is a request."
        )
    notes.understood.append(f"Rows that share a time are added up: up to {filled.max():,} of them.")
    if uneven:
        notes.warnings.append(
            f"Intervals have from {filled.min():,} to {filled.max():,} rows. "
            "If rows are lost or counted twice, demand is wrong by that much."
        )


def _sum_table(counts: Counts, slots: Slots, options: ReadOptions) -> Counts:
    if options.empty_as is EmptyAs.IDLE:
        return {role: _sum_by_slot(slots, np.nan_to_num(values)) for role, values in counts.items()}
    missing = np.bincount(slots) == 0
    return {role: np.where(missing, np.nan, _sum_by_slot(slots, values)) for role, values in counts.items()}


def _sum_log(rows: TrafficRows, slots: Slots, notes: ReadingNotes) -> Counts:
    """Return a log's token counts for each minute.

    A request without counts is left out with a warning, so that one failed request does not make its whole minute
    unknown.
    """
    uncounted = np.isnan(rows.counts[Role.INPUT] + rows.counts[Role.OUTPUT])
    if uncounted.any():
        notes.warnings.append(
            f"Requests without token counts are left out: {uncounted.sum():,}, the first on line "
            f"{rows.lines[uncounted.argmax()]}. Demand is at least what is shown."
        )
    for role, values in rows.counts.items():
        if blank := np.count_nonzero(np.isnan(values) & ~uncounted):
            notes.warnings.append(f"Requests with a blank {role} count as plain input: {blank:,}.")
    return {role: _sum_by_slot(slots, np.where(uncounted, 0, np.nan_to_num(v))) for role, v in rows.counts.items()}


def _sum_by_slot(slots: Slots, values: Floats) -> Floats:
    return np.bincount(slots, weights=values).astype(np.float64)


def _blank_repeated_hours(
    counts: Counts, rows: TrafficRows, start_minute: int, minutes: int, notes: ReadingNotes
) -> None:
    """Mark as unknown the intervals whose local times occurred twice because the clocks went back."""
    starts = (start_minute + np.arange(len(counts[Role.INPUT])) * minutes) * 60
    for start, end in rows.times.repeated:
        counts[Role.INPUT][(starts >= start) & (starts < end)] = np.nan
    if rows.times.repeated:
        notes.warnings.append("Clocks went back, so one hour's times occur twice. Both hours are left out.")
