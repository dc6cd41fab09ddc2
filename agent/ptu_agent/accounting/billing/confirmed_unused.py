"""Checks a reservation's use before the agent first saw it against the provider's own figures.

Deployments that were deleted before then are not in history, so the ledger would count the PTUs that they used as
waste. Where the ledger finds clearly more of a reservation unused than the provider reported, only the provider's share
counts as unused. The rest counts as unexplained.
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

_UNUSED_RATIO_TOLERANCE = 0.05  # the provider's figures are rounded, and lag by some hours


def with_confirmed_unused(timeline: Timeline, sightings: Mapping[str, FirstSighting]) -> list[ReservationTerm]:
    """Return the timeline's reservation terms, with `confirmed_unused` filled in from the provider's figures."""
    unused_ratios = cache(lambda period: _ledger_unused_ratios(timeline, period))
    confirmed_unused = defaultdict(list)
    for id_, sighting in sightings.items():
        for period, is_oldest, reported_ratio in _reported_unused_ratios(sighting):
            ledger_ratio = unused_ratios(period).get(id_, 0)
            if ledger_ratio > reported_ratio + _UNUSED_RATIO_TOLERANCE:
                # The provider reports nothing further back, so its oldest figure is applied to all earlier time.
                applies_to = Period(0, period.end) if is_oldest else period
                confirmed_unused[id_].append((applies_to, reported_ratio / ledger_ratio))
    return [
        replace(reservation, confirmed_unused=tuple(confirmed_unused[reservation.facts.id]))
        for reservation in timeline.reservation_terms
    ]


def _reported_unused_ratios(sighting: FirstSighting) -> Iterator[tuple[Period, bool, float]]:
    """Yield periods from the newest, each with whether it is the oldest and the unused ratio reported for it.

    A provider reports utilization over overlapping periods, such as the last 1, 7 and 30 days. Subtracting each from
    the next longer one gives the utilization of the days between them.
    """
    lookbacks = [(0, 0.0), *sorted(sighting.reported_utilization_ratios.items())]
    for (shorter_days, shorter_ratio), (longer_days, longer_ratio) in pairwise(lookbacks):
        used_ratio = (longer_days * longer_ratio - shorter_days * shorter_ratio) / (longer_days - shorter_days)
        period = Period(sighting.minute - longer_days * DAY, sighting.minute - shorter_days * DAY)
        is_oldest = longer_days == lookbacks[-1][0]
        yield period, is_oldest, max(0, 1 - used_ratio)


def _ledger_unused_ratios(timeline: Timeline, period: Period) -> dict[str, float]:
    """Return the share of each reservation that the ledger finds unused in `period`, by id.

    Matching is by the day, which is close enough for this comparison and much faster than by the hour.
    """
    rows, slots = timeline.rows_in(period), list(period.split(DAY))
    amounts: dict[str, Floats] = defaultdict(lambda: np.zeros(2))
    for match in build_ledger(timeline, rows, slots, timeline.rates(rows, slots)).matches:
        amounts[match.reservation.facts.id] += match.taken.sum(), match.reserved.sum()
    return {id_: 1 - float(taken / reserved) for id_, (taken, reserved) in amounts.items() if reserved}
