"""Runs the parts of a recurring job in parallel, so that one that fails or hangs does not affect the others.

This is for the running agent. A task stores its own results, so only failures are returned. The wait can be limited,
and a task that is still running is remembered from one run to the next. A provider's one-off check needs none of that,
and has a simpler helper that returns results.
"""

import logging
import threading
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

from ptu_agent.errors import UserError
from ptu_agent.ingest.context import Failures
from ptu_collectors.errors import CollectError

K = TypeVar("K", bound=Hashable)

_THREADS = 32

logger = logging.getLogger(__name__)


class NoAnswerError(CollectError):
    """A task was still running when the wait for it ended."""

    def __init__(self) -> None:
        super().__init__("The provider has not answered yet. The call goes on, and is made again if it fails.")


def run_and_catch(task: Callable[[], object]) -> Exception | None:
    """Run the task and return its error, or None. An unexpected exception is logged and becomes a CollectError."""
    try:
        task()
    except (CollectError, UserError) as error:
        return error
    except Exception as error:
        logger.exception("A collector failed unexpectedly. Please report this.")
        return CollectError(f"Unexpected {type(error).__name__}. The log has the details.")
    return None


def failures_of(job: Callable[[], Failures]) -> Failures:
    """Return the failures that a job reports. If the job itself raises, that failure has an empty subject."""
    results: list[Failures] = []
    error = run_and_catch(lambda: results.append(job()))
    return {"": error} if error else results[0]


class ParallelTasks:
    def __init__(self) -> None:
        self._running: dict[Hashable, Future[Exception | None]] = {}
        self._lock = threading.Lock()

    def run(self, tasks: Mapping[K, Callable[[], object]], max_wait_seconds: float | None) -> dict[K, Exception]:
        """Run the tasks and return their failures by key.

        A task that takes longer than `max_wait_seconds` is reported as a NoAnswerError but keeps running. Until it
        ends, later runs do not start another task with the same key.
        """
        pool = ThreadPoolExecutor(_THREADS, "collector")
        with self._lock:
            self._running = {key: future for key, future in self._running.items() if not future.done()}
            started = {key: pool.submit(run_and_catch, task) for key, task in tasks.items() if key not in self._running}
            self._running |= dict(started.items())
            futures = {key: self._running[key] for key in tasks}
        pool.shutdown(wait=False)
        wait(started.values(), max_wait_seconds)
        outcomes = {key: future.result() if future.done() else NoAnswerError() for key, future in futures.items()}
        return {key: error for key, error in outcomes.items() if error}
