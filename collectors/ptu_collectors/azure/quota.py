"""Reads PTU quota, and the capacity that Azure has available for new PTUs."""

from ptu_collectors.azure.accounts import subscription_items
from ptu_collectors.azure.connection import Azure
from ptu_collectors.azure.skus import PROVISIONED_SKUS, PROVISIONED_TYPES
from ptu_collectors.azure.spelling import location_name, required
from ptu_collectors.errors import attempt
from ptu_domain.resources import AvailableCapacity, Quota

_QUOTA_TYPES = {f"openai.{sku}": deployment_type for sku, deployment_type in PROVISIONED_TYPES.items()}


def list_quota(azure: Azure, subscription_id: str, location: str) -> list[Quota]:
    with attempt(f"read the quota in {location}", scope=f"/subscriptions/{subscription_id}"):
        return [
            Quota(
                subscription_id=subscription_id,
                location=location,
                deployment_type=deployment_type,
                sku=PROVISIONED_SKUS[deployment_type],
                used_units=usage.current_value,
                limit_units=usage.limit,
            )
            for usage in subscription_items(azure.cognitive_services(subscription_id).usages.list(location))
            if (deployment_type := _QUOTA_TYPES.get(required(required(usage.name).value).lower()))
            and usage.current_value is not None
            and usage.limit is not None
        ]


def list_capacity(
    azure: Azure, subscription_id: str, model_format: str, model: str, model_version: str
) -> list[AvailableCapacity]:
    """Return the PTUs that are available for a model version, in every region."""
    with attempt(f"read the capacity available for {model}", scope=f"/subscriptions/{subscription_id}"):
        client = azure.cognitive_services(subscription_id)
        return [
            AvailableCapacity(
                subscription_id=subscription_id,
                location=location_name(required(item.location)),
                deployment_type=deployment_type,
                sku=PROVISIONED_SKUS[deployment_type],
                model=model.lower(),
                model_version=model_version,
                available_units=properties.available_capacity,
            )
            for item in subscription_items(client.model_capacities.list(model_format, model, model_version))
            if (properties := item.properties)
            and (deployment_type := PROVISIONED_TYPES.get((properties.sku_name or "").lower()))
            and properties.available_capacity is not None
        ]
