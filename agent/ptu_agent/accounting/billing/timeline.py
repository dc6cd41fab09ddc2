"""Everything but the traffic that figures depend on: what was deployed, reserved and charged, and when."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import copy

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from ptu_agent.accounting.billing.reservation_terms import Reach, ReservationTerm
from ptu_agent.history.spans import Span, SpanBasis
from ptu_agent.providers.azure.pricing.catalogue import Model
from ptu_agent.providers.azure.pricing.price_book import AzurePriceBook
from ptu_domain.arrays import Floats, Ints
from ptu_domain.periods import DAY, HOUR, YEAR, Period, floor_to
from ptu_domain.prices import TokenPrice
from ptu_domain.resources import Account, Deployment, DeploymentType, Term

_UNKNOWN = (np.nan,) * 4


class Segment(Struct, frozen=True):
    """A billed span of one deployment, with its doubts settled. Filtered-out ones use reservations too."""

    deployment_id: int
    span: Span
    assumed_cache_share: float

    @property
    def facts(self) -> Deployment:
        return self.span.facts


class Rates(Struct, frozen=True):
    """Shaped (segments, hours), with NaN for unpriced."""

    per_token: Floats  # with the four categories as a first axis
    hourly: Floats  # this and the next are per PTU-minute
    yearly: Floats


def token_price(book: AzurePriceBook, facts: Deployment, at_minute: int) -> TokenPrice | None:
    if facts.deployment_type is None:
        return None
    return book.tokens(facts.model, facts.model_version, facts.deployment_type, facts.account.location, at_minute)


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
        covers: Sequence[ReservationTerm],
        reservations_known_until: int,
        book: AzurePriceBook,
        logged_cache_shares: Callable[[int], Mapping[int, float]],
    ) -> None:
        self.segments = segments
        self.covers = covers
        self.reservations_known_until = reservations_known_until
        self.book = book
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
        weights = [units_per_token(book.catalogue.find(facts.model)) for facts in self._examples]
        self.units_per_token: Floats = np.array(weights).reshape(-1, 4).T[:, self._kind]
        self._places: dict[tuple[Account, DeploymentType | None], list[int]] = defaultdict(list)
        for row, segment in enumerate(segments):
            if segment.facts.units:
                self._places[segment.facts.account, segment.facts.deployment_type].append(row)
        self._reached: dict[Reach, NDArray[np.bool_]] = {}
        self._price_tables: dict[int, Floats] = {}

    def with_covers(self, covers: Sequence[ReservationTerm]) -> "Timeline":
        other = copy(self)
        other.covers = covers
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
        """For hours in which Azure's metrics give none: each row's share, and whether the usage log measured it."""
        logged = self._logged_cache_shares(floor_to(minute, DAY))
        shares = np.array([logged.get(id_, np.nan) for id_ in self.ids[rows].tolist()], np.float64)
        return np.where(np.isnan(shares), self._assumed_cache_shares[rows], shares), ~np.isnan(shares)

    def rates(self, rows: Ints, slots: Sequence[Period]) -> Rates:
        """Each hour keeps the prices in force when it began."""
        tables = np.stack([self._price_table(floor_to(slot.start, HOUR)) for slot in slots], axis=-1)
        table = tables[:, self._kind[rows]]
        return Rates(table[:4] / 1e6, table[4] / HOUR, table[5] / YEAR)

    def _price_table(self, minute: int) -> Floats:
        era = bisect_right(self.book.change_minutes, minute)
        if era not in self._price_tables:
            self._price_tables[era] = (
                np.array([self._prices(facts, minute) for facts in self._examples]).reshape(-1, 6).T
            )
        return self._price_tables[era]

    def _prices(self, facts: Deployment, minute: int) -> tuple[float, ...]:
        tokens = token_price(self.book, facts, minute)
        kind, location = facts.deployment_type, facts.account.location
        ptus = [kind and self.book.ptu(kind, location, term, minute) for term in (Term.HOURLY, Term.YEAR)]
        return *(tokens.per_million if tokens else _UNKNOWN), *(price.amount if price else np.nan for price in ptus)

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
        inputs["reservations known"].append(Period(0, self.reservations_known_until))
        for segment, assumed in zip(self.segments, self.size_assumed.tolist(), strict=True):
            facts = segment.facts
            size = (facts.units, assumed, facts.spillover_target, segment.assumed_cache_share)
            inputs[segment.deployment_id, _kind(facts), size].append(segment.span.period)
        for cover in self.covers:
            terms = (cover.facts.units, cover.cost_per_unit_minute, cover.reach, cover.resolved, cover.in_view)
            inputs[cover.key, terms, cover.confirmed_unused].append(cover.period)
        return inputs


def _kind(facts: Deployment) -> Hashable:
    """All that prices and weights depend on."""
    return facts.model, facts.model_version, facts.deployment_type, facts.account.location
