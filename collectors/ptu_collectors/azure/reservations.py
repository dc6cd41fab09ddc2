"""PTU reservations, with each scope turned into subscriptions."""

from collections.abc import Callable
from functools import cache, partial
from typing import Annotated

import msgspec
from msgspec import Struct, field

from ptu_collectors.azure.connection import Azure
from ptu_collectors.azure.pipeline.paging import all_items
from ptu_collectors.azure.skus import (
    MANAGEMENT_GROUP,
    PROVIDER,
    RESERVATION_TERMS,
    RESOURCE_GROUP,
    SHARED,
    SUBSCRIPTION,
)
from ptu_collectors.azure.spelling import id_part, location_name, parse_optional_time
from ptu_collectors.errors import CollectError, Denied, NotFound, attempt
from ptu_domain.commitments import Reservation, ReservationStatus, Scope
from ptu_domain.offers import DeploymentType

_TYPES = {
    "openai_provisioned_managed_global": DeploymentType.GLOBAL,
    "openai_provisioned_managed_datazone": DeploymentType.DATA_ZONE,
    "openai_provisioned_managed_regional": DeploymentType.REGIONAL,
    "openai_provisioned_throughput": DeploymentType.REGIONAL,
}
_TERMS = {term.value: term for term in RESERVATION_TERMS}
_STATUSES = {
    "Succeeded": ReservationStatus.ACTIVE,
    "Expired": ReservationStatus.EXPIRED,
    "Cancelled": ReservationStatus.CANCELLED,
    "Split": ReservationStatus.REPLACED,
    "Merged": ReservationStatus.REPLACED,
}

_GroupMembers = Callable[[str], tuple[str, ...] | None]


class _AppliedScope(Struct, rename="camel"):
    subscription_id: str | None = None
    resource_group_id: str | None = None
    management_group_id: str | None = None


class _Aggregate(Struct, rename="camel"):
    grain: float | None = None
    grain_unit: str | None = None
    value: float | None = None


class _Utilization(Struct):
    aggregates: list[_Aggregate] | None = None


class _Properties(Struct, rename="camel"):
    """The SDK passes on a value of the wrong type as it came, so the fields in use are checked against these."""

    quantity: Annotated[int, msgspec.Meta(ge=0)]
    provisioning_state: str
    display_name: str | None = None
    term: str | None = None
    renew: bool | None = None
    applied_scope_type: str | None = None
    applied_scope_properties: _AppliedScope | None = None
    applied_scopes: list[str] | None = None
    benefit_start_time: str | None = None
    purchase_date_time: str | None = None
    purchase_date: str | None = None
    effective_date_time: str | None = None
    expiry_date_time: str | None = None
    expiry_date: str | None = None
    utilization: _Utilization | None = None


class _Sku(Struct):
    name: str = ""


class _Record(Struct):
    id: str
    properties: _Properties
    location: str | None = None
    sku: _Sku = field(default_factory=_Sku)


class _Descendant(Struct):
    id: str


def list_reservations(azure: Azure) -> list[Reservation]:
    """Those the identity may see, in every state. An empty list may mean that it lacks the role."""
    group_members = cache(partial(_group_members, azure))
    with attempt("list reservations", role="Reservations Reader", scope="/providers/Microsoft.Capacity"):
        records = [
            msgspec.convert(found.as_dict(), _Record)
            for found in all_items(azure.reservations().reservation.list_all())
            if str(found["properties"].get("reservedResourceType")).lower() == "openaiptu"
            or str((found.get("sku") or {}).get("name")).lower() in _TYPES
        ]
        reservations = filter(None, (_reservation(record, group_members) for record in records))
        return list({reservation.id: reservation for reservation in reservations}.values())


def _reservation(record: _Record, group_members: _GroupMembers) -> Reservation | None:
    found = record.properties
    starts = found.benefit_start_time, found.purchase_date_time, found.purchase_date, found.effective_date_time
    starts_at = next(filter(None, map(parse_optional_time, starts)), None)
    ends_at = parse_optional_time(found.expiry_date_time) or parse_optional_time(found.expiry_date)
    if starts_at is None or ends_at is None:
        if found.provisioning_state == "Succeeded":
            raise CollectError("one in force has no dates; declare the reservations in the configuration")
        return None  # a purchase that failed or is pending has never covered anything
    full_id = record.id.rstrip("/").lower()
    reservation_id = full_id.rpartition("/")[2]
    return Reservation(
        provider=PROVIDER,
        id=reservation_id,
        full_id=full_id,
        name=found.display_name or reservation_id,
        sku=record.sku.name,
        deployment_type=_TYPES.get(record.sku.name.lower()),
        location=location_name(record.location or ""),
        units=found.quantity,
        term=_TERMS.get((found.term or "").upper()),
        scope=_scope(found, group_members),
        starts_at=starts_at,
        ends_at=ends_at,
        renews=bool(found.renew),
        status=_STATUSES.get(found.provisioning_state, ReservationStatus.INACTIVE),
        revised_at=parse_optional_time(found.effective_date_time),
        reported_utilization_ratios=_ratios_by_days(found.utilization),
        listed_term=found.term or "",
    )


def _scope(found: _Properties, group_members: _GroupMembers) -> Scope:
    kind = (found.applied_scope_type or "").lower()
    if kind == "shared":
        return Scope(SHARED)
    applied = found.applied_scope_properties or _AppliedScope()
    ids = [applied.resource_group_id, applied.subscription_id, applied.management_group_id]
    ids += found.applied_scopes or ()

    def named(part: str) -> list[str]:
        return sorted({id_part(each, part) for each in ids if each} - {""})

    if kind == "managementgroup":
        group = next(iter(named("managementgroups")), "")
        return Scope(MANAGEMENT_GROUP, group_members(group) if group else None, group)
    subscription_ids = tuple(named("subscriptions")) or None
    if groups := named("resourcegroups"):
        return Scope(RESOURCE_GROUP, subscription_ids, groups[0])
    return Scope(SUBSCRIPTION, subscription_ids)


def _group_members(azure: Azure, group: str) -> tuple[str, ...] | None:
    """The subscriptions below a management group at any depth, or None if the identity may not know."""
    path = f"/providers/Microsoft.Management/managementGroups/{group}/descendants"
    try:
        descendants = azure.list_resources(path, "2023-04-01", _Descendant)
    except (Denied, NotFound):
        return None
    return tuple(sorted({id_part(each.id, "subscriptions") for each in descendants} - {""}))


def _ratios_by_days(utilization: _Utilization | None) -> dict[int, float]:
    return {
        int(each.grain): each.value / 100
        for each in (utilization.aggregates if utilization else None) or ()
        if each.grain and (each.grain_unit or "").lower() == "days" and each.value is not None
    }
