"""Why a plan may look better than real life will be."""

from collections.abc import Iterator

import numpy as np

from ptu_agent.files.traffic.series import RecordedTraffic
from ptu_agent.sizing.plan import Option, PlanRequest, Trial
from ptu_agent.sizing.priced_traffic import PricedTraffic, has_just_fallen
from ptu_domain.periods import DAY, WEEK, to_datetime
from ptu_domain.resources import Term

_WEEKS_FOR_A_YEAR = 4
_LONG_RISE = 20  # intervals
_BUSY_SHARE = 0.9  # traffic that is this rarely idle more likely has outages in its recording than quiet spells


def traffic_cautions(traffic: RecordedTraffic, question: PlanRequest) -> Iterator[str]:
    known = int(traffic.known.sum())
    if gaps := len(traffic.known) - known:
        yield (
            f"No data for {gaps:,} of {len(traffic.known):,} intervals, which are left out. If there was no traffic in "
            "them, this flatters PTUs: give --empty-as idle."
        )
    idle = int(traffic.idle.sum())
    if idle and known - idle >= _BUSY_SHARE * known:
        yield (
            f"No tokens in {idle:,} of {known:,} intervals, which count as idle. If they were not recorded, "
            "give --empty-as unknown."
        )
    rises = np.diff(traffic.tokens.output[traffic.known])
    if len(rises) >= _LONG_RISE and rises.min() >= 0 and np.median(rises) > 0:
        yield "Tokens only ever rise. If the file holds running totals, this plan is wrong: export the increases."
    if traffic.interval_minutes > 1:
        yield (
            f"Intervals of {traffic.interval_minutes:,} minutes hide the bursts that spill, which flatters PTUs. "
            "Use one-minute data if you can."
        )
    if (minutes := known * traffic.interval_minutes) < WEEK:
        length = f"{minutes / DAY:.1f} days" if minutes >= 2 * DAY else f"{minutes:,} minutes"
        yield (
            f"The traffic covers only {length}, and is taken to repeat. Missing nights and weekends flatter PTUs: "
            "use two weeks or more."
        )
    if not traffic.cache_known and question.what_if.cache_rate is None:
        yield (
            "The file has no cached tokens, so none are assumed. If prompts are cached, demand and cost are both "
            "lower: give --cache-rate."
        )


def choice_cautions(
    workload: PricedTraffic, question: PlanRequest, cheapest: Option, trial: Trial | None, now_minute: int
) -> Iterator[str]:
    for term in Term:
        if term not in workload.ptu_prices:
            yield f"The {term} term has no price here, and is left out."
    if not workload.model.supports_spillover:
        yield (
            f"{workload.model.name} has no spillover: work above the size is refused with 429. It is costed here as "
            "if your client sent it to a pay-as-you-go deployment."
        )
    if cheapest.units and has_just_fallen(workload.demand_units, workload.rule, workload.traffic.interval_minutes):
        yield "Demand falls by more than half at the end of the file. If that lasts, these PTUs will be too many."
    ratios = [week.saving_ratio for week in trial.weeks] if trial else []
    if trial and any((week.saving_ratio or 0) < 0 for week in trial.weeks if not week.fitted):
        yield f"The size that was cheapest on the earlier weeks, {trial.units:,} PTU, lost money in a later one."
    known_weeks = np.count_nonzero(workload.traffic.known) * workload.traffic.interval_minutes / WEEK
    agreed = round(known_weeks, 1) >= _WEEKS_FOR_A_YEAR and ratios and all((ratio or 0) > 0 for ratio in ratios)
    if cheapest.term is Term.YEAR and not agreed:
        yield (
            f"A year is cheapest on this traffic, but it takes {_WEEKS_FOR_A_YEAR} weeks that each show a saving to "
            "justify one. Until then, prefer a shorter commitment or none."
        )
    retires = workload.model.retires_on(question.model_version)
    if cheapest.units and retires and retires < to_datetime(now_minute + cheapest.days * DAY).date():
        yield (
            f"{workload.model.name} is due to retire on {retires}, before {cheapest.days} days are out. "
            "Check its successor with --compare-model."
        )
