"""Rebuilds archived reports whose unknown figures have become known."""

import json
import logging
from collections.abc import Sequence

from ptu_agent.accounting.report.progress import BackfillState, backfill_state
from ptu_agent.config.settings import Settings
from ptu_agent.delivery.archive import Archive
from ptu_agent.delivery.revision import Document, needs_revision
from ptu_agent.history.kinds import HEALTH, QUOTES, RESERVATIONS, SUBSCRIPTIONS
from ptu_agent.history.store import History, open_history
from ptu_agent.runtime.reports import build_report, week_document
from ptu_agent.runtime.snapshots import snapshot_builder
from ptu_agent.views.report.formats import message_of
from ptu_domain.periods import Period
from ptu_domain.weeks import Week

logger = logging.getLogger(__name__)


class ReportReviser:
    """Compares the archive with history at each start, and whenever history learns more about the archived weeks."""

    def __init__(self, history: History, settings: Settings, archive: Archive) -> None:
        self._history = history
        self._settings = settings
        self._zone = settings.report.timezone
        self._archive = archive
        self._compared_inputs: object = None

    def revise(self, final_weeks: Sequence[Week], now_minute: int) -> None:
        archived = set(self._archive.weeks())
        weeks = [week for week in final_weeks if str(week) in archived]
        health = self._history.documents.get(HEALTH)
        if not weeks or backfill_state(health) is BackfillState.RUNNING:
            return
        inputs = self._inputs(Period(weeks[0].period(self._zone).start, weeks[-1].period(self._zone).end))
        if inputs == self._compared_inputs:
            return
        # A snapshot builder on the agent's own `History` would consume the changes that the publisher is waiting for.
        with open_history(self._settings.data_dir, writable=False) as history:
            snapshots = snapshot_builder(history, self._settings, now_minute)
            for week in reversed(weeks):
                if self._needs_revision(week, week_document(snapshots, week, self._zone)):
                    report = build_report(history, self._settings, week, now_minute, is_revised=True)
                    self._archive.write(message_of(report))
                    logger.info("Revised the report for %s, because its figures are now known better", week)
        self._compared_inputs = inputs

    def _inputs(self, period: Period) -> object:
        """Return a summary of what history knows about the period, which an ordinary poll leaves as it is."""
        documents = self._history.documents
        minutes_read = {
            deployment.id: [part for read in deployment.progress.read if (part := read.clip(period)).minutes]
            for deployment in self._history.deployments.all()
            if any(span.period.overlaps(period) for span in deployment.spans)
        }
        reservations = {
            provider: (
                listing.hidden,
                listing.listed_minute >= period.end,
                len(listing.revisions),
                listing.missing_since,
            )
            for provider, listing in documents.every(RESERVATIONS).items()
        }
        listed_subscriptions = {
            provider: {id_ for id_, minute in minutes.items() if minute >= period.end}
            for provider, minutes in documents.every(SUBSCRIPTIONS).items()
        }
        quote_counts = {location: len(listing.items) for location, listing in documents.every(QUOTES).items()}
        return minutes_read, reservations, listed_subscriptions, quote_counts

    def _needs_revision(self, week: Week, now: Document) -> bool:
        """An archived report that cannot be read is left as it is."""
        path = self._archive.path(str(week), "json")
        try:
            return path is not None and needs_revision(json.loads(path.read_bytes()), now)
        except (OSError, KeyError, TypeError, ValueError):
            return False
