"""Deployment types and regions, as people write them."""

import re

from ptu_domain.resources import PROVISIONED_SKUS, STANDARD_SKUS, DeploymentType

TYPE_NAMES = {
    DeploymentType.GLOBAL: "Global",
    DeploymentType.DATA_ZONE: "Data Zone",
    DeploymentType.REGIONAL: "Regional",
}


def squeezed(text: str) -> str:
    """`Sweden Central` as Azure's APIs spell it: `swedencentral`."""
    return re.sub(r"[\s_-]", "", text).lower()


def parse_deployment_type(text: str) -> DeploymentType:
    for kind in DeploymentType:
        spellings = (kind, f"{kind} provisioned", PROVISIONED_SKUS[kind], STANDARD_SKUS[kind])
        if squeezed(text) in map(squeezed, spellings):
            return kind
    raise ValueError(f"{text!r} is not a deployment type: use global, data-zone, regional or the name of Azure's SKU")
