"""Withdraws the reports that a clock running ahead made for weeks that are not over, so that true ones follow."""

from ptu_agent.config.settings import Settings
from ptu_agent.delivery.archive import Archive
from ptu_agent.history.kinds import SENT_REPORTS
from ptu_agent.history.store import History
from ptu_domain.delivery import SentWeeks
from ptu_domain.weeks import Week


def forget_future_reports(history: History, settings: Settings, now_minute: int) -> None:
    this_week = Week.containing(now_minute, settings.report.timezone)

    def before_this_week(sent: SentWeeks) -> SentWeeks:
        return SentWeeks(min(sent.first_week, this_week), frozenset(week for week in sent.weeks if week < this_week))

    history.documents.update_every(
        SENT_REPORTS, lambda channels: {name: before_this_week(sent) for name, sent in channels.items()}
    )
    Archive(settings.data_dir).delete_from(str(this_week))
