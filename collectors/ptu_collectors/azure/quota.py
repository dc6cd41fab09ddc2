"""Reads PTU quota, and the capacity that Azure has available for new PTUs."""

from collections import defaultdict
from collections.abc import Mapping

from ptu_collectors.azure.accounts import subscription_items
from ptu_collectors.azure.connection import Azure
from ptu_collectors.azure.skus import PROVISIONED_SKUS, PROVISIONED_TYPES
from ptu_collectors.azure.spelling import location_name, required
from ptu_collectors.errors import attempt
from ptu_domain.resources import AvailableCapacity, Quota

PoolModels = Mapping[str, tuple[str, ...]]  # the models that draw on each quota pool, by its name in lower case


def list_pool_models(azure: Azure, subscription_id: str, location: str) -> PoolModels:
    models = defaultdict(set)
    with attempt(f"list the models in {location}", scope=f"/subscriptions/{subscription_id}"):
        for item in subscription_items(azure.cognitive_services(subscription_id).models.list(location)):
            model = required(item.model)
            for sku in model.skus or ():
                if sku.usage_name and (sku.name or "").lower() in PROVISIONED_TYPES:
                    models[sku.usage_name.lower()].add(required(model.name).lower())
    return {pool: tuple(sorted(names)) for pool, names in models.items()}


def list_quota(azure: Azure, subscription_id: str, location: str, pool_models: PoolModels | None = None) -> list[Quota]:
    """Return each pool of PTU quota. Azure names them like `OpenAI.GlobalProvisionedManaged`."""
    quotas = []
    with attempt(f"read the quota in {location}", scope=f"/subscriptions/{subscription_id}"):
        for usage in subscription_items(azure.cognitive_services(subscription_id).usages.list(location)):
            name = required(required(usage.name).value)
            publisher, _, rest = name.partition(".")
            deployment_type = PROVISIONED_TYPES.get(rest.partition(".")[0].lower())
            if deployment_type and usage.current_value is not None and usage.limit is not None:
                sku = PROVISIONED_SKUS[deployment_type]
                quota = Quota(
                    subscription_id=subscription_id,
                    location=location,
                    deployment_type=deployment_type,
                    sku=sku if name.lower() == f"openai.{sku.lower()}" else name,
                    used_units=usage.current_value,
                    limit_units=usage.limit,
                    publisher=publisher,
                    models=pool_models.get(name.lower(), ()) if pool_models else None,
                )
                quotas.append(quota)
    return quotas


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
