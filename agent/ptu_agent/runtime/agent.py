"""Schedules the collectors, and publishes after each."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler

from ptu_agent.config.settings import Settings
from ptu_agent.history.store import History, open_history, sole_writer
from ptu_agent.ingest.context import Context, Failures, Job
from ptu_agent.ingest.jobs import Ingest
from ptu_agent.ingest.provider import Provider
from ptu_agent.runtime.advice_job import refresh_advice
from ptu_agent.runtime.publisher import Published, Publisher
from ptu_agent.runtime.report_job import WeeklyReports
from ptu_collectors.errors import Throttled

_PATIENCE_SECONDS = 8
_REPORT_TICK_SECONDS = 60
_RETRIES = 2  # of a single run, to outlast passing faults
_LONGEST_WAIT_SECONDS = 600
_FIRST = ("deployments", "metrics")  # everything else needs them, and they need nothing
_NEEDED_AT_ONCE = ("deployments", "reservations")  # minutes are too long to wait after a failure
_FIRST_RETRY_SECONDS = 15


class Agent:
    def __init__(
        self,
        settings: Settings,
        providers: Sequence[Provider],
        history: History,
        clock: Callable[[], float],
        *,
        scheduled: bool,
    ) -> None:
        self.settings = settings
        self.history = history
        self.clock = clock
        self._providers = providers
        self.ingest = Ingest(Context(settings, history, clock, _PATIENCE_SECONDS if scheduled else None), providers)
        self.publisher = Publisher(history, settings, clock, self.ingest.health)
        self._later_jobs = {"advice": Job(self._advise, settings.polling.deployments.seconds)}
        if scheduled:
            self._later_jobs["report"] = Job(WeeklyReports(history, settings, clock).run, _REPORT_TICK_SECONDS)
        self._retry_waits_seconds: dict[str, float] = {}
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

    def raise_any_damage(self) -> None:
        """No job can mend a damaged history, so it is the caller's to deal with."""
        if damage := self.ingest.monitor.damage or self.publisher.damage:
            raise damage

    def run_once(self) -> Published:
        """Collect everything, advise, and publish."""
        names = list(self.ingest.jobs)
        for retries_left in reversed(range(_RETRIES + 1)):
            failures = {name: failed for name in names if (failed := self.ingest.run(name))}
            errors = [error for failed in failures.values() for error in failed.values()]
            # The connection has already retried everything but throttling.
            waits = [error.retry_at_seconds - self.clock() for error in errors if isinstance(error, Throttled)]
            is_worth_it = waits or ("backfill" in failures and "metrics" not in failures)
            if not (retries_left and is_worth_it) or max(waits, default=0) > _LONGEST_WAIT_SECONDS:
                break
            time.sleep(max([0.0, *waits]))
            self.ingest.backfill.forget_waits()
            names = names if "deployments" in failures else list(failures)
        self.publisher.publish()
        self.ingest.monitor.run("advice", self._advise)
        self.raise_any_damage()
        return self.publisher.publish()

    def start(self) -> None:
        self.ingest.backfill.on_progress = self.publisher.request_after_pause
        threading.Thread(target=self.publisher.run, args=(self._stop,), name="publisher", daemon=True).start()
        self._scheduler.start()
        self._scheduler.add_job(self._start_jobs)

    def stop(self) -> None:
        self.ingest.monitor.is_stopping = True
        self._stop.set()
        self.publisher.request()
        if self._scheduler.running:
            self._scheduler.shutdown(wait=False)
        for provider in self._providers:
            provider.close()

    def _start_jobs(self) -> None:
        jobs = self.ingest.jobs
        self.publisher.has_started.wait()  # after a restart, the figures in history go out before anything competes
        # Reservations come before the first figures, which would otherwise start out as lower bounds.
        if "reservations" in jobs:
            self._schedule("reservations", jobs["reservations"], now=True)
        for name in _FIRST:
            self._run(name, jobs[name])
        for name in jobs.keys() - {"reservations"}:
            self._schedule(name, jobs[name], now=name not in _FIRST)
        # Advice and reports wait for a snapshot that holds all that the backfill's first round could get.
        while not ((current := self.publisher.current) and "backfill" in current.snapshot.health.collectors):
            if self._stop.wait(0.1):
                return
        for name, job in self._later_jobs.items():
            self._run(name, job)
            self._schedule(name, job, now=False)

    def _schedule(self, name: str, job: Job, *, now: bool) -> None:
        first_run = {"next_run_time": datetime.now(UTC)} if now else {}
        self._scheduler.add_job(self._run, "interval", (name, job), seconds=job.every_seconds, **first_run)

    def _run(self, name: str, job: Job) -> None:
        monitor = self.ingest.monitor
        before, ratio = monitor.health.get(name), self.ingest.backfill.ratio
        monitor.run(name, job.collect)
        after = monitor.health.get(name)
        # Most runs of the other jobs find nothing due. What they do find goes out with the next poll.
        has_news = not before or not after or before.problems != after.problems
        if name in _NEEDED_AT_ONCE:
            self._retry_soon(name, job, has_failed=bool(after and after.problems))
        if name == "metrics" or has_news or (name == "backfill" and ratio != self.ingest.backfill.ratio):
            self.publisher.request()

    def _retry_soon(self, name: str, job: Job, *, has_failed: bool) -> None:
        wait_seconds = self._retry_waits_seconds.pop(name, _FIRST_RETRY_SECONDS)
        if has_failed:
            self._retry_waits_seconds[name] = min(2 * wait_seconds, job.every_seconds)
            if wait_seconds < job.every_seconds:
                self._scheduler.add_job(
                    self._run, "date", (name, job), run_date=datetime.now(UTC) + timedelta(seconds=wait_seconds)
                )

    def _advise(self) -> Failures:
        current = self.publisher.current
        if current and refresh_advice(self.publisher.snapshots, current.snapshot, self.history, self.settings):
            self.publisher.request()
        return {}


@contextmanager
def open_agent(settings: Settings, providers: Sequence[Provider], *, scheduled: bool) -> Iterator[Agent]:
    with sole_writer(settings.data_dir), open_history(settings.data_dir, writable=True) as history:
        agent = Agent(settings, providers, history, time.time, scheduled=scheduled)
        try:
            for provider in providers:
                provider.sign_in()
            yield agent
        finally:
            agent.stop()
