"""A reservation and the terms that it runs for as it renews."""

import uuid
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ptu_simulator.catalogue import GLOBAL, PTU_SKUS
from ptu_simulator.times import FOREVER, add_months

SHARED = "shared"
ScopeKind = Literal["resource_group", "subscription", "management_group", "shared"]


def stable_guid(*parts: object) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, repr(parts)))


def management_group_scope(name: str) -> str:
    return f"/providers/Microsoft.Management/managementGroups/{name}"


class Term(NamedTuple):
    start: int
    end: int
    renews: bool


@dataclass
class Reservation:
    name: str
    quantity: int
    start: int
    term: Literal["P1M", "P1Y"] = "P1Y"
    sku: str = GLOBAL  # a PTU deployment type; anything else is listed as a virtual machine size
    scope: str = SHARED  # or the ARM id of a resource group, subscription or management group
    location: str = "eastus2"
    renew: bool = False
    renewal_cancelled: int = FOREVER  # the minute at which auto-renew is switched off
    state: str = "Succeeded"  # any other, such as Split or Cancelled, is listed but covers nothing
    old_scope_form: bool = False  # listed with `appliedScopes` only
    reported_utilization: float | None = None  # percent; set it to stand for deployments out of view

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
        order, reservation = (stable_guid(part, self.name, purchase) for part in ("order", "reservation"))
        return f"/providers/microsoft.capacity/reservationOrders/{order}/reservations/{reservation}"

    def terms(self, until: int) -> list[Term]:
        """Return every term that has begun by the minute `until`."""
        months = 1 if self.term == "P1M" else 12
        terms: list[Term] = []
        start, renews = self.start, True
        while renews and start <= until:
            end = add_months(self.start, months * (len(terms) + 1))
            # The replacement of a yearly term has its own auto-renew off.
            renews = self.renew and (months == 1 or not terms) and min(end, until) < self.renewal_cancelled
            terms.append(Term(start, end, renews))
            start = end
        return terms
