"""What each deployment was, and when. Azure keeps no such record, so it is pieced together from successive listings."""

from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from ptu_domain.periods import FOREVER, HOUR, Period, to_minute
from ptu_domain.resources import Deployment

# Whether these are billed is not documented. One that never came up holds no capacity, so it is taken as free.
_NOT_STARTED = frozenset({"accepted", "creating", "failed", "canceled"})
_UNWATCHED_MINUTES = HOUR  # between two listings, long enough to hide a change
_SETUP_MINUTES = 10  # a modification this soon after creation is part of the creation


class SpanBasis(StrEnum):
    OBSERVED = "observed"
    ASSUMED = "assumed"  # it existed, and its size and model may have been others
    INFERRED = "inferred"  # the analysis worked the size out from tokens and Azure's utilization
    START_UNKNOWN = "maybe_unborn"  # Azure gave no creation time
    END_UNKNOWN = "maybe_gone"  # it was deleted at some point in here


class Span(Struct, frozen=True):
    """A stretch over which a deployment had one size, type and model."""

    period: Period
    facts: Deployment
    basis: SpanBasis = SpanBasis.OBSERVED
    billed: bool = True

    @property
    def is_open(self) -> bool:
        return self.period.end == FOREVER


Spans = tuple[Span, ...]


def after_sighting(spans: Spans, facts: Deployment, last_seen_minute: int, now_minute: int) -> Spans:
    """The spans of a deployment that is listed now, and was last listed at `last_seen_minute`."""
    created = min(to_minute(facts.created_at), now_minute) if facts.created_at else None
    modified = min(to_minute(facts.modified_at), now_minute) if facts.modified_at else now_minute
    if spans and _is_same_life(spans, facts):
        return _continued(_reopened(spans), facts, last_seen_minute, modified, now_minute)
    if spans:
        reborn = max(now_minute if created is None else created, last_seen_minute)
        spans = _until(after_deletion(spans, last_seen_minute, reborn), reborn)
    start = max(created or 0, spans[-1].period.end if spans else 0)
    billed = _has_started(facts)
    if created is not None and modified - created <= _SETUP_MINUTES:
        modified = start
    past = Span(
        Period(start, modified), facts, SpanBasis.START_UNKNOWN if created is None else SpanBasis.ASSUMED, billed
    )
    return _nonempty(*spans, past, Span(Period(max(start, modified), FOREVER), facts, billed=billed))


def after_deletion(spans: Spans, last_seen_minute: int, now_minute: int) -> Spans:
    """The spans of a deployment that a successful listing no longer holds."""
    if not spans[-1].is_open:
        return spans
    last = spans[-1]
    seen = max(last_seen_minute, last.period.start)
    doubtful = replace(last, period=Period(seen, max(now_minute, seen + 1)), basis=SpanBasis.END_UNKNOWN)
    return (*_until(spans, seen), doubtful)


def _is_same_life(spans: Spans, facts: Deployment) -> bool:
    before = spans[-1].facts.created_at
    return before == facts.created_at if before and facts.created_at else spans[-1].is_open


def _reopened(spans: Spans) -> Spans:
    """A deployment that comes back with its old creation time was never deleted: only hidden by missing rights."""
    if spans[-1].is_open:
        return spans
    return (*spans[:-1], replace(spans[-1], period=Period(spans[-1].period.start, FOREVER), basis=SpanBasis.OBSERVED))


def _continued(spans: Spans, facts: Deployment, last_seen_minute: int, modified: int, now_minute: int) -> Spans:
    last = spans[-1]
    billed = last.billed or _has_started(facts)
    seen = min(max(last_seen_minute, last.period.start), now_minute)
    was_unwatched = modified - seen > _UNWATCHED_MINUTES
    if _billing(facts) == _billing(last.facts) and billed == last.billed and not was_unwatched:
        return (*spans[:-1], replace(last, facts=facts))
    changed = modified if modified >= seen else now_minute
    between = replace(last, period=Period(seen, changed), basis=SpanBasis.ASSUMED)
    before = (*_until(spans, seen), between) if was_unwatched else _until(spans, changed)
    return _nonempty(*before, Span(Period(changed, FOREVER), facts, billed=billed))


def _has_started(facts: Deployment) -> bool:
    return facts.state.lower() not in _NOT_STARTED or bool(facts.allocated_units)


def _billing(facts: Deployment) -> tuple[object, ...]:
    return facts.sku, facts.units, facts.model, facts.model_version, facts.spillover_target


def _until(spans: Spans, end_minute: int) -> Spans:
    return _nonempty(*(replace(span, period=span.period.clip(Period(0, end_minute))) for span in spans))


def _nonempty(*spans: Span) -> Spans:
    return tuple(span for span in spans if span.period.minutes)
