"""What every collecting job works with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ptu_agent.config.settings import Settings
from ptu_agent.history.store import History
from ptu_domain.deployment_history import DeploymentHistory
from ptu_domain.resources import Account

Failures = Mapping[str, Exception]  # by the subscription, account or location concerned


class Job(NamedTuple):
    collect: Callable[[], Failures]
    every_seconds: float


@dataclass(frozen=True)
class Context:
    settings: Settings
    history: History
    clock: Callable[[], float]
    max_wait_seconds: float | None  # how long a job waits for its slowest part; None waits for the call to time out

    @property
    def now_minute(self) -> int:
        return int(self.clock() // 60)

    def existing_accounts(self) -> set[Account]:
        return {record.facts.account for record in self.history.deployments.all() if record.exists}

    def watched(self) -> list[DeploymentHistory]:
        return [record for record in self.history.deployments.all() if self.settings.watches(record.facts)]
