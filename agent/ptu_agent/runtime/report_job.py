"""Archives each week once its minutes are in, and sends it when it is due."""

import logging
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from ptu_agent.config.settings import Settings
from ptu_agent.delivery.archive import Archive
from ptu_agent.delivery.schedule import SentLog, due_minute, first_due_after
from ptu_agent.history.kinds import EXTENT, HEALTH, SUBSCRIPTIONS
from ptu_agent.history.store import History, open_history
from ptu_agent.ingest.minutes import final_before
from ptu_agent.ingest.parallel import failure_of
from ptu_agent.runtime.reports import build_report
from ptu_agent.views.report.formats import message_of
from ptu_domain.periods import HOUR, Period
from ptu_domain.weeks import Week

if TYPE_CHECKING:
    from ptu_agent.delivery.channels import Channel

_PATIENCE_MINUTES = 5 * HOUR  # for missing minutes, after which the report says what is unknown
_LONGEST_WAIT_MINUTES = HOUR

logger = logging.getLogger(__name__)


class _Retry(NamedTuple):
    error: Exception
    wait_minutes: int
    next_minute: int


class WeeklyReports:
    def __init__(self, history: History, settings: Settings, clock: Callable[[], float]) -> None:
        self._history = history
        self._settings = settings
        self._clock = clock
        self._zone = settings.report.timezone
        self._archive = Archive(settings.data_dir)
        self._channels: list[Channel] = []
        if settings.report.has_channels:
            from ptu_agent.delivery.channels import open_channels  # Apprise is slow to import

            self._channels = open_channels(settings.report)
        names = [channel.name for channel in self._channels]
        self._sent = SentLog(history.documents, names, first_due_after(self._now_minute, settings.report))
        self._retries: dict[str, _Retry] = {}
        self._waiting_since: dict[Week, int] = {}

    @property
    def _now_minute(self) -> int:
        return int(self._clock() // 60)

    def run(self) -> Mapping[str, Exception]:
        """The failures that await a retry, by channel. A week that cannot be written is under its own name."""
        self._sent.save()
        weeks = self._final_weeks()
        tasks = {str(week): partial(self._write, week) for week in self._unwritten(weeks) if self._is_ready(week)}
        tasks |= {channel.name: partial(self._send, channel, weeks) for channel in self._channels}
        self._retries = {name: retry for name, retry in self._retries.items() if name in tasks}
        for name, task in tasks.items():
            self._attempt(name, task)
        oldest_kept = Week.containing(self._now_minute - self._settings.retention.minutes, self._zone)
        self._archive.forget_before(str(oldest_kept))
        return {name: retry.error for name, retry in self._retries.items()}

    def _attempt(self, name: str, task: Callable[[], None]) -> None:
        last = self._retries.get(name)
        if last and last.next_minute > self._now_minute:
            return
        if error := failure_of(task):
            wait = min(2 * last.wait_minutes, _LONGEST_WAIT_MINUTES) if last else 2
            self._retries[name] = _Retry(error, wait, self._now_minute + wait)
        else:
            self._retries.pop(name, None)

    def _final_weeks(self) -> list[Week]:
        """Those in history whose last minutes Azure no longer revises, oldest first."""
        extent, now = self._history.documents.get(EXTENT), self._now_minute
        if not extent.minutes:
            return []
        week = Week.containing(max(extent.start, now - self._settings.retention.minutes), self._zone)
        last = Week.last_complete(min(extent.end, final_before(now)), self._zone)
        weeks = []
        while week <= last:
            weeks.append(week)
            week = week.next
        return weeks

    def _unwritten(self, weeks: list[Week]) -> list[Week]:
        """The archive starts with the last whole week before the first start, and has no gap from there on."""
        archived = self._archive.weeks()
        return [
            week
            for week in weeks
            if str(week) not in archived
            and (
                week == weeks[-1]
                or (archived and str(week) > archived[-1])
                or any(self._sent.is_owed(channel.name, week) for channel in self._channels)
            )
        ]

    def _is_ready(self, week: Week) -> bool:
        listed = [at for one in self._history.documents.every(SUBSCRIPTIONS).values() for at in one.values()]
        if not any(listed) and not self._history.deployments.all():
            return False  # Azure has never answered, and an archived week is not written again
        since = self._waiting_since.setdefault(week, self._now_minute)
        if self._now_minute - since >= _PATIENCE_MINUTES:
            return True
        # Advice draws on earlier weeks too. The ratio alone will not do: after a restart it is still the last run's.
        ratio = self._history.documents.get(HEALTH).backfill_ratio
        return all(listed) and (ratio is None or ratio >= 1) and self._has_final_minutes(week.period(self._zone))

    def _has_final_minutes(self, period: Period) -> bool:
        held = period.clip(self._history.documents.get(EXTENT))
        return not any(
            span.period.clip(held).without(record.progress.final)
            for record in self._history.deployments.all()
            if self._settings.watches(record.facts)
            for span in record.spans
        )

    def _write(self, week: Week) -> None:
        # An snapshots on the agent's own history would take the changes that the publisher is waiting for.
        with open_history(self._settings.data_dir, writable=False) as history:
            report = build_report(history, self._settings, week, self._now_minute)
        self._archive.write(message_of(report))
        logger.info("Archived the report for %s", week)

    def _send(self, channel: "Channel", weeks: list[Week]) -> None:
        """From the archive, so that every channel and every retry gets the same figures."""
        for week in weeks:
            is_due = due_minute(week, self._settings.report) <= self._now_minute
            if is_due and self._sent.is_owed(channel.name, week) and self._archive.path(str(week), "html"):
                channel.send(self._archive.read(str(week)))
                self._sent.record(channel.name, week)
                logger.info("Sent the report for %s by %s", week, channel.name)
