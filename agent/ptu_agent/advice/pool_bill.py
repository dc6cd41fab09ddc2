"""A what-if of one pool's bill: steady sizes under some reservations, matched by the same rule as in the ledger."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from msgspec import Struct

from ptu_agent.accounting.billing.matching import apply_reservation, precedence
from ptu_domain.arrays import Floats, Ints
from ptu_domain.commitments import Reservation, Scope
from ptu_domain.offers import Term
from ptu_domain.periods import FOREVER

Place = int  # a row of the bill. It stands for all the accounts that no reservation's scope tells apart

_MORE_THAN_ANY_RESERVATION = 1e7  # units


class Holding(Struct, frozen=True, eq=False):
    """A reservation that is owned, or that advice would buy."""

    scope: Scope
    places: Ints  # those that it can cover
    units: float
    term: Term | None
    monthly_cost: float = 0  # nothing for a term that has begun, since no advice can change what it costs
    ends_minute: int = FOREVER  # when it is next up for a decision
    facts: Reservation | None = None  # None for one that advice must not touch, or that has yet to be bought


@dataclass(frozen=True, eq=False)
class PoolBill:
    units: Floats  # deployed in each place
    holdings: tuple[Holding, ...] = ()  # in the order in which they are applied

    @cached_property
    def hourly_units(self) -> float:
        """The deployed units that no reservation covers."""
        return round(float(self._unreserved(self.units.copy())), 6)

    def monthly_cost(self, hourly_rate: float) -> float:
        return self.hourly_units * hourly_rate + sum(holding.monthly_cost for holding in self.holdings)

    def room(self, place: Place) -> float:
        """Return how many units the place can hold in all, before one more adds to the pool's hourly ones."""
        return float(self.rooms(np.array([place]))[0])

    def rooms(self, places: Ints) -> Floats:
        """Return the `room` of each of these places, by trying each one empty and overfull."""
        cases = np.tile(self.units[:, None, None], (1, len(places), 2))
        cases[places, np.arange(len(places))] = 0, _MORE_THAN_ANY_RESERVATION
        empty, full = self._unreserved(cases).T
        rooms: Floats = (_MORE_THAN_ANY_RESERVATION - full + empty).round(4)
        return rooms

    def usable(self, holding: Holding) -> int:
        """Return how many units of one more reservation would take the place of hourly ones."""
        return round(self.hourly_units - self.holding(holding).hourly_units)

    def grown(self, place: Place, units: float) -> "PoolBill":
        grown = self.units.copy()
        grown[place] += units
        return replace(self, units=grown)

    def holding(self, *more: Holding) -> "PoolBill":
        return replace(self, holdings=tuple(sorted((*self.holdings, *more), key=lambda one: precedence(one.scope))))

    def without(self, gone: Holding) -> "PoolBill":
        return replace(self, holdings=tuple(holding for holding in self.holdings if holding is not gone))

    def lasting(self, until_minute: int) -> "PoolBill":
        return replace(self, holdings=tuple(one for one in self.holdings if one.ends_minute >= until_minute))

    def yearly(self) -> "PoolBill":
        return replace(self, holdings=tuple(one for one in self.holdings if one.term is Term.YEAR))

    def with_only(self, deployed: Iterable[tuple[Place, float]]) -> "PoolBill":
        units = [0.0] * len(self.units)
        for place, size in deployed:
            units[place] += size
        return replace(self, units=np.array(units))

    def find(self, reservation_id: str) -> Holding:
        return next(one for one in self.holdings if one.facts and one.facts.id == reservation_id)

    def _unreserved(self, deployed: Floats) -> Floats:
        """Match `deployed`, whose first axis is the places, in place. Return what is left over all the places."""
        for holding in self.holdings:
            apply_reservation(deployed, holding.places, holding.units)
        left: Floats = deployed.sum(axis=0)
        return left
