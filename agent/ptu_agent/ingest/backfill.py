"""Fills whatever history lacks, newest first, and reads recent minutes again as they age."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import NamedTuple

from ptu_agent.history.kinds import EXTENT
from ptu_agent.ingest.context import Context, Failures
from ptu_agent.ingest.minutes import (
    LONGEST_DELAY_MINUTES,
    DeploymentsByAccount,
    MinuteIngester,
    PartlyReadError,
    confirmed_before,
    final_before,
    should_retry_alone,
)
from ptu_agent.ingest.parallel import failure_of
from ptu_domain.deployment_history import DeploymentHistory
from ptu_domain.periods import DAY, HOUR, Period, floor_to, merged
from ptu_domain.resources import Account

_DEPLOYMENT_MINUTES_PER_READ = 15_000  # about 10 MB of replies
_THREADS = 2  # providers throttle concurrent queries, and each holds its reply in memory
_FAILURES_PER_ROUND = 2  # after which an account is left until the next
_LONGEST_WAIT_AFTER_FAILURE_MINUTES = 10
_LONGEST_WAIT_MINUTES = 6 * HOUR


class _Attempt(NamedTuple):
    tries: int = 0
    next_minute: int = 0
    error: Exception | None = None


class Backfill:
    def __init__(self, context: Context, ingester: MinuteIngester) -> None:
        self._context = context
        self._ingester = ingester
        self._lock = threading.Lock()
        self._attempts: dict[tuple[Account, int], _Attempt] = {}  # by the first minute of a gap that is still open
        self._existing: set[Account] = set()
        self._wanted = self._missing = 0  # deployment-minutes
        self.on_progress: Callable[[], None] = lambda: None

    @property
    def ratio(self) -> float | None:
        return max(0.0, 1 - self._missing / self._wanted) if self._wanted else None

    def collect(self) -> Failures:
        # A deleted account's last minutes are asked for now and then. That they cannot be had is no failure.
        self._existing = self._context.existing_accounts()
        reads, now = self._plan(), self._context.now_minute
        keys = [(account, period.start) for period, wanted in reads.items() for account in wanted]
        self._attempts = {key: self._attempts.get(key, _Attempt()) for key in keys}
        strikes: Counter[Account] = Counter()
        with ThreadPoolExecutor(_THREADS, "backfill") as pool:
            for batch, period in self._due(reads, now):
                pool.submit(self._read, batch, period, strikes)
        self._context.history.minutes.compact(final_before(now) - HOUR)
        return {account.name: attempt.error for (account, _), attempt in self._attempts.items() if attempt.error}

    def forget_waits(self) -> None:
        self._attempts = {key: attempt for key, attempt in self._attempts.items() if not attempt.error}

    def _plan(self) -> dict[Period, dict[Account, list[DeploymentHistory]]]:
        now, extent = self._context.now_minute, self._context.history.documents.get(EXTENT)
        reads: dict[Period, dict[Account, list[DeploymentHistory]]] = defaultdict(dict)
        wanted = missing = 0
        for account, records in self._ingester.by_account(self._context.watched()).items():
            oldest = now - self._ingester.sources[account.provider].retention_minutes
            reach = extent.clip(Period(oldest, now - LONGEST_DELAY_MINUTES))
            lives = [merged(span.period.clip(reach) for span in record.spans) for record in records]
            wanted += sum(life.minutes for periods in lives for life in periods)
            gaps = [_gaps(record, life, now) for record, life in zip(records, lives, strict=True)]
            for period in _by_day([gap for periods in gaps for gap in periods]):
                lacking = [r for r, own in zip(records, gaps, strict=True) if any(period.overlaps(gap) for gap in own)]
                reads[period][account] = lacking
                missing += _unread(lacking, period) if account in self._existing else 0
        self._wanted, self._missing = wanted, missing
        return reads

    def _due(
        self, reads: dict[Period, dict[Account, list[DeploymentHistory]]], now_minute: int
    ) -> Iterator[tuple[DeploymentsByAccount, Period]]:
        """Newest first. Accounts that the poll finds troubled come after all the rest, which they might hold up."""
        troubled = self._ingester.troubled.copy()
        for is_troubled, period in product((False, True), sorted(reads, key=lambda period: -period.end)):
            due = {
                account: records
                for account, records in reads[period].items()
                if (account in troubled) == is_troubled
                and self._attempts[account, period.start].next_minute <= now_minute
            }
            for batch in self._ingester.batches(due, _DEPLOYMENT_MINUTES_PER_READ / period.minutes):
                yield batch, period

    def _read(self, wanted: DeploymentsByAccount, period: Period, strikes: Counter[Account]) -> None:
        due = {account: records for account, records in wanted.items() if strikes[account] < _FAILURES_PER_ROUND}
        together = {account: records for account, records in due.items() if account not in self._ingester.troubled}
        failed = self._try(together, period, batch=True)
        for account, records in due.items():
            error = failed.get(account)
            if account not in together or should_retry_alone(error):
                error = self._try({account: records}, period, batch=False).get(account)
            exists = account in self._existing
            error = error if exists else None
            has_failed = error is not None and not isinstance(error, PartlyReadError)
            # Minutes that the provider will never give, or never whole, must not cost a call on every round for ever.
            tries = self._attempts[account, period.start].tries
            wait = min(2**tries, _LONGEST_WAIT_AFTER_FAILURE_MINUTES if has_failed else _LONGEST_WAIT_MINUTES)
            with self._lock:
                self._attempts[account, period.start] = _Attempt(tries + 1, self._context.now_minute + wait, error)
                strikes[account] += has_failed
                self._missing -= _unread(records, period) if exists and not has_failed else 0
        if due:
            self.on_progress()

    def _try(self, wanted: DeploymentsByAccount, period: Period, *, batch: bool) -> dict[Account, Exception]:
        failed: dict[Account, Exception] = {}
        error = failure_of(lambda: failed.update(self._ingester.read(wanted, period, batch=batch, live=False)))
        return dict.fromkeys(wanted, error) if error else failed


def _gaps(record: DeploymentHistory, life: list[Period], now_minute: int) -> list[Period]:
    progress = record.progress
    done = list(progress.confirmed)
    for periods, good_from in (
        (progress.final, confirmed_before(now_minute)),
        (progress.read, final_before(now_minute)),
    ):
        done += [period.clip(Period(good_from, period.end)) for period in periods]
    return [gap for period in life for gap in period.without(done)]


def _by_day(gaps: list[Period]) -> list[Period]:
    """One read for each day, from its first missing minute to its last."""
    days: dict[int, Period] = {}
    for gap in merged(gaps):
        for part in gap.split(DAY):
            day = floor_to(part.start, DAY)
            days[day] = Period(days.get(day, part).start, part.end)
    return list(days.values())


def _unread(records: Sequence[DeploymentHistory], period: Period) -> int:
    """The deployment-minutes in `period` that have never been read. Reading one again is no step of the backfill."""
    lived = [(record, span.period.clip(period)) for record in records for span in record.spans]
    return sum(gap.minutes for record, part in lived if part.minutes for gap in part.without(record.progress.read))
