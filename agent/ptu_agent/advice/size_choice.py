"""Picks one workload's size: fitted on the earlier weeks, and kept only if the later ones bear it out."""

from typing import NamedTuple

import numpy as np

from ptu_agent.advice.workloads import NO_PTUS, Workload
from ptu_domain.arrays import Floats, Ints


class Choice(NamedTuple):
    option: int
    gain_per_unit: float  # says who goes first where free or hourly PTUs are scarce


class UnitRates(NamedTuple):
    """What PTUs cost one workload at one moment."""

    free_units: float  # it can hold so many under reservations that are paid for anyway
    further: Floats  # for each further one, by option
    min_saving: float


def smaller(workload: Workload, current: int, unit_rates: UnitRates) -> Choice | None:
    size, premium = workload.sizes[current], workload.state.policy.accepted_premium
    served = workload.judged_token_cost(NO_PTUS) - workload.judged_token_cost(current)
    if premium and size * unit_rates.further[current] <= served * (1 + premium):
        return None
    options = np.flatnonzero(workload.allowed & (workload.sizes < size))[::-1]  # the smallest change first
    judged = _judged_costs(workload, unit_rates, premium)
    best = _fitted(workload, unit_rates, premium, np.append(current, options))
    # Where the later weeks turn against the size that was fitted, the answer is no commitment at all.
    if NO_PTUS in options and (judged[:, NO_PTUS] < judged[:, best]).all():
        best = NO_PTUS
    return _if_confirmed(workload, judged, current, best, unit_rates)


def larger(workload: Workload, current: int, unit_rates: UnitRates) -> Choice | None:
    """Or as large, for a merge. One that is sized to its peak grows to that even at a cost."""
    size = workload.sizes[current]
    options = np.flatnonzero(workload.allowed & (workload.sizes >= max(size, 1)))
    if workload.is_sized_to_peak and size > 0 and len(options) and workload.shape.percentile_units > size:
        return Choice(int(options[0]), np.inf)
    best = _fitted(workload, unit_rates, 0, np.append(current, options))
    return _if_confirmed(workload, _judged_costs(workload, unit_rates, 0), current, best, unit_rates)


def best_cost(workload: Workload, rates: Floats) -> float:
    """Over the judged weeks once nothing is sunk: at the fitted size, or at none if that is cheaper."""
    unit_rates = UnitRates(0, rates, 0)
    best = _fitted(workload, unit_rates, 0, np.arange(len(workload.sizes)))
    return float(_judged_costs(workload, unit_rates, 0)[:, [best, NO_PTUS]].mean(axis=0).min())


def _judged_costs(workload: Workload, unit_rates: UnitRates, premium: float) -> Floats:
    """Shaped (later weeks, options).

    To an owner who accepts a premium, a token served on PTUs is worth that much more."""
    costs: Floats = np.maximum(
        workload.sizes - unit_rates.free_units, 0
    ) * unit_rates.further + workload.backtest.judged * (1 + premium)
    return costs


def _fitted(workload: Workload, unit_rates: UnitRates, premium: float, options: Ints) -> int:
    """At the yearly rate or, if that size has not earned a year, at the monthly one. A tie goes to the first option."""
    paid = np.maximum(workload.sizes[options] - unit_rates.free_units, 0)
    lowest, highest = unit_rates.further.min(), unit_rates.further.max()
    best = options[workload.backtest.fit(options, paid * lowest, 1 + premium)]
    if unit_rates.further[best] != lowest:
        best = options[workload.backtest.fit(options, paid * highest, 1 + premium)]
    return int(best)


def _if_confirmed(workload: Workload, costs: Floats, current: int, option: int, unit_rates: UnitRates) -> Choice | None:
    gains = costs[:, current] - costs[:, option]
    if gains.min() < 0 or gains.mean() < unit_rates.min_saving:
        return None
    return Choice(option, float(gains.mean() / max(1, abs(workload.sizes[option] - workload.sizes[current]))))
