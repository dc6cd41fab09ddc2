"""Azure's names for deployment types and reservation scopes, and the other ways in which people write them."""

import re
from collections.abc import Mapping

from ptu_domain.offers import DeploymentType, ScopeKind, ScopeLevel, Term

PROVIDER = "azure"

PROVISIONED_SKUS = {
    DeploymentType.GLOBAL: "GlobalProvisionedManaged",
    DeploymentType.DATA_ZONE: "DataZoneProvisionedManaged",
    DeploymentType.REGIONAL: "ProvisionedManaged",
}

STANDARD_SKUS = {
    DeploymentType.GLOBAL: "GlobalStandard",
    DeploymentType.DATA_ZONE: "DataZoneStandard",
    DeploymentType.REGIONAL: "Standard",
}

PROVISIONED_TYPES: Mapping[str, DeploymentType] = {sku.lower(): kind for kind, sku in PROVISIONED_SKUS.items()}
STANDARD_TYPES: Mapping[str, DeploymentType] = {sku.lower(): kind for kind, sku in STANDARD_SKUS.items()}

RESOURCE_GROUP = ScopeKind(ScopeLevel.PART_OF_SUBSCRIPTION, "resource_group")
SUBSCRIPTION = ScopeKind(ScopeLevel.ONE_SUBSCRIPTION, "subscription")
MANAGEMENT_GROUP = ScopeKind(ScopeLevel.SEVERAL_SUBSCRIPTIONS, "management_group")
SHARED = ScopeKind(ScopeLevel.ALL_SUBSCRIPTIONS, "shared")

RESERVATION_TERMS = (Term.MONTH, Term.YEAR)
TERMS = (Term.HOURLY, *RESERVATION_TERMS)


def without_separators(text: str) -> str:
    """Remove spaces, hyphens and underscores, and use lower case: `Sweden Central` becomes `swedencentral`."""
    return re.sub(r"[\s_-]", "", text).lower()


def parse_deployment_type(text: str) -> DeploymentType:
    for deployment_type in DeploymentType:
        spellings = (
            deployment_type,
            f"{deployment_type} provisioned",
            PROVISIONED_SKUS[deployment_type],
            STANDARD_SKUS[deployment_type],
        )
        if without_separators(text) in map(without_separators, spellings):
            return deployment_type
    raise ValueError(f"{text!r} is not a deployment type: use global, data-zone, regional or the name of Azure's SKU")
