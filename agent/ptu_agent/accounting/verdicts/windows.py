"""Cuts a window into pieces that recur from one poll to the next, and turns their total into figures."""

from collections import Counter
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from ptu_agent.accounting.billing.timeline import Timeline
from ptu_agent.accounting.figures import WindowFigures
from ptu_agent.accounting.snapshot import DeploymentState
from ptu_agent.accounting.usage.tally import Tally
from ptu_agent.accounting.verdicts.deployments import figures_for
from ptu_agent.accounting.verdicts.totals import reservation_figures, totals
from ptu_domain.arrays import Floats
from ptu_domain.periods import DAY, HOUR, Period, ceil_to, floor_to


def pieces(period: Period) -> list[Period]:
    """Whole days in the middle. The part-hours at the ends, and the hour that polls still revise, stand alone."""
    last_hour = floor_to(period.end, HOUR)
    cuts = {
        ceil_to(period.start, HOUR),
        last_hour - HOUR,
        last_hour,
        *range(ceil_to(period.start, DAY), period.end, DAY),
    }
    edges = [period.start, *sorted(cut for cut in cuts if period.start < cut < period.end), period.end]
    return [Period(*pair) for pair in pairwise(edges)] if period.minutes else []


def window_figures(
    timeline: Timeline,
    tally: Tally,
    period: Period,
    history_start: int,
    states: Mapping[int, DeploymentState],
    ceiling: float,
) -> WindowFigures:
    rows = timeline.rows_in(period)
    existing = np.bincount(timeline.ids[rows], timeline.minutes_in(rows, [period])[:, 0], len(tally.deployments))
    names = {(state.facts.account, state.facts.name) for state in states.values()}
    deployments = {}
    for id_, state in states.items():
        if minutes := int(existing[id_]):
            target = state.facts.spillover_target
            sees_spillover_target = target is None or (state.facts.account, target) in names
            amounts = tally.deployments[id_].tolist()
            deployments[id_] = figures_for(
                amounts, minutes, state.policy, ceiling, sees_spillover_target=sees_spillover_target
            )
    by_id: dict[str, Floats] = {}
    for (reservation_id, _), term in tally.reservations.items():
        by_id[reservation_id] = by_id.get(reservation_id, 0) + term
    before_history: Counter[str] = Counter()
    for reservation in timeline.reservation_terms:
        before_history[reservation.facts.id] += (
            reservation.facts.units * reservation.period.clip(Period(period.start, history_start)).minutes
        )
    reservations = {id_: reservation_figures(amounts.tolist(), before_history[id_]) for id_, amounts in by_id.items()}
    is_known = timeline.reservations_known_until >= period.end
    fleet = totals(deployments.values(), reservations.values() if is_known else None)
    return WindowFigures(period, deployments, reservations, fleet)
