"""Lists accounts and their model deployments."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ptu_collectors.azure.accounts import parse_account, subscription_items
from ptu_collectors.azure.connection import Azure
from ptu_collectors.azure.pipeline.paging import all_items
from ptu_collectors.azure.skus import PROVISIONED_TYPES, STANDARD_TYPES
from ptu_collectors.azure.spelling import parse_optional_time, required, resource_id
from ptu_collectors.errors import attempt
from ptu_domain.resources import Account, Deployment

if TYPE_CHECKING:
    from azure.mgmt.cognitiveservices import models


# Azure does not document whether these states are billed. A deployment that never started holds no capacity, so the
# agent assumes that it is free.
_NOT_STARTED_STATES = frozenset({"accepted", "creating", "failed", "canceled"})


def list_accounts(azure: Azure, subscription_id: str) -> dict[Account, dict[str, str]]:
    """Return the accounts that can hold deployments, each with its tags."""
    with attempt(f"list the accounts of subscription {subscription_id}", scope=f"/subscriptions/{subscription_id}"):
        return {
            account: _tags(item.tags)
            for item in subscription_items(azure.cognitive_services(subscription_id).accounts.list())
            if (account := parse_account(subscription_id, item))
        }


def list_deployments(azure: Azure, account: Account, account_tags: Mapping[str, str]) -> list[Deployment]:
    with attempt(f"list the deployments of {account.name}", scope=resource_id(account)):
        client = azure.cognitive_services(account.subscription_id)
        listed = all_items(client.deployments.list(account.resource_group, account.name))
        # If the list changes between pages, a deployment can appear twice.
        deployments = (_deployment(account, account_tags, item) for item in listed)
        return list({deployment.name: deployment for deployment in deployments}.values())


def _deployment(account: Account, account_tags: Mapping[str, str], item: "models.Deployment") -> Deployment:
    properties = required(item.properties)
    model = required(properties.model)
    sku, capacity = (item.sku.name or "", item.sku.capacity) if item.sku else ("", None)
    provisioned = sku.lower() in PROVISIONED_TYPES
    state = properties.provisioning_state or "Succeeded"
    allocated_units = properties.current_capacity if provisioned else None
    return Deployment(
        account=account,
        name=required(item.name).lower(),
        sku=sku,
        deployment_type=PROVISIONED_TYPES.get(sku.lower()) or STANDARD_TYPES.get(sku.lower()),
        provisioned=provisioned,
        units=_units(properties.current_capacity if capacity is None else capacity) if provisioned else None,
        model=required(model.name).lower(),
        model_version=model.version or "",
        publisher=model.format or "OpenAI",
        state=state,
        has_started=state.lower() not in _NOT_STARTED_STATES or bool(allocated_units),
        allocated_units=allocated_units,
        spillover_target=(properties.spillover_deployment_name or "").lower() or None,
        tags={**account_tags, **_tags(item.tags)},
        created_at=parse_optional_time(item.system_data.created_at) if item.system_data else None,
        modified_at=parse_optional_time(item.system_data.last_modified_at) if item.system_data else None,
    )


def _units(capacity: int | None) -> int:
    if capacity is None or capacity < 0:
        raise ValueError("a provisioned deployment has no size")
    return capacity


def _tags(tags: Mapping[str, str] | None) -> dict[str, str]:
    return {key.lower(): value or "" for key, value in (tags or {}).items()}
