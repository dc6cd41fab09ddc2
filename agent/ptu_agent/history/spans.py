"""Pieces together a deployment's past sizes and models from successive listings, as providers keep no such record."""

from msgspec.structs import replace

from ptu_domain.deployment_history import Span, SpanBasis, Spans
from ptu_domain.periods import FOREVER, HOUR, Period, to_minute
from ptu_domain.resources import Deployment

_MAX_LISTING_GAP_MINUTES = HOUR  # a longer gap between two listings may hide a change
_SETUP_MINUTES = 10  # a modification this soon after creation is part of the creation


def after_sighting(spans: Spans, facts: Deployment, last_seen_minute: int, now_minute: int) -> Spans:
    """Return the spans of a deployment that is listed now, and was last listed at `last_seen_minute`."""
    created = min(to_minute(facts.created_at), now_minute) if facts.created_at else None
    modified = min(to_minute(facts.modified_at), now_minute) if facts.modified_at else now_minute
    if spans and _is_same_deployment(spans, facts):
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
    return _nonempty(*(replace(span, period=span.period.clip(Period(0, end_minute))) for span in spans))


def _nonempty(*spans: Span) -> Spans:
    return tuple(span for span in spans if span.period.minutes)
