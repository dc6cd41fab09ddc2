"""What the collectors return.

Azure spells one name in several cases, so ids, names, locations and tag keys are lower case here, and locations have
no spaces. Times carry their zone. `None` means that Azure did not say.
"""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct


class DeploymentType(StrEnum):
    """Where a deployment's requests may be processed. Provisioned and standard SKUs each come in all three."""

    GLOBAL = "global"
    DATA_ZONE = "data_zone"
    REGIONAL = "regional"


class Term(StrEnum):
    HOURLY = "hourly"
    MONTH = "P1M"
    YEAR = "P1Y"


class ScopeKind(StrEnum):
    """In the order in which Azure applies reservations."""

    RESOURCE_GROUP = "resource_group"
    SUBSCRIPTION = "subscription"
    MANAGEMENT_GROUP = "management_group"
    SHARED = "shared"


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


class Account(Struct, frozen=True, order=True, cache_hash=True):
    subscription_id: str
    resource_group: str
    name: str
    location: str
    kind: str = "AIServices"

    @property
    def resource_id(self) -> str:
        return (
            f"/subscriptions/{self.subscription_id}/resourcegroups/{self.resource_group}"
            f"/providers/microsoft.cognitiveservices/accounts/{self.name}"
        )


class Deployment(Struct, frozen=True):
    account: Account
    name: str
    sku: str  # as Azure spells it
    deployment_type: DeploymentType | None  # None outside PROVISIONED_SKUS and STANDARD_SKUS: batch, say
    provisioned: bool
    units: int | None  # PTUs; None on other SKUs, whose capacity is thousands of tokens a minute
    model: str
    model_version: str = ""
    model_format: str = "OpenAI"
    state: str = "Succeeded"
    allocated_units: int | None = None  # Azure's currentCapacity, which may trail `units` during a resize
    spillover_target: str | None = None
    tags: dict[str, str] = {}  # the account's, overlaid with the deployment's own
    created_at: datetime | None = None
    modified_at: datetime | None = None


class Scope(Struct, frozen=True):
    kind: ScopeKind
    # Those covered. None on a shared scope means every one in view; on the others, that they could not be found out.
    subscription_ids: tuple[str, ...] | None = None
    name: str = ""  # of the resource group or the management group


class Reservation(Struct, frozen=True):
    id: str  # the last part of its resource id
    name: str
    sku: str
    deployment_type: DeploymentType | None  # None for a SKU that is not recognised
    location: str
    units: int
    term: Term | None  # None for a term that is not recognised
    scope: Scope
    starts_at: datetime
    ends_at: datetime
    renews: bool = False
    state: str = "Succeeded"
    revised_at: datetime | None = None  # when this revision (a new scope, a split, a cancellation) took effect
    azure_utilization_ratios: dict[int, float] = {}  # deployed over reserved, as Azure saw it over so many days
    listed_term: str = ""  # as Azure spells it

    @property
    def azure_utilization_ratio(self) -> float | None:
        """Over the last day."""
        return self.azure_utilization_ratios.get(1)


class RetailRow(Struct, frozen=True):
    """A row of the Retail Prices API, in US dollars."""

    product_name: str
    meter_name: str
    location: str
    price: float
    unit_of_measure: str
    effective_from: datetime
    effective_until: datetime | None = None
    price_type: str = "Consumption"
    reservation_term: str | None = None
    tier_minimum_units: float = 0


class Quota(Struct, frozen=True):
    subscription_id: str
    location: str
    deployment_type: DeploymentType
    used_units: float
    limit_units: float


class AvailableCapacity(Struct, frozen=True):
    """PTUs of one model that could be deployed now. Quota does not promise them."""

    subscription_id: str
    location: str
    deployment_type: DeploymentType
    model: str
    model_version: str
    available_units: float


class Retirement(Struct, frozen=True):
    location: str
    model: str
    model_version: str
    sku: str
    retires_at: datetime


class DeletedAccount(Struct, frozen=True):
    """A soft-deleted account, whose provisioned deployments are billed until it is purged."""

    account: Account
    deleted_at: datetime | None
    purges_at: datetime | None


class LoggedUsage(Struct, frozen=True):
    """One deployment's requests in the usage log, over the period asked for."""

    account_resource_id: str
    deployment: str
    requests: int
    input_tokens: float
    cached_tokens: float | None
    first_token_seconds: dict[str, float] = {}  # by percentile: "50", "95", "99"
    last_token_seconds: dict[str, float] = {}
