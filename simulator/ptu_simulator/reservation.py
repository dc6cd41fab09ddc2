"""A reservation, the terms that it runs for as it renews, and the reservations that take its place."""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from ptu_simulator.catalogue import GLOBAL, PTU_SKUS
from ptu_simulator.times import FOREVER, add_months

SHARED = "shared"
ScopeKind = Literal["resource_group", "subscription", "management_group", "shared"]
TermLength = Literal["P1M", "P1Y"]


def stable_guid(*parts: object) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, repr(parts)))


def management_group_scope(name: str) -> str:
    return f"/providers/Microsoft.Management/managementGroups/{name}"


class Term(NamedTuple):
    start: int
    end: int
    renews: bool
    quantity: int
    length: TermLength
    purchase: int  # 0 for the first purchase, and 1 more for each replacement that a renewal bought


class RenewalChange(NamedTuple):
    minute: int
    quantity: int
    length: TermLength


@dataclass
class Reservation:
    name: str
    quantity: int
    start: int
    term: TermLength = "P1Y"
    sku: str = GLOBAL  # a PTU deployment type; anything else is listed as a virtual machine size
    scope: str = SHARED  # or the ARM id of a resource group, subscription or management group
    location: str = "eastus2"
    renew: bool = False
    renewal_cancelled: int = FOREVER  # the minute at which auto-renew is switched off
    state: str = "Succeeded"  # any other, such as PendingBilling, is listed but never covers anything
    old_scope_form: bool = False  # listed with `appliedScopes` only
    reported_utilization: float | None = None  # percent; set it to stand for deployments out of view
    is_listed: bool = True  # False for one that is billed, but that the identity may not see
    # The methods below set the rest.
    order: str = ""  # the name of the reservation that was first bought, if this one is a part of it
    created: int = 0  # the minute of the split or merge that made it
    cancelled: int = FOREVER
    sources: tuple["Reservation", ...] = field(default=(), repr=False, compare=False)
    destinations: tuple["Reservation", ...] = ()
    exchanged_for: tuple["Reservation", ...] = ()
    renewal_changes: tuple[RenewalChange, ...] = ()

    @property
    def is_for_ptus(self) -> bool:
        return self.sku in PTU_SKUS

    @property
    def scope_kind(self) -> ScopeKind:
        if self.scope == SHARED:
            return "shared"
        if "/managementgroups/" in self.scope.lower():
            return "management_group"
        return "resource_group" if "/resourcegroups/" in self.scope.lower() else "subscription"

    def resource_id(self, purchase: int = 0) -> str:
        """Return the id of the first purchase, or of a replacement that a yearly renewal bought."""
        order = stable_guid("order", self.order or self.name, purchase)
        reservation = stable_guid("reservation", self.name, purchase)
        return f"/providers/microsoft.capacity/reservationOrders/{order}/reservations/{reservation}"

    def terms(self, until: int) -> list[Term]:
        """Return every term that has begun by the minute `until`. A part has the terms of the whole."""
        terms: list[Term] = []
        start, quantity, length, renews = self.start, self.quantity, self.term, True
        purchase, purchased, months = 0, self.start, 0
        while renews and start <= min(until, self.cancelled):
            months += 1 if length == "P1M" else 12
            end = add_months(purchased, months)
            # The replacement of a yearly term has its own auto-renew off.
            renews = self.renew and (length == "P1M" or not terms) and min(end, until) < self.renewal_cancelled
            terms.append(Term(start, end, renews, quantity, length, purchase))
            _, quantity, next_length = self.renewal_at(end - 1)
            if "P1Y" in (length, next_length):  # Only a month that follows a month keeps its id.
                purchase, purchased, months = purchase + 1, end, 0
            start, length = end, next_length
        return terms

    def in_force(self, term: Term) -> tuple[int, int]:
        """Return the start and end of the part of a term in which this reservation covers and is billed."""
        return max(term.start, self.created), min(term.end, self.cancelled)

    def renewal_at(self, minute: int) -> RenewalChange:
        """Return what its renewal is set to at a minute."""
        changes = [change for change in self.renewal_changes if change.minute <= minute]
        return max(changes, default=RenewalChange(0, self.quantity, self.term))

    def set_renewal(self, minute: int, quantity: int, term: TermLength | None = None) -> None:
        self.renewal_changes += (RenewalChange(minute, quantity, term or self.term),)

    def split(self, minute: int, *quantities: int) -> tuple["Reservation", ...]:
        """Cancel it, and return the parts that take its place. They are named NAME-1, NAME-2 and so on."""
        if sum(quantities) != self.quantity:
            raise ValueError(f"The parts of {self.name} must add up to {self.quantity}.")
        parts = tuple(
            self._successor(f"{self.name}-{number}", quantity, minute, (self,))
            for number, quantity in enumerate(quantities, 1)
        )
        self.cancelled, self.destinations = minute, parts
        return parts

    def merge(self, minute: int, other: "Reservation") -> "Reservation":
        """Cancel both, and return the reservation that takes their place."""
        if (self.sku, self.term, self.start) != (other.sku, other.term, other.start):
            raise ValueError(f"{self.name} and {other.name} must have one type, term and start to be merged.")
        whole = self._successor(f"{self.name}+{other.name}", self.quantity + other.quantity, minute, (self, other))
        for source in whole.sources:
            source.cancelled, source.destinations = minute, (whole,)
        return whole

    def refund(self, minute: int, quantity: int | None = None) -> "Reservation | None":
        """Return some or all of it to Azure. A part is first split off, and the method returns the part that stays."""
        if quantity is None or quantity == self.quantity:
            self.cancelled = minute
            return None
        kept, returned = self.split(minute, self.quantity - quantity, quantity)
        returned.cancelled = minute
        return kept

    def exchange(self, minute: int, new: "Reservation", quantity: int | None = None) -> "Reservation | None":
        """Refund some or all of it, and buy `new`, whose term starts at that minute. Return the part that stays."""
        kept = self.refund(minute, quantity)
        new.start, self.exchanged_for = minute, (new,)
        return kept

    def _successor(self, name: str, quantity: int, minute: int, sources: tuple["Reservation", ...]) -> "Reservation":
        order = self.order or self.name
        return replace(
            self, name=name, quantity=quantity, order=order, created=minute, sources=sources, renewal_changes=()
        )


def with_successors(reservations: Iterable[Reservation]) -> list[Reservation]:
    """Return the reservations, and all that came of them by a split, a merge or an exchange, each once."""
    found = {}
    for reservation in reservations:
        for one in (reservation, *with_successors(reservation.destinations + reservation.exchanged_for)):
            found[id(one)] = one
    return list(found.values())
