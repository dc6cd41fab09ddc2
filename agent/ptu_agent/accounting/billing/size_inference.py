"""Infers from a deployment's traffic the past sizes and dates that the agent did not observe.

The provider keeps no history of sizes, but it does report tokens and utilization. Tokens give the units that were used,
and utilization is used over deployed. So each busy hour implies a size: used units / utilization.

1. Calibrate. Reported utilization also depends on the shape of the requests, so implied sizes are divided by the median
   of implied / true size over nearby hours in which the size was observed.
2. Walk back in time from the span's listed size. A resize is found where three usable hours in a row agree with each
   other, are close to a size that can be deployed, and clearly differ from the later size.
3. Mark each resulting span as inferred if its hours agree with its size, and otherwise as assumed.
"""

import numpy as np
from msgspec.structs import replace

from ptu_agent.accounting.usage.token_categories import by_token_category, cache_shares
from ptu_agent.sizing.formula import normalized_tokens
from ptu_domain.arrays import Floats
from ptu_domain.deployment_history import Span, SpanBasis
from ptu_domain.hourly_sums import Sum, is_busy
from ptu_domain.models import Model, SizeRule
from ptu_domain.periods import HOUR, Period, floor_to

_MIN_UTILIZATION_PERCENT = 2  # below this hourly average, the provider's rounding makes the implied size unusable
_MIN_AGREEING_HOURS = 3  # this many usable hours in a row must agree before another size is accepted
_AGREEMENT_TOLERANCE = 0.03  # sizes agree if they are within this share of each other
_MIN_RESIZE_RATIO = 0.06  # a smaller relative difference is treated as noise, and not as a resize
_UNCALIBRATED_TOLERANCE_STEPS = 0.02  # how close an uncalibrated estimate must be to a valid size, in size steps


def until_last_traffic(span: Span, minutes: Floats) -> Span:
    """Return the span, cut off after its last busy minute.

    A deployment that was deleted between two listings is only known to have existed until then.
    """
    busy = np.flatnonzero(is_busy(minutes))
    lasted_minutes = int(busy[-1]) + 1 if busy.size else 0
    return replace(span, period=Period(span.period.start, span.period.start + lasted_minutes))


def first_busy_minute(minutes: Floats, period: Period) -> int:
    """Return the first minute of `period` in which something was served, or the period's end if there is none."""
    busy = np.flatnonzero(is_busy(minutes))
    return period.start + int(busy[0]) if busy.size else period.end


def implied_units(sums: Floats, model: Model | None) -> Floats:
    """Return, for each hour, the size at which its tokens would give the utilization that the provider reported.

    It is NaN for an hour with too little traffic, and for every hour if the model's throughput is not known.
    """
    if not (model and model.weights and model.input_tpm_per_ptu):
        return np.full(sums.shape[1:], np.nan)
    tokens = by_token_category(
        sums[Sum.INPUT_TOKENS] - sums[Sum.UNMETERED_INPUT_TOKENS],
        sums[Sum.OUTPUT_TOKENS] - sums[Sum.UNMETERED_OUTPUT_TOKENS],
        cache_shares(sums, assumed_share=0.0),
    )
    used_unit_minutes = normalized_tokens(tokens, model.weights) / model.input_tpm_per_ptu
    summed_percent = sums[Sum.UTILIZATION_PERCENT]
    is_usable = (summed_percent >= _MIN_UTILIZATION_PERCENT * HOUR) & (used_unit_minutes > 0)
    return 100 * used_unit_minutes / np.where(is_usable, summed_percent, np.nan)


def with_inferred_sizes(span: Span, hours: Period, implied: Floats, calibration: Floats, rule: SizeRule) -> list[Span]:
    """Split a span of assumed size wherever the traffic shows another size. Return the parts, oldest first.

    `implied` has the implied size for each of `hours`. `calibration` has implied size over true size, for hours in
    which the size was observed.
    """
    calibration = calibration[~np.isnan(calibration)]
    usable_hours = np.flatnonzero(~np.isnan(implied))
    if usable_hours.size < _MIN_AGREEING_HOURS or not span.facts.units:
        return [span]
    estimates = implied[usable_hours] / (np.median(calibration) if calibration.size else 1)
    parts, end = [], span.period.end
    runs = _find_size_runs(estimates, span.facts.units, rule, is_calibrated=bool(calibration.size))
    for first_index, units, estimates_agree in runs:
        # A run starts just after the last usable hour of the run before it, so it includes the quiet hours between.
        start = hours.start + (int(usable_hours[first_index - 1]) + 1) * HOUR if first_index else span.period.start
        start = min(max(floor_to(start, HOUR) if first_index else start, span.period.start), end)
        basis = SpanBasis.INFERRED if estimates_agree else SpanBasis.ASSUMED
        parts.append(Span(Period(start, end), replace(span.facts, units=units), basis))
        end = start
    return [part for part in reversed(parts) if part.period.minutes]


def _find_size_runs(
    estimates: Floats, units: int, rule: SizeRule, *, is_calibrated: bool
) -> list[tuple[int, int, bool]]:
    """Split hourly size estimates into runs of one size, working back from the newest, whose size is `units`.

    Return the runs newest first, each as the index of its first estimate, its size, and whether its estimates agree
    with that size.
    """
    hour_groups = np.lib.stride_tricks.sliding_window_view(estimates, _MIN_AGREEING_HOURS)
    medians = np.median(hour_groups, axis=1)
    nearest_sizes = np.maximum(np.round(medians / rule.step) * rule.step, rule.minimum)
    is_steady = np.ptp(hour_groups, axis=1) <= _AGREEMENT_TOLERANCE * medians
    # Without calibration, an estimate may differ only because the provider computes utilization in another way. So it
    # counts as a resize only if it falls almost exactly on a valid size.
    tolerance = _AGREEMENT_TOLERANCE * nearest_sizes if is_calibrated else _UNCALIBRATED_TOLERANCE_STEPS * rule.step
    is_steady &= np.abs(medians - nearest_sizes) <= tolerance
    runs, end_index = [], len(estimates)
    while True:
        differs = np.abs(medians / units - 1) > _MIN_RESIZE_RATIO
        shows_other_size = is_steady & differs & (nearest_sizes != units)
        other_size_groups = np.flatnonzero(shows_other_size[: max(0, end_index - _MIN_AGREEING_HOURS + 1)])
        # This run begins after the newest group of hours that shows another size.
        first_index = int(other_size_groups[-1]) + _MIN_AGREEING_HOURS if other_size_groups.size else 0
        if first_index < end_index:
            median_error = np.median(np.abs(estimates[first_index:end_index] / units - 1))
            runs.append((first_index, units, bool(median_error <= _AGREEMENT_TOLERANCE)))
        if not first_index:
            return runs
        units, end_index = int(nearest_sizes[other_size_groups[-1]]), first_index
