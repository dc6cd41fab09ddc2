"""Splits the fleet's amounts of money into line items that add up to them."""

from collections.abc import Iterator
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from ptu_agent.accounting.figures import WindowFigures
from ptu_agent.accounting.report.overview import Overview
from ptu_agent.accounting.report.ranking import DeploymentRow
from ptu_agent.accounting.verdicts.totals import has_unexplained_cost, totals
from ptu_domain.commitments import Reservation


class LineKind(StrEnum):
    DEPLOYMENT = "deployment"
    UNDEPLOYED = "undeployed"  # the part of a reservation that covered no deployment
    UNMEASURED = "unmeasured"  # the part of a reservation that deployments unknown to the agent may have used


class Amounts(Struct, frozen=True, kw_only=True):
    """One line's part of each of the fleet's `Totals`. None means that it is unknown, or has no part in that total."""

    bill: float | None = None
    compared_cost: float | None = None
    payg_value: float | None = None
    loss: float | None = None
    served_cost: float | None = None
    idle_cost: float | None = None
    premium_cost: float | None = None
    undeployed_cost: float | None = None
    unmeasured_cost: float | None = None
    spillover_cost: float | None = None
    standard_cost: float | None = None  # of a standard deployment's tokens, which is in none of the totals


class LineItem(Struct, frozen=True):
    kind: LineKind
    subject: DeploymentRow | Reservation
    amounts: Amounts


def line_items(overview: Overview, window: WindowFigures) -> Iterator[LineItem]:
    for row in overview.deployments:
        yield LineItem(LineKind.DEPLOYMENT, row, _provisioned_amounts(row))
    for row in overview.standard:
        yield LineItem(LineKind.DEPLOYMENT, row, Amounts(standard_cost=row.figures.payg_value))
    fleet = window.fleet
    for reservation in overview.reservations:
        facts, figures = reservation.state.facts, reservation.figures
        if figures is None:
            continue
        is_counted = facts.id in window.counted_reservation_ids
        is_in_bill = is_counted and fleet.bill is not None
        if figures.unused_unit_hours != 0:
            cost = figures.unused_cost if is_counted else None
            compared_cost = None if fleet.loss is None else cost
            amounts = Amounts(
                bill=cost if is_in_bill else None, compared_cost=compared_cost, loss=compared_cost, undeployed_cost=cost
            )
            yield LineItem(LineKind.UNDEPLOYED, facts, amounts)
        if is_counted and has_unexplained_cost(figures):
            cost = figures.unexplained_cost
            yield LineItem(LineKind.UNMEASURED, facts, Amounts(bill=cost if is_in_bill else None, unmeasured_cost=cost))


def _provisioned_amounts(row: DeploymentRow) -> Amounts:
    """Return the totals of this deployment alone, so that the same rules decide what counts for it and the fleet."""
    own, spillover = totals([row.figures]), row.figures.spillover
    amounts = Amounts(**{name: getattr(own, name, None) for name in Amounts.__struct_fields__})
    return replace(amounts, spillover_cost=spillover.cost if spillover else None)
