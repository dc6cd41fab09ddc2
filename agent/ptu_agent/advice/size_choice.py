"""Picks one workload's size: fitted on the earlier weeks, and kept only if the later ones bear it out."""

from typing import NamedTuple

import numpy as np

from ptu_agent.advice.workloads import NO_PTUS, Workload
from ptu_agent.sizing.size_curve import Sizes, first_lowest
from ptu_domain.arrays import Floats


class Choice(NamedTuple):
    option: int
    gain_per_unit: float  # says who goes first where free or hourly PTUs are scarce


class UnitRates(NamedTuple):
    """What PTUs cost one workload at one moment."""

    free_units: float  # it can hold so many under reservations that are paid for anyway
    rates: Floats  # for each further one, by option
    least_saving: float


def smaller(workload: Workload, current: int, offer: UnitRates) -> Choice | None:
    size, premium = workload.sizes[current], workload.state.policy.accepted_premium
    served = workload.judged_spill(NO_PTUS) - workload.judged_spill(current)
    if premium and size * offer.rates[current] <= served * (1 + premium):
        return None
    options = np.flatnonzero(workload.allowed & (workload.sizes < size))[::-1]  # the smallest change first
    costs = _costs(workload, offer, premium)
    best = _fitted(workload, offer, premium, np.append(current, options))
    judged = costs[workload.fitted_weeks :]
    # Where the later weeks turn against the size that was fitted, the answer is no commitment at all.
    if NO_PTUS in options and (judged[:, NO_PTUS] < judged[:, best]).all():
        best = NO_PTUS
    return _judged(workload, costs, current, best, offer)


def larger(workload: Workload, current: int, offer: UnitRates) -> Choice | None:
    """Or as large, for a merge. One that is sized to its peak grows to that even at a cost."""
    size = workload.sizes[current]
    options = np.flatnonzero(workload.allowed & (workload.sizes >= max(size, 1)))
    if workload.is_peak_sized and size > 0 and len(options) and workload.shape.percentile_units > size:
        return Choice(int(options[0]), np.inf)
    best = _fitted(workload, offer, 0, np.append(current, options))
    return _judged(workload, _costs(workload, offer, 0), current, best, offer)


def best_cost(workload: Workload, rates: Floats) -> float:
    """Over the judged weeks once nothing is sunk: at the fitted size, or at none if that is cheaper."""
    offer = UnitRates(0, rates, 0)
    best = _fitted(workload, offer, 0, np.arange(len(workload.sizes)))
    return float(_costs(workload, offer, 0)[workload.fitted_weeks :, [best, NO_PTUS]].mean(axis=0).min())


def _costs(workload: Workload, offer: UnitRates, premium: float) -> Floats:
    """Shaped (weeks, options). To an owner who accepts a premium, a token served on PTUs is worth that much more."""
    costs: Floats = np.maximum(workload.sizes - offer.free_units, 0) * offer.rates + workload.spilled * (1 + premium)
    return costs


def _fitted(workload: Workload, offer: UnitRates, premium: float, options: Sizes) -> int:
    """At the yearly rate or, if that size has not earned a year, at the monthly one. A tie goes to the first option."""
    paid = np.maximum(workload.sizes[options] - offer.free_units, 0)
    spilled = workload.spilled[: workload.fitted_weeks, options].mean(axis=0) * (1 + premium)
    lowest, highest = offer.rates.min(), offer.rates.max()
    best = options[first_lowest(paid * lowest + spilled)]
    return int(best if offer.rates[best] == lowest else options[first_lowest(paid * highest + spilled)])


def _judged(workload: Workload, costs: Floats, current: int, option: int, offer: UnitRates) -> Choice | None:
    gains = (costs[:, current] - costs[:, option])[workload.fitted_weeks :]
    if gains.min() < 0 or gains.mean() < offer.least_saving:
        return None
    return Choice(option, float(gains.mean() / max(1, abs(workload.sizes[option] - workload.sizes[current]))))
