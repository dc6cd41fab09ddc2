"""Merges the two records that history may hold for one deployment, from before and after its account moved."""

import logging

import numpy as np
from msgspec.structs import replace

from ptu_agent.history.database import Database
from ptu_agent.history.deployments import DeploymentStore, with_tags
from ptu_agent.history.minutes import MinuteStore
from ptu_domain.deployment_history import DeploymentHistory
from ptu_domain.hourly_sums import is_busy
from ptu_domain.moves import move_period, split_at_move, twins
from ptu_domain.periods import DAY, FOREVER, Period

logger = logging.getLogger(__name__)


def merge_twins(database: Database, deployments: DeploymentStore, minutes: MinuteStore) -> None:
    """Merge each pair in one transaction. No job may be running, because the newer twin's id is given up."""
    while pair := next(twins(deployments.all()), None):
        old, new = pair
        with database.transaction():
            metrics_since = _copy_minutes(minutes, old, new)
            minutes.delete(new.id)
            deployments.absorb(_merged(old, new, metrics_since), new.id)
        logger.info(
            "Joined the history of %s/%s from before and after its move.", new.facts.account.name, new.facts.name
        )


def _copy_minutes(minutes: MinuteStore, old: DeploymentHistory, new: DeploymentHistory) -> int:
    """Copy the newer twin's minutes to the older, and return the first minute of those that can be trusted.

    If the metrics did not follow the move, the newer twin holds false zeros until its first traffic.
    """
    since = move_period(old, new).end
    for day in (day for period in new.progress.read for day in period.split(DAY)):
        values = minutes.read([new.id], day)
        if (busy := np.flatnonzero(is_busy(values[:, 0]))).size:
            since = min(since, day.start + int(busy[0]))
        if (trusted := day.clip(Period(since, FOREVER))).minutes:
            minutes.write([old.id], trusted.start, values[..., trusted.start - day.start :])
    return since


def _merged(old: DeploymentHistory, new: DeploymentHistory, metrics_since_minute: int) -> DeploymentHistory:
    earlier, later = split_at_move(old, new)
    tag_history, moved_minute = old.tag_history, move_period(old, new).end
    for dated in new.tag_history:
        tag_history = with_tags(tag_history, dated.tags, max(dated.since_minute, moved_minute))
    progress = new.progress.within([Period(metrics_since_minute, FOREVER)]).merged_with(old.progress)
    progress = replace(progress, metrics_since_minute=metrics_since_minute)
    return DeploymentHistory(old.id, earlier + later, progress, tag_history)
