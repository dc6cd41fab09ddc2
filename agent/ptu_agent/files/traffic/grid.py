"""Puts rows on an even grid, having told a table of intervals from a log of requests.

The difference matters where rows are missing: a log shows that nothing was asked, but a table only has a gap.
"""

import numpy as np
from numpy.typing import NDArray

from ptu_agent.errors import UserError
from ptu_agent.files.traffic import limits
from ptu_agent.files.traffic.options import EmptyAs, ReadOptions, Role
from ptu_agent.files.traffic.records import Records
from ptu_agent.files.traffic.series import Counts, Remarks, by_category
from ptu_domain.arrays import Floats
from ptu_domain.traffic import RecordedTraffic

Slots = NDArray[np.int64]  # the interval that each row falls in

_JITTER = 0.05  # of an interval: a scheduled export runs seconds late, and a day may have 23 hours
_LONG_RUN = 6  # rows
_COARSER_ROW = 1.5  # times the usual row's tokens


def to_traffic(records: Records, options: ReadOptions, remarks: Remarks) -> RecordedTraffic:
    seconds = records.times.seconds
    limits.check_span(float(np.ptp(seconds)))
    table_minutes = options.interval_minutes or _table_interval_minutes(records)
    minutes = table_minutes or 1
    if table_minutes and not options.interval_minutes:
        start_minute = round(seconds.min() / 60)
        slots = ((seconds - seconds.min()) / (minutes * 60)).round().astype(np.int64)
        if options.empty_as is None:
            _check_one_interval(records, slots, minutes)
        _check_table(records, slots, options, remarks)
    else:
        start_minute = int(seconds.min() // 60)
        slots = (seconds // 60 - start_minute).astype(np.int64) // minutes

    if table_minutes:
        remarks.understood.append(f"A table of {len(slots):,} rows, each counted in its {minutes:,}-minute interval.")
        counts = _sum_table(records.counts, slots, options)
    else:
        remarks.understood.append(f"A log of {len(slots):,} requests, summed per minute. A minute with none is idle.")
        counts = _sum_log(records, slots, remarks)
    _blank_repeated_hours(counts, records, start_minute, minutes, remarks)
    return RecordedTraffic(
        start_minute=start_minute,
        dated=records.times.dated,
        interval_minutes=minutes,
        tokens=by_category(counts),
        cache_known=Role.CACHED in counts,
    )


def _table_interval_minutes(records: Records) -> int | None:
    """The usual spacing of the rows, or None where they come at any moment, as requests do."""
    seconds = records.times.seconds
    distinct = np.unique(seconds)
    if len(distinct) == 1:
        raise UserError(
            "All rows have the same time, so the length of time is unknown. Give it with --interval MINUTES."
        )
    spacings, uses = np.unique((np.diff(distinct) / 60).round(), return_counts=True)
    minutes = int(spacings[uses.argmax()])
    if not minutes:
        return None
    position = (seconds - distinct[0]) / (minutes * 60)
    on_whole_minutes = not ((seconds - distinct[0]) % 60).any()
    astray = np.abs(position - position.round()) > _JITTER
    if not astray.any():
        return minutes
    if on_whole_minutes or records.counts_requests or (len(distinct) > 10 and uses.max() > 0.8 * uses.sum()):
        raise UserError(
            f"Most rows are {minutes:,} minutes apart, but line {records.lines[astray.argmax()]} is out of step. Give "
            "--interval MINUTES to sum rows into intervals, or --interval 1 --empty-as idle if each row is a request."
        )
    return None


def _check_one_interval(records: Records, slots: Slots, minutes: int) -> None:
    """Hourly rows among one-minute ones would pass for bursts of 60 times the demand, with gaps between them."""
    filled = np.unique(slots)
    steps, tokens = np.diff(filled), _sum(slots, np.nan_to_num(records.counts[Role.INPUT]))[filled[:-1]]
    edges = np.concatenate(([0], np.flatnonzero(np.diff(steps)) + 1, [len(steps)]))
    usual = np.mean(tokens[steps == 1]) if (steps == 1).any() else np.inf
    for run in np.flatnonzero((np.diff(edges) >= _LONG_RUN) & (steps[edges[:-1]] > 1)):
        start, end = edges[run : run + 2]
        if np.median(tokens[start:end]) > usual * max(_COARSER_ROW, steps[start] / 4):
            wider, line = steps[start] * minutes, records.lines[(slots == filled[start]).argmax()]
            raise UserError(
                f"Most rows are {minutes:,} minutes apart, but from line {line} they are {wider:,}. If the interval "
                f"changes there, give --interval {wider}. If rows are missing, give --empty-as idle or unknown."
            )


def _check_table(records: Records, slots: Slots, options: ReadOptions, remarks: Remarks) -> None:
    rows_per_slot = np.bincount(slots)
    filled = rows_per_slot[rows_per_slot > 0]
    uneven = filled.min() < filled.max()
    missing = len(rows_per_slot) - len(filled)
    might_be_log = missing and not records.counts_requests and np.median(filled) > 1 and uneven
    if options.empty_as is None and (might_be_log or missing > len(filled)):
        raise UserError(
            f"{missing:,} of {len(rows_per_slot):,} intervals have no row. If nothing was asked in them, as in a "
            "request log, give --empty-as idle. If they were not recorded, give --empty-as unknown."
        )
    if filled.max() == 1:
        return

    busy = records.counts[Role.INPUT] > 0
    for start, end in records.times.repeated:
        busy &= (records.times.seconds < start) | (records.times.seconds >= end)
    order = np.argsort(records.fingerprints[busy], kind="stable")
    if (same := np.flatnonzero(np.diff(records.fingerprints[busy][order]) == 0)).size:
        first, second = min(records.lines[busy][order][at : at + 2].tolist() for at in same[:1000])
        raise UserError(
            f"Line {second} repeats line {first}, as when two exports overlap. Remove the repeats or, to add up all "
            "rows, give --interval MINUTES, with --empty-as idle if each row is a request."
        )
    remarks.understood.append(f"Rows that share a time are added up: up to {filled.max():,} of them.")
    if uneven:
        remarks.warnings.append(
            f"Intervals have from {filled.min():,} to {filled.max():,} rows. "
            "If rows are lost or counted twice, demand is wrong by that much."
        )


def _sum_table(counts: Counts, slots: Slots, options: ReadOptions) -> Counts:
    if options.empty_as is EmptyAs.IDLE:
        return {role: _sum(slots, np.nan_to_num(values)) for role, values in counts.items()}
    missing = np.bincount(slots) == 0
    return {role: np.where(missing, np.nan, _sum(slots, values)) for role, values in counts.items()}


def _sum_log(records: Records, slots: Slots, remarks: Remarks) -> Counts:
    """One failed request without counts must not turn a minute of a thousand others into a gap."""
    uncounted = np.isnan(records.counts[Role.INPUT] + records.counts[Role.OUTPUT])
    if uncounted.any():
        remarks.warnings.append(
            f"Requests without token counts are left out: {uncounted.sum():,}, the first on line "
            f"{records.lines[uncounted.argmax()]}. Demand is at least what is shown."
        )
    for role, values in records.counts.items():
        if blank := np.count_nonzero(np.isnan(values) & ~uncounted):
            remarks.warnings.append(f"Requests with a blank {role} count as plain input: {blank:,}.")
    return {role: _sum(slots, np.where(uncounted, 0, np.nan_to_num(v))) for role, v in records.counts.items()}


def _sum(slots: Slots, values: Floats) -> Floats:
    return np.bincount(slots, weights=values).astype(np.float64)


def _blank_repeated_hours(counts: Counts, records: Records, start_minute: int, minutes: int, remarks: Remarks) -> None:
    starts = (start_minute + np.arange(len(counts[Role.INPUT])) * minutes) * 60
    for start, end in records.times.repeated:
        counts[Role.INPUT][(starts >= start) & (starts < end)] = np.nan
    if records.times.repeated:
        remarks.warnings.append("Clocks went back, so one hour's times occur twice. Both hours are left out.")
