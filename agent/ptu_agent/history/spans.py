"""Pieces together a deployment's past sizes and models from successive listings, as providers keep no such record."""

from msgspec.structs import replace

from ptu_domain.deployment_history import Span, SpanBasis, Spans, spans_within
from ptu_domain.moves import with_account, with_move
from ptu_domain.periods import FOREVER, HOUR, Period, to_minute
from ptu_domain.resources import Deployment

_MAX_LISTING_GAP_MINUTES = HOUR  # a longer gap between two listings may hide a change
_SETUP_MINUTES = 10  # a modification this soon after creation is part of the creation


def after_sighting(spans: Spans, facts: Deployment, last_seen_minute: int, now_minute: int) -> Spans:
    """Return the spans of a deployment that is listed now, and was last listed at `last_seen_minute`."""
    created = min(to_minute(facts.created_at), now_minute) if facts.created_at else None
    modified = min(to_minute(facts.modified_at), now_minute) if facts.modified_at else now_minute
    if spans and _is_same_deployment(spans, facts):
        if spans[-1].basis is SpanBasis.SUSPENDED:
            return _resumed(spans, facts, now_minute)
        return _continued(_reopened(spans), facts, last_seen_minute, modified, now_minute)
    if spans:
        recreated = max(now_minute if created is None else created, last_seen_minute)
        spans = _until(after_deletion(spans, last_seen_minute, recreated), recreated)
    start = max(created or 0, spans[-1].period.end if spans else 0)
    billed = facts.has_started
    if created is not None and modified - created <= _SETUP_MINUTES:
        modified = start
    past = Span(
        Period(start, modified), facts, SpanBasis.START_UNKNOWN if created is None else SpanBasis.ASSUMED, billed
    )
    return _nonempty(*spans, past, Span(Period(max(start, modified), FOREVER), facts, billed=billed))


def after_deletion(spans: Spans, last_seen_minute: int, now_minute: int) -> Spans:
    """Return the spans of a deployment that a successful listing no longer holds."""
    if not spans[-1].is_open:
        return spans
    last = spans[-1]
    seen = max(last_seen_minute, last.period.start)
    end_unknown = replace(last, period=Period(seen, max(now_minute, seen + 1)), basis=SpanBasis.END_UNKNOWN)
    return (*_until(spans, seen), end_unknown)


def after_suspension(spans: Spans, last_seen_minute: int, now_minute: int) -> Spans:
    """Return the spans of a deployment whose subscription is disabled. They end as at a deletion, but may resume."""
    *earlier, last = after_deletion(spans, last_seen_minute, now_minute)
    return *earlier, replace(last, basis=SpanBasis.SUSPENDED)


def after_absence(facts: Deployment, absent_minute: int, now_minute: int) -> Spans:
    """Return the spans of a deployment that is listed for the first time, and was missing at `absent_minute`.

    If it already existed then, its subscription was disabled or its account was elsewhere. Only its traffic can say
    until when it had run, and when it began again.
    """
    created = to_minute(facts.created_at) if facts.created_at else now_minute
    if absent_minute - created <= _MAX_LISTING_GAP_MINUTES:
        return after_sighting((), facts, 0, now_minute)
    earlier = Span(Period(created, absent_minute), facts, SpanBasis.SUSPENDED, facts.has_started)
    return _resumed((earlier,), facts, now_minute)


def after_move(spans: Spans, facts: Deployment, last_seen_minute: int, now_minute: int) -> Spans:
    """Return the spans of a deployment that is listed now in another account than at `last_seen_minute`."""
    origin = spans[-1].facts.account
    spans = after_sighting(spans, replace(facts, account=origin), last_seen_minute, now_minute)
    spans = with_account(spans, Period(now_minute, FOREVER), facts.account)
    return with_move(spans, origin, Period(min(last_seen_minute, now_minute), now_minute))


def _resumed(spans: Spans, facts: Deployment, now_minute: int) -> Spans:
    """Its subscription has been enabled again. Only its traffic can say when."""
    stopped, billed = spans[-1].period.end, spans[-1].billed or facts.has_started
    since_stopped = Span(Period(stopped, now_minute), facts, SpanBasis.START_UNKNOWN, billed)
    return _nonempty(*spans, since_stopped, Span(Period(max(stopped, now_minute), FOREVER), facts, billed=billed))


def _is_same_deployment(spans: Spans, facts: Deployment) -> bool:
    """Return False if it was deleted, and another was created under the same name."""
    before = spans[-1].facts.created_at
    return before == facts.created_at if before and facts.created_at else spans[-1].is_open


def _reopened(spans: Spans) -> Spans:
    """Undo a deletion. A deployment that comes back with its old creation time was only hidden by missing rights."""
    if spans[-1].is_open:
        return spans
    return (*spans[:-1], replace(spans[-1], period=Period(spans[-1].period.start, FOREVER), basis=SpanBasis.OBSERVED))


def _continued(spans: Spans, facts: Deployment, last_seen_minute: int, modified: int, now_minute: int) -> Spans:
    last = spans[-1]
    billed = last.billed or facts.has_started
    seen = min(max(last_seen_minute, last.period.start), now_minute)
    was_unwatched = modified - seen > _MAX_LISTING_GAP_MINUTES
    if _billing(facts) == _billing(last.facts) and billed == last.billed and not was_unwatched:
        return (*spans[:-1], replace(last, facts=facts))
    changed = modified if modified >= seen else now_minute
    between = replace(last, period=Period(seen, changed), basis=SpanBasis.ASSUMED)
    before = (*_until(spans, seen), between) if was_unwatched else _until(spans, changed)
    return _nonempty(*before, Span(Period(changed, FOREVER), facts, billed=billed))


def _billing(facts: Deployment) -> tuple[object, ...]:
    return facts.sku, facts.units, facts.model, facts.model_version, facts.spillover_target


def _until(spans: Spans, end_minute: int) -> Spans:
    return spans_within(spans, Period(0, end_minute))


def _nonempty(*spans: Span) -> Spans:
    return tuple(span for span in spans if span.period.minutes)
