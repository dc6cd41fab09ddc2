"""Settles, from the traffic, what the listings left in doubt about a deployment's past."""

import numpy as np
from msgspec.structs import replace

from ptu_agent.accounting.usage.token_categories import by_token_category, cache_shares
from ptu_agent.sizing.formula import normalized_tokens
from ptu_domain.arrays import Floats
from ptu_domain.deployment_history import Span, SpanBasis
from ptu_domain.hourly_sums import Sum, is_busy
from ptu_domain.models import Model, SizeRule
from ptu_domain.periods import HOUR, Period, floor_to

_TELLING_PERCENT = 2  # under this average utilization, rounding swamps the estimate
_TELLING_HOURS = 3  # in a row and in agreement, to believe in another size
_AGREEMENT = 0.03
_SAME_SIZE = 0.06


def until_last_traffic(span: Span, minutes: Floats) -> Span:
    """A deployment deleted between two listings is known to have lasted until its last traffic."""
    busy = np.flatnonzero(is_busy(minutes))
    return replace(span, period=Period(span.period.start, span.period.start + (int(busy[-1]) + 1 if busy.size else 0)))


def first_busy_minute(minutes: Floats, period: Period) -> int:
    busy = np.flatnonzero(is_busy(minutes))
    return period.start + int(busy[0]) if busy.size else period.end


def implied_units(sums: Floats, model: Model | None) -> Floats:
    """For each hour, the size at which its tokens would give Azure's utilization. NaN where the hour cannot tell."""
    if not (model and model.weights and model.input_tpm_per_ptu):
        return np.full(sums.shape[1:], np.nan)
    tokens = by_token_category(
        sums[Sum.INPUT_TOKENS] - sums[Sum.UNMETERED_INPUT_TOKENS],
        sums[Sum.OUTPUT_TOKENS] - sums[Sum.UNMETERED_OUTPUT_TOKENS],
        cache_shares(sums, 0.0),
    )
    unit_minutes = normalized_tokens(tokens, model.weights) / model.input_tpm_per_ptu
    percent = sums[Sum.UTILIZATION_PERCENT]
    telling = (percent >= _TELLING_PERCENT * HOUR) & (unit_minutes > 0)
    return 100 * unit_minutes / np.where(telling, percent, np.nan)


def with_inferred_sizes(span: Span, hours: Period, implied: Floats, calibration: Floats, rule: SizeRule) -> list[Span]:
    """Split a span of assumed size wherever the traffic shows another.

    `implied` has a value for each of `hours`. `calibration` is implied over true size in hours when the size was
    observed: Azure's utilization also depends on the shape of the calls, so the two need not be equal.
    """
    calibration = calibration[~np.isnan(calibration)]
    telling = np.flatnonzero(~np.isnan(implied))
    if telling.size < _TELLING_HOURS or not span.facts.units:
        return [span]
    estimates = implied[telling] / (np.median(calibration) if calibration.size else 1)
    result, end = [], span.period.end
    for first, units, fits in _runs(estimates, span.facts.units, rule, is_calibrated=bool(calibration.size)):
        # Through quiet hours before a run, the older size is kept: the listing's date marks the last change.
        start = hours.start + (int(telling[first - 1]) + 1) * HOUR if first else span.period.start
        start = min(max(floor_to(start, HOUR) if first else start, span.period.start), end)
        result.append(
            Span(
                Period(start, end), replace(span.facts, units=units), SpanBasis.INFERRED if fits else SpanBasis.ASSUMED
            )
        )
        end = start
    return [part for part in reversed(result) if part.period.minutes]


def _runs(estimates: Floats, units: int, rule: SizeRule, *, is_calibrated: bool) -> list[tuple[int, int, bool]]:
    """Newest first: the index at which each size begins, the size, and whether the estimates bear it out."""
    windows = np.lib.stride_tricks.sliding_window_view(estimates, _TELLING_HOURS)
    middles = np.median(windows, axis=1)
    sizes = np.maximum(np.round(middles / rule.step) * rule.step, rule.minimum)
    steady = np.ptp(windows, axis=1) <= _AGREEMENT * middles
    # With nothing to calibrate by, only landing on a valid size tells a resize from a difference of method.
    steady &= np.abs(middles - sizes) <= (_AGREEMENT * sizes if is_calibrated else 0.02 * rule.step)
    runs, end = [], len(estimates)
    while True:
        differs = np.abs(middles / units - 1) > _SAME_SIZE
        others = np.flatnonzero((steady & differs & (sizes != units))[: max(0, end - _TELLING_HOURS + 1)])
        first = int(others[-1]) + _TELLING_HOURS if others.size else 0
        if first < end:
            runs.append((first, units, bool(np.median(np.abs(estimates[first:end] / units - 1)) <= _AGREEMENT)))
        if not first:
            return runs
        units, end = int(sizes[others[-1]]), first
