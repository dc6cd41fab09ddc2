"""A what-if model of one pool's bill: constant sizes, matched to reservations by the same rule as in the ledger."""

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

Place = int  # a row of the bill, for a group of accounts that every reservation's scope treats alike

_OVERFLOW_UNITS = 1e7  # more than any pool's reservations could cover


class Holding(Struct, frozen=True, eq=False):
    """A reservation that is owned, or that advice would buy."""

    scope: Scope
    places: Ints  # the places that it can cover
    units: float
    term: Term | None
    monthly_cost: float = 0  # 0 for a term that has begun, because no advice can change what it costs
    ends_minute: int = FOREVER  # when advice can next renew it or let it lapse
    facts: Reservation | None = None  # None if advice must not change it, or if it has not been bought yet


@dataclass(frozen=True, eq=False)
class PoolBill:
    """The units that are deployed in a pool, and the reservations that cover them. Changes return a new bill."""

    units: Floats  # deployed in each place
    holdings: tuple[Holding, ...] = ()  # in the order in which they are applied

    @cached_property
    def hourly_units(self) -> float:
        """The number of deployed units that no reservation covers."""
        return round(float(self._match_reservations(self.units.copy())), 6)

    def monthly_cost(self, hourly_rate: float) -> float:
        """Return the cost of 30 days. `hourly_rate` is the cost of one unreserved unit for those 30 days."""
        return self.hourly_units * hourly_rate + sum(holding.monthly_cost for holding in self.holdings)

    def coverable_units(self, place: Place) -> float:
        """Return how many units the place can have in total before another one would add to the pool's hourly units."""
        return float(self.coverable_units_by_place(np.array([place]))[0])

    def coverable_units_by_place(self, places: Ints) -> Floats:
        """Return `coverable_units` for each of these places.

        The pool is matched twice for each place: once with the place empty, and once with far more units in it than
        could be covered. The added units that do not show up as hourly are the ones that reservations can cover.
        """
        cases = np.tile(self.units[:, None, None], (1, len(places), 2))
        cases[places, np.arange(len(places))] = 0, _OVERFLOW_UNITS
        hourly_if_empty, hourly_if_overfull = self._match_reservations(cases).T
        coverable: Floats = (_OVERFLOW_UNITS - hourly_if_overfull + hourly_if_empty).round(4)
        return coverable

    def usable_units(self, holding: Holding) -> int:
        """Return how many hourly units `holding` would cover if it were added to the bill."""
        return round(self.hourly_units - self.with_holdings(holding).hourly_units)

    def with_added_units(self, place: Place, units: float) -> "PoolBill":
        new_units = self.units.copy()
        new_units[place] += units
        return replace(self, units=new_units)

    def with_holdings(self, *added: Holding) -> "PoolBill":
        return replace(
            self, holdings=tuple(sorted((*self.holdings, *added), key=lambda holding: precedence(holding.scope)))
        )

    def without(self, removed: Holding) -> "PoolBill":
        return replace(self, holdings=tuple(holding for holding in self.holdings if holding is not removed))

    def with_holdings_lasting_until(self, until_minute: int) -> "PoolBill":
        return replace(
            self, holdings=tuple(holding for holding in self.holdings if holding.ends_minute >= until_minute)
        )

    def with_yearly_holdings_only(self) -> "PoolBill":
        return replace(self, holdings=tuple(holding for holding in self.holdings if holding.term is Term.YEAR))

    def with_deployed(self, deployed: Iterable[tuple[Place, float]]) -> "PoolBill":
        """Return a bill with the same reservations, in which only these sizes are deployed."""
        units = [0.0] * len(self.units)
        for place, size in deployed:
            units[place] += size
        return replace(self, units=np.array(units))

    def find(self, reservation_id: str) -> Holding:
        return next(holding for holding in self.holdings if holding.facts and holding.facts.id == reservation_id)

    def _match_reservations(self, deployed: Floats) -> Floats:
        """Subtract the reservations from `deployed` in place, and return the unreserved units summed over all places.

        The first axis of `deployed` is the places. Any further axes are separate cases.
        """
        for holding in self.holdings:
            apply_reservation(deployed, holding.places, holding.units)
        unreserved: Floats = deployed.sum(axis=0)
        return unreserved
