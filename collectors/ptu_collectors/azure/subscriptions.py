"""Lists the subscriptions that the identity can read."""

from collections.abc import Sequence

from msgspec import Struct

from ptu_collectors.azure.connection import Azure
from ptu_collectors.errors import attempt


class Subscription(Struct, frozen=True):
    id: str
    is_disabled: bool  # or deleted. Warned and past-due ones are not, because they still run and are billed
    # The tenants from which it can be read: its own, and those to which Azure Lighthouse delegates it.
    tenant_ids: frozenset[str]


class _Tenant(Struct, rename="camel"):
    tenant_id: str | None = None


class _Subscription(_Tenant, kw_only=True):
    subscription_id: str
    state: str = "Enabled"
    managed_by_tenants: list[_Tenant] | None = None


def read_subscriptions(azure: Azure) -> list[Subscription]:
    with attempt("list subscriptions", scope="/subscriptions/SUBSCRIPTION_ID"):
        items = azure.list_resources("/subscriptions", "2022-12-01", _Subscription)
    return [
        Subscription(
            id=item.subscription_id.lower(),
            is_disabled=item.state.lower() in ("disabled", "deleted"),
            tenant_ids=frozenset(
                tenant.tenant_id.lower() for tenant in (item, *(item.managed_by_tenants or ())) if tenant.tenant_id
            ),
        )
        for item in items
    ]


def list_subscriptions(azure: Azure) -> list[str]:
    return running_ids(read_subscriptions(azure))


def running_ids(subscriptions: Sequence[Subscription]) -> list[str]:
    return sorted({subscription.id for subscription in subscriptions if not subscription.is_disabled})


def possible_tenant_ids(subscriptions: Sequence[Subscription]) -> frozenset[str]:
    """Return the tenants in which a sign-in could see all of these subscriptions."""
    stated = [subscription.tenant_ids for subscription in subscriptions if subscription.tenant_ids]
    return frozenset.intersection(*stated) if stated else frozenset()
