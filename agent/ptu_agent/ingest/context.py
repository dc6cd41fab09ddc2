"""The types that all collecting jobs share, and the context that they run in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

from ptu_agent.config.settings import Settings
from ptu_agent.history.store import History
from ptu_domain.deployment_history import DeploymentHistory
from ptu_domain.resources import Account

Failures = Mapping[str, Exception]  # by the subscription, account or location concerned
# A job returns this very object if it has no source to read. That is neither a failure nor a success.
NOTHING_TO_READ: Failures = MappingProxyType({})


class Job(NamedTuple):
    collect: Callable[[], Failures]
    every_seconds: float


@dataclass(frozen=True)
class Context:
    settings: Settings
    history: History
    clock: Callable[[], float]  # The provider's time. It raises a CollectError while that is not known.
    # How long a job waits for its slowest part. With None, it waits until the call ends or times out.
    max_wait_seconds: float | None

    @property
    def now_minute(self) -> int:
        return int(self.clock() // 60)

    def existing_accounts(self) -> set[Account]:
        return {deployment.facts.account for deployment in self.history.deployments.all() if deployment.exists}

    def watched(self) -> list[DeploymentHistory]:
        """Return the deployments that the config's filters select, including deleted ones."""
        return [deployment for deployment in self.history.deployments.all() if self.settings.watches(deployment.facts)]
