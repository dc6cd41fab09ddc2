"""Builds the timeline from the stored facts."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

from ptu_agent.accounting.billing.confirmed_unused import with_confirmed_unused
from ptu_agent.accounting.billing.reservation_terms import ReservationTerm, build_terms, known_until
from ptu_agent.accounting.billing.span_resolver import SpanResolver
from ptu_agent.accounting.billing.timeline import Segment, Timeline
from ptu_agent.accounting.inputs import HistoryReader, MarketFactory
from ptu_domain.deployment_history import DeploymentHistory
from ptu_domain.periods import Period
from ptu_domain.policy import EstatePolicy

_CACHED_DAYS = 40  # of the usage log's cache shares: the longest window, and some to spare


class TimelineBuilder:
    """Keeps what is costly to work out from one timeline to the next."""

    def __init__(self, history: HistoryReader, policy: EstatePolicy, make_market: MarketFactory) -> None:
        self._history = history
        self._policy = policy
        self._make_market = make_market
        self._quotes = history.quotes()
        self._market = make_market(self._quotes)
        self._spans = SpanResolver(history, self._market)
        self._cache_shares = lru_cache(maxsize=_CACHED_DAYS)(self._read_cache_shares)

    def deployments(self, extent: Period) -> list[DeploymentHistory]:
        """Return each deployment that did exist, with its doubtful sizes and dates inferred from its traffic."""
        resolved = (self._spans.resolved(deployment, extent) for deployment in self._history.deployments())
        return [deployment for deployment in resolved if deployment.spans]

    def build(self, deployments: Sequence[DeploymentHistory], now_minute: int) -> Timeline:
        terms: list[ReservationTerm] = []
        limits, sightings = {}, {}
        for provider in self._market.providers:
            history, declared = self._history.reservations(provider), self._policy.declared_reservations.get(provider)
            shared, listed = self._policy.shared_subscription_ids, self._history.subscriptions(provider)
            terms += build_terms(history, declared, self._market, shared, listed, now_minute)
            limits[provider] = known_until(history, declared, now_minute)
            sightings.update(history.first_sightings)
        segments = [segment for deployment in deployments for segment in self._segments(deployment)]
        timeline = Timeline(segments, terms, limits, self._market, self._cache_shares)
        return timeline.with_reservation_terms(with_confirmed_unused(timeline, sightings))

    def update_prices(self) -> int | None:
        """Take up any new quotes. Return the first minute whose prices may have changed, or None if none has."""
        quotes = self._history.quotes()
        if quotes == self._quotes:
            return None
        changed = set(chain(*quotes.values())) ^ set(chain(*self._quotes.values()))
        self._quotes, self._market = quotes, self._make_market(quotes)
        return min((quote.effective_minute for quote in changed), default=None)

    def forget(self, changes: Sequence[Period]) -> None:
        """Drop what was worked out from traffic in these minutes."""
        if changes:
            self._cache_shares.cache_clear()
        self._spans.forget(changes)

    def _segments(self, deployment: DeploymentHistory) -> list[Segment]:
        share = self._policy.for_deployment(deployment.facts).cache_share
        share = self._policy.assumed_cache_share if share is None else share
        return [Segment(deployment.id, span, share) for span in deployment.spans if span.billed]

    def _read_cache_shares(self, day_minute: int) -> dict[int, float]:
        usage = self._history.daily_usage(day_minute)
        deployments = self._history.deployments() if usage else ()
        ids = {(one.facts.account.key, one.facts.name): one.id for one in deployments}
        return {
            id_: min(one.cached_tokens / one.input_tokens, 1.0)
            for one in usage
            if (id_ := ids.get((one.account_key, one.deployment)))
            and one.input_tokens
            and one.cached_tokens is not None
        }
