"""The request for a plan, and its results. Money is for 30 days unless `days` says otherwise."""

from msgspec import Struct

from ptu_agent.sizing.problems import PlanWarning
from ptu_domain.arrays import Floats
from ptu_domain.offers import Product, Term
from ptu_domain.prices import PtuPrice, Tier, TokenPrice
from ptu_domain.tokens import ByCategory
from ptu_domain.traffic import RecordedTraffic


class WhatIf(Struct, frozen=True, kw_only=True):
    cache_rate: float | None = None  # the share of input read from cache, in place of the file's
    growth: float = 0
    deferrable: float = 0  # the share of each interval's work that may wait
    deadline_hours: float = 24

    @property
    def changes_anything(self) -> bool:
        return bool(self.cache_rate is not None or self.growth or self.deferrable)


class PlanRequest(Struct, frozen=True, kw_only=True):
    product: Product
    what_if: WhatIf = WhatIf()
    other_models: tuple[str, ...] = ()
    peak_percentile: float | None = None  # every size must hold this percentile of demand


class Option(Struct, frozen=True, kw_only=True, gc=False):
    """One size on one term, and what the traffic would cost with it."""

    units: int
    term: Term | None  # None for zero units
    days: int
    total_cost: float
    payg_cost: float  # the same traffic with no PTUs
    ptu_cost: float
    spillover_cost: float
    saving: float
    saving_ratio: float
    utilization: float | None


class SizeIncrement(Struct, frozen=True, gc=False):
    """What a size adds to the next smaller size that is allowed."""

    added_units: int
    cost: float
    spillover_saved: float


class TermCurve(Struct, frozen=True, kw_only=True):
    """The cost of every size on one term."""

    term: Term
    price: PtuPrice
    break_even: float  # the utilization at which this mix of tokens pays for a PTU
    options: tuple[Option, ...]  # smallest first, without zero
    blocks: tuple[SizeIncrement, ...]  # one for each option
    best: Option  # the cheapest of `options`, even if buying nothing is cheaper still


class DemandSummary(Struct, frozen=True, kw_only=True):
    """Demand in PTUs over the known intervals, before any work is deferred."""

    mean_units: float
    p99_units: float
    peak_units: float
    peak_to_mean: float


class TierCost(Struct, frozen=True):
    tier: Tier
    price: TokenPrice | None
    cost: float | None


class TrialWeek(Struct, frozen=True):
    number: int  # from 1, counted from the start of the traffic
    fitted: bool  # True if the size was fitted on this week, and False if it was judged on it
    saving_ratio: float | None  # against pay-as-you-go; None for a week without known traffic


class Trial(Struct, frozen=True):
    """A backtest's result: the option that was cheapest in the earlier weeks, and what it saves in each week."""

    units: int
    term: Term | None
    weeks: tuple[TrialWeek, ...]


class Comparison(Struct, frozen=True):
    """The cheapest option for one model, with or without the what-ifs."""

    model: str
    with_what_if: bool
    cheapest: Option
    monthly_cost: float  # of the cheapest option, whatever its term
    monthly_payg_cost: float


class Plan(Struct, frozen=True, kw_only=True):
    request: PlanRequest
    currency: str
    traffic: RecordedTraffic  # with the what-ifs applied
    total_tokens: ByCategory[float]
    demand_units: Floats  # for each interval of the traffic; NaN in a gap
    demand: DemandSummary
    supports_spillover: bool
    peak_percentile: float | None
    least_units: int  # the smallest size above zero that is allowed
    no_ptus: Option
    curves: tuple[TermCurve, ...]  # for the terms that have a price
    cheapest: Option
    tiers: tuple[TierCost, ...]
    trial: Trial | None
    comparisons: tuple[Comparison, ...]  # empty without a what-if or another model; otherwise this plan comes first
    warnings: tuple[PlanWarning, ...]

    @property
    def options(self) -> list[Option]:
        return [self.no_ptus, *(option for curve in self.curves for option in curve.options)]
