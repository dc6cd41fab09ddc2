"""Helpers shared by the collectors that read lists from the Cognitive Services resource provider."""

from typing import TYPE_CHECKING, TypeVar

from azure.core.paging import ItemPaged

from ptu_collectors.azure.error_codes import UNREGISTERED_CODES
from ptu_collectors.azure.pipeline.paging import all_items
from ptu_collectors.azure.skus import PROVIDER
from ptu_collectors.azure.spelling import id_part, location_name, required
from ptu_collectors.errors import CollectError
from ptu_domain.resources import Account

if TYPE_CHECKING:
    from azure.mgmt.cognitiveservices import models

T = TypeVar("T")

_ACCOUNT_KINDS = {"openai": "OpenAI", "aiservices": "AIServices"}


def subscription_items(paged: ItemPaged[T]) -> list[T]:
    """Return all items of a list, or an empty list if the subscription has not registered the resource provider."""
    try:
        return all_items(paged)
    except CollectError as error:
        if error.code in UNREGISTERED_CODES:
            return []
        raise


def parse_account(subscription_id: str, sdk_account: "models.Account") -> Account | None:
    """Convert an SDK account to an `Account`. Return None if its kind cannot hold model deployments."""
    kind = _ACCOUNT_KINDS.get(required(sdk_account.kind).lower())
    if kind is None:
        return None
    return Account(
        provider=PROVIDER,
        subscription_id=subscription_id.lower(),
        resource_group=required(id_part(required(sdk_account.id), "resourcegroups") or None),
        name=required(sdk_account.name).lower(),
        location=location_name(required(sdk_account.location)),
        kind=kind,
    )
