"""Drops the days that have passed the retention."""

from functools import partial

from ptu_agent.history.kinds import DAILY_USAGE, EXTENT
from ptu_agent.history.store import History
from ptu_domain.deployment_history import ReadProgress
from ptu_domain.periods import DAY, FOREVER, Period, floor_to


def forget_old_days(history: History, retention_minutes: int) -> None:
    records = history.deployments.all()
    # Counted from what a provider has answered for, so that a clock set years ahead deletes nothing.
    newest = max((record.progress.newest_minute or 0 for record in records), default=0)
    kept = Period(floor_to(newest - retention_minutes, DAY), FOREVER)
    if kept.start > history.documents.get(EXTENT).start:
        history.deployments.advance({record.id: partial(ReadProgress.within, kept=[kept]) for record in records})
        history.minutes.forget(kept.start)
        history.documents.forget(DAILY_USAGE, kept.start)
        history.documents.update(EXTENT, kept.clip)
