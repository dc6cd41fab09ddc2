"""One window of a snapshot, ranked and grouped for reading. None is unknown."""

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

TOP_ACTIONS = 5


class BucketKind(StrEnum):
    """Where a unit of the bill went."""

    SERVED = "served"
    IDLE = "idle"
    PREMIUM = "premium"
    UNDEPLOYED = "undeployed"
    UNMEASURED = "unmeasured"


class Bucket(Struct, frozen=True):
    use: BucketKind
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
    standard: tuple[DeploymentRow, ...]  # the others, dearest first
    reservations: tuple[ReservationRow, ...]  # the next to end first, and ended ones last
    undeployed: tuple[UndeployedRow, ...]  # with the deployments' bills, these sum to the fleet's
    owners: tuple[OwnerRow, ...]  # of provisioned deployments, worst first. Undeployed reservations have no owner
    caveats: tuple[Caveat, ...]
    prices: PricesUsed

    @property
    def top_actions(self) -> tuple[Advice, ...]:
        return self.actions[:TOP_ACTIONS]


def overview_of(snapshot: Snapshot, window: str) -> Overview:
    assessment = snapshot.windows[window]
    rows = worst_first(snapshot, assessment, unjudged_last=False)
    provisioned = [row for row in rows if row.is_provisioned]
    reservations = _reservations(snapshot, assessment)
    savings = [advice.monthly_saving for advice in snapshot.advice if advice.monthly_saving is not None]
    return Overview(
        period=assessment.period.clip(Period(snapshot.history_start_minute, assessment.period.end)),
        fleet=assessment.fleet,
        buckets=_buckets(assessment.fleet),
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
        owners=_owners(provisioned),
        caveats=find_caveats(snapshot, assessment),
        prices=prices_used(
            [snapshot.deployments[id_] for id_ in assessment.deployments], [row.state for row in reservations]
        ),
    )


def detail_of(snapshot: Snapshot, window: str, deployment_id: int) -> DeploymentDetail:
    state = snapshot.deployments[deployment_id]
    figures = snapshot.windows[window].deployments.get(deployment_id, Figures(0, 0, None))
    sums = totals([figures])
    return DeploymentDetail(DeploymentRow(state, figures), sums, _buckets(sums), tuple(caveats_about(state, figures)))


def _buckets(sums: Totals) -> tuple[Bucket, ...]:
    """The ledger's four, and a fifth where some of the bill is for minutes whose use is not known."""
    amounts = {
        BucketKind.SERVED: sums.served_cost,
        BucketKind.IDLE: sums.idle_cost,
        BucketKind.PREMIUM: sums.premium_cost,
        BucketKind.UNDEPLOYED: sums.undeployed_cost,
    }
    if sums.cost_is_lower_bound and not sums.premium_cost:
        amounts[BucketKind.PREMIUM] = None  # a lower bound leaves the premium out, which does not make it zero
    if sums.unmeasured_cost:
        amounts[BucketKind.UNMEASURED] = sums.unmeasured_cost
    return tuple(Bucket(use, amount, quotient(amount, sums.bill)) for use, amount in amounts.items())


def _reservations(snapshot: Snapshot, assessment: WindowFigures) -> tuple[ReservationRow, ...]:
    rows = [
        ReservationRow(
            state,
            assessment.reservations.get(id_),
            (state.term_period.end - snapshot.minute) // DAY if state.active else None,
        )
        for id_, state in snapshot.reservations.items()
        if state.active or id_ in assessment.reservations
    ]
    return tuple(sorted(rows, key=lambda row: (not row.state.active, row.state.term_period.end, row.state.facts.name)))


def _owners(rows: Sequence[DeploymentRow]) -> tuple[OwnerRow, ...]:
    owned: dict[str | None, list[Figures]] = defaultdict(list)
    for row in rows:
        owned[row.state.owner].append(row.figures)
    owners = [OwnerRow(owner, totals(figures)) for owner, figures in owned.items()]
    return tuple(sorted(owners, key=lambda row: largest_first(row.totals.loss)))
