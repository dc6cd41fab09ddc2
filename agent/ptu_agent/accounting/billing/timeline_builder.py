"""Builds the timeline from the stored facts."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

from ptu_agent.accounting.billing.confirmed_unused import UnusedConfirmer
from ptu_agent.accounting.billing.reservation_terms import ReservationTerm, build_terms, known_until
from ptu_agent.accounting.billing.span_resolver import SpanResolver
from ptu_agent.accounting.billing.timeline import Segment, Timeline
from ptu_agent.accounting.inputs import HistoryReader, MarketFactory
from ptu_domain.deployment_history import DeploymentHistory
from ptu_domain.periods import Period
from ptu_domain.policy import EstatePolicy

_MAX_CACHED_DAYS = 40  # days of the usage log's cache shares to keep: a little more than the longest window


class TimelineBuilder:
    """Builds timelines, reusing the market, inferred spans and logged cache shares from one to the next."""

    def __init__(self, history: HistoryReader, policy: EstatePolicy, make_market: MarketFactory) -> None:
        self._history = history
        self._policy = policy
        self._make_market = make_market
        self._quotes = history.quotes()
        self._market = make_market(self._quotes)
        self._span_resolver = SpanResolver(history, self._market)
        self._confirmer = UnusedConfirmer(policy.partly_watched_providers)
        self._cache_shares = lru_cache(maxsize=_MAX_CACHED_DAYS)(self._read_cache_shares)

    def deployments(self, extent: Period) -> list[DeploymentHistory]:
        """Return each deployment that did exist, with its unobserved sizes and dates inferred from its traffic."""
        resolved = (self._span_resolver.resolved(deployment, extent) for deployment in self._history.deployments())
        return [deployment for deployment in resolved if deployment.spans]

    def build(self, deployments: Sequence[DeploymentHistory], now_minute: int) -> Timeline:
        terms: list[ReservationTerm] = []
        known_until_by_provider, sightings = {}, {}
        for provider in self._market.providers:
            history, declared = self._history.reservations(provider), self._policy.declared_reservations.get(provider)
            shared_ids, listed_minutes = self._policy.shared_subscription_ids, self._history.subscriptions(provider)
            terms += build_terms(history, declared, self._market, shared_ids, listed_minutes, now_minute)
            known_until_by_provider[provider] = known_until(history, declared, now_minute)
            sightings.update(history.sightings)
        segments = [segment for deployment in deployments for segment in self._segments(deployment)]
        timeline = Timeline(segments, terms, known_until_by_provider, self._market, self._cache_shares)
        return self._confirmer.confirmed(timeline, sightings, Period(self._history.extent().start, now_minute))

    def update_prices(self) -> int | None:
        """Load any new quotes. Return the first minute whose prices may have changed, or None if none has."""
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
        self._span_resolver.forget(changes)

    def _segments(self, deployment: DeploymentHistory) -> list[Segment]:
        share = self._policy.for_deployment(deployment.facts).cache_share
        share = self._policy.assumed_cache_share if share is None else share
        return [Segment(deployment.id, span, share) for span in deployment.spans if span.billed]

    def _read_cache_shares(self, day_minute: int) -> dict[int, float]:
        """Return the share of input that the usage log shows as cached on one day, by deployment id."""
        usage = self._history.daily_usage(day_minute)
        deployments = self._history.deployments() if usage else ()
        ids = {(history.facts.account.key, history.facts.name): history.id for history in deployments}
        return {
            id_: min(logged.cached_tokens / logged.input_tokens, 1.0)
            for logged in usage
            if (id_ := ids.get((logged.account_key, logged.deployment)))
            and logged.input_tokens
            and logged.cached_tokens is not None
        }
