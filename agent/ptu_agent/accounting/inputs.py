"""All that accounting is given to work on. History implements this, and a test can hold it in memory."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from ptu_domain.arrays import Floats
from ptu_domain.deployment_history import DeploymentHistory
from ptu_domain.health import Health
from ptu_domain.market import Market
from ptu_domain.periods import Period
from ptu_domain.prices import Quote
from ptu_domain.reservation_history import ReservationHistory
from ptu_domain.resources import AvailableCapacity, DeletedAccount, Listing, LoggedUsage, Quota, Retirement

Quotes = Mapping[str, Sequence[Quote]]  # by provider
MarketFactory = Callable[[Quotes], Market]


class HistoryReader(Protocol):
    def extent(self) -> Period:
        """The minutes that have been asked for, whether or not an answer came."""

    def deployments(self) -> Sequence[DeploymentHistory]: ...

    def minutes(self, ids: Sequence[int], period: Period) -> Floats:
        """Shaped (columns, deployments, minutes), with NaN for unknown."""

    def hourly_sums(self, ids: Sequence[int], starts: Sequence[int], ends: Sequence[int], period: Period) -> Floats:
        """Shaped (sums, rows, clock hours that `period` touches). A row counts one deployment from start to end."""

    def take_changes(self) -> Sequence[Period]:
        """The minutes whose traffic has been written since this was last called."""

    def reservations(self, provider: str) -> ReservationHistory: ...

    def subscriptions(self, provider: str) -> Mapping[str, int]:
        """For each subscription in view, the minute at which all its deployments were last listed, or 0."""

    def quotes(self) -> Quotes: ...

    def daily_usage(self, day_minute: int) -> Sequence[LoggedUsage]: ...

    def recent_usage(self) -> Sequence[Listing[LoggedUsage]]: ...

    def retirements(self) -> Sequence[Listing[Retirement]]: ...

    def quotas(self) -> Sequence[Listing[Quota]]: ...

    def capacities(self) -> Sequence[Listing[AvailableCapacity]]: ...

    def deleted_accounts(self) -> Sequence[Listing[DeletedAccount]]: ...

    def health(self) -> Health: ...
