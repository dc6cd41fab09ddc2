"""Pieces together each reservation's past from successive listings."""

from collections.abc import Sequence

from msgspec.structs import replace

from ptu_domain.commitments import Reservation, ReservationStatus
from ptu_domain.periods import DAY, FOREVER, HOUR, Period, to_minute
from ptu_domain.reservation_history import ReservationHistory, Revision, Sighting

_MAX_UNREPORTED_MINUTES = 3 * HOUR  # listings drift, and so short a gap between two days' figures needs no longer one


def after_listing(history: ReservationHistory, listed: Sequence[Reservation], now_minute: int) -> ReservationHistory:
    """Return the history with a new listing added. A change to what a reservation covers starts a new revision.

    A reservation that has left the list keeps its revisions, because the agent may only have lost the right to see it.
    """
    if not listed:
        return replace(history, hidden=True)
    revisions = [revision for revision in history.revisions if revision.period.end != FOREVER]
    current = {revision.facts.id: revision for revision in history.revisions if revision.period.end == FOREVER}
    last_listed = {id_: history.missing_since.get(id_, history.listed_minute) for id_ in current}
    sightings = dict(history.sightings)
    for facts in listed:
        start = 0
        if last := current.get(facts.id):
            start = max(last.period.start, _change_minute(last.facts, facts, last_listed.pop(facts.id), now_minute))
            if start > last.period.start:
                revisions.append(replace(last, period=Period(last.period.start, start)))
        current[facts.id] = Revision(Period(start, FOREVER), _with_known_renewal(facts, last))
        sightings[facts.id] = _with_sighting(sightings.get(facts.id, ()), facts, now_minute)
    return ReservationHistory(
        (*revisions, *current.values()), now_minute, hidden=False, sightings=sightings, missing_since=last_listed
    )


def _change_minute(before: Reservation, after: Reservation, last_listed_minute: int, now_minute: int) -> int:
    """Return when the reservation changed what it covers, or 0 if it has not."""
    if after.starts_at != before.starts_at:
        return to_minute(after.starts_at)
    if _what_it_covers(after) == _what_it_covers(before):
        return 0
    if after.units != before.units and to_minute(before.ends_at) <= now_minute < to_minute(after.ends_at):
        return to_minute(before.ends_at)  # It has renewed under the same id, at another quantity.
    revised_minute = to_minute(after.revised_at) if after.revised_at else 0
    return revised_minute if last_listed_minute <= revised_minute <= now_minute else now_minute


def _what_it_covers(facts: Reservation) -> tuple[object, ...]:
    has_expired = facts.status is ReservationStatus.EXPIRED  # which its dates already say
    status = ReservationStatus.ACTIVE if has_expired else facts.status
    return facts.scope, facts.units, facts.deployment_type, facts.location, status


def _with_known_renewal(facts: Reservation, last: Revision | None) -> Reservation:
    """Keep the renewal that was last read for this term, if this listing could not read it."""
    if facts.renews and not facts.renewal and last and last.facts.ends_at == facts.ends_at:
        return replace(facts, renewal=last.facts.renewal)
    return facts


def _with_sighting(sightings: tuple[Sighting, ...], facts: Reservation, now_minute: int) -> tuple[Sighting, ...]:
    """Add the provider's utilization figures. They replace those from earlier in the day, other than the very first.

    A figure that looks further back is kept only while the shorter ones do not reach the sighting before.
    """
    ratios = facts.reported_utilization_ratios if facts.status is ReservationStatus.ACTIVE else {}
    if sightings and not ratios:
        return sightings
    if len(sightings) > 1 and sightings[-1].minute // DAY == now_minute // DAY:
        sightings = sightings[:-1]
    reported_until = sightings[-1].minute if sightings and sightings[-1].reported_utilization_ratios else 0
    needed = {}
    for days, ratio in sorted(ratios.items()):
        needed[days] = ratio
        if now_minute - days * DAY <= reported_until + _MAX_UNREPORTED_MINUTES:
            break
    return (*sightings, Sighting(now_minute, needed))
