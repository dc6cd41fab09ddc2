"""The subscriptions that the identity can read."""

from msgspec import Struct

from ptu_collectors.azure.connection import Azure
from ptu_collectors.errors import attempt


class _Subscription(Struct, rename="camel"):
    subscription_id: str
    state: str = "Enabled"


def list_subscriptions(azure: Azure) -> list[str]:
    """Those that are warned or past due still run, and are still billed."""
    with attempt("list subscriptions", scope="/subscriptions/SUBSCRIPTION_ID"):
        found = azure.list_resources("/subscriptions", "2022-12-01", _Subscription)
    return sorted({each.subscription_id.lower() for each in found if each.state.lower() not in ("disabled", "deleted")})
