"""Every collector as a named job."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ptu_agent.history.deployments import Progress
from ptu_agent.history.health import HEALTH, Health
from ptu_agent.history.kinds import DAILY_USAGE, EXTENT
from ptu_agent.ingest.backfill import Backfill
from ptu_agent.ingest.board import Board
from ptu_agent.ingest.context import Context, Failures
from ptu_agent.ingest.inventory import Inventory
from ptu_agent.ingest.listings import Listings
from ptu_agent.ingest.poll import Poll
from ptu_agent.ingest.readings import Readings
from ptu_agent.periods import DAY, FOREVER, Period, floor_to


class Job(NamedTuple):
    collect: Callable[[], Failures]
    every_seconds: float


class Ingest:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._readings = Readings(context)
        self.backfill = Backfill(context, self._readings)
        polling, listings = context.settings.polling, Listings(context)
        tick = polling.deployments.seconds
        # In the order of a first run: each may need those before it.
        self.jobs = {
            "deployments": Job(Inventory(context).collect, tick),
            "reservations": Job(listings.reservations, min(tick, polling.reservations.seconds)),
            "metrics": Job(Poll(context, self._readings).collect, polling.metrics.seconds),
            "prices": Job(listings.prices, min(tick, polling.prices.seconds)),
            "backfill": Job(self._backfill_and_forget, polling.metrics.seconds),
            "quota": Job(listings.quota, min(tick, polling.quota.seconds)),
            "capacity": Job(listings.capacity, tick),
            "retirements": Job(listings.retirements, tick),
            "deleted_accounts": Job(listings.deleted_accounts, min(tick, polling.quota.seconds)),
        }
        if context.settings.azure.workspace_id:
            self.jobs["usage_log"] = Job(listings.usage_log, tick)
        self.board = Board(context.azure.clock, context.history.documents.get(HEALTH).collectors)

    def run(self, name: str) -> Failures:
        return self.board.run(name, self.jobs[name].collect)

    def health(self) -> Health:
        calls = sorted((api, status, count) for (api, status), count in self._context.azure.call_counts().items())
        collectors, readings = dict(sorted(self.board.health.copy().items())), self._readings
        return Health(collectors, self.backfill.ratio, tuple(calls), readings.points, readings.duplicate_series)

    def _backfill_and_forget(self) -> Failures:
        failures = self.backfill.collect()
        history = self._context.history
        # Counted from what Azure has answered for, so that a clock set years ahead deletes nothing.
        newest = max((record.progress.newest_minute or 0 for record in history.deployments.all()), default=0)
        oldest_kept = floor_to(newest - self._context.settings.retention.minutes, DAY)
        if oldest_kept > history.documents.get(EXTENT).start:
            history.minutes.forget(oldest_kept)
            history.documents.forget(DAILY_USAGE, oldest_kept)
            history.deployments.advance(
                {
                    record.id: partial(Progress.within, kept=[Period(oldest_kept, FOREVER)])
                    for record in history.deployments.all()
                }
            )
            history.documents.update(EXTENT, lambda extent: Period(oldest_kept, extent.end))
        return failures
