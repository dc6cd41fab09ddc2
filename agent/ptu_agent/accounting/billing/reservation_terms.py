"""Turns reservations into covers: so many PTUs, at one rate, for one scope, over part of one term."""

from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from ptu_agent.config.reservations import TERM_LENGTHS, DeclaredReservation
from ptu_agent.config.settings import AnalysisSettings
from ptu_agent.history.reservations import ReservationHistory, Revision
from ptu_agent.providers.azure.pricing.price_book import AzurePriceBook
from ptu_domain.periods import DAY, FOREVER, HOUR, Period, floor_to, to_datetime, to_minute
from ptu_domain.prices import PriceSource, PtuPrice
from ptu_domain.resources import Account, DeploymentType, Reservation, Scope, ScopeKind

_LISTING_LASTS_MINUTES = DAY  # through an outage: reservations change seldom
_DATE_SLACK = timedelta(days=2)


class Reach(Struct, frozen=True):
    """Which deployments a reservation can cover. None stands for any."""

    deployment_type: DeploymentType | None
    location: str | None
    subscription_ids: frozenset[str] | None
    resource_group: str | None

    def includes(self, account: Account, deployment_type: DeploymentType | None) -> bool:
        return (
            deployment_type is not None
            and self.deployment_type in (None, deployment_type)
            and self.location in (None, account.location)
            and self.resource_group in (None, account.resource_group)
            and (self.subscription_ids is None or account.subscription_id in self.subscription_ids)
        )


class ReservationTerm(Struct, frozen=True):
    facts: Reservation
    period: Period  # in which it covers
    term: Period
    price: PtuPrice | None  # for one PTU over the term
    cost_per_unit_minute: float | None
    reach: Reach
    resolved: (
        bool  # False where its type or its subscriptions are not known, so that `reach` is only what it might cover
    )
    in_view: bool  # False where deployments that the agent cannot see may be using it
    confirmed_unused: tuple[tuple[Period, float], ...] = ()  # where Azure saw less of it unused: the share that it did

    @property
    def key(self) -> tuple[str, int]:
        return self.facts.id, self.term.start


def known_until(history: ReservationHistory, declared: Sequence[DeclaredReservation] | None, now_minute: int) -> int:
    """The minute from which it is not known what is reserved."""
    is_current = not history.hidden and now_minute - history.listed_minute <= _LISTING_LASTS_MINUTES
    return FOREVER if declared is not None or is_current else floor_to(history.listed_minute, HOUR)


def reservation_terms(
    history: ReservationHistory,
    declared: Sequence[DeclaredReservation] | None,
    book: AzurePriceBook,
    settings: AnalysisSettings,
    visible_subscriptions: dict[str, bool],
    now_minute: int,
) -> list[ReservationTerm]:
    """In the order in which Azure applies them: narrowest scope first."""
    revisions, own_prices = _with_declared(history, declared or (), now_minute)
    known = Period(0, known_until(history, declared, now_minute))
    covers = []
    for revision in revisions:
        facts = revision.facts
        reach = _reach(facts, settings)
        resolved = (
            facts.state != "Cancelled"
            and facts.deployment_type is not None
            and (facts.scope.kind == ScopeKind.SHARED or facts.scope.subscription_ids is not None)
        )
        in_view = resolved and all(visible_subscriptions.get(id_) for id_ in _in_reach(reach, visible_subscriptions))
        for term, paid_minutes in _terms(facts):
            if (period := term.clip(_in_force(revision, now_minute)).clip(known)).minutes:
                price = _price(facts, term, book, own_prices.get(facts.id))
                rate = price.amount / paid_minutes if price else None
                covers.append(ReservationTerm(facts, period, term, price, rate, reach, resolved, in_view))
    return sorted(covers, key=_precedence)


def _in_force(revision: Revision, now_minute: int) -> Period:
    facts = revision.facts
    # One that has expired did cover its dates, and leaving it out would price that past at the hourly rate.
    if facts.state == "Succeeded" or (facts.state == "Expired" and to_minute(facts.ends_at) <= now_minute):
        return revision.period
    # So may one that was exchanged before it was first seen, though what it was until then is not on record.
    if facts.state == "Cancelled" and not revision.period.start and facts.revised_at:
        return Period(0, min(to_minute(facts.revised_at), now_minute))
    return Period(0, 0)


def _in_reach(reach: Reach, subscriptions: Collection[str]) -> Collection[str]:
    return subscriptions if reach.subscription_ids is None else reach.subscription_ids


def _with_declared(
    history: ReservationHistory, declared: Sequence[DeclaredReservation], now_minute: int
) -> tuple[list[Revision], dict[str, float]]:
    """A declared reservation that Azure lists too counts once: on Azure's facts, at the declared price."""
    listed = [_awaiting_renewal(revision, history, now_minute) for revision in history.revisions]
    unclaimed = {revision.facts.id: revision.facts for revision in listed}
    revisions, prices = list(listed), {}
    for entry in declared:
        facts = entry.as_fact(to_datetime(now_minute))
        twin = unclaimed.get(facts.id) or next((other for other in unclaimed.values() if _alike(other, facts)), None)
        if twin:
            del unclaimed[twin.id]
        else:
            revisions.append(Revision(Period(0, FOREVER), facts))
        if entry.price:
            prices[(twin or facts).id] = entry.price
    return revisions, prices


def _alike(one: Reservation, other: Reservation) -> bool:
    same_goods = (one.deployment_type, one.units, one.term) == (other.deployment_type, other.units, other.term)
    return same_goods and abs(one.ends_at - other.ends_at) <= _DATE_SLACK


def _awaiting_renewal(revision: Revision, history: ReservationHistory, now_minute: int) -> Revision:
    """Between a term's end and the next listing, one that is set to renew is taken to have done so."""
    facts = revision.facts
    if facts.renews and facts.term and history.listed_minute < to_minute(facts.ends_at) <= now_minute:
        return replace(revision, facts=replace(facts, ends_at=facts.ends_at + TERM_LENGTHS[facts.term]))
    return revision


def _terms(facts: Reservation) -> Iterator[tuple[Period, int]]:
    """Each term, with the minutes that its price is spread over. A monthly one renews under the same id."""
    if facts.term is None:
        yield Period(to_minute(facts.starts_at), to_minute(facts.ends_at)), 0
        return
    length, edges = TERM_LENGTHS[facts.term], [facts.starts_at]
    while (edge := facts.starts_at + length * len(edges)) < facts.ends_at - _DATE_SLACK:
        edges.append(edge)
    for start, end in pairwise([*edges, facts.ends_at]):
        term = Period(to_minute(start), to_minute(end))
        cut_short = end < start + length - _DATE_SLACK
        yield term, to_minute(start + length) - term.start if cut_short else term.minutes


def _price(facts: Reservation, term: Period, book: AzurePriceBook, own: float | None) -> PtuPrice | None:
    """A term keeps the price of the day on which it began."""
    if facts.term is None or facts.deployment_type is None:
        return None
    if own:
        return PtuPrice(own, PriceSource("config", None))
    return book.ptu(facts.deployment_type, facts.location, facts.term, term.start)


def _reach(facts: Reservation, settings: AnalysisSettings) -> Reach:
    scope: Scope = facts.scope
    subscriptions = scope.subscription_ids
    if scope.kind == ScopeKind.SHARED:
        subscriptions = subscriptions or settings.shared_reservation_subscriptions or None
    may_be_global = facts.deployment_type in (DeploymentType.GLOBAL, None)
    anywhere = may_be_global and (settings.global_reservations_cross_regions or not facts.location)
    return Reach(
        facts.deployment_type,
        None if anywhere else facts.location,
        None if subscriptions is None else frozenset(subscriptions),
        scope.name if scope.kind == ScopeKind.RESOURCE_GROUP else None,
    )


def _precedence(cover: ReservationTerm) -> tuple[int, int, int, str]:
    breadth = len(cover.reach.subscription_ids or ())  # a group inside another comes first
    return list(ScopeKind).index(cover.facts.scope.kind), breadth, to_minute(cover.facts.starts_at), cover.facts.id
