"""Schedules the collectors, and publishes after each."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from azure.core.credentials import TokenCredential

from ptu_agent.config.settings import Settings
from ptu_agent.history.store import History, open_history, sole_writer
from ptu_agent.ingest.context import Context
from ptu_agent.ingest.jobs import Ingest
from ptu_agent.runtime.publisher import Published, Publisher
from ptu_collectors.connection import Azure
from ptu_collectors.errors import Throttled

_PATIENCE_SECONDS = 8
_ROUNDS = 3  # of a single run, to outlast passing faults
_LONGEST_WAIT_SECONDS = 600
_FIRST = ("deployments", "metrics")  # everything else needs them, and they need nothing

logger = logging.getLogger(__name__)


class Agent:
    def __init__(self, settings: Settings, azure: Azure, history: History, *, scheduled: bool) -> None:
        self.settings = settings
        self.history = history
        self.azure = azure
        self.ingest = Ingest(Context(settings, azure, history, _PATIENCE_SECONDS if scheduled else None))
        self.publisher = Publisher(history, settings, azure.clock, self.ingest.health)
        self._stop = threading.Event()
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": ThreadPoolExecutor(len(self.ingest.jobs) + 4)},
            job_defaults={"misfire_grace_time": None},  # by default a job that starts a second late is skipped
        )

    @property
    def is_ready(self) -> bool:
        """There is something to show: figures from history, or the outcome of a first poll."""
        current = self.publisher.current
        return bool(current and (current.snapshot.deployments or "metrics" in current.snapshot.health.collectors))

    def run_once(self) -> Published:
        """Collect everything, asking again for what fails, and publish."""
        names = list(self.ingest.jobs)
        for round_ in range(1, _ROUNDS + 1):
            failures = {name: failed for name in names if (failed := self.ingest.run(name))}
            errors = [error for failed in failures.values() for error in failed.values()]
            waits = [error.retry_at_seconds - self.azure.clock() for error in errors if isinstance(error, Throttled)]
            # The connection has already retried all but throttling, and a backfill's gaps close a few at a time.
            if (
                round_ == _ROUNDS
                or max(waits, default=0) > _LONGEST_WAIT_SECONDS
                or not (waits or "backfill" in failures)
            ):
                break
            time.sleep(max([0.0, *waits]))
            self.ingest.backfill.forget_waits()
            names = names if "deployments" in failures else list(failures)
        return self.publisher.publish()

    def start(self) -> None:
        self.ingest.backfill.on_progress = self.publisher.request_if_rested
        threading.Thread(target=self.publisher.run, args=(self._stop,), name="publisher", daemon=True).start()
        self._scheduler.start()
        self._scheduler.add_job(self._start_collecting)

    def stop(self) -> None:
        self.ingest.is_stopping = True
        self._stop.set()
        self.publisher.request()
        if self._scheduler.running:
            self._scheduler.shutdown(wait=False)
        self.azure.close()

    def _start_collecting(self) -> None:
        # Reservations come before the first figures, which would otherwise start out as lower bounds.
        self._schedule("reservations", now=True)
        for name in _FIRST:
            self._collect(name)
        for name in self.ingest.jobs.keys() - {"reservations"}:
            self._schedule(name, now=name not in _FIRST)

    def _schedule(self, name: str, *, now: bool) -> None:
        first_run = {"next_run_time": datetime.now(UTC)} if now else {}
        self._scheduler.add_job(
            self._collect, "interval", (name,), seconds=self.ingest.jobs[name].every_seconds, **first_run
        )

    def _collect(self, name: str) -> None:
        before = self.ingest.outcome(name)
        self.ingest.run(name)
        # Most runs of the slower jobs find nothing due. What they do find goes out with the next poll.
        if name in _FIRST or self.ingest.outcome(name) != before:
            self.publisher.request()


@contextmanager
def open_agent(settings: Settings, credential: TokenCredential, *, scheduled: bool) -> Iterator[Agent]:
    azure = Azure(credential, settings.azure.resolved_endpoints(), timeout_seconds=settings.azure.timeout.seconds)
    with sole_writer(settings.data_dir), open_history(settings.data_dir, writable=True) as history:
        agent = Agent(settings, azure, history, scheduled=scheduled)
        try:
            azure.sign_in()
            yield agent
        finally:
            agent.stop()
