"""The parameters of a metrics call, with Azure's defaults, limits and silent adjustments."""

import re
from dataclasses import dataclass

from ptu_simulator.api.definitions import GRAIN_MINUTES, NAMESPACE
from ptu_simulator.api.protocol import Request, bad_request
from ptu_simulator.times import DAY, HOUR, minute_of

DEFAULT_TOP = 10
MAX_NAMES = 20
MAX_SPAN_MINUTES = 31 * DAY
RETENTION_MINUTES = 93 * DAY
_AGGREGATIONS = ("total", "count", "average", "minimum", "maximum")
_CONDITION = re.compile(r"\s*(\w+)\s+eq\s+'((?:[^']|'')*)'\s*(?:(and|or)\s|$)", re.IGNORECASE)


@dataclass(frozen=True)
class MetricQuery:
    names: list[str]
    start: int
    end: int
    interval: str
    aggregations: tuple[str, ...]  # empty for each metric's primary one
    filters: dict[str, set[str]]  # in lower case; "*" takes every value
    split_by: list[str]
    top: int

    @property
    def step(self) -> int:
        return GRAIN_MINUTES[self.interval]


def parse_query(request: Request, start_text: str, end_text: str, filter_text: str) -> MetricQuery:
    names = [name.strip() for name in request.required("metricnames").split(",")]
    if len(names) > MAX_NAMES:
        raise bad_request(f"Requested metrics count: {len(names)} bigger than allowed max: {MAX_NAMES}")
    if request.query.get("metricnamespace", NAMESPACE).lower() != NAMESPACE.lower():
        raise bad_request(f"The metric namespace of this resource is {NAMESPACE}.")
    interval = request.query.get("interval", "PT1M").upper()
    if interval not in GRAIN_MINUTES:
        raise bad_request(f"Invalid time grain duration: {interval}, supported ones are: {','.join(GRAIN_MINUTES)}")
    aggregations = set(request.query.get("aggregation", "").lower().replace(",", " ").split())
    if unknown := aggregations.difference(_AGGREGATIONS):
        raise bad_request(f"Invalid aggregation: {','.join(sorted(unknown))}")
    filters = _parse_filter(filter_text)
    rolled_up = request.query.get("rollupby", "").lower().replace(",", " ").split()
    start, end = parse_span(start_text, end_text, request.minute)
    if end <= request.minute - RETENTION_MINUTES:
        raise bad_request("The query's end time is out of the Max metrics retention period of 93 days.")
    return MetricQuery(
        names=names,
        start=max(start, end - MAX_SPAN_MINUTES),
        end=end,
        interval=interval,
        aggregations=tuple(name for name in _AGGREGATIONS if name in aggregations),
        filters=filters,
        split_by=[name for name in filters if name not in rolled_up],
        top=request.integer("top", DEFAULT_TOP),
    )


def parse_span(start_text: str, end_text: str, now: int) -> tuple[int, int]:
    """Return the start and end minutes. The end defaults to now, and the start to an hour before the end."""
    try:
        end = _minute(end_text) if end_text else now
        start = _minute(start_text) if start_text else end - HOUR
    except ValueError as error:
        raise bad_request(f"Detected invalid time interval input: {start_text}/{end_text}") from error
    if start >= end:
        raise bad_request("The start time must be before the end time.")
    return start, end


def _minute(text: str) -> int:
    if " " in text:
        raise ValueError("An unescaped + in a time zone offset arrives as a space.")
    return minute_of(text)


def _parse_filter(text: str) -> dict[str, set[str]]:
    """Return the values that the filter accepts for each dimension, all in lower case."""
    filters: dict[str, set[str]] = {}
    position, alternative_of = 0, None
    while position < len(text):
        condition = _CONDITION.match(text, position)
        if condition is None:
            raise bad_request(f"Invalid filter: {text}")
        name, value, joiner = (part.lower() for part in condition.groups(""))
        if alternative_of not in {None, name}:
            raise bad_request("The 'or' operator cannot join different dimensions.")
        filters.setdefault(name, set()).add(value.replace("''", "'"))
        position, alternative_of = condition.end(), name if joiner == "or" else None
    return filters
