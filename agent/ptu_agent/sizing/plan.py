"""What is asked of a plan, and everything that it finds. Money is for 30 days unless `days` says otherwise."""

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
    peak_percentile: float | None = None  # no size may be too small for this much of the time


class Option(Struct, frozen=True, kw_only=True, gc=False):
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
    """What the step up to a size adds, from the next smaller size that is allowed."""

    added_units: int
    cost: float
    spillover_saved: float


class TermCurve(Struct, frozen=True, kw_only=True):
    term: Term
    price: PtuPrice
    break_even: float  # the utilization at which this mix of tokens pays for a PTU
    options: tuple[Option, ...]  # smallest first, without zero
    blocks: tuple[SizeIncrement, ...]  # one for each option
    best: Option  # of these options, even where buying nothing is cheaper


class DemandSummary(Struct, frozen=True, kw_only=True):
    """In PTUs, as the work arrives, over the known intervals."""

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
    fitted: bool
    saving_ratio: float | None  # against pay-as-you-go; None for a week without known traffic


class Trial(Struct, frozen=True):
    """The cheapest option on the earlier weeks, and how it fares in every week."""

    units: int
    term: Term | None
    weeks: tuple[TrialWeek, ...]


class Comparison(Struct, frozen=True):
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
