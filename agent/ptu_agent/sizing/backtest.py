"""Fits a size on the earlier weeks and judges it on the later ones, since hindsight flatters any size."""

from ptu_agent.sizing.plan import Trial, TrialWeek
from ptu_agent.sizing.priced_traffic import PricedTraffic
from ptu_domain.periods import WEEK


def run_trial(workload: PricedTraffic) -> Trial | None:
    """None with less than two whole weeks. The days after the last whole week play no part."""
    minutes = workload.traffic.interval_minutes
    whole_weeks = workload.traffic.period.minutes // WEEK
    if whole_weeks < 2 or minutes > WEEK:
        return None
    edges = [week * WEEK // minutes for week in range(whole_weeks + 1)]
    fitted_weeks = (whole_weeks + 1) // 2
    earlier = slice(edges[fitted_weeks])
    if not workload.traffic.known[earlier].any():
        return None

    curve = workload.curve(earlier)
    term, position = workload.cheapest(curve)
    price = workload.price_per_unit_interval(term) if term else 0
    weeks = []
    for week in range(whole_weeks):
        payg, cost = workload.curve(slice(edges[week], edges[week + 1]), curve.units[[0, position]]).costs(price)
        weeks.append(TrialWeek(week + 1, week < fitted_weeks, float(1 - cost / payg) if payg else None))
    return Trial(int(curve.units[position]), term, tuple(weeks))
