"""The weekly report, for every format to show."""

from zoneinfo import ZoneInfo

from msgspec import Struct

from ptu_agent.accounting.figures import WindowFigures
from ptu_agent.accounting.report.caveats import WELL_COVERED
from ptu_agent.accounting.report.charts import Charts
from ptu_agent.accounting.report.overview import Overview, overview_of
from ptu_agent.accounting.snapshot import Snapshot
from ptu_domain.unknowns import difference, quotient
from ptu_domain.weeks import Week

THIS_WEEK, LAST_WEEK = "week", "previous"  # the snapshot's windows


class Change(Struct, frozen=True, kw_only=True):
    """This week less the last. Each ratio is over last week's figure."""

    bill: float
    bill_ratio: float | None
    payg_value: float
    payg_value_ratio: float | None
    loss: float
    utilization_ratio: float | None  # a difference: 0.02 is two percentage points


class Report(Struct, frozen=True, kw_only=True):
    week: Week
    zone: ZoneInfo
    made_minute: int
    is_partial: bool  # the week is not over, or history holds only part of it: `overview.period` says which
    snapshot: Snapshot  # as at the week's end
    overview: Overview  # of the week
    change: Change | None  # None unless both weeks are known well enough to compare
    charts: dict[int, Charts]  # by id, for each provisioned deployment; empty if they were not asked for

    @property
    def currency(self) -> str:
        return self.snapshot.currency


def compose(week: Week, zone: ZoneInfo, made_minute: int, snapshot: Snapshot, charts: dict[int, Charts]) -> Report:
    overview = overview_of(snapshot, THIS_WEEK)
    is_partial = overview.period != week.period(zone)
    this, last = snapshot.windows[THIS_WEEK], snapshot.windows[LAST_WEEK]
    holds_both = not is_partial and snapshot.history_start_minute <= last.period.start
    return Report(
        week=week,
        zone=zone,
        made_minute=made_minute,
        is_partial=is_partial,
        snapshot=snapshot,
        overview=overview,
        change=_change(this, last) if holds_both and _are_comparable(this, last) else None,
        charts=charts,
    )


def _are_comparable(this: WindowFigures, last: WindowFigures) -> bool:
    """Data, a price or a reservation that came into sight would otherwise pass for a change in spending."""
    in_both = this.deployments.keys() & last.deployments.keys()
    return (
        all((week.fleet.coverage_ratio or 0) >= WELL_COVERED for week in (this, last))
        and this.fleet.cost_is_lower_bound == last.fleet.cost_is_lower_bound
        and (this.fleet.undeployed_cost is None) == (last.fleet.undeployed_cost is None)
        and _unpriced(this) & in_both == _unpriced(last) & in_both
    )


def _unpriced(week: WindowFigures) -> set[int]:
    return {id_ for id_, figures in week.deployments.items() if figures.economics and figures.economics.loss is None}


def _change(this: WindowFigures, last: WindowFigures) -> Change | None:
    now, then = this.fleet, last.fleet
    bill, value, loss = (
        difference(now.bill, then.bill),
        difference(now.payg_value, then.payg_value),
        difference(now.loss, then.loss),
    )
    if bill is None or value is None or loss is None:
        return None
    return Change(
        bill=bill,
        bill_ratio=quotient(bill, then.bill),
        payg_value=value,
        payg_value_ratio=quotient(value, then.payg_value),
        loss=loss,
        utilization_ratio=difference(now.utilization_ratio, then.utilization_ratio),
    )
