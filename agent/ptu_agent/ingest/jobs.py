"""Every collector as a named job."""

from collections.abc import Callable
from typing import NamedTuple

from ptu_agent.history.kinds import HEALTH
from ptu_agent.ingest.backfill import Backfill
from ptu_agent.ingest.context import Context, Failures
from ptu_agent.ingest.job_health import JobMonitor
from ptu_agent.ingest.minutes import MinuteIngester
from ptu_agent.ingest.poll import Poll
from ptu_agent.ingest.retention import forget_old_days
from ptu_agent.providers.azure.inventory import Inventory
from ptu_agent.providers.azure.listings import Listings
from ptu_domain.health import Health


class Job(NamedTuple):
    collect: Callable[[], Failures]
    every_seconds: float


class Ingest:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._readings = MinuteIngester(context)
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
        self.board = JobMonitor(context.azure.clock, context.history.documents.get(HEALTH).collectors)

    def run(self, name: str) -> Failures:
        return self.board.run(name, self.jobs[name].collect)

    def health(self) -> Health:
        calls = sorted((api, status, count) for (api, status), count in self._context.azure.call_counts().items())
        collectors, readings = dict(sorted(self.board.health.copy().items())), self._readings
        return Health(collectors, self.backfill.ratio, tuple(calls), readings.points, readings.duplicate_series)

    def _backfill_and_forget(self) -> Failures:
        failures = self.backfill.collect()
        forget_old_days(self._context.history, self._context.settings.retention.minutes)
        return failures
