"""From one deployment's amounts to its figures. Sums are divided by sums: no ratio is ever averaged."""

from collections.abc import Sequence

from ptu_agent.accounting.figures import Economics, Figures, Spillover, TrafficFigures, Verdict
from ptu_agent.accounting.usage.tally import Amount
from ptu_domain.hourly_sums import Sum
from ptu_domain.periods import HOUR
from ptu_domain.policy import DeploymentPolicy
from ptu_domain.unknowns import nan_to_none, quotient

MIN_VERDICT_COVERAGE = 0.5  # for a verdict
_TOLERATED_GAP = 0.05  # the share of minutes that a figure may lack and still stand for the rest
_STRAY_MINUTES = 3  # a request's tokens may be counted in the hour after its start

Amounts = Sequence[float]


def figures_for(
    amounts: Amounts, existing_minutes: int, policy: DeploymentPolicy, ceiling: float, *, sees_spillover_target: bool
) -> Figures:
    minutes = amounts[Sum.KNOWN_MINUTES]
    coverage = minutes / existing_minutes
    bill = nan_to_none(amounts[Amount.BILL]) if amounts[Amount.BILL] else None
    if not minutes:
        return Figures(existing_minutes, coverage, bill)
    # Azure has been seen to count requests and no tokens. Those tokens were not worth nothing.
    has_tokens = amounts[Amount.TOKENLESS_MINUTES] <= max(_STRAY_MINUTES, _TOLERATED_GAP * amounts[Sum.BUSY_MINUTES])
    value = nan_to_none(amounts[Amount.VALUE]) if has_tokens else None
    traffic = _traffic(amounts) if has_tokens or amounts[Sum.TOKEN_MINUTES] else None
    if not amounts[Amount.UNIT_MINUTES]:
        return Figures(existing_minutes, coverage, bill, value, traffic)
    spillover = _spillover(amounts) if sees_spillover_target and traffic and traffic.requests is not None else None
    economics = _economics(amounts, value, coverage, policy, ceiling)
    return Figures(existing_minutes, coverage, bill, value, traffic, economics, spillover)


def _economics(
    amounts: Amounts, value: float | None, coverage: float, policy: DeploymentPolicy, ceiling: float
) -> Economics:
    deployed, busy_minutes = amounts[Amount.UNIT_MINUTES], amounts[Sum.BUSY_MINUTES]
    # Leaving out many busy minutes, and no idle one, would make any deployment look idle.
    is_rated = amounts[Amount.UNRATED_MINUTES] <= _TOLERATED_GAP * busy_minutes
    is_metered = is_rated and amounts[Sum.UNMETERED_MINUTES] <= _TOLERATED_GAP * busy_minutes
    used = amounts[Amount.USED_UNIT_MINUTES] if is_rated else None
    utilization = quotient(used, deployed - amounts[Amount.UNRATED_UNIT_MINUTES])
    cost = nan_to_none(amounts[Amount.COST])
    break_even = _break_even(utilization, cost, value, amounts[Amount.FULL_LOAD_VALUE])
    accepted = None if break_even is None or policy.standby else break_even / (1 + policy.accepted_premium)
    target = None if accepted is None else min(accepted, ceiling)
    loss = None if cost is None or value is None else cost - value
    reported_used = amounts[Amount.REPORTED_USED_UNIT_MINUTES] if is_metered else None
    lacks_tokens = value is None and not amounts[Sum.TOKEN_MINUTES]
    modelled_used = None if lacks_tokens else amounts[Amount.MODELLED_USED_UNIT_MINUTES]
    return Economics(
        verdict=Verdict.STANDBY if policy.standby else _verdict(coverage, loss, utilization, accepted, target),
        utilization_ratio=utilization,
        reported_utilization_ratio=quotient(reported_used, amounts[Amount.METERED_UNIT_MINUTES]),
        modelled_utilization_ratio=quotient(modelled_used, deployed),
        break_even_ratio=break_even,
        target_ratio=target,
        deployed_unit_hours=deployed / HOUR,
        used_unit_hours=quotient(used, HOUR),
        cost=cost,
        cost_is_lower_bound=amounts[Amount.LOWER_BOUND_HOURS] > 0,
        loss=loss,
        served_cost=nan_to_none(amounts[Amount.SERVED_COST]) if is_rated else None,
        idle_cost=nan_to_none(amounts[Amount.IDLE_COST]) if is_rated else None,
        premium_cost=None if cost is None else amounts[Amount.PREMIUM_COST],
        assumed_size_ratio=amounts[Amount.ASSUMED_SIZE_MINUTES] / amounts[Sum.KNOWN_MINUTES],
    )


def _break_even(utilization: float | None, cost: float | None, value: float | None, full_value: float) -> float | None:
    if utilization is None or cost is None or value is None:
        return None
    return utilization * cost / value if utilization and value else quotient(cost, full_value)


def _verdict(
    coverage: float, loss: float | None, utilization: float | None, accepted: float | None, target: float | None
) -> Verdict:
    if coverage < MIN_VERDICT_COVERAGE or loss is None:
        return Verdict.UNKNOWN
    if loss <= 0:
        return Verdict.PAYING
    if utilization is None or accepted is None or target is None:
        # No traffic at all is under any target, whatever the model.
        return Verdict.UNDER_UTILIZED if utilization == 0 else Verdict.UNKNOWN
    if utilization >= accepted:
        return Verdict.ACCEPTED
    return Verdict.UNDER_UTILIZED if utilization < target else Verdict.OVERPRICED


def _traffic(amounts: Amounts) -> TrafficFigures:
    inputs = amounts[Sum.INPUT_TOKENS]
    counted = amounts[Sum.REQUEST_MINUTES] >= (1 - _TOLERATED_GAP) * amounts[Sum.KNOWN_MINUTES]
    return TrafficFigures(
        input_tokens=inputs,
        cached_tokens=amounts[Amount.CACHED_TOKENS],
        cache_write_tokens=amounts[Amount.WRITTEN_TOKENS],
        output_tokens=amounts[Sum.OUTPUT_TOKENS],
        cache_ratio=quotient(amounts[Amount.CACHED_TOKENS], inputs),
        assumed_cache_ratio=amounts[Amount.ASSUMED_CACHE_INPUT_TOKENS] / inputs if inputs else 0,
        requests=amounts[Sum.REQUESTS] if counted else None,
        succeeded_requests=amounts[Sum.SUCCEEDED_REQUESTS] if counted else None,
        throttled_requests=amounts[Sum.THROTTLED_REQUESTS] if counted else None,
        failed_requests=amounts[Sum.FAILED_REQUESTS] if counted else None,
        throttled_ratio=quotient(amounts[Sum.THROTTLED_REQUESTS], amounts[Sum.REQUESTS]) if counted else None,
        throttled_minutes=amounts[Sum.THROTTLED_MINUTES] if counted else None,
        first_response_seconds=quotient(amounts[Sum.FIRST_RESPONSE_MS] / 1000, amounts[Sum.FIRST_RESPONSE_WEIGHT]),
        tokens_per_second=quotient(amounts[Sum.TOKENS_PER_SECOND], amounts[Sum.TOKENS_PER_SECOND_WEIGHT]),
    )


def _spillover(amounts: Amounts) -> Spillover:
    requests = amounts[Amount.SPILLED_REQUESTS]
    return Spillover(
        requests=requests,
        ratio=quotient(requests, requests + amounts[Sum.SUCCEEDED_REQUESTS]),
        tokens=amounts[Amount.SPILLED_TOKENS],
        cost=nan_to_none(amounts[Amount.SPILLED_COST]),
        is_estimate=amounts[Amount.ESTIMATED_SPILL_HOURS] > 0,
    )
