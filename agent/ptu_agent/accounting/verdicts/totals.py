"""Figures for a reservation, and for several deployments and reservations together."""

from collections.abc import Collection, Iterable, Sequence

from ptu_agent.accounting.figures import Figures, ReservationFigures, Totals
from ptu_agent.accounting.usage.tally import ReservationAmount
from ptu_domain.periods import HOUR
from ptu_domain.unknowns import nan_to_none, quotient

_ROUNDING_UNIT_MINUTES = 1e-3


def reservation_figures(amounts: Sequence[float], unit_minutes_before_history: float = 0) -> ReservationFigures:
    reserved, unused = amounts[ReservationAmount.UNIT_MINUTES], amounts[ReservationAmount.UNUSED_UNIT_MINUTES]
    unexplained = amounts[ReservationAmount.UNEXPLAINED_UNIT_MINUTES]
    # None is known to be unused, which is not to say that none was.
    is_doubtful = unexplained > _ROUNDING_UNIT_MINUTES >= unused
    judged = unused + amounts[ReservationAmount.VALUED_UNIT_MINUTES]  # NaN where its use is out of sight
    loss = (
        amounts[ReservationAmount.UNUSED_COST]
        + amounts[ReservationAmount.VALUED_COST]
        - amounts[ReservationAmount.VALUE]
    )
    return ReservationFigures(
        reserved_unit_hours=reserved / HOUR,
        unused_unit_hours=None if is_doubtful else nan_to_none(unused / HOUR),
        deployed_ratio=quotient(reserved - unused - unexplained, reserved),
        cost=nan_to_none(amounts[ReservationAmount.COST]),
        unused_cost=None if is_doubtful else nan_to_none(amounts[ReservationAmount.UNUSED_COST]),
        unexplained_cost=nan_to_none(amounts[ReservationAmount.UNEXPLAINED_COST]),
        coverage_ratio=quotient(judged, reserved + unit_minutes_before_history),
        payg_value=amounts[ReservationAmount.VALUE] if judged > 0 else None,
        loss=nan_to_none(loss) if judged > 0 else None,
    )


def totals(deployments: Iterable[Figures], reservations: Collection[ReservationFigures] | None = None) -> Totals:
    """Without `reservations`, as for one owner's deployments, there is no undeployed part."""
    provisioned = [figures for figures in deployments if figures.economics or figures.bill]
    economics = [figures.economics for figures in provisioned if figures.economics]
    priced = [figures.economics for figures in provisioned if figures.economics and figures.bill]
    compared = [f for f in provisioned if f.economics and f.economics.loss is not None]
    spills = [figures.spillover for figures in provisioned if figures.spillover]
    unused = None if reservations is None else [one.unused_cost for one in reservations]
    undeployed = 0.0 if unused == [] else _sum(unused or ())
    buckets = [_sum(getattr(one, name) for one in priced) for name in ("served_cost", "idle_cost", "premium_cost")]
    deployed_bill = _sum(figures.bill for figures in provisioned)
    unexplained = _sum(one.unexplained_cost or None for one in reservations or ())
    unmeasured = deployed_bill and max(0.0, round(deployed_bill - (_sum(buckets) or 0), 6))
    # With deployments and none of them compared, the undeployed part alone would pass for the whole.
    is_compared = bool(compared or (undeployed and not provisioned))
    value = _sum(figures.payg_value for figures in compared) or 0.0
    cost = (_sum(f.economics.cost for f in compared if f.economics) or 0.0) + (undeployed or 0.0)
    rated = [(one.utilization_ratio, one.deployed_unit_hours) for one in economics if one.utilization_ratio is not None]
    return Totals(
        bill=_sum([deployed_bill, undeployed, unexplained]) if deployed_bill or not provisioned else None,
        served_cost=buckets[0],
        idle_cost=buckets[1],
        premium_cost=buckets[2],
        undeployed_cost=undeployed,
        unmeasured_cost=_sum([unmeasured, unexplained]),
        spillover_cost=_sum(spill.cost for spill in spills),
        spillover_is_estimate=any(spill.is_estimate for spill in spills),
        compared_cost=cost if is_compared else None,
        payg_value=value if is_compared else None,
        loss=cost - value if is_compared else None,
        cost_is_lower_bound=any(one.cost_is_lower_bound for one in economics),
        utilization_ratio=_weighted(rated),
        coverage_ratio=_weighted([(figures.coverage_ratio, figures.existing_minutes) for figures in provisioned]),
        provisioned=len(provisioned),
        unpriced=len(economics) - len(compared),
    )


def _sum(amounts: Iterable[float | None]) -> float | None:
    present = [amount for amount in amounts if amount is not None]
    return sum(present) if present else None


def _weighted(ratios: Sequence[tuple[float, float]]) -> float | None:
    """Each ratio with its denominator, which makes this a sum over a sum."""
    return quotient(sum(ratio * weight for ratio, weight in ratios), sum(weight for _, weight in ratios))
