"""A what-if of one pool's bill: steady sizes under some reservations, matched by the ledger's rules."""

from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from ptu_domain.periods import FOREVER
from ptu_domain.resources import Account, Reservation, Scope, ScopeKind, Term

Place = Account  # stands for all the accounts that no reservation's scope tells apart

_PLENTY = 1e7  # PTUs
_SCOPE_ORDER = {kind: order for order, kind in enumerate(ScopeKind)}


class Holding(Struct, frozen=True):
    """A reservation, owned or advised."""

    scope: Scope
    places: tuple[Place, ...]
    units: float
    term: Term | None
    monthly_cost: float = 0  # nothing for a term that has begun, since no advice can change what it costs
    ends_minute: int = FOREVER  # when it is next up for a decision
    facts: Reservation | None = None  # None for one that advice must not touch, or has yet to be bought


class PoolBill(Struct, frozen=True):
    units: Mapping[Place, float]  # deployed, with an entry for every place in the pool
    holdings: tuple[Holding, ...]  # in the order in which Azure applies them

    def hourly_units(self) -> float:
        left = dict(self.units)
        for holding in self.holdings:
            if wanted := sum(map(left.__getitem__, holding.places)):
                uncovered_share = max(0.0, 1 - holding.units / wanted)
                for place in holding.places:
                    left[place] *= uncovered_share
        return round(sum(left.values()), 6)

    def monthly_cost(self, hourly_rate: float) -> float:
        return self.hourly_units() * hourly_rate + sum(holding.monthly_cost for holding in self.holdings)

    def room(self, place: Place) -> float:
        """How many PTUs the place can hold in all before one more adds to the pool's hourly ones."""
        empty, full = (replace(self, units={**self.units, place: units}).hourly_units() for units in (0, _PLENTY))
        return round(_PLENTY - full + empty, 4)

    def usable(self, holding: Holding) -> int:
        """How many of one more reservation's PTUs would take the place of hourly ones."""
        return round(self.hourly_units() - self.holding(holding).hourly_units())

    def grown(self, place: Place, units: float) -> "PoolBill":
        return replace(self, units={**self.units, place: self.units[place] + units})

    def holding(self, *more: Holding) -> "PoolBill":
        ordered = sorted((*self.holdings, *more), key=lambda one: (_SCOPE_ORDER[one.scope.kind], len(one.places)))
        return replace(self, holdings=tuple(ordered))

    def without(self, gone: Holding) -> "PoolBill":
        return replace(self, holdings=tuple(holding for holding in self.holdings if holding is not gone))

    def lasting(self, until_minute: int) -> "PoolBill":
        return replace(self, holdings=tuple(one for one in self.holdings if one.ends_minute >= until_minute))

    def yearly(self) -> "PoolBill":
        return replace(self, holdings=tuple(one for one in self.holdings if one.term is Term.YEAR))

    def of_only(self, deployed: Iterable[tuple[Place, float]]) -> "PoolBill":
        units = dict.fromkeys(self.units, 0.0)
        for place, size in deployed:
            units[place] += size
        return replace(self, units=units)

    def find(self, reservation_id: str) -> Holding:
        return next(one for one in self.holdings if one.facts and one.facts.id == reservation_id)
