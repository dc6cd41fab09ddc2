"""Splits the estate into pools: the deployments of one type that one shared reservation could cover."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ptu_agent.accounting.billing.matching import Reach
from ptu_agent.accounting.billing.reservation_terms import ReservationTerm, latest_terms
from ptu_agent.accounting.billing.timeline import Timeline
from ptu_agent.accounting.snapshot import DeploymentState, Snapshot
from ptu_agent.advice.pool_bill import Holding, Place, PoolBill
from ptu_domain.arrays import Ints
from ptu_domain.commitments import Scope
from ptu_domain.market import Market
from ptu_domain.offers import DeploymentType, Offer, Product, ScopeLevel, Term
from ptu_domain.periods import HOUR, MONTH, Period
from ptu_domain.prices import PtuPrice
from ptu_domain.resources import Account, Deployment

MATERIAL_UNIT_HOURS = 100  # a smaller monthly saving is not worth a change. In PTU-hours, to suit any currency


class _PoolKey(NamedTuple):
    provider: str
    deployment_type: DeploymentType
    location: str | None
    model: str | None


class Pool(Struct, frozen=True, kw_only=True):
    offer: Offer
    deployment_type: DeploymentType
    location: str | None  # None where a reservation covers every region
    members: Sequence[DeploymentState]  # standard ones too, which could move onto its PTUs
    places: Mapping[Account, Place]
    place_accounts: Sequence[Account]  # one account of each place
    shared_subscription_ids: Sequence[str]  # those that a shared reservation covers; empty for all
    bill: PoolBill  # as things stand
    prices: Mapping[Term, PtuPrice]  # shortest term first
    rates: Mapping[Term, float]  # for one PTU over 30 days
    reservations_known: bool

    @property
    def flexible_rate(self) -> float:
        """The rate of the shortest term, which is the hourly rate where there is one."""
        return next(iter(self.rates.values()))

    @property
    def unreserved_rate(self) -> float:
        """Where reservations are not known this is the lowest rate: what loses money at that rate surely loses."""
        return self.flexible_rate if self.reservations_known else min(self.rates.values())

    @property
    def min_saving(self) -> float:
        return self.flexible_rate * HOUR / MONTH * MATERIAL_UNIT_HOURS

    def places_in(self, scope: Scope) -> Ints:
        """For the scopes that advice uses: shared, or one subscription."""
        ids = scope.subscription_ids or self.shared_subscription_ids
        return np.flatnonzero([not ids or account.subscription_id in ids for account in self.place_accounts])

    def shared_scopes(self) -> list[Scope]:
        """The scope that covers every subscription, if the offer has one."""
        return [Scope(kind) for kind in self.offer.scope_kinds if kind.level is ScopeLevel.ALL_SUBSCRIPTIONS]

    def subscription_scopes(self, subscription_ids: Iterable[str]) -> list[Scope]:
        kinds = [kind for kind in self.offer.scope_kinds if kind.level is ScopeLevel.ONE_SUBSCRIPTION]
        return [Scope(kind, (id_,)) for id_ in subscription_ids for kind in kinds]

    def purchase_scopes(self) -> list[Scope]:
        """Shared, which is the least likely to go unused, and then each subscription that this leaves out."""
        shared = self.shared_scopes()
        every = {account.subscription_id for account in self.place_accounts}
        outside = every.difference(self.shared_subscription_ids or every) if shared else every
        return [*shared, *self.subscription_scopes(sorted(outside))]


def find_pools(snapshot: Snapshot, timeline: Timeline, shared_subscription_ids: Sequence[str]) -> Iterator[Pool]:
    """Yield the pools whose present bill has a price. Filtered-out deployments count, as they use reservations."""
    market = timeline.market
    deployed: dict[_PoolKey, dict[int, Deployment]] = defaultdict(dict)
    for row in timeline.rows_in(Period(snapshot.minute, snapshot.minute + 1)).tolist():
        segment = timeline.segments[row]
        if product := segment.facts.product:
            deployed[_pool_key(market, product)][segment.deployment_id] = segment.facts
    reservation_terms = _current_terms(timeline, snapshot.minute)
    keys = {
        *deployed,
        *(
            _pool_key(market, reservation.facts.product)
            for reservation in reservation_terms
            if reservation.facts.product
        ),
    }
    for key in sorted(keys, key=str):
        own = [reservation for reservation in reservation_terms if _may_cover(reservation.reach, key)]
        if pool := _pool(key, deployed[key], own, snapshot, timeline, shared_subscription_ids):
            yield pool


def _pool_key(market: Market, product: Product) -> _PoolKey:
    offer = market.offer(product)
    location = None if offer.covers_every_location else product.location
    return _PoolKey(
        product.provider, product.deployment_type, location, product.model if offer.is_tied_to_model else None
    )


def _may_cover(reach: Reach, key: _PoolKey) -> bool:
    return (
        reach.provider == key.provider
        and reach.deployment_type in (key.deployment_type, None)
        and reach.location in (key.location, None)
        and reach.model in (key.model, None)
    )


def _pool(
    key: _PoolKey,
    deployed: Mapping[int, Deployment],
    reservation_terms: Sequence[ReservationTerm],
    snapshot: Snapshot,
    timeline: Timeline,
    shared_ids: Sequence[str],
) -> Pool | None:
    priced_in = key.location or min((one.account.location for one in deployed.values()), default="")
    product = Product(key.provider, key.deployment_type, priced_in, key.model or "")
    offer, prices = timeline.market.offer(product), timeline.market.unit_prices(product, snapshot.minute)
    rates = {term: price.amount * MONTH / term.minutes for term, price in prices.items()}
    places, place_accounts = _places([one.account for one in deployed.values()], reservation_terms)
    # A reservation that only may cover this pool, or that other pools draw on too, leaves the pool's bill in doubt.
    certain = [
        reservation
        for reservation in reservation_terms
        if reservation.resolved and reservation.reach.location == key.location
    ]
    known = snapshot.minute < timeline.known_until[key.provider] and len(certain) == len(reservation_terms)
    bill = PoolBill(np.zeros(len(place_accounts))).with_only(
        (places[one.account], one.units or 0) for one in deployed.values()
    )
    for reservation in certain:
        # Advice is weighed against doing nothing. If that means a lapse, it can only be priced at an hourly rate.
        has_baseline = reservation.facts.term in rates and (reservation.facts.renews or Term.HOURLY in rates)
        reached = np.flatnonzero(
            [reservation.reach.includes(one, key.deployment_type, key.model) for one in place_accounts]
        )
        bill = bill.holding(_holding(reservation, reached, bill, snapshot, is_open=known and has_baseline))
    unreserved_are_unpriced = Term.HOURLY not in rates and bill.hourly_units > 0
    if not rates.keys() & {Term.HOURLY, Term.MONTH} or (unreserved_are_unpriced and offer.has_hourly_rate):
        return None  # there is no price for keeping its units as they are
    return Pool(
        offer=offer,
        deployment_type=key.deployment_type,
        location=key.location,
        members=[state for id_ in deployed if (state := snapshot.deployments.get(id_))],
        places=places,
        place_accounts=place_accounts,
        shared_subscription_ids=shared_ids,
        bill=bill,
        prices=prices,
        rates=rates,
        # Where no unit can be held without a reservation, units that none covers show that one is not known.
        reservations_known=known and not unreserved_are_unpriced,
    )


def _current_terms(timeline: Timeline, minute: int) -> list[ReservationTerm]:
    """The last term of each reservation that has not ended, in the order in which they are applied."""
    reservation_terms = [reservation for reservation in timeline.reservation_terms if reservation.period.end > minute]
    last = {reservation.facts.id: reservation for reservation in latest_terms(reservation_terms)}
    return [reservation for reservation in reservation_terms if last[reservation.facts.id] is reservation]


def _places(
    accounts: Sequence[Account], reservation_terms: Sequence[ReservationTerm]
) -> tuple[dict[Account, Place], list[Account]]:
    """Group the accounts that no scope tells apart. Return each account's place, and one account for each place."""
    scoped_groups = {reservation.reach.resource_group for reservation in reservation_terms}
    groups: dict[tuple[str, str | None], list[Account]] = defaultdict(list)
    for one in accounts:
        groups[one.subscription_id, one.resource_group if one.resource_group in scoped_groups else None].append(one)
    places = {account: place for place, group in enumerate(groups.values()) for account in group}
    return places, [group[0] for group in groups.values()]


def _holding(
    reservation: ReservationTerm, places: Ints, bill: PoolBill, snapshot: Snapshot, *, is_open: bool
) -> Holding:
    facts, state = reservation.facts, snapshot.reservations.get(reservation.facts.id)
    holding = Holding(facts.scope, places, facts.units, facts.term)
    if is_open and state and state.unused_units is not None and not state.used_elsewhere:
        return replace(holding, ends_minute=reservation.term_period.end, facts=facts)
    # What looks unused may be covering deployments out of sight, so it is not counted as free.
    return replace(holding, units=bill.usable(holding))
