"""Splits reservations into terms: periods in which a reservation had one quantity, one rate and one scope."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from ptu_agent.accounting.billing.matching import Reach, precedence
from ptu_domain.commitments import CALENDAR_LENGTHS, DeclaredReservation, Reservation, ReservationStatus
from ptu_domain.market import Market
from ptu_domain.offers import DeploymentType, Offer, Product
from ptu_domain.periods import DAY, FOREVER, HOUR, Period, floor_to, to_datetime, to_minute
from ptu_domain.prices import PriceSource, PtuPrice
from ptu_domain.reservation_history import ReservationHistory, Revision

_LISTING_VALID_MINUTES = DAY  # reservations seldom change, so the last listing is trusted this long in an outage
_DATE_TOLERANCE = timedelta(days=2)


class ReservationTerm(Struct, frozen=True):
    """One term of a reservation or, if the reservation changed during that term, one part of it."""

    facts: Reservation
    offer: Offer | None  # None where its deployment type is not recognised
    period: Period  # the part of the term in which it had these facts, and covered deployments
    term_period: Period
    price: PtuPrice | None  # for one unit over the term
    cost_per_unit_minute: float | None
    reach: Reach
    resolved: bool  # False where its type or its subscriptions are not known, so `reach` is only what it might cover
    in_view: bool  # False where deployments that the agent cannot see may be using it
    # Periods in which the provider reports less of it unused than the ledger finds, each with the share confirmed.
    confirmed_unused: tuple[tuple[Period, float], ...] = ()

    @property
    def key(self) -> tuple[str, int]:
        return self.facts.id, self.term_period.start


def known_until(history: ReservationHistory, declared: Sequence[DeclaredReservation] | None, now_minute: int) -> int:
    """Return the minute from which it is not known what is reserved."""
    is_current = not history.hidden and now_minute - history.listed_minute <= _LISTING_VALID_MINUTES
    return FOREVER if declared is not None or is_current else floor_to(history.listed_minute, HOUR)


def build_terms(
    history: ReservationHistory,
    declared: Sequence[DeclaredReservation] | None,
    market: Market,
    shared_subscription_ids: Sequence[str],
    listed_subscriptions: Mapping[str, int],
    now_minute: int,
) -> list[ReservationTerm]:
    """Return one provider's reservation terms, in the order in which they are applied."""
    revisions, declared_prices = _merge_listed_and_declared(history, declared or (), now_minute)
    known_period = Period(0, known_until(history, declared, now_minute))
    terms = []
    for revision in revisions:
        facts = revision.facts
        offer = market.offer(facts.product) if facts.product else None
        reach = _reach(facts, market, shared_subscription_ids)
        resolved = facts.status is not ReservationStatus.CANCELLED and offer is not None and facts.scope.is_resolved
        in_reach = listed_subscriptions if reach.subscription_ids is None else reach.subscription_ids
        in_view = resolved and all(listed_subscriptions.get(id_) for id_ in in_reach)
        for term_period, paid_minutes in _term_periods(facts):
            if (period := term_period.clip(_period_in_force(revision, now_minute)).clip(known_period)).minutes:
                price = _term_price(facts, term_period, market, declared_prices.get(facts.id))
                rate = price.amount / paid_minutes if price else None
                terms.append(
                    ReservationTerm(
                        facts=facts,
                        offer=offer,
                        period=period,
                        term_period=term_period,
                        price=price,
                        cost_per_unit_minute=rate,
                        reach=reach,
                        resolved=resolved,
                        in_view=in_view,
                    )
                )
    return sorted(
        terms, key=lambda term: (precedence(term.facts.scope), to_minute(term.facts.starts_at), term.facts.id)
    )


def latest_terms(terms: Sequence[ReservationTerm]) -> list[ReservationTerm]:
    """Return the newest of these terms for each reservation."""
    return list({term.facts.id: term for term in sorted(terms, key=lambda term: term.period.start)}.values())


def _period_in_force(revision: Revision, now_minute: int) -> Period:
    """Return the period in which a revision's status let it cover deployments, before its own dates are applied."""
    facts = revision.facts
    # An expired reservation did cover its dates. Leaving it out would price that past at the hourly rate.
    has_expired = facts.status is ReservationStatus.EXPIRED and to_minute(facts.ends_at) <= now_minute
    if facts.status is ReservationStatus.ACTIVE or has_expired:
        return revision.period
    # One that was cancelled before the agent first saw it may have covered deployments until then.
    if facts.status is ReservationStatus.CANCELLED and not revision.period.start and facts.revised_at:
        return Period(0, min(to_minute(facts.revised_at), now_minute))
    return Period(0, 0)


def _merge_listed_and_declared(
    history: ReservationHistory, declared: Sequence[DeclaredReservation], now_minute: int
) -> tuple[list[Revision], dict[str, float]]:
    """Return the listed and declared reservations, and the declared prices by id.

    A reservation that is both listed and declared counts once, with the listed facts and the declared price.
    """
    listed = [_assuming_renewal(revision, history, now_minute) for revision in history.revisions]
    unmatched = {revision.facts.id: revision.facts for revision in listed}
    revisions, prices = list(listed), {}
    for entry in declared:
        facts = entry.with_term_at(to_datetime(now_minute))
        listed_match = unmatched.get(facts.id) or next(
            (other for other in unmatched.values() if _is_same_reservation(other, facts)), None
        )
        if listed_match:
            del unmatched[listed_match.id]
        else:
            revisions.append(Revision(Period(0, FOREVER), facts))
        if entry.unit_price:
            prices[(listed_match or facts).id] = entry.unit_price
    return revisions, prices


def _is_same_reservation(one: Reservation, other: Reservation) -> bool:
    same_purchase = (one.deployment_type, one.units, one.term) == (other.deployment_type, other.units, other.term)
    return same_purchase and abs(one.ends_at - other.ends_at) <= _DATE_TOLERANCE


def _assuming_renewal(revision: Revision, history: ReservationHistory, now_minute: int) -> Revision:
    """Extend a reservation by one term if it is set to renew, and its term has ended since the last listing."""
    facts = revision.facts
    if facts.renews and facts.term and history.listed_minute < to_minute(facts.ends_at) <= now_minute:
        return replace(revision, facts=replace(facts, ends_at=facts.ends_at + CALENDAR_LENGTHS[facts.term]))
    return revision


def _term_periods(facts: Reservation) -> Iterator[tuple[Period, int]]:
    """Yield each term, with the minutes that its price is spread over. A reservation may renew under the same id."""
    if facts.term is None:
        yield Period(to_minute(facts.starts_at), to_minute(facts.ends_at)), 0
        return
    length, edges = CALENDAR_LENGTHS[facts.term], [facts.starts_at]
    while (edge := facts.starts_at + length * len(edges)) < facts.ends_at - _DATE_TOLERANCE:
        edges.append(edge)
    for start, end in pairwise([*edges, facts.ends_at]):
        term = Period(to_minute(start), to_minute(end))
        ended_early = end < start + length - _DATE_TOLERANCE
        yield term, to_minute(start + length) - term.start if ended_early else term.minutes


def _term_price(facts: Reservation, term: Period, market: Market, declared_price: float | None) -> PtuPrice | None:
    """Return the price of one unit for the term: the declared one, or else the price on the day the term began."""
    if facts.term is None or facts.product is None:
        return None
    if declared_price:
        return PtuPrice(declared_price, PriceSource("config", None))
    return market.unit_price(facts.product, facts.term, term.start)


def _reach(facts: Reservation, market: Market, shared_subscription_ids: Sequence[str]) -> Reach:
    scope = facts.scope
    subscriptions: Sequence[str] | None = scope.subscription_ids
    if scope.is_shared:
        subscriptions = subscriptions or shared_subscription_ids or None
    # A reservation of an unrecognised type could be of any type, so it is given the widest reach of them all.
    types = [facts.deployment_type] if facts.deployment_type else list(DeploymentType)
    offers = [market.offer(Product(facts.provider, kind, facts.location, facts.model)) for kind in types]
    has_no_region = DeploymentType.GLOBAL in types and not facts.location
    return Reach(
        provider=facts.provider,
        deployment_type=facts.deployment_type,
        location=None if has_no_region or any(offer.covers_every_location for offer in offers) else facts.location,
        model=facts.model if all(offer.is_tied_to_model for offer in offers) else None,
        subscription_ids=None if subscriptions is None else frozenset(subscriptions),
        resource_group=scope.resource_group,
    )
