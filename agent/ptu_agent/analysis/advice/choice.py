"""Picks one workload's size: fitted on the earlier weeks, and kept only if the later ones bear it out."""

from typing import NamedTuple

import numpy as np

from ptu_agent.analysis.advice.workloads import NO_PTUS, Workload
from ptu_agent.analysis.optimizer import Floats, first_lowest


class Choice(NamedTuple):
    option: int
    gain_per_unit: float  # says who goes first where free or hourly PTUs are scarce


class Offer(NamedTuple):
    """What PTUs cost one workload at one moment."""

    free_units: float  # it can hold so many under reservations that are paid for anyway
    rates: Floats  # for each further one, by option
    least_saving: float


def smaller(workload: Workload, current: int, offer: Offer) -> Choice | None:
    size, premium = workload.sizes[current], workload.state.intent.accepted_premium
    served = workload.judged_spill(NO_PTUS) - workload.judged_spill(current)
    if premium and size * offer.rates[current] <= served * (1 + premium):
        return None
    options = np.flatnonzero(workload.allowed & (workload.sizes < size))[::-1]
    costs = _costs(workload, offer, premium)
    best = _fitted(workload, costs, options, current)
    judged = costs[workload.fitted_weeks :]
    # Where the later weeks turn against the size that was fitted, the answer is no commitment at all.
    if NO_PTUS in options and (judged[:, NO_PTUS] < judged[:, best]).all():
        best = NO_PTUS
    return _judged(workload, costs, current, best, offer)


def larger(workload: Workload, current: int, offer: Offer) -> Choice | None:
    """Or as large, for a merge. One that is sized to its peak grows to that even at a cost."""
    size = workload.sizes[current]
    options = np.flatnonzero(workload.allowed & (workload.sizes >= max(size, 1)))
    if workload.is_peak_sized and size > 0 and len(options) and workload.shape.percentile_units > size * (1 + 1e-6):
        return Choice(int(options[0]), np.inf)
    costs = _costs(workload, offer, premium=0)
    return _judged(workload, costs, current, _fitted(workload, costs, options, current), offer)


def _costs(workload: Workload, offer: Offer, premium: float) -> Floats:
    """Shaped (weeks, options). To an owner who accepts a premium, a token served on PTUs is worth that much more."""
    costs: Floats = np.maximum(workload.sizes - offer.free_units, 0) * offer.rates + workload.spilled * (1 + premium)
    return costs


def _fitted(workload: Workload, costs: Floats, options: np.ndarray, current: int) -> int:
    """`options` come nearest first, so that a tie goes to the smaller change."""
    options = np.concatenate(([current], options))
    return int(options[first_lowest(costs[: workload.fitted_weeks, options].mean(axis=0))])


def _judged(workload: Workload, costs: Floats, current: int, option: int, offer: Offer) -> Choice | None:
    gains = (costs[:, current] - costs[:, option])[workload.fitted_weeks :]
    if gains.min() < 0 or gains.mean() < offer.least_saving:
        return None
    return Choice(option, float(gains.mean() / max(1, abs(workload.sizes[option] - workload.sizes[current]))))
