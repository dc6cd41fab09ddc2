"""Works out the advice for a whole estate. docs/advice.md gives the rules."""

from collections.abc import Iterator

from ptu_agent.accounting.billing.timeline import Timeline
from ptu_agent.accounting.snapshot import Snapshot
from ptu_agent.accounting.usage.demand import DemandReader, LoadSeries
from ptu_agent.advice.eligibility import WorkloadReader, can_be_advised
from ptu_agent.advice.items import ItemBuilder
from ptu_agent.advice.planner import plan_pool
from ptu_agent.advice.pools import find_pools
from ptu_domain.advice import Action, Advice, SpilloverDetails
from ptu_domain.policy import EstatePolicy

_MIN_REFUSED_REQUESTS_PER_WEEK = 10


def advise(snapshot: Snapshot, timeline: Timeline, load_series: LoadSeries, policy: EstatePolicy) -> tuple[Advice, ...]:
    """Return the advice, largest saving first. The snapshot must have the standard windows."""
    reader = WorkloadReader(snapshot, DemandReader(snapshot, load_series), policy.peak_percentile)
    advice = list(_spillover_advice(snapshot))
    for pool in find_pools(snapshot, timeline, policy.shared_subscription_ids):
        steps = plan_pool(pool, list(reader.workloads(pool)), snapshot.minute)
        advice += ItemBuilder(snapshot, pool, steps, policy.peak_percentile).items()
    return tuple(sorted(advice, key=lambda item: item.rank))


def _spillover_advice(snapshot: Snapshot) -> Iterator[Advice]:
    """Yield advice to turn on spillover for each deployment that could use it and has been refusing requests."""
    for id_, figures in snapshot.windows["7d"].deployments.items():
        state, traffic = snapshot.deployments[id_], figures.traffic
        could_turn_on = state.facts.provisioned and state.can_spill and not state.has_spillover
        if not (could_turn_on and traffic and can_be_advised(state)):
            continue
        if (refused := traffic.throttled_requests or 0) >= _MIN_REFUSED_REQUESTS_PER_WEEK:
            yield Advice(
                action=Action.ENABLE_SPILLOVER,
                details=SpilloverDetails(
                    deployment=state.label, refused_requests=refused, refused_ratio=traffic.throttled_ratio
                ),
                monthly_saving=None,
                starts_minute=snapshot.minute,
                deployment_id=id_,
            )
