"""Lists the subscriptions that the identity can read."""

from msgspec import Struct

from ptu_collectors.azure.connection import Azure
from ptu_collectors.errors import attempt


class _Subscription(Struct, rename="camel"):
    subscription_id: str
    state: str = "Enabled"


def list_subscriptions(azure: Azure) -> list[str]:
    """Return the subscription ids. Warned and past-due ones are included, because they still run and are billed."""
    with attempt("list subscriptions", scope="/subscriptions/SUBSCRIPTION_ID"):
        subscriptions = azure.list_resources("/subscriptions", "2022-12-01", _Subscription)
    return sorted(
        {item.subscription_id.lower() for item in subscriptions if item.state.lower() not in ("disabled", "deleted")}
    )
