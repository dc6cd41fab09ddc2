"""Turns what was served into one metric's series, by applying ingestion lag, filters, splits and aggregation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ptu_simulator.api.definitions import FAMILIES, Metric, Stream
from ptu_simulator.api.metric_query import RETENTION_MINUTES, MetricQuery
from ptu_simulator.catalogue import REGIONS
from ptu_simulator.estate import Account
from ptu_simulator.profiles import Floats, Integers, Mask
from ptu_simulator.serving import Served

# The share of the oldest incomplete minute's data that has arrived. No data has arrived for newer minutes.
PARTIAL_SHARE = 0.4
_FIXED_DIMENSIONS = {
    "apiname": "OpenAI",
    "operationname": "ChatCompletions_Create",
    "streamtype": "Streaming",
    "statuscode": "200",
}


@dataclass(frozen=True)
class Series:
    """The streams that share the values of the split dimensions."""

    labels: dict[str, str]
    streams: list[Stream]


def select_series(
    metric: Metric, query: MetricQuery, account: Account, outcomes: list[Served], now: int
) -> list[Series]:
    groups: dict[tuple[str, ...], list[Stream]] = {}
    for served, stream in _streams(metric, account, outcomes):
        labels = _labels(served, stream, account, query)
        if all("*" in wanted or labels[name].lower() in wanted for name, wanted in query.filters.items()):
            ingested = _as_ingested(stream, metric, query, now - RETENTION_MINUTES, now - account.lag_minutes)
            if account.idle_form != "omitted" or ingested.sampled.any():
                groups.setdefault(tuple(labels[name] for name in query.split_by), []).append(ingested)
    series = [Series(dict(zip(query.split_by, key, strict=True)), streams) for key, streams in groups.items()]
    return series[: query.top] if query.filters else series


def aggregate(series: Series, aggregation: str, step: int, idle_is_zero: bool) -> Floats | Integers:
    """Return a value for each time bucket, or NaN where there is none.

    Buckets begin at the query's start, and are not aligned to the clock.
    """

    def combine(ufunc: np.ufunc, rows: list[Floats | Integers] | list[Mask]) -> Floats:
        by_minute = ufunc.reduce(rows)
        return np.asarray(by_minute if step == 1 else ufunc.reduceat(by_minute, np.arange(0, len(by_minute), step)))

    streams = series.streams
    samples = combine(np.add, [stream.sampled for stream in streams])
    if aggregation == "count":
        values = samples
    elif aggregation == "maximum":
        values = combine(np.maximum, [stream.values if stream.peaks is None else stream.peaks for stream in streams])
    elif aggregation == "minimum":
        values = combine(np.fmin, [np.where(stream.sampled, stream.values, np.nan) for stream in streams])
    else:
        values = combine(np.add, [stream.values for stream in streams])
    if aggregation == "average":
        values = values / np.maximum(samples, 1)
    if samples.all():
        return values.round(6)
    return np.where(samples > 0, values.round(6), 0 if idle_is_zero else np.nan)


def _streams(metric: Metric, account: Account, outcomes: list[Served]) -> Iterator[tuple[Served, Stream]]:
    if metric.name in account.unfilled_metrics:
        return
    is_for_openai_only = metric in FAMILIES["openai"]
    for served in outcomes:
        if served.model.format == "OpenAI" or not is_for_openai_only:
            for stream in metric.read(served, account):
                yield served, stream


def _labels(served: Served, stream: Stream, account: Account, query: MetricQuery) -> dict[str, str]:
    region = REGIONS.get(account.location)
    known = {
        **_FIXED_DIMENSIONS,
        "modeldeploymentname": served.deployment.name,
        "modelname": served.model.name,
        "modelversion": served.model.version,
        "region": region.display_name if region else account.location,
        **{name.lower(): value for name, value in stream.dimensions.items()},
    }
    return {name: known.get(name, "__Empty") for name in query.filters}


def _as_ingested(stream: Stream, metric: Metric, query: MetricQuery, oldest: int, first_incomplete: int) -> Stream:
    """Return the stream as Azure would have it now: without expired minutes, and with the newest ones incomplete."""
    if oldest <= query.start and query.end <= first_incomplete:
        return stream
    minutes = np.arange(query.start, query.end)
    share = ((minutes >= oldest) & (minutes <= first_incomplete)).astype(np.float64)
    if metric.accumulates:
        share[minutes == first_incomplete] = PARTIAL_SHARE
    values = stream.values * share
    return replace(
        stream,
        values=values.astype(np.int64) if stream.values.dtype == np.int64 else values,
        sampled=stream.sampled & (share > 0),
        peaks=None if stream.peaks is None else stream.peaks * share,
    )
