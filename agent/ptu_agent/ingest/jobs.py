"""Every collector as a named job, with one wrapper that times it, logs its failures and keeps its health."""

import logging
import time
from collections.abc import Callable
from typing import NamedTuple

from ptu_agent.history.health import HEALTH, CollectorHealth, Health, Problem
from ptu_agent.history.kinds import EXTENT
from ptu_agent.ingest.backfill import Backfill
from ptu_agent.ingest.context import Context, Failures
from ptu_agent.ingest.inventory import Inventory
from ptu_agent.ingest.listings import Listings
from ptu_agent.ingest.poll import Poll
from ptu_agent.ingest.readings import Readings
from ptu_agent.ingest.tasks import failure_of

_MOST_PROBLEMS = 20

logger = logging.getLogger(__name__)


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
        stored = context.history.documents.get(HEALTH).collectors
        self._last_success_seconds = {name: health.last_success_seconds for name, health in stored.items()}
        self._health: dict[str, CollectorHealth] = {}
        self.is_stopping = False

    def run(self, name: str) -> Failures:
        started, failures = time.monotonic(), dict[str, Exception]()
        if error := failure_of(lambda: failures.update(self.jobs[name].collect())):
            failures[""] = error
        if not self.is_stopping:  # calls cut short by a shutdown are no news
            self._record(name, failures, time.monotonic() - started)
        return failures

    def outcome(self, name: str) -> object:
        """Changes when a run of the job has news that should not wait for the next poll."""
        health = self._health.get(name)
        return health and (health.problems, name == "backfill" and self.backfill.ratio)

    def health(self) -> Health:
        calls = sorted((api, status, count) for (api, status), count in self._context.azure.call_counts().items())
        collectors = {name: self._health[name] for name in self.jobs if name in self._health}
        readings = self._readings
        return Health(collectors, self.backfill.ratio, tuple(calls), readings.points, readings.duplicate_series)

    def _backfill_and_forget(self) -> Failures:
        history = self._context.history
        failures = self.backfill.collect()
        history.minutes.forget(min(history.documents.get(EXTENT).start, self._oldest_kept_minute()))
        return failures

    def _oldest_kept_minute(self) -> int:
        return self._context.now_minute - self._context.settings.retention.minutes

    def _record(self, name: str, failures: Failures, duration_seconds: float) -> None:
        last = self._health.get(name, CollectorHealth())
        subjects = {str(error): subject for subject, error in sorted(failures.items(), reverse=True)}
        problems = tuple(Problem(subject, message) for message, subject in sorted(subjects.items()))[:_MOST_PROBLEMS]
        for problem in set(problems) - set(last.problems):  # once, and not on every poll
            logger.warning("%s: %s", name, problem.message)
        if not failures:
            self._last_success_seconds[name] = self._context.azure.clock()
            if last.problems:
                logger.info("%s: working again", name)
        self._health[name] = CollectorHealth(
            not failures, self._last_success_seconds.get(name), duration_seconds, last.errors + len(failures), problems
        )
