"""Works out the bill: reservations are matched to deployed unit-minutes hour by hour, with nothing carried over."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from ptu_agent.accounting.billing.matching import apply_reservation
from ptu_agent.accounting.billing.reservation_terms import ReservationTerm
from ptu_agent.accounting.billing.timeline import Rates, Timeline
from ptu_domain.arrays import Floats, Ints, multiply_nonzero
from ptu_domain.periods import Period


class Match(Struct, frozen=True):
    """What one cover did, in PTU-minutes."""

    reservation: ReservationTerm
    reserved: Floats  # in each slot
    rows: Ints  # positions in the ledger of the segments that it can reach
    taken: Floats  # by each of those, in each slot
    unused: float  # NaN where deployments out of sight may have used it
    unexplained: float  # neither taken nor known to be unused


class Ledger(Struct, frozen=True):
    """Shaped (segments, slots), where a slot is a clock hour or part of one. NaN is unpriced."""

    unreserved: Floats  # PTU-minutes
    bounded: NDArray[np.bool_]  # where those may be reserved after all, and so are charged at the lowest rate
    contested: NDArray[np.bool_]  # where deployments out of sight may have had a share of the cover
    bill: Floats
    premium: Floats  # the part of the bill that the hourly rate adds to the lowest one
    matches: tuple[Match, ...]


def build_ledger(timeline: Timeline, rows: Ints, slots: Sequence[Period], rates: Rates) -> Ledger:
    starts, ends = np.array(slots).T
    whole = Period(slots[0].start, slots[-1].end)
    unreserved = timeline.minutes_in(rows, slots) * timeline.units[rows, None]
    bounded = (ends > timeline.row_known_until[rows, None]) | timeline.needs_reservation[rows, None]
    bill, contested = np.zeros_like(unreserved), np.zeros_like(bounded)
    matches = []
    for reservation in timeline.reservation_terms:
        if not reservation.period.overlaps(whole):
            continue
        minutes = np.maximum(np.minimum(ends, reservation.period.end) - np.maximum(starts, reservation.period.start), 0)
        reserved = minutes * float(reservation.facts.units)
        reached = np.flatnonzero(timeline.reached_by(reservation.reach)[rows])
        if not reservation.resolved:
            bounded[reached] |= minutes > 0
            reached = reached[:0]
        taken = apply_reservation(unreserved, reached, reserved)
        bill[reached] += multiply_nonzero(
            taken, np.nan if reservation.cost_per_unit_minute is None else reservation.cost_per_unit_minute
        )
        matches.append(_match(reservation, reserved, reached, taken, ends))
        contested[reached] |= (minutes > 0) & (not reservation.in_view)
    unreserved[unreserved < 1e-9] = 0  # what sharing leaves of a whole
    bounded &= unreserved > 0
    bill += multiply_nonzero(unreserved, np.where(bounded, rates.lowest, rates.hourly))
    # Where no reservation is sold, the hourly rate is the only one and carries no premium.
    premium = np.where(bounded, 0.0, unreserved * np.fmax(rates.hourly - rates.lowest, 0))
    return Ledger(unreserved, bounded, contested, bill, premium, tuple(matches))


def _match(reservation: ReservationTerm, reserved: Floats, rows: Ints, taken: Floats, slot_ends: Ints) -> Match:
    left = np.maximum(reserved - taken.sum(axis=0), 0)
    if not reservation.in_view:
        # What an unresolved cover may have paid for is already in the bill, at the lowest rate.
        return Match(reservation, reserved, rows, taken, np.nan, float(left.sum()) if reservation.resolved else 0)
    unused = left
    for period, share in reservation.confirmed_unused:
        unused = np.where((slot_ends > period.start) & (slot_ends <= period.end), left * share, unused)
    return Match(reservation, reserved, rows, taken, float(unused.sum()), float((left - unused).sum()))
