"""Staying inside Azure's rate limits, and waiting as long as it asks."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from ptu_collectors.errors import Throttled

_SHARE = 0.5  # of Resource Manager's bucket; the rest is left to the identity's other tools
_BUCKET_READS = 250
_FIRST_BACKOFF_SECONDS = 30
_LONGEST_BACKOFF_SECONDS = 900
_LONGEST_WAIT_SECONDS = 86_400  # a header asking for more is taken to be broken

Key = tuple[str, str]  # an API and a subscription


class Holds:
    """The time before which each API must not be asked about a subscription."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._not_before: dict[Key, float] = {}
        self._backoff_seconds: dict[Key, float] = {}
        self._lock = threading.Lock()

    def check(self, key: Key) -> None:
        if self._clock() < self._not_before.get(key, 0):
            raise self._error(key)

    def start(self, key: Key, wait_seconds: float | None) -> Throttled:
        """Hold for as long as Azure asked or, if it did not say, for twice as long as last time."""
        with self._lock:
            now, held_until = self._clock(), self._not_before.get(key, 0)
            if wait_seconds is None:
                if now < held_until:  # another thread met the same refusal
                    return self._error(key)
                wait_seconds = self._backoff_seconds.get(key, _FIRST_BACKOFF_SECONDS)
                self._backoff_seconds[key] = min(2 * wait_seconds, _LONGEST_BACKOFF_SECONDS)
            self._not_before[key] = max(held_until, now + wait_seconds)
            return self._error(key)

    def succeeded(self, key: Key) -> None:
        self._backoff_seconds.pop(key, None)

    def _error(self, key: Key) -> Throttled:
        until = self._not_before[key]
        return Throttled(f"Azure is limiting requests; try again in {math.ceil(until - self._clock())} s", until)


class Pacer:
    """A copy of Resource Manager's token bucket for each subscription, at a share of its size and rate."""

    def __init__(self, allowed_reads_per_second: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._reads_per_second = _SHARE * allowed_reads_per_second
        self._buckets: dict[str, tuple[float, float]] = {}
        self._lock = threading.Lock()

    def reserve(self, subscription_id: str) -> float:
        """Take one read, and return the seconds to wait before making it."""
        with self._lock:
            now = self._clock()
            spent, updated_at = self._buckets.get(subscription_id, (0, now))
            spent = max(0, spent - (now - updated_at) * self._reads_per_second) + 1
            self._buckets[subscription_id] = spent, now
        return max(0, spent - _SHARE * _BUCKET_READS) / self._reads_per_second


def asked_wait_seconds(headers: Mapping[str, str], now_seconds: float) -> float | None:
    """The longest wait that a reply asks for, in any of the forms that Azure uses."""
    waits = []
    for name, unit_seconds in (("retry-after", 1), ("retry-after-ms", 0.001), ("x-ms-retry-after-ms", 0.001)):
        with suppress(KeyError, ValueError):
            waits.append(float(headers[name]) * unit_seconds)
    with suppress(KeyError, ValueError):
        waits.append(parsedate_to_datetime(headers["retry-after"]).timestamp() - now_seconds)
    return max((min(wait, _LONGEST_WAIT_SECONDS) for wait in waits if wait > 0), default=None)
