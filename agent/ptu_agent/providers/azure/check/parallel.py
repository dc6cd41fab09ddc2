"""Puts questions to Azure side by side, so that one that fails or hangs costs only its own answer."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from ptu_collectors.errors import CollectError

K = TypeVar("K")
T = TypeVar("T")

_THREADS = 32


def outcome_of(ask: Callable[[], T]) -> T | CollectError:
    try:
        return ask()
    except CollectError as error:
        return error


def ask_in_parallel(ask: Callable[[K], T], keys: Iterable[K]) -> Callable[[], dict[K, T | CollectError]]:
    """Starts asking about each key, and returns a function that waits for the outcomes."""
    pool = ThreadPoolExecutor(_THREADS, "check")
    futures: dict[K, Future[T]] = {key: pool.submit(ask, key) for key in keys}
    pool.shutdown(wait=False)
    return lambda: {key: outcome_of(future.result) for key, future in futures.items()}
