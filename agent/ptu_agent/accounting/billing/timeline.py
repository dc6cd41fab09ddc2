"""Everything but the traffic that figures depend on: what was deployed, reserved and charged, and when."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import copy

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from ptu_agent.accounting.billing.matching import Reach
from ptu_agent.accounting.billing.reservation_terms import ReservationTerm
from ptu_domain.arrays import Floats, Ints, Mask
from ptu_domain.deployment_history import Span, SpanBasis
from ptu_domain.market import Market
from ptu_domain.models import Model
from ptu_domain.offers import DeploymentType, Product, Term
from ptu_domain.periods import DAY, HOUR, Period, floor_to
from ptu_domain.resources import Account, Deployment

_UNKNOWN = (np.nan,) * 4


class Segment(Struct, frozen=True):
    """A billed span of one deployment, with any doubtful size or date inferred.

    Deployments that are filtered out have segments too, because they use up reservations.
    """

    deployment_id: int
    span: Span
    assumed_cache_share: float

    @property
    def facts(self) -> Deployment:
        return self.span.facts


class Rates(Struct, frozen=True):
    """Shaped (segments, hours), with NaN for unpriced."""

    per_token: Floats  # with the four categories as a first axis
    hourly: Floats  # per unit-minute, outside any reservation
    lowest: Floats  # per unit-minute, on the longest term


def units_per_token(model: Model | None) -> tuple[float, ...]:
    """The PTU-minutes that one token of each category takes."""
    if not (model and model.weights and model.input_tpm_per_ptu):
        return _UNKNOWN
    return tuple(weight / model.input_tpm_per_ptu for weight in model.weights)


class Timeline:
    """Segments as parallel arrays, so that a whole estate is worked through at once."""

    def __init__(
        self,
        segments: Sequence[Segment],
        reservation_terms: Sequence[ReservationTerm],
        known_until: Mapping[str, int],
        market: Market,
        logged_cache_shares: Callable[[int], Mapping[int, float]],
    ) -> None:
        self.segments = segments
        self.reservation_terms = reservation_terms
        self.known_until = known_until  # by provider: the minute from which its reservations are not known
        self.reservations_known_until = min(known_until.values())
        self.market = market
        self._logged_cache_shares = logged_cache_shares  # from a day's first minute, by deployment
        self.ids = np.array([segment.deployment_id for segment in segments], np.int64)
        self.starts, self.ends = np.array([s.span.period for s in segments], np.int64).reshape(-1, 2).T
        self.units = np.array([segment.facts.units or 0 for segment in segments], np.float64)
        self.size_assumed = np.array(
            [s.span.basis in (SpanBasis.ASSUMED, SpanBasis.START_UNKNOWN) for s in segments], bool
        )
        self._assumed_cache_shares = np.array([segment.assumed_cache_share for segment in segments], np.float64)
        kinds: dict[Hashable, tuple[int, Deployment]] = {}
        self._kind = np.array([kinds.setdefault(_kind(s.facts), (len(kinds), s.facts))[0] for s in segments], np.int64)
        self._examples = [facts for _, facts in kinds.values()]
        weights = [units_per_token(market.model(facts.account.provider, facts.model)) for facts in self._examples]
        offers = [market.offer(facts.product) if facts.product else None for facts in self._examples]
        limits = [known_until[facts.account.provider] for facts in self._examples]
        self.row_known_until: Ints = np.array(limits, np.int64)[self._kind]
        self.needs_reservation: Mask = np.array([bool(o and not o.has_hourly_rate) for o in offers], bool)[self._kind]
        self.units_per_token: Floats = np.array(weights).reshape(-1, 4).T[:, self._kind]
        self._places: dict[tuple[Account, DeploymentType | None, str | None], list[int]] = defaultdict(list)
        for row, (segment, kind) in enumerate(zip(segments, self._kind.tolist(), strict=True)):
            facts, offer = segment.facts, offers[kind]
            if facts.units and offer:
                model = facts.model if offer.is_tied_to_model else None
                self._places[facts.account, facts.deployment_type, model].append(row)
        self._reached: dict[Reach, NDArray[np.bool_]] = {}
        self._price_tables: dict[int, Floats] = {}

    def with_reservation_terms(self, reservation_terms: Sequence[ReservationTerm]) -> "Timeline":
        other = copy(self)
        other.reservation_terms = reservation_terms
        return other

    def rows_in(self, period: Period) -> Ints:
        return np.flatnonzero((self.starts < period.end) & (self.ends > period.start))

    def minutes_in(self, rows: Ints, slots: Sequence[Period]) -> Floats:
        """How long each segment existed in each slot."""
        starts, ends = np.array(slots).T
        overlap = np.minimum(self.ends[rows, None], ends) - np.maximum(self.starts[rows, None], starts)
        minutes: Floats = np.maximum(overlap, 0).astype(np.float64)
        return minutes

    def reached_by(self, reach: Reach) -> NDArray[np.bool_]:
        if reach not in self._reached:
            reached = np.zeros(len(self.segments), bool)
            reached[[row for place, rows in self._places.items() if reach.includes(*place) for row in rows]] = True
            self._reached[reach] = reached
        return self._reached[reach]

    def fallback_cache_shares(self, rows: Ints, minute: int) -> tuple[Floats, NDArray[np.bool_]]:
        """Return each row's share for hours in which the metrics give none, and whether the usage log gave it."""
        logged = self._logged_cache_shares(floor_to(minute, DAY))
        shares = np.array([logged.get(id_, np.nan) for id_ in self.ids[rows].tolist()], np.float64)
        return np.where(np.isnan(shares), self._assumed_cache_shares[rows], shares), ~np.isnan(shares)

    def rates(self, rows: Ints, slots: Sequence[Period]) -> Rates:
        """Each hour keeps the prices in force when it began."""
        tables = np.stack([self._price_table(floor_to(slot.start, HOUR)) for slot in slots], axis=-1)
        table = tables[:, self._kind[rows]]
        return Rates(table[:4] / 1e6, table[4], table[5])

    def _price_table(self, minute: int) -> Floats:
        era = bisect_right(self.market.change_minutes, minute)
        if era not in self._price_tables:
            self._price_tables[era] = (
                np.array([self._prices(facts.product, minute) for facts in self._examples]).reshape(-1, 6).T
            )
        return self._price_tables[era]

    def _prices(self, product: Product | None, minute: int) -> tuple[float, ...]:
        """The four token prices, then the cost of a unit-minute by the hour and on the longest term."""
        if product is None:
            return *_UNKNOWN, np.nan, np.nan
        tokens, unit_prices = self.market.token_price(product, minute), self.market.unit_prices(product, minute)
        terms = Term.HOURLY, self.market.offer(product).longest_term
        rates = (unit_prices[term].amount / term.minutes if term in unit_prices else np.nan for term in terms)
        return *(tokens.per_million if tokens else _UNKNOWN), *rates

    def differences(self, other: "Timeline") -> list[Period]:
        """The minutes for which the two give different figures, prices and the usage log aside."""
        mine, theirs = self._inputs(), other._inputs()
        return [
            gap
            for one, another in ((mine, theirs), (theirs, mine))
            for key, periods in one.items()
            if periods != another.get(key)
            for period in periods
            for gap in period.without(another.get(key, ()))
        ]

    def _inputs(self) -> dict[Hashable, list[Period]]:
        inputs: dict[Hashable, list[Period]] = defaultdict(list)
        for provider, minute in self.known_until.items():
            inputs["reservations known", provider].append(Period(0, minute))
        for segment, assumed in zip(self.segments, self.size_assumed.tolist(), strict=True):
            facts = segment.facts
            size = (facts.units, assumed, facts.spillover_target, segment.assumed_cache_share)
            inputs[segment.deployment_id, _kind(facts), size].append(segment.span.period)
        for reservation in self.reservation_terms:
            terms = (
                reservation.facts.units,
                reservation.cost_per_unit_minute,
                reservation.reach,
                reservation.resolved,
                reservation.in_view,
            )
            inputs[reservation.key, terms, reservation.confirmed_unused].append(reservation.period)
        return inputs


def _kind(facts: Deployment) -> Hashable:
    """All that a segment's prices, weights and billing rules depend on."""
    account = facts.account
    return account.provider, facts.model, facts.model_version, facts.deployment_type, account.location
