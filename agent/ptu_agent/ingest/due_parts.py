"""Runs the parts of a slow job, such as one for each region, only when each is due."""

from collections.abc import Callable, Mapping
from functools import partial

from ptu_agent.config.values import Duration
from ptu_agent.ingest.context import NOTHING_TO_READ, Failures
from ptu_agent.ingest.parallel import ParallelTasks

# A part is due after this share of its interval, so that a run that starts slightly early does not skip it.
_DUE_AFTER_SHARE = 0.95


class DueParts:
    """Remembers when each part of a job last succeeded.

    The job runs often but reads only the parts that are due, so a part that failed or is new is read soon.
    """

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._tasks = ParallelTasks()
        self._read_at_seconds: dict[tuple[str, str], float] = {}

    def run(self, job: str, every: Duration, parts: Mapping[str, Callable[[], None]]) -> Failures:
        """Run in parallel the parts that have not succeeded within `every`, and return their failures.

        A part whose success lies ahead, because the clock has been corrected since, is due too.
        """
        if not parts:
            return NOTHING_TO_READ
        now = self._clock()

        def read(part: str) -> None:
            parts[part]()
            self._read_at_seconds[job, part] = now

        due = [
            part
            for part in parts
            if not 0 <= now - self._read_at_seconds.get((job, part), 0) < every.seconds * _DUE_AFTER_SHARE
        ]
        # There is no time limit, because no other job waits for these and some lists take a minute to read.
        failures = self._tasks.run({(job, part): partial(read, part) for part in due}, max_wait_seconds=None)
        return {part: error for (_, part), error in failures.items()}
