"""Applies --start, --empty-as unknown, --from and --until to the traffic that was read."""

import re
from datetime import UTC, datetime

from msgspec.structs import replace

from ptu_agent.errors import UserError
from ptu_agent.files.traffic.options import EmptyAs, ReadOptions
from ptu_domain.periods import DAY, FOREVER, HOUR, Period, to_minute
from ptu_domain.traffic import RecordedTraffic

_UNIT_MINUTES = {"m": 1, "min": 1, "h": HOUR, "d": DAY}


def select_traffic(traffic: RecordedTraffic, options: ReadOptions) -> RecordedTraffic:
    if options.start:
        if traffic.dated:
            raise UserError("--start gives a date to offsets, but the file has dates of its own. Leave it out.")
        traffic = replace(
            traffic, start_minute=_parse_minute(options.start, options) + traffic.start_minute, dated=True
        )
    if options.empty_as is EmptyAs.UNKNOWN:
        traffic = traffic.with_idle_as_gaps()

    whole = traffic.period
    since = _parse_bound(options.since, traffic, options) if options.since else whole.start
    until = _parse_bound(options.until, traffic, options) if options.until else whole.end
    selected = traffic.during(Period(since, until))
    if not selected.known.any():
        remedy = "Check --from and --until." if traffic.known.any() else "If blank means none, give --empty-as idle."
        raise UserError(f"No interval has all its counts. The file runs from {traffic.period_text}. {remedy}")
    return selected


def _parse_bound(text: str, traffic: RecordedTraffic, options: ReadOptions) -> int:
    """Return the minute that --from or --until names, as a time or as a distance from the start of the file."""
    if distance := re.fullmatch(r"(\d{1,7})(m|min|h|d)", text):
        return traffic.start_minute + int(distance[1]) * _UNIT_MINUTES[distance[2]]
    if not traffic.dated:
        raise UserError(f"The file has no dates, so cannot find {text!r}. Write a distance, like 7d, or give --start.")
    return _parse_minute(text, options)


def _parse_minute(text: str, options: ReadOptions) -> int:
    try:
        moment = datetime.fromisoformat(text)
        minute = to_minute(moment.replace(tzinfo=moment.tzinfo or options.zone or UTC))
    except ValueError:
        minute = -1
    if not 0 <= minute < FOREVER:
        raise UserError(f"{text!r} is not a time. Write it like 2026-11-30 or 2026-11-30T14:00.")
    return minute
