"""Keeps a moved account's false zeros out of history.

A provider may leave an account's metrics behind when it moves, and then report zeros for the time before the move. So
that time is trusted only from the earliest traffic that the account has shown in its new place.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from ptu_domain.arrays import Floats
from ptu_domain.deployment_history import DeploymentHistory, ReadProgress
from ptu_domain.hourly_sums import is_busy
from ptu_domain.periods import FOREVER, Period


def without_false_zeros(
    minutes: Floats, start_minute: int, deployments: Sequence[DeploymentHistory]
) -> tuple[Floats, list[int]]:
    """Return one account's minutes with the untrusted ones unknown, and each deployment's first trusted minute."""
    since = [deployment.progress.metrics_since_minute for deployment in deployments]
    if max(since) <= start_minute:
        return minutes, since
    if (busy := np.flatnonzero(is_busy(minutes).any(axis=0))).size:
        since = [min(minute, start_minute + int(busy[0])) for minute in since]
    is_trusted = start_minute + np.arange(minutes.shape[2]) >= np.array(since)[:, None]
    return np.where(is_trusted, minutes, np.nan), since


def progress_after(reading: ReadProgress, period: Period, stored: ReadProgress) -> ReadProgress:
    """Return the stored progress with a reading of `period` added.

    Untrusted minutes count as read, or they would be asked for without end. If earlier traffic turns up, they were
    true after all, and count as unread again.
    """
    progress = reading.merged_with(stored)
    earliest, latest = sorted((reading.metrics_since_minute, stored.metrics_since_minute))
    if earliest in (0, latest):
        return progress
    found_earlier = earliest == reading.metrics_since_minute
    to_read_again = Period(period.end, latest) if found_earlier else period.clip(Period(earliest, latest))
    kept = Period(0, FOREVER).without([to_read_again] if to_read_again.minutes else [])
    return replace(progress.within(kept), metrics_since_minute=earliest)
