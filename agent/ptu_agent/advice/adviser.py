"""Works out the advice for a whole estate. docs/advice.md gives the rules."""

from collections.abc import Iterator
from typing import NamedTuple

from ptu_agent.accounting.billing.timeline import Timeline
from ptu_agent.accounting.snapshot import Snapshot
from ptu_agent.accounting.usage.demand import DemandReader, LoadSeries
from ptu_agent.advice.eligibility import WorkloadReader, can_be_advised
from ptu_agent.advice.items import ItemBuilder
from ptu_agent.advice.planner import plan_pool
from ptu_agent.advice.pools import find_pools
from ptu_domain.advice import Action, Advice, SizeDetails, SpilloverDetails
from ptu_domain.policy import EstatePolicy

_MIN_REFUSED_REQUESTS_PER_WEEK = 10


class Judgement(NamedTuple):
    items: tuple[Advice, ...]  # largest saving first
    judged_ids: frozenset[int]  # of deployments. For any other, no advice does not mean that nothing should change


def advise(snapshot: Snapshot, timeline: Timeline, load_series: LoadSeries, policy: EstatePolicy) -> Judgement:
    """Return the advice. The snapshot must have the standard windows."""
    reader = WorkloadReader(snapshot, DemandReader(snapshot, load_series), policy.peak_percentile)
    advice = list(_spillover_advice(snapshot))
    judged_ids: set[int] = set()
    for pool in find_pools(snapshot, timeline, policy.shared_subscription_ids):
        workloads = list(reader.workloads(pool))
        steps = plan_pool(pool, workloads, snapshot.minute)
        advice += ItemBuilder(snapshot, pool, steps, policy.peak_percentile).items()
        # Otherwise it is not known what should be reserved or renewed.
        if pool.reservations_known and pool.has_baseline:
            judged_ids.update(state.id for workload in workloads for state in workload.states)
        judged_ids.update(state.id for state in pool.members if reader.is_best_left_standard(state, pool))
    resizes = [item for item in advice if isinstance(item.details, SizeDetails)]
    judged_ids.update(id_ for item in resizes for id_ in (item.deployment_id, item.merged_deployment_id) if id_)
    return Judgement(tuple(sorted(advice, key=lambda item: item.rank)), frozenset(judged_ids))


def unjudged_labels(snapshot: Snapshot, judged_ids: frozenset[int]) -> tuple[str, ...]:
    """Return the deployments that could need a change, but were not judged or have gone stale since."""
    return tuple(
        state.label
        for state in snapshot.deployments.values()
        if state.billed
        and not (state.deleted or state.policy.standby)
        and (state.facts.provisioned or state.facts.deployment_type)
        and (state.id not in judged_ids or state.is_stale)
    )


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
