"""The output of `az monitor metrics list -o json`."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Struct, field

from ptu_agent.errors import UserError
from ptu_agent.periods import DAY, FOREVER, HOUR, floor_to, to_minute
from ptu_agent.traffic import limits
from ptu_agent.traffic.options import ReadOptions, Role
from ptu_agent.traffic.series import (
    Counts,
    Floats,
    Remarks,
    Traffic,
    by_category,
    cache_exceeds_input,
    choose_deployments,
)

_FAMILIES = (("InputTokens", "OutputTokens"), ("ProcessedPromptTokens", "GeneratedTokens"))  # the same traffic twice
_CACHE_READ = "cacheReadInputTokens"
_CACHE_WRITES = ("ephemeral5mInputTokens", "ephemeral1hInputTokens")
_ACTIVE = "ActiveTokens"
_DEPLOYMENT = "modeldeploymentname"
_DEFAULT_TOP = 10  # series, beyond which Azure drops the rest without a word
_LONGEST_REPLY = 31 * DAY  # Azure cuts a longer request to its end, also without a word
_EXPORT = (
    "Export with: az monitor metrics list --resource ID --metrics InputTokens OutputTokens --aggregation Total "
    "--dimension ModelDeploymentName --top 1000 --interval 1m --start-time T0 --end-time T1 -o json"
)


class _Name(Struct):
    value: str


class _Dimension(Struct):
    name: _Name
    value: str


class _Point(Struct, gc=False):
    time: Annotated[datetime, Meta(tz=True)] = field(name="timeStamp")
    total: Annotated[float, Meta(ge=0, le=limits.MAX_TOKENS)] | None = None
    average: float | None = None
    minimum: float | None = None
    maximum: float | None = None
    count: float | None = None


class _Series(Struct):
    data: list[_Point] = []
    metadatavalues: list[_Dimension] | None = None

    @property
    def dimensions(self) -> dict[str, str]:
        return {each.name.value.lower(): each.value.lower() for each in self.metadatavalues or ()}

    @property
    def deployment(self) -> str:
        return self.dimensions.get(_DEPLOYMENT, "")


class _Metric(Struct, rename="camel"):
    name: _Name
    timeseries: list[_Series] = []
    error_code: str | None = None
    error_message: str | None = None


class _Reply(Struct):
    value: list[_Metric]
    interval: str
    timespan: str


def read_azure_json(text: str, options: ReadOptions, remarks: Remarks) -> Traffic:
    reply = _decode(text)
    metrics = {metric.name.value.lower(): metric for metric in reply.value}
    split = {series.deployment for metric in reply.value for series in metric.timeseries}
    chosen = choose_deployments(split - {""} or split, options.deployments, remarks)
    grid = _Grid(reply, chosen, everything=len(chosen) > len(options.deployments) > 0)

    counts = _read_family(metrics, grid, remarks)
    counts |= _read_cache(metrics, counts, grid, remarks)
    if cache_exceeds_input(counts).any():
        raise UserError("The cache metrics exceed the input tokens. Export without them, and give --cache-rate.")
    if not any(chosen):
        remarks.warnings.append("The metrics are not split by deployment, so they may add up several models.")
    return Traffic(
        start_minute=grid.start_minute,
        dated=True,
        interval_minutes=grid.interval_minutes,
        tokens=by_category(counts),
        cache_known=Role.CACHED in counts,
    )


def _decode(text: str) -> _Reply:
    if text.count("{") > limits.MAX_JSON_OBJECTS:
        raise limits.too_large(f"{limits.MAX_JSON_OBJECTS:,} data points")
    try:
        return msgspec.json.decode(text, type=_Reply, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UserError(f"This JSON is not a whole list of Azure metrics: {error}. {_EXPORT}") from None


class _Grid:
    """The intervals that a reply covers, and the chosen deployments' totals in them."""

    def __init__(self, reply: _Reply, chosen: set[str], everything: bool) -> None:
        self._chosen, self._everything = chosen, everything
        try:
            self.interval_minutes = _interval_minutes(reply.interval)
            start, end = (_minute(datetime.fromisoformat(text)) for text in reply.timespan.split("/"))
        except (ValueError, msgspec.ValidationError):
            raise UserError(f"Cannot read the interval {reply.interval!r} over {reply.timespan!r}. {_EXPORT}") from None
        times = {point.time for metric in reply.value for series in metric.timeseries for point in series.data}
        first, last = (to_minute(min(times)), to_minute(max(times))) if times else (start, start)
        lead = max(0, first - max(start, end - _LONGEST_REPLY))
        self.start_minute = first - floor_to(lead, self.interval_minutes)
        end = max(end, last + self.interval_minutes)
        limits.check_span((end - self.start_minute) * 60)
        if not 0 <= self.start_minute < end < FOREVER:
            raise UserError(f"The times are too far from today. {_EXPORT}")
        self._length = (end - self.start_minute) // self.interval_minutes

    def has_every_deployment(self, metric: _Metric) -> bool:
        """Only provisioned deployments report some metrics, so an account's merged series may cover a part of it."""
        return any(self._chosen) and self._chosen <= {series.deployment for series in metric.timeseries}

    def totals(self, metric: _Metric) -> Floats:
        """A point without a value, in a metric that succeeded, is an idle interval."""
        name = metric.name.value
        if metric.error_code not in (None, "Success"):
            raise UserError(
                f"Azure failed to read {name}: {metric.error_code}, {metric.error_message!r}. Export it again."
            )
        series = [each for each in metric.timeseries if each.deployment in self._chosen]
        whole = all(len(each.dimensions) == 1 for each in series) and len(series) == len(self._chosen)
        if len(metric.timeseries) == _DEFAULT_TOP and (self._everything or not whole):
            raise UserError(
                f"{name} has exactly {_DEFAULT_TOP} series, where az stops by default, so some traffic may be missing. "
                f"{_EXPORT} Then name each deployment that you want."
            )
        points = [point for each in series for point in each.data]
        if any(p.total is None and (p.average or p.minimum or p.maximum or p.count) for p in points):
            raise UserError(
                f"{name} has an Average or other aggregation but no Total, which alone counts tokens. {_EXPORT}"
            )
        minutes = np.array([point.time.timestamp() // 60 for point in points], np.int64)
        slots = (minutes - self.start_minute) // self.interval_minutes
        return np.bincount(slots, [point.total or 0.0 for point in points], self._length).astype(np.float64)


def _minute(moment: datetime) -> int:
    return to_minute(moment.replace(tzinfo=moment.tzinfo or UTC))


def _interval_minutes(text: str) -> int:
    """Azure writes PT1M, and some versions of az rewrite that as 0:01:00 or as 1 day, 0:00:00."""
    if clock := re.fullmatch(r"(?:(\d) days?, )?(\d+):(\d\d):00", text):
        minutes = int(clock[1] or 0) * DAY + int(clock[2]) * HOUR + int(clock[3])
    else:
        minutes = int(msgspec.convert(text, timedelta).total_seconds() // 60)
    if minutes < 1:
        raise ValueError(text)
    return minutes


def _read_family(metrics: dict[str, _Metric], grid: _Grid, remarks: Remarks) -> Counts:
    problems = []
    for names in _FAMILIES:
        if all(name.lower() in metrics for name in names):
            try:
                inputs, outputs = (grid.totals(metrics[name.lower()]) for name in names)
            except UserError as problem:
                problems.append(problem)
                continue
            if inputs.any():
                remarks.understood.append(f"Azure metrics {' and '.join(names)}. An interval without a value is idle.")
                return {Role.INPUT: inputs, Role.OUTPUT: outputs}
    if problems:
        raise problems[0]
    pairs = ", or ".join(" and ".join(names) for names in _FAMILIES)
    raise UserError(f"There are no tokens under {pairs}. {_EXPORT}")


def _read_cache(metrics: dict[str, _Metric], counts: Counts, grid: _Grid, remarks: Remarks) -> Counts:
    names = [name for name in (_CACHE_READ, *_CACHE_WRITES, _ACTIVE) if name.lower() in metrics]
    totals = {name: series for name in names if (series := grid.totals(metrics[name.lower()])).any()}
    cache = {}
    if writes := [totals[name] for name in _CACHE_WRITES if name in totals]:
        cache[Role.CACHE_WRITE] = np.sum(writes, axis=0)
    if _CACHE_READ in totals:
        remarks.understood.append(f"Cached tokens are {_CACHE_READ}.")
        cache[Role.CACHED] = totals[_CACHE_READ]
    elif _ACTIVE in totals and grid.has_every_deployment(metrics[_ACTIVE.lower()]):
        remarks.understood.append(f"Cached tokens are input and output less {_ACTIVE}, hour by hour.")
        cache[Role.CACHED] = _cached_from_active(counts, totals[_ACTIVE], grid.interval_minutes)
    elif unread := [metric.name.value for name, metric in metrics.items() if "cache" in name or "active" in name]:
        remarks.warnings.append(f"No count of cached tokens can be had from {', '.join(map(repr, unread))}.")
    return cache


def _cached_from_active(counts: Counts, active: Floats, interval_minutes: int) -> Floats:
    """One request's counters may land in different minutes, so the share is taken over an hour."""
    hours = np.arange(len(active)) * interval_minutes // HOUR
    inputs, outputs, actives = (
        np.bincount(hours, series) for series in (counts[Role.INPUT], counts[Role.OUTPUT], active)
    )
    share = np.clip((inputs + outputs - actives) / np.maximum(inputs, 1), 0, 1)
    share[(actives == 0) & (inputs > 0)] = np.nan  # not reported, which is not the same as all cached
    return counts[Role.INPUT] * share[hours]
