"""The one wrapper around every job: it times the job, logs its failures and keeps its health."""

import logging
import time
from collections.abc import Callable, Mapping

from ptu_agent.history.errors import DamagedHistoryError
from ptu_agent.ingest.context import Failures
from ptu_agent.ingest.parallel import failures_of
from ptu_domain.health import CollectorHealth, Problem

_MOST_PROBLEMS = 20

logger = logging.getLogger(__name__)


class JobMonitor:
    def __init__(self, clock: Callable[[], float], before_restart: Mapping[str, CollectorHealth]) -> None:
        self._clock = clock
        self._last_success_seconds = {name: health.last_success_seconds for name, health in before_restart.items()}
        self.health: dict[str, CollectorHealth] = {}  # of the jobs that have finished a run
        self.is_stopping = False
        self.damage: DamagedHistoryError | None = None

    def run(self, name: str, job: Callable[[], Failures]) -> Failures:
        started = time.monotonic()
        failures = failures_of(job)
        self.damage = next((one for one in failures.values() if isinstance(one, DamagedHistoryError)), self.damage)
        if not self.is_stopping:  # calls cut short by a shutdown are no news
            self._record(name, failures, time.monotonic() - started)
        return failures

    def _record(self, name: str, failures: Failures, duration_seconds: float) -> None:
        last = self.health.get(name, CollectorHealth())
        subjects = {str(error): subject for subject, error in sorted(failures.items(), reverse=True)}
        problems = tuple(Problem(subject, message) for message, subject in sorted(subjects.items()))[:_MOST_PROBLEMS]
        for problem in set(problems) - set(last.problems):  # once, and not on every poll
            logger.warning("%s: %s", name, problem.message)
        if not failures:
            self._last_success_seconds[name] = self._clock()
            if last.problems:
                logger.info("%s: working again", name)
        self.health[name] = CollectorHealth(
            not failures, self._last_success_seconds.get(name), duration_seconds, last.errors + len(failures), problems
        )
