"""Reads the newest settled minutes, and those before them again in case they have changed."""

from functools import partial

from ptu_agent.history.kinds import EXTENT
from ptu_agent.ingest.context import Context, Failures
from ptu_agent.ingest.minutes import (
    LONGEST_DELAY_MINUTES,
    DeploymentsByAccount,
    MinuteIngester,
    should_retry_alone,
)
from ptu_agent.ingest.parallel import ParallelTasks
from ptu_domain.periods import Period
from ptu_domain.resources import Account

_REREAD_MINUTES = 20
_LONGEST_POLL_MINUTES = LONGEST_DELAY_MINUTES + 5  # anything older is the backfill's


class Poll:
    def __init__(self, context: Context, ingester: MinuteIngester) -> None:
        self._context = context
        self._ingester = ingester
        self._tasks = ParallelTasks()

    def collect(self) -> Failures:
        context, troubled = self._context, self._ingester.troubled
        end = context.now_minute - context.settings.polling.settle.minutes
        wanted = self._ingester.by_account(
            r for r in context.watched() if r.spans[-1].period.end > end - _LONGEST_POLL_MINUTES
        )
        together = {account: records for account, records in wanted.items() if account not in troubled}
        apart = {account: records for account, records in wanted.items() if account in troubled}
        failures = self._read([*self._ingester.batches(together, float("inf"))], apart, end)
        doubted = {a: records for a, records in together.items() if should_retry_alone(failures.get(a))}
        failures = {account: error for account, error in failures.items() if account not in doubted}
        failures |= self._read([], doubted, end)
        troubled -= wanted.keys() - failures.keys()
        troubled |= doubted.keys() & failures.keys()
        context.history.documents.update(EXTENT, partial(self._extended, end))
        existing = context.existing_accounts()  # a deleted account's metrics go with it
        return {account.name: error for account, error in failures.items() if account in existing}

    def _read(
        self, batched: list[DeploymentsByAccount], apart: DeploymentsByAccount, end_minute: int
    ) -> dict[Account, Exception]:
        failures: dict[Account, Exception] = {}

        def read(wanted: DeploymentsByAccount, *, batch: bool) -> None:
            newest = min(record.progress.newest_minute or 0 for records in wanted.values() for record in records)
            # A silent account may be a late one, whose traffic a short look back would never reach.
            newest = 0 if self._ingester.silent & wanted.keys() else newest
            start = max(end_minute - _LONGEST_POLL_MINUTES, min(end_minute - _REREAD_MINUTES, newest - 2))
            failures.update(self._ingester.read(wanted, Period(start, end_minute), batch=batch, live=True))

        tasks = {(tuple(wanted), True): partial(read, wanted, batch=True) for wanted in batched}
        tasks |= {((account,), False): partial(read, {account: apart[account]}, batch=False) for account in apart}
        unfinished = self._tasks.run(tasks, self._context.max_wait_seconds)
        return failures | {account: error for (accounts, _), error in unfinished.items() for account in accounts}

    def _extended(self, end_minute: int, extent: Period) -> Period:
        wanted_from = end_minute - max(self._context.settings.backfill.minutes, _LONGEST_POLL_MINUTES)
        return Period(min(extent.start or end_minute, wanted_from), end_minute)
