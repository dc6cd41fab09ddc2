"""Schedules the collectors, the advice and the reports, and has the figures published when they change."""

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

_MAX_JOB_WAIT_SECONDS = 8  # how long a scheduled job waits for its slowest part
_REPORT_CHECK_SECONDS = 60
_RUN_ONCE_RETRIES = 2  # a single run has no next poll, so it retries to get past temporary faults
_MAX_THROTTLE_WAIT_SECONDS = 600
_FIRST_JOBS = ("deployments", "metrics")  # every other job depends on these, and they depend on no other
# After these fail, their next scheduled run is minutes away, which is too long to wait.
_JOBS_RETRIED_EARLY = ("deployments", "reservations")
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
        self.ingest = Ingest(Context(settings, history, clock, _MAX_JOB_WAIT_SECONDS if scheduled else None), providers)
        self.publisher = Publisher(history, settings, clock, self.ingest.health)
        self._jobs_after_backfill = {"advice": Job(self._advise, settings.polling.deployments.seconds)}
        if scheduled:
            self._jobs_after_backfill["report"] = Job(
                WeeklyReports(history, settings, clock).run, _REPORT_CHECK_SECONDS
            )
        self._retry_waits_seconds: dict[str, float] = {}
        self._stop = threading.Event()
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": ThreadPoolExecutor(len(self.ingest.jobs) + 4)},
            job_defaults={"misfire_grace_time": None},  # by default a job that starts a second late is skipped
        )

    @property
    def is_ready(self) -> bool:
        """Return whether there is something to show: figures from history, or the outcome of a first poll."""
        current = self.publisher.current
        return bool(current and (current.snapshot.deployments or "metrics" in current.snapshot.health.collectors))

    def raise_if_history_damaged(self) -> None:
        """Raise the error if a job or the publisher found history damaged. No job can repair it, so the caller must."""
        if damage := self.ingest.monitor.history_error or self.publisher.history_error:
            raise damage

    def run_once(self) -> Published:
        """Run every collector, work out the advice, and return what was published."""
        names = list(self.ingest.jobs)
        for retries_left in reversed(range(_RUN_ONCE_RETRIES + 1)):
            failures = {name: job_failures for name in names if (job_failures := self.ingest.run(name))}
            errors = [error for job_failures in failures.values() for error in job_failures.values()]
            # The connection has already retried everything but throttling.
            waits_seconds = [error.retry_at_seconds - self.clock() for error in errors if isinstance(error, Throttled)]
            should_retry = waits_seconds or ("backfill" in failures and "metrics" not in failures)
            if not (retries_left and should_retry) or max(waits_seconds, default=0) > _MAX_THROTTLE_WAIT_SECONDS:
                break
            time.sleep(max([0.0, *waits_seconds]))
            self.ingest.backfill.retry_failed_now()
            names = names if "deployments" in failures else list(failures)
        self.publisher.publish()
        self.ingest.monitor.run("advice", self._advise)
        self.raise_if_history_damaged()
        return self.publisher.publish()

    def start(self) -> None:
        self.ingest.backfill.on_progress = self.publisher.note_backfill_progress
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
        # After a restart, let the publisher show the figures in history before any job competes with it.
        self.publisher.has_started.wait()
        # Start reading reservations first. Without them, the first figures would be only lower bounds.
        if "reservations" in jobs:
            self._schedule("reservations", jobs["reservations"], now=True)
        for name in _FIRST_JOBS:
            self._run(name, jobs[name])
        for name in jobs.keys() - {"reservations"}:
            self._schedule(name, jobs[name], now=name not in _FIRST_JOBS)
        # Advice and reports wait for a snapshot that was published after the backfill's first run.
        while not ((current := self.publisher.current) and "backfill" in current.snapshot.health.collectors):
            if self._stop.wait(0.1):
                return
        for name, job in self._jobs_after_backfill.items():
            self._run(name, job)
            self._schedule(name, job, now=False)

    def _schedule(self, name: str, job: Job, *, now: bool) -> None:
        first_run = {"next_run_time": datetime.now(UTC)} if now else {}
        self._scheduler.add_job(self._run, "interval", (name, job), seconds=job.every_seconds, **first_run)

    def _run(self, name: str, job: Job) -> None:
        """Run a job, and ask for a new snapshot if it has changed what the views show."""
        monitor = self.ingest.monitor
        health_before, backfill_ratio_before = monitor.health.get(name), self.ingest.backfill.progress_ratio
        monitor.run(name, job.collect)
        health_after = monitor.health.get(name)
        problems_changed = not health_before or not health_after or health_before.problems != health_after.problems
        if name in _JOBS_RETRIED_EARLY:
            self._retry_soon(name, job, has_failed=bool(health_after and health_after.problems))
        # Most runs of the other jobs find nothing to do. What they do find is published after the next poll.
        if (
            name == "metrics"
            or problems_changed
            or (name == "backfill" and backfill_ratio_before != self.ingest.backfill.progress_ratio)
        ):
            self.publisher.request()

    def _retry_soon(self, name: str, job: Job, *, has_failed: bool) -> None:
        """Schedule an extra run of a failed job. The wait doubles each time, until it reaches the job's interval."""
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
    """Lock and open history, sign in to each provider, and yield an agent that is stopped on exit."""
    for provider in providers:
        provider.refuse_other_tenant(settings.data_dir)
    with sole_writer(settings.data_dir), open_history(settings.data_dir, writable=True) as history:
        agent = Agent(settings, providers, history, time.time, scheduled=scheduled)
        try:
            for provider in providers:
                provider.sign_in()
            yield agent
        finally:
            agent.stop()
