"""Turns history into the one snapshot that every view shows, rendered ahead of any request."""

import gzip
import io
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from ptu_agent.accounting.snapshot import Snapshot
from ptu_agent.config.settings import Settings
from ptu_agent.errors import UserError
from ptu_agent.history.errors import DamagedHistoryError, HistoryError
from ptu_agent.history.kinds import HEALTH
from ptu_agent.history.store import History
from ptu_agent.runtime.advice_job import with_kept_advice
from ptu_agent.runtime.snapshots import snapshot_builder
from ptu_agent.views.metrics.page import render_metrics
from ptu_domain.health import Health

_LONGEST_SLEEP_SECONDS = 70  # longer than a poll's interval; figures still go stale if every collector hangs
_REST_FACTOR = 15  # showing a backfill's progress takes at most a sixteenth of its time
_PIECE_BYTES = 2**18

logger = logging.getLogger(__name__)


class Published(Struct, frozen=True):
    snapshot: Snapshot
    gzipped_metrics: bytes  # as Prometheus asks for it
    at_seconds: float

    @property
    def metrics(self) -> Iterator[bytes]:
        """The page as text, a piece at a time, because a large estate's takes tens of megabytes."""
        with gzip.open(io.BytesIO(self.gzipped_metrics)) as page:
            while piece := page.read(_PIECE_BYTES):
                yield piece


class Publisher:
    def __init__(
        self, history: History, settings: Settings, clock: Callable[[], float], health: Callable[[], Health]
    ) -> None:
        self._history = history
        self._settings = settings
        self._clock = clock
        self._health = health
        self._process = CollectorRegistry()
        ProcessCollector(registry=self._process)
        self._wanted = threading.Event()
        self.has_started = threading.Event()
        self._has_progress = False
        self.snapshots = snapshot_builder(history, settings, int(clock() // 60))
        self.current: Published | None = None
        self.damage: DamagedHistoryError | None = None

    def publish(self, *, terms: bool = True) -> Published:
        health = self._health()
        self.snapshots.refresh(int(self._clock() // 60))
        snapshot = with_kept_advice(replace(self.snapshots.snapshot(terms=terms), health=health), self._history)
        gzipped = io.BytesIO()
        with gzip.open(gzipped, "wb", compresslevel=1) as page:
            page.writelines(chain(render_metrics(snapshot, self._settings), [generate_latest(self._process)]))
        self.current = Published(snapshot, gzipped.getvalue(), self._clock())
        if health.collectors:
            with suppress(HistoryError):  # on a full disk, the page is how anyone hears of it
                self._history.documents.put(HEALTH, health)
        return self.current

    def request(self) -> None:
        self._wanted.set()

    def request_after_pause(self) -> None:
        self._has_progress = True

    def run(self, stop: threading.Event) -> None:
        """The first page goes out without the term-to-date figures, which may take a year of history to work out."""
        self._wanted.set()
        rest_seconds = self._publish_safely(stop, terms=False)
        self.has_started.set()
        while not stop.is_set():
            self._wait(rest_seconds)
            rest_seconds = self._publish_safely(stop, terms=True)

    def _wait(self, rest_seconds: float) -> None:
        deadline = time.monotonic() + min(_LONGEST_SLEEP_SECONDS, self._settings.stale_after.seconds / 2)
        is_wanted = self._wanted.wait(rest_seconds)
        while not (is_wanted or self._has_progress or time.monotonic() >= deadline):
            is_wanted = self._wanted.wait(0.5)
        self._wanted.clear()
        self._has_progress = False

    def _publish_safely(self, stop: threading.Event, *, terms: bool) -> float:
        """Returns how long to rest before showing more of a backfill's progress."""
        started = time.thread_time()
        try:
            self.publish(terms=terms)
        except DamagedHistoryError as error:
            self.damage = error
        except Exception as error:
            if not stop.is_set():
                logger.error("The figures were not updated: %s", error, exc_info=not isinstance(error, UserError))
        return min(max(1, _REST_FACTOR * (time.thread_time() - started)), _LONGEST_SLEEP_SECONDS)
