"""A provider's own time, learned from the `Date` of its replies and carried forward on a monotonic clock."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

REPLIES_TO_SET = 3  # This many replies in a row must agree, so that an odd one cannot set the clock.
_TOLERANCE_SECONDS = 10  # A provider's servers differ a little among themselves.


class _Offsets(NamedTuple):
    """The range in which one reply puts the provider's time less the monotonic clock, in seconds."""

    least: float
    most: float

    def allows(self, offset_seconds: float) -> bool:
        return self.least - _TOLERANCE_SECONDS <= offset_seconds <= self.most + _TOLERANCE_SECONDS


class ProviderClock:
    """Calling it gives the provider's time in Unix seconds, or the host's until replies have set it."""

    def __init__(self, host: Callable[[], float] = time.time, monotonic: Callable[[], float] = time.monotonic) -> None:
        self.host = host
        self.monotonic = monotonic
        self.times_set = 0
        self.replies_seen = 0
        self.is_confirmed = False  # It has been set, and the latest reply agreed with it.
        self._offset_seconds: float | None = None
        self._dissenting: list[_Offsets] = []  # The latest replies, if they agree with each other and not the clock.
        self._lock = threading.Lock()

    def __call__(self) -> float:
        return self.host() if self._offset_seconds is None else self.monotonic() + self._offset_seconds

    def observe(self, date_seconds: float, sent_at_seconds: float, *, may_set: bool) -> None:
        """Take in the `Date` of a reply that has just arrived. Its request was sent at that monotonic time.

        A reply that may not set the clock can still confirm it, or put it in doubt.
        """
        # The date was written at some time during the call, and rounded down to a whole second.
        offsets = _Offsets(date_seconds - self.monotonic(), date_seconds + 1 - sent_at_seconds)
        with self._lock:
            self.replies_seen += 1
            if self._offset_seconds is not None and offsets.allows(self._offset_seconds):
                self.is_confirmed, self._dissenting = True, []
                return
            self.is_confirmed = False
            if may_set:
                self._dissent(offsets)

    def _dissent(self, offsets: _Offsets) -> None:
        agreed = _shared([*self._dissenting, offsets])
        is_consistent = agreed.least <= agreed.most + _TOLERANCE_SECONDS
        self._dissenting = [*self._dissenting, offsets] if is_consistent else [offsets]
        if len(self._dissenting) == REPLIES_TO_SET:
            # A host whose time fits the replies is the more exact. Otherwise take the earliest time that they allow.
            host_offset = self.host() - self.monotonic()
            self._offset_seconds = host_offset if agreed.least <= host_offset <= agreed.most else agreed.least
            self.times_set += 1
            self.is_confirmed, self._dissenting = True, []


def _shared(replies: list[_Offsets]) -> _Offsets:
    """Return the range that all the replies allow. Where there is none, it ends before it starts."""
    return _Offsets(max(reply.least for reply in replies), min(reply.most for reply in replies))
