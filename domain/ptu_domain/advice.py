"""An item of advice, as facts. `views/text/advice.py` puts it into words. Money is for 30 days.

Advice is stored for hours and shown beside later snapshots, so it holds its own copy of every name that it shows.
"""

from enum import StrEnum, auto
from typing import Literal

from msgspec import Struct

from ptu_domain.commitments import Reservation, Scope
from ptu_domain.offers import DeploymentType, Term
from ptu_domain.prices import PriceSource


class Action(StrEnum):
    RESIZE = "resize"
    BUY_RESERVATION = "buy_reservation"
    DECIDE = "decide"  # the owner must decide on hourly PTUs that lack the evidence to be sized
    RENEW_RESERVATION = "renew_reservation"
    SHRINK_RESERVATION = "shrink_reservation"
    LET_RESERVATION_LAPSE = "let_reservation_lapse"
    RESCOPE_RESERVATION = "rescope_reservation"
    MOVE_TO_PTU = "move_to_ptu"
    MOVE_TO_STANDARD = "move_to_standard"
    MERGE = "merge"
    ENABLE_SPILLOVER = "enable_spillover"
    OFFSET = "offset"  # needs no action: from its date, earlier advice saves this much more or less


class NoteKind(StrEnum):
    TOKEN_PRICE = auto()
    CACHE_SHARE_LOGGED = auto()
    CACHE_SHARE_ASSUMED = auto()
    LITTLE_CACHING = auto()
    DEMAND_MAY_BE_HIGHER = auto()
    READINGS_DISAGREE = auto()


class Note(Struct, frozen=True):
    """Something that a deployment's figures depend on. Each kind fills only the fields that it needs."""

    kind: NoteKind
    deployment: str = ""
    cache_share: float | None = None
    source: PriceSource | None = None


class DemandEvidence(Struct, frozen=True, kw_only=True):
    weeks: int
    fitted_weeks: int
    mean_units: float
    percentile: float
    percentile_units: float
    peak_units: float
    is_sized_to_peak: bool  # the size must hold the percentile, even if a smaller one costs less
    is_latency_critical: bool
    accepted_premium: float


class GrowthLimit(Struct, frozen=True, kw_only=True):
    """The quota or capacity that a larger deployment needs, and how much of it is left."""

    kind: Literal["quota", "capacity"]
    location: str
    needed_units: int
    left_units: float | None  # None where the provider has not said
    follows_other_advice: bool  # earlier items use it too, and `left_units` is what remains after them

    @property
    def is_too_small(self) -> bool:
        return self.left_units is not None and self.left_units < self.needed_units


class SizeDetails(Struct, frozen=True, kw_only=True, tag=True):
    deployment: str
    merged_deployment: str | None
    units_before: int
    until_minute: int | None  # when later advice undoes this growth
    waits_for: str | None  # the name of the reservation whose end it waits for
    reservations_known: bool
    demand: DemandEvidence | None  # None for an idle deployment
    token_cost_before: float
    token_cost_after: float
    paid_units: float  # the units that it adds to the bill; negative if it takes some off
    paid_unit_cost: float  # the cost of each paid unit
    free_units: float  # the units that it adds under reservations that are paid for anyway
    # The saving compared with reserving the units that it gives up. None unless reserving them would also save money.
    saving_against_reserving: float | None
    limits: tuple[GrowthLimit, ...]
    notes: tuple[Note, ...]


class ReservationDetails(Struct, frozen=True, kw_only=True, tag=True):
    reservation: Reservation | None  # as it is today. For a purchase, the one whose end it waits for
    hourly_unit_cost: float | None  # None where there is no hourly rate
    term_unit_cost: float | None  # this and the next are None where the term stays as it is
    price_source: PriceSource | None
    newly_covered_units: float  # hourly units that a wider scope would cover
    unused_units: float | None  # unused today; None unless the advice reduces the reservation
    can_exchange: bool
    resized_deployments: tuple[str, ...]  # the quantity assumes that these are resized as advised
    unjudged_units: int  # kept reserved for deployments that get no advice
    retiring_units: int  # moved off a yearly term, because their model retires during it
    is_year_unproven: bool  # the term stays yearly only because the owner has set it to renew
    term_review_days: int  # how long before a yearly renewal it is checked against model retirements


class UndecidedDetails(Struct, frozen=True, kw_only=True, tag=True):
    deployments: tuple[str, ...]
    units: int
    cost_per_day: float
    reservation_cost: float  # for one month
    days_to_pay_off: int


class OffsetDetails(Struct, frozen=True, tag=True):
    reservation_name: str


class SpilloverDetails(Struct, frozen=True, tag=True):
    deployment: str
    refused_requests: float  # in the last 7 days
    refused_ratio: float | None


Details = SizeDetails | ReservationDetails | UndecidedDetails | OffsetDetails | SpilloverDetails


class Prerequisite(Struct, frozen=True):
    """Another change that an item's saving depends on."""

    action: Action  # RESIZE stands for any change of a deployment's size
    name: str  # of the deployment or the reservation
    units: int


class Condition(Struct, frozen=True, kw_only=True):
    """What else must be done for an item to save what it says."""

    saving_alone: float | None  # if no other advice is followed; None where that is nearly as much
    own_earlier_change: Prerequisite | None  # an earlier resize of the same deployment
    others: tuple[Prerequisite, ...]  # at most two of the `other_count` other changes
    other_count: int
    others_are_earlier: bool  # False where they are on the same date


class Advice(Struct, frozen=True, kw_only=True):
    action: Action
    details: Details
    monthly_saving: float | None  # None for advice that is not about saving money
    starts_minute: int  # when the saving begins
    is_deferred: bool = False  # it started in the future at the time when it was worked out
    condition: Condition | None = None
    deployment_id: int | None = None
    reservation_id: str | None = None
    units: int | None = None  # the size or quantity advised
    term: Term | None = None
    scope: Scope | None = None  # the scope that the reservation should have
    deployment_type: DeploymentType | None = None  # this and the next say which units it is about
    location: str | None = None  # None where a reservation of them covers every region
    merged_deployment_id: int | None = None  # the one that a merge deletes, after sending its traffic to the other
    needs_spillover: bool = False  # the size is under the peak, and spillover is not on yet
    lacks_capacity: bool = False  # the quota or the capacity that the provider reports is too small for it

    @property
    def rank(self) -> tuple[bool, float, int]:
        """A sort key that puts the largest saving first, and offsets last."""
        return self.action is Action.OFFSET, -(self.monthly_saving or 0), self.starts_minute


class StoredAdvice(Struct, frozen=True):
    """The advice as it was last worked out."""

    minute: int = 0
    input_digest: str = ""  # a digest of the advice's inputs other than traffic
    items: tuple[Advice, ...] = ()
    judged_ids: frozenset[int] = frozenset()  # the deployments that there was enough evidence about
