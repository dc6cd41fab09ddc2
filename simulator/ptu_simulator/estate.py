"""Everything that the simulated tenant owns. Tests may change any of it while the simulator runs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from ptu_simulator.catalogue import MODELS, Model
from ptu_simulator.deployment import Deployment
from ptu_simulator.reservation import Reservation
from ptu_simulator.times import DAY, FOREVER

TENANT_ID = "00000000-0000-4000-8000-00000000feed"
PURGE_DELAY_MINUTES = 2 * DAY

Family = Literal["openai", "models"]
# How an idle minute is reported: as 0, as a point with only a timestamp, or as null. "omitted" also drops series that
# are wholly idle.
IdleForm = Literal["zero", "bare", "null", "omitted"]


@dataclass
class Account:
    name: str
    deployments: list[Deployment] = field(default_factory=list)
    resource_group: str = "rg-ai"
    location: str = "eastus2"
    kind: str = "AIServices"
    tags: dict[str, str] = field(default_factory=dict)
    deleted: int = FOREVER  # soft-deleted from this minute; its deployments bill until the purge
    families: tuple[Family, ...] | None = None  # the metric families it defines; by default, those of its kind
    unfilled_metrics: set[str] = field(default_factory=set)  # defined, but never given data
    idle_form: IdleForm = "zero"
    lag_minutes: int = 2  # how many of the newest finished minutes are still incomplete
    spill_leaves_429: bool = False  # as Microsoft documented it until March 2026
    spillover_flag: str = "True"

    @property
    def metric_families(self) -> tuple[Family, ...]:
        if self.families is not None:
            return self.families
        by_kind: dict[str, tuple[Family, ...]] = {"AIServices": ("openai", "models"), "OpenAI": ("openai",)}
        return by_kind.get(self.kind, ())


@dataclass
class Subscription:
    id: str
    accounts: list[Account] = field(default_factory=list)
    name: str = "Simulated"
    state: str = "Enabled"
    management_groups: tuple[str, ...] = ()  # its ancestors, outermost first
    quota: dict[tuple[str, str], int] = field(default_factory=dict)  # PTUs by (location, SKU)
    default_quota: int = 10_000
    available_capacity: int = 500
    refuses_batch: bool = False  # the role is on each account, not on the subscription
    unregistered_providers: set[str] = field(default_factory=set)  # such as "Microsoft.Insights"
    empty_first_page: bool = False

    @property
    def scope(self) -> str:
        return f"/subscriptions/{self.id}"

    def group_scope(self, account: Account) -> str:
        return f"{self.scope}/resourceGroups/{account.resource_group}"

    def account_id(self, account: Account) -> str:
        return f"{self.group_scope(account)}/providers/Microsoft.CognitiveServices/accounts/{account.name}"


@dataclass(frozen=True)
class PriceChange:
    """From `minute`, a model's tokens or a PTU SKU cost `factor` times the list price."""

    minute: int
    product: str
    factor: float


@dataclass
class Limits:
    page_size: int = 100
    price_page_size: int = 1000
    # Azure publishes no size limit. A week of minutes for 29 deployments (292,320 points) is known to fail.
    points_per_resource: int = 250_000
    points_per_call: int = 2_000_000
    arm_bucket_reads: int = 250
    arm_reads_per_second: float = 25.0
    definitions_per_5_minutes: int | None = None  # 400 where Azure has been seen to enforce it


@dataclass
class Estate:
    subscriptions: list[Subscription] = field(default_factory=list)
    reservations: list[Reservation] = field(default_factory=list)
    reservation_access: Literal["granted", "forbidden", "empty"] = "granted"
    models: dict[str, Model] = field(default_factory=lambda: dict(MODELS))
    price_changes: list[PriceChange] = field(default_factory=list)
    workspaces: set[str] = field(default_factory=set)  # Log Analytics ids; each holds every account's usage log
    limits: Limits = field(default_factory=Limits)

    def accounts(self) -> Iterator[tuple[Subscription, Account]]:
        return ((subscription, account) for subscription in self.subscriptions for account in subscription.accounts)

    def account(self, name: str) -> Account:
        return {account.name: account for _, account in self.accounts()}[name]

    def deployment(self, name: str) -> Deployment:
        return {deployment.name: deployment for _, a in self.accounts() for deployment in a.deployments}[name]

    def reservation(self, name: str) -> Reservation:
        return {reservation.name: reservation for reservation in self.reservations}[name]

    def price_change(self, product: str, minute: int) -> PriceChange:
        """Return the change in force at a minute. The list price counts as a change by a factor of 1 at minute 0."""
        changes = [change for change in self.price_changes if change.product == product and change.minute <= minute]
        return max(changes, key=lambda change: change.minute, default=PriceChange(0, product, 1.0))
