"""Works out when each listed reservation was in force, through splits, merges, refunds and exchanges.

A reservation that is split or merged is cancelled, and its successors keep its dates. So a successor is in force only
from the end of its sources. Where the provider gave no link between them, or an earlier release kept none, a successor
is known by those same dates.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, takewhile

from msgspec import Struct

from ptu_domain.commitments import Reservation, ReservationStatus
from ptu_domain.periods import FOREVER, Period, to_minute
from ptu_domain.reservation_history import ReservationHistory, Revision

_ENDED_EARLY = (ReservationStatus.CANCELLED, ReservationStatus.REPLACED)
_HANDOVER_MINUTES = 1  # a successor and its source can be dated a few seconds apart
_MAX_SUCCESSORS = 3  # of one cancellation; a split makes two


class Cover(Struct, frozen=True):
    """A period in which a reservation was in force with these facts. Its own dates narrow that further."""

    period: Period
    facts: Reservation
    origin_id: str  # the reservation that was bought, and that this one is or came from
    is_known: bool = True  # False where it may or may not have been in force
    is_end_known: bool = True  # False where it may have ended before the period does


@dataclass
class _Record:
    """What history holds on one reservation."""

    revisions: Sequence[Revision]
    source_ids: tuple[str, ...]
    latest_start: int  # it had come into being by this minute
    end: int  # FOREVER unless it was ended early

    @property
    def facts(self) -> Reservation:
        return self.revisions[0].facts


def listed_covers(history: ReservationHistory, now_minute: int) -> list[Cover]:
    """Return when each listed reservation was in force. No two covers count the same units in the same minute."""
    records = _records(history)
    purchases: dict[Hashable, list[_Record]] = defaultdict(list)
    for record in records.values():
        facts, purchase_id = record.facts, record.revisions[-1].facts.purchase_id
        purchases[purchase_id, facts.product, facts.term, facts.starts_at].append(record)
        for source_id in record.source_ids:
            # The list can show a successor before it shows the end of its source.
            if (source := records.get(source_id)) and source.end == FOREVER:
                source.end = record.latest_start
    for purchase in purchases.values():
        _link_successors(purchase)
    replaced_ids = {source_id for record in records.values() for source_id in record.source_ids}
    return [
        cover
        for id_, record in records.items()
        for cover in _covers(record, records, now_minute, has_successor=id_ in replaced_ids)
        if cover.period.minutes
    ]


def _records(history: ReservationHistory) -> dict[str, _Record]:
    revisions_by_id = defaultdict(list)
    for revision in sorted(history.revisions, key=lambda revision: revision.period):
        revisions_by_id[revision.facts.id].append(revision)
    records = {}
    for id_, revisions in revisions_by_id.items():
        first_listed = history.sightings[id_][0].minute
        latest_start = min(first_listed, _revised_minute(revisions[0].facts) or FOREVER)
        records[id_] = _Record(revisions, revisions[-1].facts.source_ids, latest_start, _end(revisions, latest_start))
    return records


def _revised_minute(facts: Reservation) -> int:
    return to_minute(facts.revised_at) if facts.revised_at else 0


def _end(revisions: Sequence[Revision], latest_start: int) -> int:
    ended = list(takewhile(lambda revision: revision.facts.status in _ENDED_EARLY, reversed(revisions)))
    if not ended:
        return FOREVER
    first = ended[-1]
    if first is revisions[0]:
        return latest_start if first.facts.revised_at else 0
    # A list can be late to show a cancellation, so the provider's own date counts even if it is before that listing.
    return min(first.period.start, _revised_minute(first.facts) or FOREVER)


def _link_successors(purchase: Sequence[_Record]) -> None:
    """Find the sources of the reservations that name none, among those with the same dates.

    It works back from the latest cancellation. The successors are those whose units add up to the cancelled ones.
    """
    linked_ids = {id_ for record in purchase for id_ in record.source_ids}
    ends = sorted({record.end for record in purchase} - {FOREVER})
    for end in reversed(ends):
        ended = sorted((record for record in purchase if record.end == end), key=lambda record: -record.facts.units)
        if linked_ids.intersection(record.facts.id for record in ended):
            continue
        candidates = sorted(
            (one for one in purchase if not one.source_ids and one.end > end <= one.latest_start + _HANDOVER_MINUTES),
            key=lambda record: record.latest_start,
        )
        largest, *others = ended
        successors = _adding_up_to(_units(ended), candidates)
        # A partial refund splits off the part to return, and cancels that in the same minute.
        if not successors and (successors := _adding_up_to(largest.facts.units - _units(others), candidates)):
            successors, ended = [*successors, *others], [largest]
        if not successors:
            # The returned part is not listed. One that has been revised since no longer shows when it began, but
            # nothing came before a purchase's first cancellation except the purchase itself.
            successors = [
                one
                for one in candidates
                if one.latest_start <= end + _HANDOVER_MINUTES or (end == ends[0] and _units([one]) < _units(ended))
            ]
        for successor in successors:
            successor.source_ids = tuple(record.facts.id for record in ended)


def _units(records: Iterable[_Record]) -> int:
    return sum(record.facts.units for record in records)


def _adding_up_to(units: int, candidates: Sequence[_Record]) -> Sequence[_Record]:
    """Return some candidates that have this many units together, preferring the earlier ones, or else none."""
    groups = (group for size in range(1, _MAX_SUCCESSORS + 1) for group in combinations(candidates, size))
    return min(
        (group for group in groups if _units(group) == units),
        key=lambda group: max(record.latest_start for record in group),
        default=(),
    )


def _covers(record: _Record, records: Mapping[str, _Record], now_minute: int, *, has_successor: bool) -> list[Cover]:
    first, origin_id = record.revisions[0], _origin_id(record, records)
    sources = [records[id_] for id_ in record.source_ids if id_ in records]
    start = max((source.end for source in sources), default=record.latest_start if record.source_ids else 0)
    covers = []
    if len(sources) < len(record.source_ids):
        # A source that was never listed covered something until then, and it is not known what.
        covers.append(Cover(Period(0, min(start, record.end)), record.facts, origin_id, is_known=False))
    for revision in record.revisions:
        facts, period = revision.facts, revision.period
        if revision is first and record.source_ids:
            period = Period(0, period.end)
        period = period.clip(Period(start, record.end))
        # An expired reservation did cover its dates. Leaving it out would price that past at the hourly rate.
        has_expired = facts.status is ReservationStatus.EXPIRED and to_minute(facts.ends_at) <= now_minute
        if facts.status is ReservationStatus.ACTIVE or has_expired:
            covers.append(Cover(period, facts, origin_id))
        elif revision is first and facts.status in (_ENDED_EARLY if has_successor else [ReservationStatus.CANCELLED]):
            # It ended before the agent first saw it. Only a successor confirms that its last revision is that end.
            covers.append(Cover(period, facts, origin_id, is_known=facts.units > 0, is_end_known=has_successor))
    last = record.revisions[-1].facts
    if any(id_ not in records for id_ in last.successor_ids):
        # Some of its units live on in a reservation that the list does not show.
        covers.append(Cover(Period(record.end, FOREVER), last, origin_id, is_known=False))
    return covers


def _origin_id(record: _Record, records: Mapping[str, _Record]) -> str:
    line = [record.facts.id]
    while (step := records.get(line[-1])) and step.source_ids and step.source_ids[0] not in line:
        line.append(step.source_ids[0])
    return line[-1]
