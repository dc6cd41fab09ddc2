"""The envelope of a metrics reply. The points stay as bytes, since about half of the series are never needed."""

import math

import msgspec
import numpy as np
from msgspec import Raw, Struct, field

from ptu_collectors.azure.metrics.names import Query
from ptu_collectors.azure.metrics.points import MinuteRange
from ptu_collectors.azure.pipeline.refusals import safe_code
from ptu_collectors.azure.spelling import parse_time
from ptu_collectors.errors import CollectError

TOP = 10_000  # series for each metric and account; unless told, Azure stops at 10 and does not say so
_LASTING_ERRORS = ("invalidsamplingtype", "badrequest", "notfound", "metricnotfound")


class _Name(Struct, gc=False):
    value: str


class _Dimension(Struct, gc=False):
    name: _Name
    value: str | None = None


class _Series(Struct, gc=False):
    data: Raw = Raw(b"[]")
    metadatavalues: list[_Dimension] | None = None


class _Metric(Struct, gc=False, rename="camel"):
    name: _Name
    timeseries: list[_Series] | None = None
    error_code: str | None = None
    error_message: str | None = None


class Resource(Struct, gc=False):
    value: list[_Metric]
    interval: str
    resourceid: str = ""
    timespan: str = ""  # Resource Manager's form; the batch API gives the next two
    starttime: str = ""
    endtime: str = ""


class _Batch(Struct, gc=False):
    values: list[Resource]


_resource_decoder = msgspec.json.Decoder(Resource)
_batch_decoder = msgspec.json.Decoder(_Batch)


class RawSeries(Struct, gc=False):
    dimensions: tuple[str, ...]  # in the order of the query's split, as Azure spelled them; "" for one left out
    data: Raw


class Answer(Struct):
    """What Azure said about one account. A metric in neither mapping is one that the account does not have."""

    first: int  # the positions in the window that were answered, the last one excluded
    last: int
    series: dict[str, list[RawSeries]] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)  # of metrics worth asking for again
    points: int = 0

    def add(self, other: "Answer") -> None:
        self.first, self.last = max(self.first, other.first), min(self.last, other.last)
        self.series |= other.series
        self.errors |= other.errors
        self.points += other.points

    def require(self, *metrics: str) -> None:
        for name in metrics:
            if name in self.errors:
                raise CollectError(f"the metric {name} failed ({self.errors[name]}); try again later")


def decode_account(body: bytes) -> Resource:
    return _resource_decoder.decode(body)


def decode_batch(body: bytes) -> dict[str, Resource]:
    return {resource.resourceid.lower(): resource for resource in _batch_decoder.decode(body).values}


def answer_of(resource: Resource, query: Query, window: MinuteRange) -> Answer:
    if resource.interval.upper() != "PT1M":
        raise CollectError("Azure answered in steps other than one minute; try again later")
    answer = Answer(*_answered_span(resource, window))
    asked = {name.lower(): name for name in query.names}
    split = [name.lower() for name in query.split]
    for metric in resource.value:
        name = asked.get(metric.name.value.lower())
        code = metric.error_code or ("Error" if metric.error_message else "Success")
        if name is None or code.lower() in _LASTING_ERRORS:
            continue
        if code.lower() != "success" or metric.timeseries is None:
            answer.errors[name] = safe_code(metric.error_code) or "an error"
        elif len(metric.timeseries) >= TOP:
            answer.errors[name] = f"cut off at {TOP:,} series"
        else:
            answer.series[name] = [RawSeries(_dimensions(each, split), each.data) for each in metric.timeseries]
            answer.points += sum(_count_points(each.data) for each in metric.timeseries)
    return answer


def _count_points(data: Raw) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("{")))  # five times as fast as bytes.count


def _dimensions(series: _Series, split: list[str]) -> tuple[str, ...]:
    given = {each.name.value.lower(): each.value for each in series.metadatavalues or ()}
    return tuple([given.get(name) or "" for name in split])


def _answered_span(resource: Resource, window: MinuteRange) -> tuple[int, int]:
    """Azure shortens a span that it finds too long, and says so only here."""
    ends = resource.timespan.split("/") if resource.timespan else (resource.starttime, resource.endtime)
    start, end = (int(parse_time(text).timestamp()) / 60 - window.start_minute for text in ends)
    first, last = max(0, math.ceil(start)), min(window.minutes, math.floor(end))
    if first >= last:
        raise CollectError("Azure answered for another period than the one asked for; try again later")
    return first, last
