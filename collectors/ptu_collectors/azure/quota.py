"""PTU quota, and the capacity that is there to be deployed."""

from ptu_collectors.azure.accounts import subscription_items
from ptu_collectors.azure.connection import Azure
from ptu_collectors.azure.skus import PROVISIONED_SKUS, PROVISIONED_TYPES
from ptu_collectors.azure.spelling import location_name, required
from ptu_collectors.errors import attempt
from ptu_domain.resources import AvailableCapacity, Quota

_QUOTA_TYPES = {f"openai.{sku}": kind for sku, kind in PROVISIONED_TYPES.items()}


def list_quota(azure: Azure, subscription_id: str, location: str) -> list[Quota]:
    with attempt(f"read the quota in {location}", scope=f"/subscriptions/{subscription_id}"):
        return [
            Quota(
                subscription_id,
                location,
                kind,
                PROVISIONED_SKUS[kind],
                used_units=usage.current_value,
                limit_units=usage.limit,
            )
            for usage in subscription_items(azure.cognitive_services(subscription_id).usages.list(location))
            if (kind := _QUOTA_TYPES.get(required(required(usage.name).value).lower()))
            and usage.current_value is not None
            and usage.limit is not None
        ]


def list_capacity(
    azure: Azure, subscription_id: str, model_format: str, model: str, model_version: str
) -> list[AvailableCapacity]:
    """In every region."""
    with attempt(f"read the capacity available for {model}", scope=f"/subscriptions/{subscription_id}"):
        client = azure.cognitive_services(subscription_id)
        return [
            AvailableCapacity(
                subscription_id=subscription_id,
                location=location_name(required(found.location)),
                deployment_type=kind,
                sku=PROVISIONED_SKUS[kind],
                model=model.lower(),
                model_version=model_version,
                available_units=properties.available_capacity,
            )
            for found in subscription_items(client.model_capacities.list(model_format, model, model_version))
            if (properties := found.properties)
            and (kind := PROVISIONED_TYPES.get((properties.sku_name or "").lower()))
            and properties.available_capacity is not None
        ]
