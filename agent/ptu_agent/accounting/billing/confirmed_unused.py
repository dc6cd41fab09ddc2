"""Checks a reservation's use before the agent first saw it against the provider's own figures.

Deployments that were deleted by then left no trace, so the PTUs that they used would otherwise pass for waste.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from ptu_agent.accounting.billing.ledger import build_ledger
from ptu_agent.accounting.billing.reservation_terms import ReservationTerm
from ptu_agent.accounting.billing.timeline import Timeline
from ptu_domain.arrays import Floats
from ptu_domain.periods import DAY, Period
from ptu_domain.reservation_history import FirstSighting

_TOLERANCE = 0.05  # the provider's figures are rounded, and trail by some hours


def with_confirmed_unused(timeline: Timeline, sightings: Mapping[str, FirstSighting]) -> list[ReservationTerm]:
    """The timeline's covers, each with how much of what looks unused is confirmed."""
    unused_ratios = cache(lambda period: _unused_ratios(timeline, period))
    confirmed_unused = defaultdict(list)
    for id_, sighting in sightings.items():
        for period, is_oldest, reported in _reported_unused_ratios(sighting):
            ours = unused_ratios(period).get(id_, 0)
            if ours > reported + _TOLERANCE:
                confirmed_unused[id_].append((Period(0, period.end) if is_oldest else period, reported / ours))
    return [
        replace(reservation, confirmed_unused=tuple(confirmed_unused[reservation.facts.id]))
        for reservation in timeline.reservation_terms
    ]


def _reported_unused_ratios(sighting: FirstSighting) -> Iterator[tuple[Period, bool, float]]:
    """A provider reports on several spans, such as the last 1, 7 and 30 days.

    Taking each from the next leaves the days between."""
    spans = [(0, 0.0), *sorted(sighting.reported_utilization_ratios.items())]
    for (near, near_ratio), (far, far_ratio) in pairwise(spans):
        used = (far * far_ratio - near * near_ratio) / (far - near)
        yield Period(sighting.minute - far * DAY, sighting.minute - near * DAY), far == spans[-1][0], max(0, 1 - used)


def _unused_ratios(timeline: Timeline, period: Period) -> dict[str, float]:
    """Matched by the day, which is close enough for a comparison and far quicker than by the hour."""
    rows, slots = timeline.rows_in(period), list(period.split(DAY))
    amounts: dict[str, Floats] = defaultdict(lambda: np.zeros(2))
    for match in build_ledger(timeline, rows, slots, timeline.rates(rows, slots)).matches:
        amounts[match.reservation.facts.id] += match.taken.sum(), match.reserved.sum()
    return {id_: 1 - float(taken / reserved) for id_, (taken, reserved) in amounts.items() if reserved}
