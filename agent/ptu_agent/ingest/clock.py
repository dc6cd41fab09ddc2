"""The agent's one clock, which keeps the provider's time. The host's clock dates nothing."""

import logging
import threading
from collections.abc import Callable

from msgspec.structs import replace

from ptu_agent.history.future import forget_future, has_traffic_after
from ptu_agent.history.kinds import HEALTH
from ptu_agent.history.store import History
from ptu_agent.ingest.clock_readings import estimate_seconds, take_reading
from ptu_collectors.clock import REPLIES_TO_SET, ProviderClock
from ptu_collectors.errors import CollectError
from ptu_domain.health import Health

_MAX_QUESTIONS = 2 * REPLIES_TO_SET  # enough to get past one odd reply
# Every job needs the time, and a question can take long to fail. So for this long, they all share one failure.
_SHARE_FAILURE_SECONDS = 10

logger = logging.getLogger(__name__)


class AgentClock:
    def __init__(self, clock: ProviderClock, ask_time: Callable[[], object], history: History) -> None:
        self._clock = clock
        self._ask_time = ask_time
        self._history = history
        self._reading_before_restart = history.documents.get(HEALTH).clock_reading
        self._times_set_at_repair = 0
        self._failure: tuple[float, CollectError] | None = None
        self._asking = threading.Lock()

    def confirmed_seconds(self) -> float:
        """Return the provider's time. Whatever dates or deletes something in history must go by this.

        If the time is unknown or in doubt, this asks the provider, and raises a CollectError if that fails.
        """
        if not self._clock.is_confirmed:
            self._confirm()
        if self._times_set_at_repair != self._clock.times_set:
            self._repair_history()
        return self._clock()

    def estimated_seconds(self) -> float:
        """Return the best time that is known without asking. It is only for showing figures."""
        if self._clock.times_set:
            return self._clock()
        return estimate_seconds(self._reading_before_restart, self._clock.host(), self._clock.monotonic())

    def added_to(self, health: Health) -> Health:
        """Return the health with the clock's own part filled in."""
        if not self._times_set_at_repair:
            return replace(health, clock_reading=self._reading_before_restart)
        reading = take_reading(self._clock)
        # An earlier run may have dated its successes by a clock that was ahead.
        misdated = {
            name: replace(collector, last_success_seconds=None)
            for name, collector in health.collectors.items()
            if (collector.last_success_seconds or 0) > reading.provider_seconds
        }
        return replace(
            health,
            collectors=health.collectors | misdated,
            clock_reading=reading,
            clock_skew_seconds=round(reading.host_seconds - reading.provider_seconds),
        )

    def _confirm(self) -> None:
        with self._asking:
            if self._clock.is_confirmed:
                return
            if self._failure and 0 <= self._clock.monotonic() - self._failure[0] < _SHARE_FAILURE_SECONDS:
                raise self._failure[1].with_traceback(None)
            if error := self._ask_until_confirmed():
                self._failure = self._clock.monotonic(), error
                raise error

    def _ask_until_confirmed(self) -> CollectError | None:
        """Ask for as long as replies give the time, which refusals do too. Return the reason if it stays unknown."""
        failure = CollectError(
            "The time is not known, because the provider's replies have no `Date` header or disagree on it. "
            "Check the endpoints and any proxy."
        )
        for _ in range(_MAX_QUESTIONS):
            replies_before = self._clock.replies_seen
            try:
                self._ask_time()
            except CollectError as error:
                failure = error
            if self._clock.is_confirmed:
                return None
            if self._clock.replies_seen == replies_before:
                break
        return failure

    def _repair_history(self) -> None:
        # This takes history's lock and none of its own, because a job may read the clock while it holds history's.
        with self._history.lock:
            times_set = self._clock.times_set
            if self._times_set_at_repair != times_set:
                now_minute = int(self._clock() // 60)
                if has_traffic_after(self._history, now_minute):
                    raise CollectError(
                        "The `Date` of the provider's replies is earlier than traffic that it has already reported, so "
                        "it cannot be right, and nothing is stored. Check the clock of any proxy."
                    )
                if forget_future(self._history, now_minute):
                    logger.warning("History held times that have not come yet. They have been corrected.")
                self._times_set_at_repair = times_set
