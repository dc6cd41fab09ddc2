"""What a series of demand looks like: its percentiles, and whether it has just dropped."""

import numpy as np

from ptu_domain.arrays import Floats
from ptu_domain.models import SizeRule
from ptu_domain.periods import DAY, WEEK


def percentile(demand_units: Floats, percent: float) -> float:
    """The least demand that this share of the known intervals stays within."""
    return float(np.percentile(demand_units[~np.isnan(demand_units)], percent, method="inverted_cdf"))


def has_just_fallen(demand_units: Floats, rule: SizeRule, interval_minutes: int = 1) -> bool:
    """In the last day or week, against the same in each earlier week. Callers that just left hardly move a mean."""
    day, week = DAY // interval_minutes, WEEK // interval_minutes
    if DAY % interval_minutes or len(demand_units) < 2 * week:
        return False
    weeks = demand_units[len(demand_units) % week :].reshape(-1, week)
    for span in (weeks[:, -day:], weeks):
        means = [float(np.nanmean(part)) for part in span if not np.isnan(part).all()]
        if len(means) > 1 and min(means[:-1]) - means[-1] > max(means[-1], rule.minimum / 2):
            return True
    return False
