"""Runs the parts of a slow job, such as one for each region, only when each is due."""

from collections.abc import Callable, Mapping
from functools import partial

from ptu_agent.config.values import Duration
from ptu_agent.ingest.context import Failures
from ptu_agent.ingest.parallel import ParallelTasks

_EARLY_SHARE = 0.95  # a tick that comes a moment early should not put the work off until the next


class DueParts:
    """A job is called often and reads only its parts that are due, so a part that failed or is new is soon read."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._tasks = ParallelTasks()
        self._read_at_seconds: dict[tuple[str, str], float] = {}

    def run(self, job: str, every: Duration, parts: Mapping[str, Callable[[], None]]) -> Failures:
        now = self._clock()

        def read(part: str) -> None:
            parts[part]()
            self._read_at_seconds[job, part] = now

        due = [
            part for part in parts if now - self._read_at_seconds.get((job, part), 0) >= every.seconds * _EARLY_SHARE
        ]
        # Nothing waits on these jobs, and some of their lists take a minute to read.
        failures = self._tasks.run({(job, part): partial(read, part) for part in due}, None)
        return {part: error for (_, part), error in failures.items()}
