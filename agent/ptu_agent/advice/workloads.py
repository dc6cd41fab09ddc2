"""Reduces a deployment's weeks of demand to a workload: what each possible size would have spilled in each week.

The planner compares sizes many times, and this small table is all that it needs, so the minutes can be dropped. An
option is a position in a workload's `sizes`. Option 0 is the current size, option 1 is no PTUs, and the rest are the
sizes that can be deployed, smallest first.
"""

import numpy as np
from msgspec import Struct

from ptu_agent.accounting.snapshot import DeploymentState
from ptu_agent.accounting.usage.demand import Demand
from ptu_agent.advice.pools import Pool
from ptu_agent.sizing.backtest import MIN_WEEKS, MIN_WEEKS_FOR_YEARLY_TERM, Backtest, fitted_weeks
from ptu_agent.sizing.demand_shape import percentile
from ptu_agent.sizing.size_curve import size_curve, valid_sizes
from ptu_domain.advice import Note
from ptu_domain.arrays import Floats, Ints, Mask
from ptu_domain.models import SizeRule
from ptu_domain.offers import Term
from ptu_domain.periods import MONTH, WEEK, YEAR

CURRENT_SIZE, NO_PTUS = 0, 1  # the first two options
# A latency-critical size justifies a yearly term if every week's peak percentile needs this share of it.
_MIN_WEEKLY_PEAK_SHARE = 0.8


class DemandShape(Struct, frozen=True):
    """A summary of demand over all the weeks, in PTUs."""

    mean_units: float
    percentile_units: float  # the higher of the fitted weeks' and the judged weeks'
    peak_units: float


class Workload(Struct, frozen=True, kw_only=True):
    """The demand that advice sizes as one: a deployment's, or that of two to be merged."""

    states: tuple[DeploymentState, ...]  # in a merge, the first deployment stays and the second is deleted
    sizes: Ints
    backtest: Backtest
    allowed: Mask  # the options that it may change to
    justifies_year: Mask  # the options that would have justified a yearly term in each of four weeks
    shape: DemandShape
    is_idle: bool = False
    is_sized_to_peak: bool = False  # it must hold its peak percentile, whatever that costs
    notes: tuple[Note, ...] = ()  # what its figures assume

    @property
    def state(self) -> DeploymentState:
        return self.states[0]

    def judged_token_cost(self, option: int) -> float:
        """Return the option's monthly pay-as-you-go cost, averaged over the later weeks."""
        return float(self.backtest.judged[:, option].mean())

    def model_lasts_until(self, minute: int, *, if_unknown: bool = True) -> bool:
        """Return whether the model is still served at `minute`, or `if_unknown` if it has no known retirement date."""
        retires = self.state.retires_minute
        return if_unknown if retires is None else retires >= minute

    def year_eligible_options(self, minute: int) -> Mask:
        """Return which options may be reserved for a year from `minute`. The model must be known to last that long."""
        return self.justifies_year & self.model_lasts_until(minute + YEAR, if_unknown=False)

    def is_eligible_for_month(self, minute: int) -> bool:
        """Return whether its PTUs may be reserved for a month from `minute`."""
        return not self.is_idle and self.model_lasts_until(minute + MONTH)

    def rates(self, pool: Pool, minute: int, *, yearly: bool = True) -> Floats:
        """Return, for each option, the monthly cost of a PTU on the cheapest term that the option is eligible for."""
        rate = pool.unreserved_rate
        if self.is_eligible_for_month(minute):
            rate = min(rate, pool.rates.get(Term.MONTH, rate))
        return np.where(self.year_eligible_options(minute) & yearly, min(rate, pool.rates.get(Term.YEAR, rate)), rate)


def build_workload(
    states: tuple[DeploymentState, ...], demand: Demand, rule: SizeRule, pool: Pool, peak_percentile: float
) -> Workload:
    """Backtest every size against `demand`, which must be a whole number of well-covered weeks."""
    state = states[0]
    units, value = demand.units.reshape(-1, WEEK), demand.value.reshape(-1, WEEK)
    # Providers round utilization, so a full deployment of 50 PTUs can read as 50.002. That must not be sized as 55.
    rounded = units.round(1)
    fitted_and_judged = np.split(rounded, [fitted_weeks(len(units))])
    shape = DemandShape(
        mean_units=float(np.nanmean(units)),
        percentile_units=max(percentile(part, peak_percentile) for part in fitted_and_judged),
        peak_units=float(np.nanmax(rounded)),
    )
    current_units = sum(member.facts.units or 0 for member in states)
    sizes = np.concatenate(([current_units], valid_sizes(*rule, max(shape.peak_units, current_units))))
    backtest = Backtest.of([size_curve(*week, sizes) for week in zip(units, value, strict=True)])

    allowed = np.arange(len(sizes)) != CURRENT_SIZE
    is_sized_to_peak = state.policy.latency_critical or not state.can_spill
    if is_sized_to_peak:
        # It must hold its peak percentile. Unless it is latency-critical, it may also leave PTUs altogether.
        allowed &= (sizes >= rule.fit(shape.percentile_units)) | ((sizes == 0) & (not state.policy.latency_critical))
    if state.policy.latency_critical and state.facts.provisioned:
        justifies_year = sizes * _MIN_WEEKLY_PEAK_SHARE <= min(
            rule.fit(percentile(week, peak_percentile)) for week in rounded
        )
    else:
        # In its worst week, the tokens that a size serves must be worth what it costs at the yearly rate.
        served_value = (backtest.spilled[:, NO_PTUS, None] - backtest.spilled) * (1 + state.policy.accepted_premium)
        justifies_year = served_value.min(axis=0) >= sizes * pool.rates.get(Term.YEAR, pool.unreserved_rate)
    return Workload(
        states=states,
        sizes=sizes,
        backtest=backtest,
        allowed=allowed,
        justifies_year=justifies_year & (len(units) >= MIN_WEEKS_FOR_YEARLY_TERM),
        shape=shape,
        is_sized_to_peak=is_sized_to_peak,
    )


def idle_workload(state: DeploymentState) -> Workload:
    """Return a workload whose only option is deletion. It needs neither a known model nor a token price."""
    return Workload(
        states=(state,),
        sizes=np.array([state.facts.units, 0]),
        backtest=Backtest(spilled=np.zeros((MIN_WEEKS, 2)), weights=np.ones(MIN_WEEKS)),
        allowed=np.array([False, True]),
        justifies_year=np.zeros(2, bool),
        shape=DemandShape(mean_units=0, percentile_units=0, peak_units=0),
        is_idle=True,
    )
