"""Splits the estate into pools: the deployments of one type that one shared reservation could cover."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ptu_agent.accounting.billing.reservation_terms import ReservationTerm
from ptu_agent.accounting.billing.timeline import Timeline
from ptu_agent.accounting.snapshot import DeploymentState, Snapshot
from ptu_agent.advice.pool_bill import Holding, Place, PoolBill
from ptu_agent.config.settings import AnalysisSettings
from ptu_agent.sizing.formula import term_minutes
from ptu_domain.periods import HOUR, MONTH, Period
from ptu_domain.prices import PtuPrice
from ptu_domain.resources import Account, Deployment, DeploymentType, Scope, ScopeKind, Term

MATERIAL_UNIT_HOURS = 100  # a smaller monthly saving is not worth a change. In PTU-hours, to suit any currency
SHARED = Scope(ScopeKind.SHARED)

_Key = tuple[DeploymentType, str | None]


class Pool(Struct, frozen=True, kw_only=True):
    deployment_type: DeploymentType
    location: str | None  # None for Global, whose reservations cover every region
    members: Sequence[DeploymentState]  # standard ones too, which could move onto its PTUs
    places: Mapping[Account, Place]
    shared_places: tuple[Place, ...]
    bill: PoolBill  # as things stand
    prices: Mapping[Term, PtuPrice]
    rates: Mapping[Term, float]  # for one PTU over 30 days
    reservations_known: bool

    @property
    def unreserved_rate(self) -> float:
        """What loses money at the best rate surely does, so that one stands in where reservations are not known."""
        return self.rates[Term.HOURLY] if self.reservations_known else min(self.rates.values())

    @property
    def least_saving(self) -> float:
        return self.rates[Term.HOURLY] * HOUR / MONTH * MATERIAL_UNIT_HOURS

    def places_in(self, scope: Scope) -> tuple[Place, ...]:
        """For the scopes that advice uses: shared, or one subscription."""
        if scope.subscription_ids is None:
            return self.shared_places
        return tuple(place for place in self.bill.units if place.subscription_id in scope.subscription_ids)

    def purchase_scopes(self) -> list[Scope]:
        """Shared, which is the least likely to go unused, and each subscription that the config puts outside it."""
        outside = {place.subscription_id for place in self.bill.units.keys() - self.shared_places}
        return [SHARED, *map(subscription_scope, sorted(outside))]


def subscription_scope(subscription_id: str) -> Scope:
    return Scope(ScopeKind.SUBSCRIPTION, (subscription_id,))


def find_pools(snapshot: Snapshot, timeline: Timeline, settings: AnalysisSettings) -> Iterator[Pool]:
    """Those that have an hourly price. Deployments that are filtered out take up reservations all the same."""

    def key(kind: DeploymentType, location: str) -> _Key:
        return kind, None if kind is DeploymentType.GLOBAL and settings.global_reservations_cross_regions else location

    deployed: dict[_Key, dict[int, Deployment]] = defaultdict(dict)
    for row in timeline.rows_in(Period(snapshot.minute, snapshot.minute + 1)).tolist():
        segment = timeline.segments[row]
        if kind := segment.facts.deployment_type:
            deployed[key(kind, segment.facts.account.location)][segment.deployment_id] = segment.facts
    covers = _live_covers(timeline, snapshot.minute)
    keys = {*deployed, *(key(c.facts.deployment_type, c.facts.location) for c in covers if c.facts.deployment_type)}
    for kind, location in sorted(keys, key=str):
        facts = deployed[kind, location]
        own = [c for c in covers if c.reach.deployment_type in (kind, None) and c.reach.location in (location, None)]
        priced_in = location or min((one.account.location for one in facts.values()), default="")
        prices = {term: price for term in Term if (price := timeline.book.ptu(kind, priced_in, term, snapshot.minute))}
        if Term.HOURLY not in prices:
            continue
        rates = {term: price.amount * MONTH / term_minutes(term) for term, price in prices.items()}
        places = _places([one.account for one in facts.values()], own)
        # One that may cover this pool, or that other pools draw on too, leaves its cover in doubt.
        certain = [cover for cover in own if cover.resolved and cover.reach.location == location]
        known = snapshot.reservations_known and len(certain) == len(own)
        bill = PoolBill(dict.fromkeys(places.values(), 0.0), ())
        bill = bill.of_only((places[one.account], one.units or 0) for one in facts.values())
        for cover in certain:
            bill = bill.holding(_holding(cover, bill, snapshot, is_open=known and cover.facts.term in rates))
        shared = settings.shared_reservation_subscriptions
        yield Pool(
            deployment_type=kind,
            location=location,
            members=[state for id_ in facts if (state := snapshot.deployments.get(id_))],
            places=places,
            shared_places=tuple(place for place in bill.units if not shared or place.subscription_id in shared),
            bill=bill,
            prices=prices,
            rates=rates,
            reservations_known=known,
        )


def _live_covers(timeline: Timeline, minute: int) -> list[ReservationTerm]:
    """The last term of each reservation that has not ended, in the order in which Azure applies them."""
    covers = [cover for cover in timeline.covers if cover.period.end > minute]
    last = {cover.facts.id: cover for cover in sorted(covers, key=lambda cover: cover.period.start)}
    return [cover for cover in covers if last[cover.facts.id] is cover]


def _places(accounts: Sequence[Account], covers: Sequence[ReservationTerm]) -> dict[Account, Place]:
    groups = {cover.reach.resource_group for cover in covers}
    first: dict[tuple[str, str | None], Place] = {}
    return {
        one: first.setdefault((one.subscription_id, one.resource_group if one.resource_group in groups else None), one)
        for one in accounts
    }


def _holding(cover: ReservationTerm, bill: PoolBill, snapshot: Snapshot, *, is_open: bool) -> Holding:
    facts, state = cover.facts, snapshot.reservations.get(cover.facts.id)
    places = tuple(place for place in bill.units if cover.reach.includes(place, facts.deployment_type))
    holding = Holding(facts.scope, places, facts.units, facts.term)
    if is_open and state and state.unused_units is not None and not state.used_elsewhere:
        return replace(holding, ends_minute=cover.term.end, facts=facts)
    # What looks unused may be covering deployments out of sight, so it is not counted as free.
    return replace(holding, units=bill.usable(holding))
