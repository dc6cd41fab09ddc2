"""Remembers which minutes have been written, so that accounting works out only those again."""

import threading

from ptu_domain.periods import Period, merged


class ChangedMinutes:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._periods: list[Period] = []

    def add(self, period: Period) -> None:
        with self._lock:
            self._periods = merged([*self._periods, period])

    def take(self) -> list[Period]:
        with self._lock:
            periods, self._periods = self._periods, []
        return periods
