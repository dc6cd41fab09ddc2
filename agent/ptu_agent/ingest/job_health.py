"""Wraps every job to time it, log its failures and track its health."""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from ptu_agent.history.errors import DamagedHistoryError
from ptu_agent.ingest.context import NOTHING_TO_READ, Failures
from ptu_agent.ingest.parallel import failures_of
from ptu_collectors.errors import CollectError
from ptu_domain.health import CollectorHealth, Problem

_MAX_PROBLEMS = 20

logger = logging.getLogger(__name__)


class JobMonitor:
    def __init__(self, clock: Callable[[], float], health_before_restart: Mapping[str, CollectorHealth]) -> None:
        self._clock = clock
        self._last_success_seconds = {
            name: health.last_success_seconds for name, health in health_before_restart.items()
        }
        self.health: dict[str, CollectorHealth] = {}  # by job, once it has finished a run
        self.is_stopping = False
        self.history_error: DamagedHistoryError | None = None

    def run(self, name: str, job: Callable[[], Failures]) -> Failures:
        started = time.monotonic()
        failures = failures_of(job)
        self.history_error = next(
            (error for error in failures.values() if isinstance(error, DamagedHistoryError)), self.history_error
        )
        if not self.is_stopping:  # A shutdown interrupts calls, and those failures are not worth reporting.
            self._update_health(name, failures, time.monotonic() - started)
        return failures

    def _update_health(self, name: str, failures: Failures, duration_seconds: float) -> None:
        previous = self.health.get(name, CollectorHealth())
        # Subjects that failed with the same message become one problem, under the subject that sorts first.
        subjects = {str(error): subject for subject, error in sorted(failures.items(), reverse=True)}
        problems = tuple(Problem(subject, message) for message, subject in sorted(subjects.items()))[:_MAX_PROBLEMS]
        # Log a problem when it first appears, and not on every run.
        for problem in set(problems) - set(previous.problems):
            logger.warning("%s: %s", name, problem.message)
        if failures is NOTHING_TO_READ:
            self._last_success_seconds.pop(name, None)
        elif not failures:
            with suppress(CollectError):  # Without the time, the success goes undated.
                self._last_success_seconds[name] = self._clock()
            if previous.problems:
                logger.info("%s: working again", name)
        self.health[name] = CollectorHealth(
            success=None if failures is NOTHING_TO_READ else not failures,
            last_success_seconds=self._last_success_seconds.get(name),
            duration_seconds=duration_seconds,
            errors=previous.errors + len(failures),
            problems=problems,
        )
