"""Resource Manager's rate limits."""

import math
import threading
import time
from collections import defaultdict, deque
from typing import NamedTuple

from ptu_simulator.api.protocol import AzureError, Request

DEFINITIONS_WINDOW_SECONDS = 300
DEFINITIONS_RETRY_AFTER_SECONDS = 309


class _Bucket(NamedTuple):
    reads: float
    simulated_seconds: float
    real_seconds: float


class Throttle:
    """A token bucket for each subscription and one for the tenant, and the limit on metric definitions."""

    def __init__(self) -> None:
        self._buckets: dict[str, _Bucket] = {}
        self._definition_calls: dict[str, deque[float]] = defaultdict(deque)
        self._lock = threading.Lock()

    def take_read(self, request: Request) -> int:
        """Use up one read, and return how many are left. Raise a 429 if there was none."""
        limits, key = request.estate.limits, request.parts.get("subscription", "")
        with self._lock:
            now = _Bucket(limits.arm_bucket_reads, request.now_seconds, time.monotonic())
            last = self._buckets.get(key, now)
            # The bucket also refills in real time. Otherwise a client that honours Retry-After would never get through
            # while the simulated clock is frozen.
            elapsed = max(now.simulated_seconds - last.simulated_seconds, now.real_seconds - last.real_seconds)
            reads = min(now.reads, last.reads + elapsed * limits.arm_reads_per_second)
            if reads < 1:
                wait = math.ceil((1 - reads) / limits.arm_reads_per_second)
                raise AzureError(429, "SubscriptionRequestsThrottled", "Too many read requests.", wait)
            self._buckets[key] = now._replace(reads=reads - 1)
        return int(reads - 1)

    def take_definitions(self, request: Request) -> None:
        limit = request.estate.limits.definitions_per_5_minutes
        if limit is None:
            return
        with self._lock:
            calls = self._definition_calls[request.parts["subscription"]]
            while calls and calls[0] <= request.now_seconds - DEFINITIONS_WINDOW_SECONDS:
                calls.popleft()
            if len(calls) >= limit:
                message = f"More than {limit} metric definition calls in 5 minutes."
                raise AzureError(429, "TooManyRequests", message, DEFINITIONS_RETRY_AFTER_SECONDS)
            calls.append(request.now_seconds)
