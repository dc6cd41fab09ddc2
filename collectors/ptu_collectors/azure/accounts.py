"""What the lists of the Cognitive Services provider have in common."""

from typing import TYPE_CHECKING, TypeVar

from azure.core.paging import ItemPaged

from ptu_collectors.azure.pipeline.paging import all_items
from ptu_collectors.azure.skus import PROVIDER
from ptu_collectors.azure.spelling import id_part, location_name, required
from ptu_collectors.errors import UNREGISTERED_CODES, CollectError
from ptu_domain.resources import Account

if TYPE_CHECKING:
    from azure.mgmt.cognitiveservices import models

T = TypeVar("T")

_KINDS = {"openai": "OpenAI", "aiservices": "AIServices"}


def subscription_items(paged: ItemPaged[T]) -> list[T]:
    """A subscription that never registered the provider has nothing of it."""
    try:
        return all_items(paged)
    except CollectError as error:
        if error.code in UNREGISTERED_CODES:
            return []
        raise


def model_account(subscription_id: str, found: "models.Account") -> Account | None:
    """None for the kinds that hold no model deployments."""
    kind = _KINDS.get(required(found.kind).lower())
    if kind is None:
        return None
    return Account(
        provider=PROVIDER,
        subscription_id=subscription_id.lower(),
        resource_group=required(id_part(required(found.id), "resourcegroups") or None),
        name=required(found.name).lower(),
        location=location_name(required(found.location)),
        kind=kind,
    )
