"""What each reservation was, and when: its scope can change, and it can be renewed, split or cancelled."""

from collections.abc import Sequence

from msgspec.structs import replace

from ptu_domain.commitments import Reservation, ReservationStatus
from ptu_domain.periods import FOREVER, Period, to_minute
from ptu_domain.reservation_history import FirstSighting, ReservationHistory, Revision


def after_listing(history: ReservationHistory, listed: Sequence[Reservation], now_minute: int) -> ReservationHistory:
    """One that has left the list stays as it was, to its end date: lost rights are likelier than a vanished term."""
    if not listed:
        return replace(history, hidden=True)
    revisions = [revision for revision in history.revisions if revision.period.end != FOREVER]
    current = {revision.facts.id: revision for revision in history.revisions if revision.period.end == FOREVER}
    regrouped = any(
        facts.status is ReservationStatus.REPLACED
        and facts.id in current
        and current[facts.id].facts.status is not facts.status
        for facts in listed
    )
    for facts in listed:
        revised = to_minute(facts.revised_at) if facts.revised_at else 0
        changed = revised if history.listed_minute <= revised <= now_minute else now_minute
        last = current.get(facts.id)
        if last is None:
            # The parts of a split may carry the parent's start date, and would double its cover in the past.
            is_part = regrouped and to_minute(facts.starts_at) < history.listed_minute
            start = changed if is_part else 0
        elif facts.starts_at != last.facts.starts_at:
            start = max(to_minute(facts.starts_at), last.period.start)
        elif _cover(facts) != _cover(last.facts):
            start = max(changed, last.period.start)
        else:
            start = last.period.start
        if last and start > last.period.start:
            revisions.append(replace(last, period=Period(last.period.start, start)))
        current[facts.id] = Revision(Period(start, FOREVER), facts)
    sightings = {facts.id: FirstSighting(now_minute, facts.reported_utilization_ratios) for facts in listed}
    return ReservationHistory((*revisions, *current.values()), now_minute, False, sightings | history.first_sightings)


def _cover(facts: Reservation) -> tuple[object, ...]:
    has_expired = facts.status is ReservationStatus.EXPIRED  # which its dates already say
    status = ReservationStatus.ACTIVE if has_expired else facts.status
    return facts.scope, facts.units, facts.deployment_type, facts.location, status
