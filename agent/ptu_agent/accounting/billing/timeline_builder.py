"""Builds the analysis's timeline from history."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from ptu_agent.accounting.billing.confirmed_unused import crosschecked
from ptu_agent.accounting.billing.reservation_terms import known_until, reservation_terms
from ptu_agent.accounting.billing.size_inference import (
    first_busy_minute,
    implied_units,
    until_last_traffic,
    with_inferred_sizes,
)
from ptu_agent.accounting.billing.timeline import Segment, Timeline
from ptu_agent.config.deployments import policy_for
from ptu_agent.config.settings import Settings
from ptu_agent.history import kinds
from ptu_agent.history.deployments import DeploymentHistory
from ptu_agent.history.spans import Span, SpanBasis
from ptu_agent.history.store import History
from ptu_agent.providers.azure.pricing.catalogue import Catalogue
from ptu_agent.providers.azure.pricing.price_book import AzurePriceBook
from ptu_agent.providers.azure.pricing.quotes import Quote
from ptu_domain.arrays import Floats
from ptu_domain.hourly_sums import Sum
from ptu_domain.periods import DAY, HOUR, Period

_CALIBRATION_MINUTES = 3 * DAY  # enough to reach past a weekend
_DAYS_OF_SHARES = 40


class TimelineBuilder:
    """Keeps what is costly to work out from one timeline to the next."""

    def __init__(self, history: History, settings: Settings) -> None:
        self._history = history
        self._settings = settings
        self._cache_shares = lru_cache(maxsize=_DAYS_OF_SHARES)(self._read_cache_shares)
        self._quotes: list[Quote] = []
        self._book = AzurePriceBook(Catalogue(settings.models), settings.prices)
        self._settled: dict[tuple[int, Period, SpanBasis], tuple[Span, list[Span]]] = {}

    def settled(self, record: DeploymentHistory, extent: Period) -> DeploymentHistory:
        """With the doubts about its past settled from its traffic."""
        if all(span.basis == SpanBasis.OBSERVED for span in record.spans):
            return record
        parts = (part for span in record.spans for part in self._without_doubt(record, span, extent))
        return replace(record, spans=tuple(part for part in parts if part.period.minutes))

    def build(self, records: Sequence[DeploymentHistory], now_minute: int) -> Timeline:
        """`records` are settled."""
        documents, settings = self._history.documents, self._settings
        reservations = documents.get(kinds.RESERVATIONS)
        visible = {id_: bool(minute) for id_, minute in documents.get(kinds.SUBSCRIPTIONS).items()}
        timeline = Timeline(
            [segment for record in records for segment in self._segments(record)],
            reservation_terms(reservations, settings.reservations, self._book, settings.analysis, visible, now_minute),
            known_until(reservations, settings.reservations, now_minute),
            self._book,
            self._cache_shares,
        )
        return timeline.with_covers(crosschecked(timeline, reservations.first_sightings))

    def update_prices(self) -> int | None:
        """Take up the stored quotes. Returns the first minute whose prices that may have changed."""
        quotes = [quote for listing in self._history.documents.parts(kinds.QUOTES).values() for quote in listing.items]
        if quotes == self._quotes:
            return None
        changed = set(quotes) ^ set(self._quotes)
        self._quotes, self._book = quotes, AzurePriceBook(self._book.catalogue, self._settings.prices, quotes)
        return min((quote.effective_minute for quote in changed), default=None)

    def forget(self, changes: Sequence[Period]) -> None:
        """Doubts are settled from traffic, so new traffic reopens them."""
        if changes:
            self._cache_shares.cache_clear()
        self._settled = {
            key: spans
            for key, spans in self._settled.items()
            if not any(change.overlaps(Period(key[1].start, key[1].end + _CALIBRATION_MINUTES)) for change in changes)
        }

    def _segments(self, record: DeploymentHistory) -> list[Segment]:
        share = policy_for(record.facts, self._settings.deployments).cache_share
        share = self._settings.analysis.assumed_cache_share if share is None else share
        return [Segment(record.id, span, share) for span in record.spans if span.billed]

    def _without_doubt(self, record: DeploymentHistory, span: Span, extent: Period) -> list[Span]:
        if span.basis == SpanBasis.OBSERVED or (span.basis == SpanBasis.ASSUMED and not span.facts.units):
            return [span]
        key = (record.id, span.period, span.basis)
        if key not in self._settled or self._settled[key][0] != span:
            self._settled[key] = span, self._settle(record, span, extent)
        return self._settled[key][1]

    def _settle(self, record: DeploymentHistory, span: Span, extent: Period) -> list[Span]:
        if span.basis == SpanBasis.END_UNKNOWN:
            return [until_last_traffic(span, self._history.minutes.read([record.id], span.period)[:, 0])]
        held = span.period.clip(Period(extent.start or span.period.end, span.period.end))
        if span.basis == SpanBasis.START_UNKNOWN:
            span = replace(span, period=Period(self._first_traffic(record, held), span.period.end))
            held = span.period
        facts, model = span.facts, self._book.catalogue.find(span.facts.model)
        rule = model.sizes.get(facts.deployment_type) if model and facts.deployment_type else None
        if not (rule and facts.units and held.minutes):
            return [span]
        calibration = [
            implied_units(self._sums(record, period), model) / other.facts.units
            for other in record.spans
            if other.basis == SpanBasis.OBSERVED and other.facts.model == facts.model and other.facts.units
            if (period := other.period.clip(Period(held.start - DAY, held.end + _CALIBRATION_MINUTES))).minutes
        ]
        implied = implied_units(self._sums(record, held), model)
        return with_inferred_sizes(span, held.widened(HOUR), implied, np.concatenate([[], *calibration]), rule)

    def _first_traffic(self, record: DeploymentHistory, period: Period) -> int:
        busy = np.flatnonzero(self._sums(record, period)[Sum.BUSY_MINUTES]) if period.minutes else np.empty(0, int)
        if not busy.size:
            return period.end
        hour = list(period.split(HOUR))[busy[0]]
        return first_busy_minute(self._history.minutes.read([record.id], hour)[:, 0], hour)

    def _sums(self, record: DeploymentHistory, period: Period) -> Floats:
        return self._history.minutes.sums([record.id], [period.start], [period.end], period)[:, 0]

    def _read_cache_shares(self, day_minute: int) -> dict[int, float]:
        usage = self._history.documents.get(kinds.DAILY_USAGE, day_minute).items
        records = self._history.deployments.all() if usage else ()
        ids = {(record.facts.account.resource_id, record.facts.name): record.id for record in records}
        return {
            id_: min(one.cached_tokens / one.input_tokens, 1.0)
            for one in usage
            if (id_ := ids.get((one.account_resource_id, one.deployment)))
            and one.input_tokens
            and one.cached_tokens is not None
        }
