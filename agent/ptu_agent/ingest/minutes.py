"""Reads accounts' minutes into history, and notes how far each deployment has been read."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from ptu_agent.ingest.context import Context
from ptu_collectors.errors import CollectError, NotSignedIn, Throttled
from ptu_collectors.minutes import AccountFailure, MinuteSource
from ptu_domain.deployment_history import DeploymentHistory, ReadProgress
from ptu_domain.hourly_sums import is_busy, known_periods
from ptu_domain.minutes import AccountMinutes
from ptu_domain.periods import DAY, HOUR, Period, floor_to
from ptu_domain.resources import Account

# Some accounts' minutes arrive this late, and read as zero until they do.
LONGEST_DELAY_MINUTES = 30
_FINAL_AFTER_MINUTES = 2 * HOUR
_SILENT_MINUTES = 10

DeploymentsByAccount = Mapping[Account, Sequence[DeploymentHistory]]


def final_before(now_minute: int) -> int:
    """Minutes before this are not expected to change. It moves by the hour, so each is read once more, in bulk."""
    return floor_to(now_minute - _FINAL_AFTER_MINUTES, HOUR)


def confirmed_before(now_minute: int) -> int:
    """Each day is read a last time a day after it ends, as a provider can answer with zeros during its own outage."""
    return floor_to(now_minute - DAY, DAY)


class MinuteIngester:
    def __init__(self, context: Context, sources: Mapping[str, MinuteSource]) -> None:
        self._context = context
        self.sources = sources  # by provider
        self._lock = threading.Lock()
        self.points = 0
        self.duplicate_series = 0
        self.silent: set[Account] = set()  # in the newest minutes of their last poll
        self.troubled: set[Account] = set()  # asked for apart until they answer, so that they spoil no batch

    def by_account(self, records: Iterable[DeploymentHistory]) -> dict[Account, list[DeploymentHistory]]:
        """Group the deployments whose provider is being read."""
        grouped = defaultdict(list)
        for record in records:
            if record.facts.account.provider in self.sources:
                grouped[record.facts.account].append(record)
        return grouped

    def batches(self, wanted: DeploymentsByAccount, most_deployments: float) -> Iterator[DeploymentsByAccount]:
        """Split into what one call can ask for: a limited number of accounts, of one subscription and region."""
        regions: dict[tuple[str, str, str], list[Account]] = defaultdict(list)
        for account in sorted(wanted):
            regions[account.provider, account.subscription_id, account.location].append(account)
        for (provider, _, _), accounts in regions.items():
            batch: dict[Account, Sequence[DeploymentHistory]] = {}
            for account in accounts:
                size = sum(map(len, batch.values())) + len(wanted[account])
                if batch and (len(batch) == self.sources[provider].accounts_per_batch or size > most_deployments):
                    yield batch
                    batch = {}
                batch[account] = wanted[account]
            yield batch

    def read(
        self, wanted: DeploymentsByAccount, period: Period, *, batch: bool, live: bool
    ) -> dict[Account, Exception]:
        """Read one batch. Return the accounts that failed, in whole or in part."""
        if not wanted:
            return {}
        source = self.sources[next(iter(wanted)).provider]
        now = self._context.now_minute
        deployments = {account: [record.facts for record in records] for account, records in wanted.items()}
        families = {
            (account, record.facts.name): record.progress.family
            for account, records in wanted.items()
            for record in records
            if record.progress.family
        }
        failures: dict[Account, Exception] = {}
        for result in source.read(deployments, *period, families, batch=batch):
            if isinstance(result, AccountFailure):
                failures[result.account] = result.error
                continue
            self._store(result, wanted[result.account], now, live=live)
            if not result.complete:
                failures[result.account] = PartlyReadError(result.account)
        return failures

    def _store(
        self, result: AccountMinutes, records: Sequence[DeploymentHistory], now_minute: int, *, live: bool
    ) -> None:
        minutes = np.stack([result.blocks[record.facts.name] for record in records], axis=1)
        if live:
            busy = np.flatnonzero(is_busy(minutes).any(axis=0))
            is_silent = not busy.size or minutes.shape[2] - busy[-1] > _SILENT_MINUTES
            (self.silent.add if is_silent else self.silent.discard)(result.account)
            # One that fell silent minutes ago cannot be told from one whose data is late, so its silence waits.
            if busy.size and now_minute - result.start_minute - busy[-1] <= LONGEST_DELAY_MINUTES:
                minutes = minutes[..., : busy[-1] + 1]
        history = self._context.history
        history.minutes.write([record.id for record in records], result.start_minute, minutes)
        steps = {}
        for row, record in enumerate(records):
            read = known_periods(minutes[:, row], result.start_minute)
            whole = read if result.complete else []
            news = ReadProgress(
                polled_minute=now_minute if live and read else 0,
                read=tuple(read),
                final=tuple(period.clip(Period(0, final_before(now_minute))) for period in whole),
                confirmed=tuple(period.clip(Period(0, confirmed_before(now_minute))) for period in whole),
                family=result.families.get(record.facts.name),
            )
            steps[record.id] = news.added_to
        history.deployments.advance(steps)
        with self._lock:
            self.points += result.points
            self.duplicate_series += result.duplicate_series


class PartlyReadError(CollectError):
    def __init__(self, account: Account) -> None:
        super().__init__(f"Some metrics of {account.name} were left out. They are asked for again.")


def should_retry_alone(error: Exception | None) -> bool:
    """One account can fail or hang a whole batch. Asking each by itself finds out which, and serves the rest."""
    return isinstance(error, CollectError) and not isinstance(error, Throttled | NotSignedIn | PartlyReadError)
