"""Builds one deployment's minute-by-minute series, for sizing and for the charts."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from ptu_agent.accounting.billing.timeline import Timeline
from ptu_agent.accounting.usage.token_categories import CacheShares, by_token_category, cache_shares, weighted_sum
from ptu_domain.arrays import Floats, Ints
from ptu_domain.hourly_sums import is_known, is_saturated, spilled_in_share
from ptu_domain.minutes import Column
from ptu_domain.periods import DAY, HOUR, Period
from ptu_domain.tokens import ByCategory


class MinuteSeries(Struct, frozen=True):
    """One deployment's size and traffic. Each array has a value for every minute of `period`."""

    period: Period
    exists: NDArray[np.bool_]
    known: NDArray[np.bool_]  # it existed, and its tokens are known
    units: Floats  # deployed; 0 on a standard deployment, and where it did not exist
    used_units: Floats  # from reported utilization or else from tokens, even on a standard deployment; NaN is unknown
    saturated: NDArray[np.bool_]  # it was full at some moment of the minute
    tokens: ByCategory[Floats]  # 0 where not known
    throttled_requests: Floats  # NaN is unknown
    spilled_in_share: Floats  # the share of a standard deployment's traffic that spilled into it; NaN is unknown
    cache_assumed: NDArray[np.bool_]  # the provider's metrics do not give the cache share
    cache_logged: bool  # in those minutes the share comes from the usage log, and not from the settings


def build_series(timeline: Timeline, deployment_id: int, minutes: Floats, sums: Floats, period: Period) -> MinuteSeries:
    """Combine a deployment's stored minutes with its sizes and model weights from the timeline.

    `minutes` is shaped (columns, minutes). `sums` is shaped (sums, hours), for the clock hours that `period` touches.
    """
    units, weights = np.zeros(period.minutes), np.full((4, period.minutes), np.nan)
    exists = np.zeros(period.minutes, bool)
    rows = np.flatnonzero(timeline.ids == deployment_id)
    for row in rows.tolist():
        if (part := timeline.segments[row].span.period.clip(period)).minutes:
            in_segment = slice(part.start - period.start, part.end - period.start)
            exists[in_segment] = True
            units[in_segment] = timeline.units[row]
            weights[:, in_segment] = timeline.units_per_token[:, row, None]
    known = exists & is_known(minutes)

    # Cache shares are worked out by the hour, because a request's counters can land in different minutes.
    hours = period.widened(HOUR)
    days = list(hours.split(DAY))
    fallback, cache_logged = _fallback_cache_shares(timeline, rows[-1:], days)
    hourly_shares = cache_shares(sums, np.repeat(fallback, [day.minutes // HOUR for day in days]))
    in_period = slice(period.start - hours.start, period.end - hours.start)
    shares = CacheShares._make(np.repeat(values, HOUR)[in_period] for values in hourly_shares)

    inputs, outputs = (np.where(known, minutes[column], 0) for column in (Column.INPUT_TOKENS, Column.OUTPUT_TOKENS))
    tokens = by_token_category(inputs, outputs, shares)
    reported_used = minutes[Column.UTILIZATION_PERCENT] * units / 100
    used = np.where(known, np.where(reported_used > 0, reported_used, weighted_sum(tokens, weights)), np.nan)
    throttled = minutes[Column.THROTTLED_REQUESTS].copy()  # a view would keep every column in memory
    return MinuteSeries(
        period=period,
        exists=exists,
        known=known,
        units=units,
        used_units=used,
        saturated=is_saturated(minutes),
        tokens=tokens,
        throttled_requests=throttled,
        spilled_in_share=spilled_in_share(minutes),
        cache_assumed=shares.assumed,
        cache_logged=cache_logged,
    )


def _fallback_cache_shares(timeline: Timeline, row: Ints, days: list[Period]) -> tuple[Floats, bool]:
    """Return each day's cache share for hours in which the metrics give none, and whether the usage log gave any.

    Days that the log lacks take the mean of those that it has. If they took the assumed share, the log's first day
    would look like a drop in demand.
    """
    shares, logged = np.zeros(len(days)), np.zeros(len(days), bool)
    for index, day in enumerate(days):
        share, is_logged = timeline.fallback_cache_shares(row, day.start)
        shares[index], logged[index] = share.sum(), is_logged.any()
    if logged.any():
        shares[~logged] = shares[logged].mean()
    return shares, bool(logged.any())
