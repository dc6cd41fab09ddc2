"""Runs a collector's parts side by side, so that one that fails or hangs costs only its own data."""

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
    def __init__(self) -> None:
        super().__init__("The provider has not answered yet. The call goes on, and is made again if it fails.")


def failure_of(task: Callable[[], object]) -> Exception | None:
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
    failures: dict[str, Exception] = {}
    if error := failure_of(lambda: failures.update(job())):
        failures[""] = error
    return failures


class ParallelTasks:
    def __init__(self) -> None:
        self._running: dict[Hashable, Future[Exception | None]] = {}
        self._lock = threading.Lock()

    def run(self, tasks: Mapping[K, Callable[[], object]], max_wait_seconds: float | None) -> dict[K, Exception]:
        """The failures, by key. A task that outlasts the patience goes on, and no twin is started while it does."""
        pool = ThreadPoolExecutor(_THREADS, "collector")
        with self._lock:
            self._running = {key: future for key, future in self._running.items() if not future.done()}
            started = {key: pool.submit(failure_of, task) for key, task in tasks.items() if key not in self._running}
            self._running |= dict(started.items())
            futures = {key: self._running[key] for key in tasks}
        pool.shutdown(wait=False)
        wait(started.values(), max_wait_seconds)
        outcomes = {key: future.result() if future.done() else NoAnswerError() for key, future in futures.items()}
        return {key: error for key, error in outcomes.items() if error}
