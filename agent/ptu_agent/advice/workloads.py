"""A deployment's weeks of demand, boiled down to what each size that it could take would spill in each week."""

import numpy as np
from msgspec import Struct

from ptu_agent.accounting.snapshot import DeploymentState
from ptu_agent.accounting.usage.demand import Demand
from ptu_agent.advice.pools import Pool
from ptu_agent.sizing.backtest import MIN_WEEKS, WEEKS_FOR_A_YEAR, Backtest, fitted_weeks
from ptu_agent.sizing.demand_shape import percentile
from ptu_agent.sizing.size_curve import size_curve, valid_sizes
from ptu_domain.advice import Note
from ptu_domain.arrays import Floats, Ints, Mask
from ptu_domain.models import SizeRule
from ptu_domain.offers import Term
from ptu_domain.periods import MONTH, WEEK, YEAR

CURRENT_SIZE, NO_PTUS = 0, 1  # the first two options
_STEADY_PEAK_SHARE = 0.8  # of a latency-critical size, which each week's peak must need for the weeks to agree


class DemandShape(Struct, frozen=True):
    """In PTUs, over all the weeks."""

    mean_units: float
    percentile_units: float  # the higher of the fitted weeks' and the judged weeks'
    peak_units: float


class Workload(Struct, frozen=True, kw_only=True):
    """One deployment, or two to be merged. An option is a position in `sizes`."""

    states: tuple[DeploymentState, ...]  # the first is the one that stays
    sizes: Ints
    backtest: Backtest
    allowed: Mask  # the options that it may change to
    steady: Mask  # the options for which four weeks agree that they are worth a year
    shape: DemandShape
    is_idle: bool = False
    is_sized_to_peak: bool = False
    notes: tuple[Note, ...] = ()  # what its figures assume

    @property
    def state(self) -> DeploymentState:
        return self.states[0]

    def judged_token_cost(self, option: int) -> float:
        return float(self.backtest.judged[:, option].mean())

    def lasts_until(self, minute: int, *, if_unknown: bool = True) -> bool:
        retires = self.state.retires_minute
        return if_unknown if retires is None else retires >= minute

    def worth_a_year(self, minute: int) -> Mask:
        return self.steady & self.lasts_until(minute + YEAR, if_unknown=False)

    def worth_a_month(self, minute: int) -> bool:
        return not self.is_idle and self.lasts_until(minute + MONTH)

    def rates(self, pool: Pool, minute: int, *, yearly: bool = True) -> Floats:
        """For each option, the monthly price of a PTU on the longest term that could be advised for it."""
        rate = pool.unreserved_rate
        if self.worth_a_month(minute):
            rate = min(rate, pool.rates.get(Term.MONTH, rate))
        return np.where(self.worth_a_year(minute) & yearly, min(rate, pool.rates.get(Term.YEAR, rate)), rate)


def build_workload(
    states: tuple[DeploymentState, ...], demand: Demand, rule: SizeRule, pool: Pool, peak_percentile: float
) -> Workload:
    """`demand` is whole weeks long, and mostly known in each."""
    state = states[0]
    units, value = demand.units.reshape(-1, WEEK), demand.value.reshape(-1, WEEK)
    # Providers round their percentages, and 50.002 PTUs must not call for 55.
    rounded = units.round(1)
    parts = np.split(rounded, [fitted_weeks(len(units))])
    shape = DemandShape(
        float(np.nanmean(units)), max(percentile(part, peak_percentile) for part in parts), float(np.nanmax(rounded))
    )
    present = sum(one.facts.units or 0 for one in states)
    sizes = np.concatenate(([present], valid_sizes(*rule, max(shape.peak_units, present))))
    backtest = Backtest.of([size_curve(*week, sizes) for week in zip(units, value, strict=True)])

    allowed = np.arange(len(sizes)) != CURRENT_SIZE
    is_sized_to_peak = state.policy.latency_critical or not state.can_spill
    if is_sized_to_peak:
        allowed &= (sizes >= rule.fit(shape.percentile_units)) | ((sizes == 0) & (not state.policy.latency_critical))
    if state.policy.latency_critical and state.facts.provisioned:
        steady = sizes * _STEADY_PEAK_SHARE <= min(rule.fit(percentile(week, peak_percentile)) for week in rounded)
    else:
        served = (backtest.spilled[:, NO_PTUS, None] - backtest.spilled) * (1 + state.policy.accepted_premium)
        steady = served.min(axis=0) >= sizes * pool.rates.get(Term.YEAR, pool.unreserved_rate)
    return Workload(
        states=states,
        sizes=sizes,
        backtest=backtest,
        allowed=allowed,
        steady=steady & (len(units) >= WEEKS_FOR_A_YEAR),
        shape=shape,
        is_sized_to_peak=is_sized_to_peak,
    )


def idle_workload(state: DeploymentState) -> Workload:
    """It takes neither a model nor a token price to tell that nothing is served."""
    return Workload(
        states=(state,),
        sizes=np.array([state.facts.units, 0]),
        backtest=Backtest(np.zeros((MIN_WEEKS, 2)), np.ones(MIN_WEEKS)),
        allowed=np.array([False, True]),
        steady=np.zeros(2, bool),
        shape=DemandShape(0, 0, 0),
        is_idle=True,
    )
