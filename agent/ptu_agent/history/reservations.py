"""Pieces together each reservation's past from successive listings."""

from collections.abc import Sequence

from msgspec.structs import replace

from ptu_domain.commitments import Reservation, ReservationStatus
from ptu_domain.periods import FOREVER, Period, to_minute
from ptu_domain.reservation_history import FirstSighting, ReservationHistory, Revision


def after_listing(history: ReservationHistory, listed: Sequence[Reservation], now_minute: int) -> ReservationHistory:
    """Return the history with a new listing added. A change to what a reservation covers starts a new revision.

    A reservation that has left the list stays as it was until its end date, because it is more likely that the agent
    has lost the right to see it than that it has gone.
    """
    if not listed:
        return replace(history, hidden=True)
    revisions = [revision for revision in history.revisions if revision.period.end != FOREVER]
    current = {revision.facts.id: revision for revision in history.revisions if revision.period.end == FOREVER}
    was_split_or_merged = any(
        facts.status is ReservationStatus.REPLACED
        and facts.id in current
        and current[facts.id].facts.status is not facts.status
        for facts in listed
    )
    for facts in listed:
        revised_minute = to_minute(facts.revised_at) if facts.revised_at else 0
        changed_minute = revised_minute if history.listed_minute <= revised_minute <= now_minute else now_minute
        last = current.get(facts.id)
        if last is None:
            # The parts of a split may carry the parent's start date, and would count twice in the past.
            is_part = was_split_or_merged and to_minute(facts.starts_at) < history.listed_minute
            start = changed_minute if is_part else 0
        elif facts.starts_at != last.facts.starts_at:
            start = max(to_minute(facts.starts_at), last.period.start)
        elif _what_it_covers(facts) != _what_it_covers(last.facts):
            start = max(changed_minute, last.period.start)
        else:
            start = last.period.start
        if last and start > last.period.start:
            revisions.append(replace(last, period=Period(last.period.start, start)))
        current[facts.id] = Revision(Period(start, FOREVER), facts)
    sightings = {facts.id: FirstSighting(now_minute, facts.reported_utilization_ratios) for facts in listed}
    return ReservationHistory((*revisions, *current.values()), now_minute, False, sightings | history.first_sightings)


def _what_it_covers(facts: Reservation) -> tuple[object, ...]:
    has_expired = facts.status is ReservationStatus.EXPIRED  # which its dates already say
    status = ReservationStatus.ACTIVE if has_expired else facts.status
    return facts.scope, facts.units, facts.deployment_type, facts.location, status
