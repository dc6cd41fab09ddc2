"""Ranks and groups one window of a snapshot for reading. None means unknown."""

from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct

from ptu_agent.accounting.figures import Figures, ReservationFigures, Totals, WindowFigures
from ptu_agent.accounting.report.caveats import Caveat, CaveatKind, caveats_about, find_caveats
from ptu_agent.accounting.report.prices import PricesUsed, prices_used
from ptu_agent.accounting.report.ranking import DeploymentRow, largest_first, worst_first
from ptu_agent.accounting.snapshot import ReservationState, Snapshot
from ptu_agent.accounting.verdicts.totals import totals
from ptu_domain.advice import Advice
from ptu_domain.commitments import Reservation
from ptu_domain.periods import DAY, Period
from ptu_domain.unknowns import quotient

_MAX_TOP_ACTIONS = 5


class BucketKind(StrEnum):
    """Where a unit of the bill went."""

    SERVED = "served"
    IDLE = "idle"
    PREMIUM = "premium"
    UNDEPLOYED = "undeployed"
    UNMEASURED = "unmeasured"


class Bucket(Struct, frozen=True):
    kind: BucketKind
    amount: float | None
    ratio: float | None  # of the bill


class ReservationRow(Struct, frozen=True):
    state: ReservationState  # with its term-to-date figures
    figures: ReservationFigures | None  # over the window
    days_left: int | None  # whole days until it renews or lapses; None once it has ended


class UndeployedRow(Struct, frozen=True):
    """What one reservation cost while it covered no deployment. All of it is both bill and loss."""

    reservation: Reservation
    cost: float | None


class DeploymentDetail(Struct, frozen=True):
    """What a page about one deployment shows beside its figures."""

    row: DeploymentRow
    totals: Totals
    buckets: tuple[Bucket, ...]
    caveats: tuple[CaveatKind, ...]


class OwnerRow(Struct, frozen=True):
    owner: str | None  # None for the deployments without the tag
    totals: Totals


class Overview(Struct, frozen=True, kw_only=True):
    period: Period  # the part of the window that history holds
    fleet: Totals
    buckets: tuple[Bucket, ...]  # they sum to the bill. Spillover is billed on top: see `fleet`
    actions: tuple[Advice, ...]  # largest saving first
    monthly_saving: float | None  # of all the actions
    deployments: tuple[DeploymentRow, ...]  # provisioned: losses from the largest, then the unknown, then savings
    standard: tuple[DeploymentRow, ...]  # the others, the most expensive first
    reservations: tuple[ReservationRow, ...]  # the next to end first, and ended ones last
    undeployed: tuple[UndeployedRow, ...]  # with the deployments' bills, these sum to the fleet's
    owners: tuple[OwnerRow, ...]  # of provisioned deployments, worst first. Undeployed reservations have no owner
    caveats: tuple[Caveat, ...]
    prices: PricesUsed

    @property
    def top_actions(self) -> tuple[Advice, ...]:
        return self.actions[:_MAX_TOP_ACTIONS]


def overview_of(snapshot: Snapshot, window: str) -> Overview:
    window_figures = snapshot.windows[window]
    rows = worst_first(snapshot, window_figures, unjudged_last=False)
    provisioned = [row for row in rows if row.is_provisioned]
    reservations = _reservation_rows(snapshot, window_figures)
    savings = [advice.monthly_saving for advice in snapshot.advice if advice.monthly_saving is not None]
    return Overview(
        period=window_figures.period.clip(Period(snapshot.history_start_minute, window_figures.period.end)),
        fleet=window_figures.fleet,
        buckets=_buckets(window_figures.fleet),
        actions=snapshot.advice,
        monthly_saving=sum(savings) if savings else None,
        deployments=tuple(provisioned),
        standard=tuple(row for row in rows if not row.is_provisioned),
        reservations=reservations,
        undeployed=tuple(
            UndeployedRow(row.state.facts, row.figures.unused_cost)
            for row in reservations
            if row.figures and row.figures.unused_unit_hours != 0
        ),
        owners=_owner_rows(provisioned),
        caveats=find_caveats(snapshot, window_figures),
        prices=prices_used(
            [snapshot.deployments[id_] for id_ in window_figures.deployments], [row.state for row in reservations]
        ),
    )


def detail_of(snapshot: Snapshot, window: str, deployment_id: int) -> DeploymentDetail:
    state = snapshot.deployments[deployment_id]
    figures = snapshot.windows[window].deployments.get(
        deployment_id, Figures(existing_minutes=0, coverage_ratio=0, bill=None)
    )
    deployment_totals = totals([figures])
    return DeploymentDetail(
        row=DeploymentRow(state, figures),
        totals=deployment_totals,
        buckets=_buckets(deployment_totals),
        caveats=tuple(caveats_about(state, figures)),
    )


def _buckets(figures: Totals) -> tuple[Bucket, ...]:
    """Return the ledger's four buckets, and a fifth if some of the bill is for minutes whose use is not known."""
    amounts = {
        BucketKind.SERVED: figures.served_cost,
        BucketKind.IDLE: figures.idle_cost,
        BucketKind.PREMIUM: figures.premium_cost,
        BucketKind.UNDEPLOYED: figures.undeployed_cost,
    }
    if figures.cost_is_lower_bound and not figures.premium_cost:
        amounts[BucketKind.PREMIUM] = None  # a lower bound leaves the premium out, which does not make it zero
    if figures.unmeasured_cost:
        amounts[BucketKind.UNMEASURED] = figures.unmeasured_cost
    return tuple(Bucket(use, amount, quotient(amount, figures.bill)) for use, amount in amounts.items())


def _reservation_rows(snapshot: Snapshot, window: WindowFigures) -> tuple[ReservationRow, ...]:
    rows = [
        ReservationRow(
            state=state,
            figures=window.reservations.get(id_),
            days_left=(state.term_period.end - snapshot.minute) // DAY if state.active else None,
        )
        for id_, state in snapshot.reservations.items()
        if state.active or id_ in window.reservations
    ]
    return tuple(sorted(rows, key=lambda row: (not row.state.active, row.state.term_period.end, row.state.facts.name)))


def _owner_rows(rows: Sequence[DeploymentRow]) -> tuple[OwnerRow, ...]:
    figures_by_owner: dict[str | None, list[Figures]] = defaultdict(list)
    for row in rows:
        figures_by_owner[row.state.owner].append(row.figures)
    owners = [OwnerRow(owner, totals(figures)) for owner, figures in figures_by_owner.items()]
    return tuple(sorted(owners, key=lambda row: largest_first(row.totals.loss)))
