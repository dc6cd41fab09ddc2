"""Chooses a new size for one workload.

An option's monthly cost is its PTUs, less those that are already paid for, plus its spillover at pay-as-you-go prices.
The cheapest option over the earlier weeks is picked, and then judged on the later weeks. It is advised only if it costs
no more than the current size in any later week, and saves at least the pool's minimum on average.
"""

from typing import NamedTuple

import numpy as np

from ptu_agent.advice.workloads import NO_PTUS, Workload
from ptu_domain.arrays import Floats, Ints


class SizeChoice(NamedTuple):
    option: int
    saving_per_unit: float  # ranks the workloads that compete for the same free or hourly PTUs


class UnitCosts(NamedTuple):
    """What PTUs cost one workload at one moment."""

    free_units: float  # how many it can have under reservations that are paid for anyway
    rate_by_option: Floats  # the monthly cost of each PTU beyond the free ones
    min_saving: float


def choose_smaller_size(workload: Workload, current: int, unit_costs: UnitCosts) -> SizeChoice | None:
    """Return a smaller size than option `current`, or None if none saves enough."""
    size, premium = workload.sizes[current], workload.state.policy.accepted_premium
    served_value = workload.judged_token_cost(NO_PTUS) - workload.judged_token_cost(current)
    if premium and size * unit_costs.rate_by_option[current] <= served_value * (1 + premium):
        return None  # its loss is within the premium that its owner accepts
    options = np.flatnonzero(workload.allowed & (workload.sizes < size))[::-1]  # largest first, so a tie changes least
    judged_costs = _judged_costs(workload, unit_costs, premium)
    best = _fit_option(workload, unit_costs, np.append(current, options), premium)
    # If pay-as-you-go beats the fitted size in every later week, advise no PTUs at all.
    if NO_PTUS in options and (judged_costs[:, NO_PTUS] < judged_costs[:, best]).all():
        best = NO_PTUS
    return _accept_if_it_saves(workload, judged_costs, current, best, unit_costs)


def choose_larger_size(workload: Workload, current: int, unit_costs: UnitCosts) -> SizeChoice | None:
    """Return a size at least as large as option `current`, or None if none saves enough.

    An equal size is allowed because a merge can save money without adding units. A workload that is sized to its peak
    percentile grows to hold it, even if that costs more.
    """
    size = workload.sizes[current]
    options = np.flatnonzero(workload.allowed & (workload.sizes >= max(size, 1)))
    if workload.is_sized_to_peak and size > 0 and len(options) and workload.shape.percentile_units > size:
        return SizeChoice(option=int(options[0]), saving_per_unit=np.inf)
    best = _fit_option(workload, unit_costs, np.append(current, options))
    return _accept_if_it_saves(workload, _judged_costs(workload, unit_costs), current, best, unit_costs)


def lowest_monthly_cost(workload: Workload, rates: Floats) -> float:
    """Return the mean cost of the later weeks at the fitted size, or with no PTUs if that is lower. No PTU is free."""
    unit_costs = UnitCosts(free_units=0, rate_by_option=rates, min_saving=0)
    best = _fit_option(workload, unit_costs, np.arange(len(workload.sizes)))
    return float(_judged_costs(workload, unit_costs)[:, [best, NO_PTUS]].mean(axis=0).min())


def _judged_costs(workload: Workload, unit_costs: UnitCosts, premium: float = 0) -> Floats:
    """Return each option's monthly cost in each later week, shaped (weeks, options).

    If the owner accepts a premium for serving tokens on PTUs, spilled tokens count as that much more expensive.
    """
    paid_units = np.maximum(workload.sizes - unit_costs.free_units, 0)
    costs: Floats = paid_units * unit_costs.rate_by_option + workload.backtest.judged * (1 + premium)
    return costs


def _fit_option(workload: Workload, unit_costs: UnitCosts, options: Ints, premium: float = 0) -> int:
    """Return the option that was cheapest over the earlier weeks. A tie goes to the first in `options`.

    All options are first priced at the lowest rate that any of them can get. If the winner is not eligible for that
    rate, they are compared again at the highest.
    """
    paid_units = np.maximum(workload.sizes[options] - unit_costs.free_units, 0)
    lowest_rate, highest_rate = unit_costs.rate_by_option.min(), unit_costs.rate_by_option.max()
    best = options[workload.backtest.fit(options, paid_units * lowest_rate, 1 + premium)]
    if unit_costs.rate_by_option[best] != lowest_rate:
        best = options[workload.backtest.fit(options, paid_units * highest_rate, 1 + premium)]
    return int(best)


def _accept_if_it_saves(
    workload: Workload, costs: Floats, current: int, option: int, unit_costs: UnitCosts
) -> SizeChoice | None:
    """Return `option` as a choice if it loses in no later week and saves enough on average. Otherwise return None."""
    savings = costs[:, current] - costs[:, option]
    if savings.min() < 0 or savings.mean() < unit_costs.min_saving:
        return None
    changed_units = abs(workload.sizes[option] - workload.sizes[current])
    return SizeChoice(option=option, saving_per_unit=float(savings.mean() / max(1, changed_units)))
