"""Parses the output of `az monitor metrics list -o json`, and sums its series by interval."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Struct, field

from ptu_agent.errors import UserError
from ptu_agent.files.traffic import limits
from ptu_domain.arrays import Floats
from ptu_domain.periods import DAY, FOREVER, HOUR, floor_to, to_minute

HOW_TO_EXPORT = (
    "Export with: az monitor metrics list --resource ID --metrics InputTokens OutputTokens --aggregation Total "
    "--dimension ModelDeploymentName --top 1000 --interval 1m --start-time T0 --end-time T1 -o json"
)
_DEPLOYMENT = "modeldeploymentname"
_DEFAULT_TOP = 10  # Without --top, Azure returns only this many series and does not say so.
_MAX_REPLY_MINUTES = 31 * DAY  # Azure returns only the last 31 days of a longer period, and does not say so.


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
        return {dimension.name.value.lower(): dimension.value.lower() for dimension in self.metadatavalues or ()}

    @property
    def deployment(self) -> str:
        return self.dimensions.get(_DEPLOYMENT, "")


class ExportedMetric(Struct, rename="camel"):
    name: _Name
    timeseries: list[_Series] = []
    error_code: str | None = None
    error_message: str | None = None

    @property
    def deployments(self) -> set[str]:
        return {series.deployment for series in self.timeseries}

    @property
    def busy_deployments(self) -> set[str]:
        return {series.deployment for series in self.timeseries if any(point.total for point in series.data)}


class _Body(Struct):
    value: list[ExportedMetric]
    interval: str
    timespan: str


class Reply:
    """An exported reply. Set `wants_all` if the user wants every deployment, including any that the file omits."""

    def __init__(self, text: str, wants_all: bool) -> None:
        body = _decode(text)
        self._wants_all = wants_all
        self.metrics = {metric.name.value.lower(): metric for metric in body.value}
        try:
            self.interval_minutes = _interval_minutes(body.interval)
            start, end = (_minute(datetime.fromisoformat(text)) for text in body.timespan.split("/"))
        except (ValueError, msgspec.ValidationError):
            raise UserError(
                f"Cannot read the interval {body.interval!r} or {body.timespan!r}. {HOW_TO_EXPORT}"
            ) from None
        times = {point.time for metric in body.value for series in metric.timeseries for point in series.data}
        first, last = (to_minute(min(times)), to_minute(max(times))) if times else (start, start)
        idle_minutes_before = max(0, first - max(start, end - _MAX_REPLY_MINUTES))
        self.start_minute = first - floor_to(idle_minutes_before, self.interval_minutes)
        end = max(end, last + self.interval_minutes)
        limits.check_span((end - self.start_minute) * 60)
        if not 0 <= self.start_minute < end < FOREVER:
            raise UserError(f"The times are too far from today. {HOW_TO_EXPORT}")
        self._interval_count = (end - self.start_minute) // self.interval_minutes

    def totals(self, metric: ExportedMetric, deployments: set[str]) -> Floats:
        """Return the metric's total for these deployments in each interval.

        If the metric succeeded, an interval without a value counts as idle.
        """
        name = metric.name.value
        if (metric.error_code or "success").strip().lower() != "success":
            cause = f"{metric.error_code} {metric.error_message or ''}".strip()
            raise UserError(f"Azure failed to read {name}: {cause!r}. Export it again.")
        selected = [series for series in metric.timeseries if series.deployment in deployments]
        has_every_series = all(len(series.dimensions) == 1 for series in selected) and len(selected) == len(deployments)
        if len(metric.timeseries) == _DEFAULT_TOP and (self._wants_all or not has_every_series):
            raise UserError(
                f"{name} has exactly {_DEFAULT_TOP} series, where az stops by default, so some traffic may be missing. "
                f"Name each deployment that you want, in a file made this way. {HOW_TO_EXPORT}"
            )
        points = [point for series in selected for point in series.data]
        if any(
            point.total is None and (point.average or point.minimum or point.maximum or point.count) for point in points
        ):
            raise UserError(f"{name} has an Average or the like but no Total, which counts tokens. {HOW_TO_EXPORT}")
        minutes = np.array([point.time.timestamp() // 60 for point in points], np.int64)
        intervals = (minutes - self.start_minute) // self.interval_minutes
        return np.bincount(intervals, [point.total or 0.0 for point in points], self._interval_count).astype(np.float64)


def _decode(text: str) -> _Body:
    if text.count("{") > limits.MAX_JSON_OBJECTS:
        raise limits.too_large(f"{limits.MAX_JSON_OBJECTS:,} data points")
    try:
        return msgspec.json.decode(text, type=_Body, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UserError(f"This JSON is not a whole list of Azure metrics: {error}. {HOW_TO_EXPORT}") from None


def _minute(moment: datetime) -> int:
    return to_minute(moment.replace(tzinfo=moment.tzinfo or UTC))


def _interval_minutes(text: str) -> int:
    """Parse an interval. Azure writes `PT1M`, and some versions of az write `0:01:00` or `1 day, 0:00:00`."""
    if clock := re.fullmatch(r"(?:(\d) days?, )?(\d+):(\d\d):00", text):
        minutes = int(clock[1] or 0) * DAY + int(clock[2]) * HOUR + int(clock[3])
    else:
        minutes = int(msgspec.convert(text, timedelta).total_seconds() // 60)
    if minutes < 1:
        raise ValueError(text)
    return minutes
