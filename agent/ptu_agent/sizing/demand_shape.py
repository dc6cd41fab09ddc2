"""Describes a series of demand: its percentiles, and whether it has just fallen."""

import numpy as np

from ptu_domain.arrays import Floats
from ptu_domain.models import SizeRule
from ptu_domain.periods import DAY, WEEK


def percentile(demand_units: Floats, percent: float) -> float:
    """Return the smallest demand that `percent` of the known intervals do not exceed."""
    return float(np.percentile(demand_units[~np.isnan(demand_units)], percent, method="inverted_cdf"))


def has_just_fallen(demand_units: Floats, rule: SizeRule, interval_minutes: int = 1) -> bool:
    """Return whether demand in the last day, or the last week, is far below the same time in every earlier week.

    It must have more than halved, and have fallen by more than half the smallest size. A mean over all the weeks would
    hardly show that callers have just left.
    """
    day_intervals, week_intervals = DAY // interval_minutes, WEEK // interval_minutes
    if DAY % interval_minutes or len(demand_units) < 2 * week_intervals:
        return False
    weeks = demand_units[len(demand_units) % week_intervals :].reshape(-1, week_intervals)
    for compared in (weeks[:, -day_intervals:], weeks):
        means = [float(np.nanmean(one_week)) for one_week in compared if not np.isnan(one_week).all()]
        if len(means) > 1 and min(means[:-1]) - means[-1] > max(means[-1], rule.minimum / 2):
            return True
    return False
