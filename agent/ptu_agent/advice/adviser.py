"""The standing advice for a whole estate. docs/advice.md gives the rules."""

from collections.abc import Iterator

from ptu_agent.accounting.billing.timeline import Timeline
from ptu_agent.accounting.snapshot import Action, Advice, Snapshot
from ptu_agent.accounting.usage.demand import Demands, LoadSeries
from ptu_agent.advice.eligibility import Survey, is_open_to_advice
from ptu_agent.advice.planner import plan_pool
from ptu_agent.advice.pools import find_pools
from ptu_agent.config.settings import AnalysisSettings
from ptu_agent.views.text.advice import Writer
from ptu_agent.views.text.numbers import count, percent

_LEAST_REFUSED_A_WEEK = 10


def advise(
    snapshot: Snapshot, timeline: Timeline, load_series: LoadSeries, settings: AnalysisSettings
) -> tuple[Advice, ...]:
    """Largest saving first. The snapshot must have the standard windows."""
    survey = Survey(snapshot, Demands(snapshot, load_series), settings.peak_percentile)
    advice = list(_spillover_advice(snapshot))
    for pool in find_pools(snapshot, timeline, settings):
        steps = plan_pool(pool, list(survey.workloads(pool)), snapshot.minute)
        advice += Writer(snapshot, pool, steps, settings.peak_percentile).advice()
    return tuple(sorted(advice, key=_rank))


def _rank(advice: Advice) -> tuple[bool, float, int, str]:
    return advice.action is Action.OFFSET, -(advice.monthly_saving or 0), advice.starts_minute, advice.summary


def _spillover_advice(snapshot: Snapshot) -> Iterator[Advice]:
    for id_, figures in snapshot.windows["7d"].deployments.items():
        state, traffic = snapshot.deployments[id_], figures.traffic
        can_spill = state.facts.provisioned and state.model and state.model.supports_spillover
        if not (can_spill and traffic and is_open_to_advice(state)) or state.facts.spillover_target:
            continue
        if (traffic.throttled_requests or 0) >= _LEAST_REFUSED_A_WEEK:
            evidence = (
                f"In the last 7 days it refused {count(traffic.throttled_requests)} requests with 429, "
                f"{percent(traffic.throttled_ratio)} of all.",
                "A standard deployment in the same account would answer them at pay-as-you-go prices. "
                "Azure does not count a refused request's tokens, so what that adds to the bill is not known.",
                "Until then its true demand is not known either, and no smaller size is advised.",
            )
            summary = f"Turn on spillover for {state.label}."
            yield Advice(Action.ENABLE_SPILLOVER, summary, None, snapshot.minute, evidence, deployment_id=id_)
