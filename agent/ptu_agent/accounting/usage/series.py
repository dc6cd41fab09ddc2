"""One deployment minute by minute, for the optimizer and the charts."""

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
    """Each array has a value for every minute of `period`."""

    period: Period
    exists: NDArray[np.bool_]
    known: NDArray[np.bool_]  # it existed, and its tokens are known
    units: Floats  # deployed; 0 on a standard deployment, and where it did not exist
    used_units: Floats  # Azure's reading, else what the tokens take, on a standard deployment too. NaN is unknown
    saturated: NDArray[np.bool_]  # it was full at some moment of the minute
    tokens: ByCategory[Floats]  # 0 where not known
    throttled_requests: Floats  # NaN is unknown
    spilled_in_share: Floats  # of a standard deployment's traffic; NaN is unknown
    cache_assumed: NDArray[np.bool_]  # Azure's metrics do not give the cache share
    cache_logged: bool  # in those minutes it comes from the usage log, and not from the settings


def series(timeline: Timeline, deployment_id: int, minutes: Floats, sums: Floats, period: Period) -> MinuteSeries:
    """`minutes` is shaped (columns, minutes), and `sums` (sums, hours) for the clock hours that `period` touches."""
    units, weights = np.zeros(period.minutes), np.full((4, period.minutes), np.nan)
    exists = np.zeros(period.minutes, bool)
    rows = np.flatnonzero(timeline.ids == deployment_id)
    for row in rows.tolist():
        if (part := timeline.segments[row].span.period.clip(period)).minutes:
            at = slice(part.start - period.start, part.end - period.start)
            exists[at], units[at], weights[:, at] = True, timeline.units[row], timeline.units_per_token[:, row, None]
    known = exists & is_known(minutes)
    hours = period.widened(HOUR)
    days = list(hours.split(DAY))
    fallback, cache_logged = _fallback_cache_shares(timeline, rows[-1:], days)
    hourly = cache_shares(sums, np.repeat(fallback, [day.minutes // HOUR for day in days]))
    within = slice(period.start - hours.start, period.end - hours.start)
    shares = CacheShares._make(np.repeat(values, HOUR)[within] for values in hourly)
    inputs, outputs = (np.where(known, minutes[column], 0) for column in (Column.INPUT_TOKENS, Column.OUTPUT_TOKENS))
    tokens = by_token_category(inputs, outputs, shares)
    metered = minutes[Column.UTILIZATION_PERCENT] * units / 100
    used = np.where(known, np.where(metered > 0, metered, weighted_sum(tokens, weights)), np.nan)
    saturated = is_saturated(minutes)
    throttled = minutes[Column.THROTTLED_REQUESTS].copy()  # a view would keep every column in memory
    spilled = spilled_in_share(minutes)
    return MinuteSeries(
        period, exists, known, units, used, saturated, tokens, throttled, spilled, shares.assumed, cache_logged
    )


def _fallback_cache_shares(timeline: Timeline, row: Ints, days: list[Period]) -> tuple[Floats, bool]:
    """By day. Days that the usage log lacks take its mean, or its first day would look like a drop in demand."""
    shares, logged = np.zeros(len(days)), np.zeros(len(days), bool)
    for at, day in enumerate(days):
        share, is_logged = timeline.fallback_cache_shares(row, day.start)
        shares[at], logged[at] = share.sum(), is_logged.any()
    if logged.any():
        shares[~logged] = shares[logged].mean()
    return shares, bool(logged.any())
