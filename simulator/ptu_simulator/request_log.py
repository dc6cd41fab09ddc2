"""A record of the requests that arrived."""

import threading
from collections import Counter, deque
from collections.abc import Iterator
from typing import NamedTuple

MAX_ENTRIES = 10_000


class Entry(NamedTuple):
    method: str
    path: str
    kind: str  # the route's kind; "unknown" for any request that the simulator does not serve, such as a write
    had_token: bool
    query: dict[str, str]
    minute: int
    body: bytes


class RequestLog:
    """Keeps the newest requests for iteration, and counts every request since the last `clear`."""

    def __init__(self) -> None:
        self._entries: deque[Entry] = deque(maxlen=MAX_ENTRIES)
        self._counts: Counter[str] = Counter()
        self._lock = threading.Lock()

    def __iter__(self) -> Iterator[Entry]:
        with self._lock:
            return iter(list(self._entries))

    def record(self, entry: Entry) -> None:
        with self._lock:
            self._entries.append(entry)
            self._counts[entry.kind] += 1

    def count(self, *kinds: str) -> int:
        """Return how many requests were of these kinds, or of any kind if none is given."""
        with self._lock:
            return sum(self._counts[kind] for kind in kinds or self._counts)

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self._counts.clear()
