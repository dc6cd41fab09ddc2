"""Puts a plan together. The traffic's mean rate is scaled to 30 days, or to 365 for a yearly term."""

from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from ptu_agent.files.traffic.series import RecordedTraffic
from ptu_agent.providers.azure.pricing.price_book import AzurePriceBook
from ptu_agent.sizing.backtest import run_trial
from ptu_agent.sizing.formula import payg_value
from ptu_agent.sizing.plan import (
    Comparison,
    DemandSummary,
    Option,
    Plan,
    PlanRequest,
    SizeIncrement,
    TermCurve,
    TierCost,
    WhatIf,
)
from ptu_agent.sizing.plan_warnings import choice_cautions, traffic_cautions
from ptu_agent.sizing.priced_traffic import PricedTraffic, percentile, price_traffic
from ptu_agent.sizing.size_curve import SizeCurve, first_lowest
from ptu_domain.periods import DAY, MONTH, YEAR
from ptu_domain.prices import Tier
from ptu_domain.resources import Term
from ptu_domain.tokens import ByCategory


def make_plan(traffic: RecordedTraffic, question: PlanRequest, book: AzurePriceBook, now_minute: int) -> Plan:
    workload = price_traffic(traffic, question, book, now_minute)
    question = replace(question, model=workload.model.name)
    curve = workload.curve()
    cheapest = _option(workload, curve, *workload.cheapest(curve))
    trial = run_trial(workload)
    totals = ByCategory(*(float(np.nansum(series)) for series in workload.traffic.tokens))

    tiers = []
    for tier in Tier:
        price = book.tokens(
            question.model, question.model_version, question.deployment_type, question.location, now_minute, tier
        )
        cost = payg_value(totals, price) * _scale(workload, curve, MONTH) if price else None
        tiers.append(TierCost(tier, price, cost))
    others = [_compare(traffic, other, book, now_minute) for other in _other_questions(question)]

    return Plan(
        question=question,
        currency=book.currency,
        traffic=workload.traffic,
        total_tokens=totals,
        demand_units=workload.demand_units,
        demand=_demand(workload),
        supports_spillover=workload.model.supports_spillover,
        peak_percentile=workload.peak_percentile,
        least_units=int(curve.units[1]),
        no_ptus=_option(workload, curve, None, 0),
        curves=tuple(_term_curve(workload, curve, term) for term in workload.ptu_prices),
        cheapest=cheapest,
        tiers=tuple(tiers),
        trial=trial,
        comparisons=(_comparison(workload, cheapest), *others) if others else (),
        warnings=(
            *traffic_cautions(traffic, question),
            *choice_cautions(workload, question, cheapest, trial, now_minute),
        ),
    )


def _scale(workload: PricedTraffic, curve: SizeCurve, minutes: int) -> float:
    return minutes / (curve.intervals * workload.traffic.interval_minutes)


def _option(workload: PricedTraffic, curve: SizeCurve, term: Term | None, position: int) -> Option:
    minutes = YEAR if term is Term.YEAR else MONTH
    scale, units = _scale(workload, curve, minutes), int(curve.units[position])
    payg, spillover = float(curve.spilled_value[0]) * scale, float(curve.spilled_value[position]) * scale
    ptu_cost = units * workload.price_per_unit_interval(term) * curve.intervals * scale if term else 0.0
    total = ptu_cost + spillover
    return Option(
        units=units,
        term=term,
        days=minutes // DAY,
        total_cost=total,
        payg_cost=payg,
        ptu_cost=ptu_cost,
        spillover_cost=spillover,
        saving=payg - total,
        saving_ratio=1 - total / payg,
        utilization=float(curve.served_unit_intervals[position]) / (units * curve.intervals) if units else None,
    )


def _term_curve(workload: PricedTraffic, curve: SizeCurve, term: Term) -> TermCurve:
    every = [_option(workload, curve, term, position) for position in range(len(curve.units))]
    price = workload.price_per_unit_interval(term)
    return TermCurve(
        term=term,
        price=workload.ptu_prices[term],
        break_even=float(np.nansum(workload.demand_units) * price / np.nansum(workload.value)),
        options=tuple(every[1:]),
        blocks=tuple(
            SizeIncrement(up.units - down.units, up.ptu_cost - down.ptu_cost, down.spillover_cost - up.spillover_cost)
            for down, up in pairwise(every)
        ),
        best=every[1 + first_lowest(curve.costs(price)[1:])],
    )


def _demand(workload: PricedTraffic) -> DemandSummary:
    mean, peak = float(np.nanmean(workload.demand_units)), float(np.nanmax(workload.demand_units))
    p99 = percentile(workload.demand_units, 99)
    return DemandSummary(mean_units=mean, p99_units=p99, peak_units=peak, peak_to_mean=peak / mean)


def _other_questions(question: PlanRequest) -> list[PlanRequest]:
    as_recorded = [replace(question, what_if=WhatIf())] if question.what_if.changes_anything else []
    return as_recorded + [replace(question, model=model, model_version="") for model in question.other_models]


def _compare(traffic: RecordedTraffic, question: PlanRequest, book: AzurePriceBook, now_minute: int) -> Comparison:
    workload = price_traffic(traffic, question, book, now_minute)
    curve = workload.curve()
    return _comparison(workload, _option(workload, curve, *workload.cheapest(curve)))


def _comparison(workload: PricedTraffic, cheapest: Option) -> Comparison:
    months = cheapest.days * DAY / MONTH
    changed = workload.what_if.changes_anything
    return Comparison(workload.model.name, changed, cheapest, cheapest.total_cost / months, cheapest.payg_cost / months)
