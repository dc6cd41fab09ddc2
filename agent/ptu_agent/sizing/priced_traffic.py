"""Traffic as one model would see it: demand in PTUs, and its worth at today's prices."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ptu_agent.errors import UserError
from ptu_agent.files.traffic.series import RecordedTraffic
from ptu_agent.providers.azure.pricing.catalogue import Model, SizeRule
from ptu_agent.providers.azure.pricing.price_book import AzurePriceBook
from ptu_agent.sizing.deferral import deferred_curve
from ptu_agent.sizing.formula import normalized_tokens, payg_value, term_minutes
from ptu_agent.sizing.plan import PlanRequest, WhatIf
from ptu_agent.sizing.size_curve import SizeCurve, Sizes, first_lowest, size_curve, valid_sizes
from ptu_collectors.azure.skus import TYPE_NAMES
from ptu_domain.arrays import Floats
from ptu_domain.periods import DAY, HOUR, WEEK
from ptu_domain.prices import PtuPrice, TokenPrice
from ptu_domain.resources import Term
from ptu_domain.tokens import ByCategory

MAX_PEAK_UNITS = 500_000
PERCENTILE_WITHOUT_SPILLOVER = 99.0


class PricedTraffic(Struct, frozen=True, kw_only=True):
    model: Model
    rule: SizeRule
    traffic: RecordedTraffic
    demand_units: Floats
    value: Floats
    token_price: TokenPrice
    ptu_prices: dict[Term, PtuPrice]  # shortest term first
    peak_percentile: float | None
    what_if: WhatIf

    @property
    def wait_intervals(self) -> int:
        return int(self.what_if.deadline_hours * HOUR // self.traffic.interval_minutes)

    def price_per_unit_interval(self, term: Term) -> float:
        return self.ptu_prices[term].amount / term_minutes(term) * self.traffic.interval_minutes

    def curve(self, span: slice = slice(None), sizes: Sizes | None = None) -> SizeCurve:
        """Replay some of the intervals, at every size that is allowed for them unless told which."""
        demand, value = self.demand_units[span], self.value[span]
        if sizes is None:
            sizes = valid_sizes(*self.rule, float(np.nanmax(demand)))
            if self.peak_percentile is not None:
                sizes = sizes[(sizes == 0) | (sizes >= self.rule.fit(percentile(demand, self.peak_percentile)))]
        if self.what_if.deferrable:
            return deferred_curve(demand, value, sizes, self.what_if.deferrable, self.wait_intervals)
        return size_curve(demand, value, sizes)

    def cheapest(self, curve: SizeCurve) -> tuple[Term | None, int]:
        """The term, and the size's position in the curve. A tie goes to the shorter term and the smaller size."""
        costs = np.concatenate([curve.costs(self.price_per_unit_interval(term)) for term in self.ptu_prices])
        term_position, position = divmod(first_lowest(costs), len(curve.units))
        return list(self.ptu_prices)[term_position] if position else None, position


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


def price_traffic(
    traffic: RecordedTraffic, question: PlanRequest, book: AzurePriceBook, now_minute: int
) -> PricedTraffic:
    model = book.catalogue.require(question.model)
    assert model.weights and model.input_tpm_per_ptu  # noqa: PT018 - `require` checks both
    kind, location = question.deployment_type, question.location
    rule = model.size_rule(kind)
    token_price = book.tokens(model.name, question.model_version, kind, location, now_minute)
    ptu_prices = {term: price for term in Term if (price := book.ptu(kind, location, term, now_minute))}
    if token_price is None or not ptu_prices:
        what = "PTUs" if token_price else f"the tokens of {model.name}"
        place = f" in {location}" if location else ""
        raise UserError(
            f"There is no {TYPE_NAMES[kind]} price in {book.currency} for {what}{place}, "
            "and a plan needs one. Check --location and --model-version, or add it under `prices` in the config."
        )

    traffic = replace(traffic, tokens=_changed(traffic.tokens, question.what_if))
    demand = normalized_tokens(traffic.tokens, model.weights) / (model.input_tpm_per_ptu * traffic.interval_minutes)
    workload = PricedTraffic(
        model=model,
        rule=rule,
        traffic=traffic,
        demand_units=demand,
        value=payg_value(traffic.tokens, token_price),
        token_price=token_price,
        ptu_prices=ptu_prices,
        peak_percentile=question.peak_percentile
        or (None if model.supports_spillover else PERCENTILE_WITHOUT_SPILLOVER),
        what_if=question.what_if,
    )
    _check(workload)
    return workload


def _changed(tokens: ByCategory[Floats], what_if: WhatIf) -> ByCategory[Floats]:
    if what_if.cache_rate is not None:
        inputs = tokens.plain_input + tokens.cache_read + tokens.cache_write
        read = inputs * what_if.cache_rate
        written = np.minimum(tokens.cache_write, inputs - read)
        tokens = ByCategory(inputs - read - written, read, written, tokens.output)
    return ByCategory(*(series * (1 + what_if.growth) for series in tokens))


def _check(workload: PricedTraffic) -> None:
    if not (np.nansum(workload.demand_units) > 0 and np.nansum(workload.value) > 0):
        raise UserError(
            "There is no traffic to plan for: every interval is empty. Check the columns and the time range."
        )
    if (peak := np.nanmax(workload.demand_units)) > MAX_PEAK_UNITS:
        raise UserError(
            f"The busiest interval needs {peak:,.0f} PTUs, over the limit of {MAX_PEAK_UNITS:,}. "
            "Check that the columns hold tokens per interval and not running totals, and check --time-unit."
        )
    if workload.what_if.deferrable and workload.peak_percentile is not None:
        raise UserError(
            "--deferrable spills the work that misses its deadline, so it needs a model with spillover "
            "and cannot be used with --peak-percentile."
        )
    if workload.what_if.deferrable and not workload.wait_intervals:
        raise UserError(
            f"--deadline-hours is shorter than the file's {workload.traffic.interval_minutes:,}-minute intervals, "
            "so no work could move. Give a longer deadline or a finer file."
        )
