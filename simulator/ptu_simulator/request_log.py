"""A record of the requests that arrived."""

import threading
from collections import Counter, deque
from collections.abc import Iterator
from typing import NamedTuple

KEPT_ENTRIES = 10_000


class Entry(NamedTuple):
    method: str
    path: str
    kind: str  # "unknown" for anything but the reads that the simulator serves, so for every write
    had_token: bool
    query: dict[str, str]
    minute: int
    body: bytes


class RequestLog:
    """Iterates over the newest entries; counts cover every request since the last `clear`."""

    def __init__(self) -> None:
        self._entries: deque[Entry] = deque(maxlen=KEPT_ENTRIES)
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
        """Requests of these kinds, or of any."""
        with self._lock:
            return sum(self._counts[kind] for kind in kinds or self._counts)

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self._counts.clear()
