"""The tenant's list of reservations."""

from collections.abc import Iterator

from ptu_simulator.api.protocol import AzureError, Json, Request, arm_page
from ptu_simulator.catalogue import ARM_SKU_NAMES
from ptu_simulator.estate import TENANT_ID
from ptu_simulator.reservation import Reservation, Term
from ptu_simulator.times import DAY, HOUR, iso, precise_iso
from ptu_simulator.truth import Cover, hour_edges, match_reservations


def reservations(request: Request) -> Json:
    estate = request.estate
    if estate.reservation_access == "forbidden":
        raise AzureError(403, "AuthorizationFailed", "The client may not read Microsoft.Capacity/reservations.")
    if estate.reservation_access == "empty":
        return {"value": []}
    last_hour = request.minute // HOUR * HOUR
    _, covers = match_reservations(estate, hour_edges(last_hour - 30 * DAY, last_hour))
    items = [
        item
        for reservation in estate.reservations
        for item in _records(request, reservation, covers.get(reservation.name))
    ]
    return arm_page(request, items)


def _records(request: Request, reservation: Reservation, cover: Cover | None) -> Iterator[Json]:
    terms = reservation.terms(request.minute)
    if reservation.term == "P1M" and terms:
        # A monthly term renews under its own id, so one record spans every term so far.
        terms = [terms[-1]._replace(start=reservation.start)]
    for purchase, term in enumerate(terms):
        resource_id = reservation.resource_id(purchase)
        properties = _properties(request, reservation, term) | _scope(reservation)
        if properties["provisioningState"] == "Succeeded":
            properties["utilization"] = {"trend": "SAME", "aggregates": list(_utilization(reservation, cover))}
        if purchase > 0:
            properties["renewSource"] = reservation.resource_id(purchase - 1)
        if purchase < len(terms) - 1:
            properties["renewDestination"] = reservation.resource_id(purchase + 1)
        yield {
            "id": resource_id,
            "name": "/".join(resource_id.split("/")[4::2]),
            "type": "Microsoft.Capacity/reservationOrders/reservations",
            "location": reservation.location,
            "sku": {"name": ARM_SKU_NAMES.get(reservation.sku, reservation.sku)},
            "properties": properties,
        }


def _properties(request: Request, reservation: Reservation, term: Term) -> Json:
    state = "Expired" if reservation.state == "Succeeded" and term.end <= request.minute else reservation.state
    is_expiring = state == "Succeeded" and term.end - request.minute < 30 * DAY
    return {
        "reservedResourceType": "OpenAIPTU" if reservation.is_for_ptus else "VirtualMachines",
        "displayName": reservation.name,
        "quantity": reservation.quantity,
        "term": reservation.term,
        "billingPlan": "Monthly",  # the payment schedule, whatever the term
        "billingScopeId": next((subscription.scope for subscription in request.estate.subscriptions), None),
        "provisioningState": state,
        "displayProvisioningState": "Expiring" if is_expiring else state,
        "renew": term.renews,
        "archived": False,
        "purchaseDate": iso(term.start)[:10],
        "benefitStartTime": precise_iso(term.start),
        "effectiveDateTime": precise_iso(max(term.start, min(term.end, request.minute) // DAY * DAY)),
        "expiryDate": iso(term.end)[:10],
        "expiryDateTime": precise_iso(term.end),
    }


def _scope(reservation: Reservation) -> Json:
    scope, kind = reservation.scope, reservation.scope_kind
    if kind == "shared":
        return {"appliedScopeType": "Shared", "appliedScopes": None}
    scope_type = "ManagementGroup" if kind == "management_group" else "Single"
    if reservation.old_scope_form:
        return {"appliedScopeType": scope_type, "appliedScopes": [scope]}
    details = {
        "management_group": {"managementGroupId": scope, "tenantId": TENANT_ID},
        "subscription": {"subscriptionId": scope},
        "resource_group": {"resourceGroupId": scope, "subscriptionId": "/".join(scope.split("/")[:3])},
    }[kind]
    return {"appliedScopeType": scope_type, "appliedScopeProperties": details | {"displayName": scope.split("/")[-1]}}


def _utilization(reservation: Reservation, cover: Cover | None) -> Iterator[Json]:
    """Yield Azure's reservation utilization, which is deployed over reserved, so an idle deployment reads 100%."""
    for days in (1, 7, 30):
        percent = reservation.reported_utilization
        if percent is None and cover and (reserved := cover.reserved[-24 * days :].sum()):
            percent = round(float(100 * cover.used[-24 * days :].sum() / reserved), 2)
        if percent is not None:
            yield {"grain": float(days), "grainUnit": "days", "value": percent, "valueUnit": "percentage"}
