"""What each reservation was, and when: its scope can change, and it can be renewed, split or cancelled."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from ptu_domain.periods import FOREVER, Period, to_minute
from ptu_domain.resources import Reservation


class Revision(Struct, frozen=True):
    period: Period  # when these facts held; the reservation's own dates narrow it further
    facts: Reservation


class FirstSighting(Struct, frozen=True):
    """Azure's own figures are all that tells of deployments that came and went before then."""

    minute: int
    azure_utilization_ratios: dict[int, float]


class ReservationHistory(Struct, frozen=True):
    revisions: tuple[Revision, ...] = ()
    listed_minute: int = 0  # when a listing last showed PTU reservations
    hidden: bool = True  # the latest answer was a refusal or empty, which look alike to an identity without rights
    first_sightings: dict[str, FirstSighting] = {}


def after_listing(history: ReservationHistory, listed: Sequence[Reservation], now_minute: int) -> ReservationHistory:
    """One that has left the list stays as it was, to its end date: lost rights are likelier than a vanished term."""
    if not listed:
        return replace(history, hidden=True)
    revisions = [revision for revision in history.revisions if revision.period.end != FOREVER]
    current = {revision.facts.id: revision for revision in history.revisions if revision.period.end == FOREVER}
    regrouped = any(
        facts.state in ("Split", "Merged") and facts.id in current and current[facts.id].facts.state != facts.state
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
    sightings = {facts.id: FirstSighting(now_minute, facts.azure_utilization_ratios) for facts in listed}
    return ReservationHistory((*revisions, *current.values()), now_minute, False, sightings | history.first_sightings)


def _cover(facts: Reservation) -> tuple[object, ...]:
    state = "Succeeded" if facts.state == "Expired" else facts.state  # expiry is already in its dates
    return facts.scope, facts.units, facts.deployment_type, facts.location, state
