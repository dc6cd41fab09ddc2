"""Accounts and their model deployments."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ptu_collectors.azure.accounts import model_account, subscription_items
from ptu_collectors.azure.connection import Azure
from ptu_collectors.azure.pipeline.paging import all_items
from ptu_collectors.azure.skus import PROVISIONED_TYPES, STANDARD_TYPES
from ptu_collectors.azure.spelling import parse_optional_time, required, resource_id
from ptu_collectors.errors import attempt
from ptu_domain.resources import Account, Deployment

if TYPE_CHECKING:
    from azure.mgmt.cognitiveservices import models


# Azure does not document whether these states are billed. A deployment that never came up holds no capacity, so it is
# taken to be free.
_NOT_STARTED = frozenset({"accepted", "creating", "failed", "canceled"})


def list_accounts(azure: Azure, subscription_id: str) -> dict[Account, dict[str, str]]:
    """The accounts that can hold deployments, each with its tags."""
    with attempt(f"list the accounts of subscription {subscription_id}", scope=f"/subscriptions/{subscription_id}"):
        return {
            account: _tags(found.tags)
            for found in subscription_items(azure.cognitive_services(subscription_id).accounts.list())
            if (account := model_account(subscription_id, found))
        }


def list_deployments(azure: Azure, account: Account, account_tags: Mapping[str, str]) -> list[Deployment]:
    with attempt(f"list the deployments of {account.name}", scope=resource_id(account)):
        client = azure.cognitive_services(account.subscription_id)
        listed = all_items(client.deployments.list(account.resource_group, account.name))
        # A list that changes between pages can name a deployment twice.
        deployments = (_deployment(account, account_tags, found) for found in listed)
        return list({deployment.name: deployment for deployment in deployments}.values())


def _deployment(account: Account, account_tags: Mapping[str, str], found: "models.Deployment") -> Deployment:
    properties = required(found.properties)
    model = required(properties.model)
    sku, capacity = (found.sku.name or "", found.sku.capacity) if found.sku else ("", None)
    provisioned = sku.lower() in PROVISIONED_TYPES
    state = properties.provisioning_state or "Succeeded"
    allocated_units = properties.current_capacity if provisioned else None
    return Deployment(
        account=account,
        name=required(found.name).lower(),
        sku=sku,
        deployment_type=PROVISIONED_TYPES.get(sku.lower()) or STANDARD_TYPES.get(sku.lower()),
        provisioned=provisioned,
        units=_units(properties.current_capacity if capacity is None else capacity) if provisioned else None,
        model=required(model.name).lower(),
        model_version=model.version or "",
        publisher=model.format or "OpenAI",
        state=state,
        has_started=state.lower() not in _NOT_STARTED or bool(allocated_units),
        allocated_units=allocated_units,
        spillover_target=(properties.spillover_deployment_name or "").lower() or None,
        tags={**account_tags, **_tags(found.tags)},
        created_at=parse_optional_time(found.system_data.created_at) if found.system_data else None,
        modified_at=parse_optional_time(found.system_data.last_modified_at) if found.system_data else None,
    )


def _units(capacity: int | None) -> int:
    if capacity is None or capacity < 0:
        raise ValueError("a provisioned deployment has no size")
    return capacity


def _tags(tags: Mapping[str, str] | None) -> dict[str, str]:
    return {key.lower(): value or "" for key, value in (tags or {}).items()}
