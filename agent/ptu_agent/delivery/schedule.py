"""When each week's report is due, and which weeks each channel has been sent."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from ptu_agent.config.report import DAYS, ReportSettings
from ptu_agent.history.documents import DocumentStore
from ptu_agent.history.kinds import SENT_REPORTS
from ptu_domain.delivery import SentWeeks
from ptu_domain.periods import to_minute
from ptu_domain.weeks import Week


def due_minute(week: Week, settings: ReportSettings) -> int:
    """Return the minute at which a week's report is due: the configured day and local time of the next week."""
    day = week.next.monday + timedelta(days=DAYS.index(settings.day))
    return to_minute(datetime.combine(day, settings.time, settings.timezone))


def first_due_after(minute: int, settings: ReportSettings) -> Week:
    """Return the first week whose report is due after `minute`."""
    week = Week.last_complete(minute, settings.timezone)
    return week if due_minute(week, settings) > minute else week.next


class SentLog:
    """Records which weeks each channel has been sent.

    A delivery is recorded in memory before it is saved, so that a full disk does not cause it to be repeated every
    minute.
    """

    def __init__(self, documents: DocumentStore, channels: Iterable[str], first_week: Week) -> None:
        self._documents = documents
        stored = documents.get(SENT_REPORTS)
        self._sent = {name: stored.get(name, SentWeeks(first_week)) for name in channels}

    def is_owed(self, channel: str, week: Week) -> bool:
        """Return whether the channel should get this week's report and has not had it yet."""
        sent = self._sent[channel]
        return week >= sent.first_week and week not in sent.weeks

    def record(self, channel: str, week: Week) -> None:
        sent = self._sent[channel]
        self._sent[channel] = SentWeeks(sent.first_week, sent.weeks | {week})
        self.save()

    def save(self) -> None:
        if self._documents.get(SENT_REPORTS) != self._sent:
            self._documents.put(SENT_REPORTS, self._sent)
