"""What each of one provider's reservations was at each time."""

from msgspec import Struct

from ptu_domain.commitments import Reservation
from ptu_domain.periods import Period


class Revision(Struct, frozen=True):
    period: Period  # when these facts held; the reservation's own dates narrow it further
    facts: Reservation


class FirstSighting(Struct, frozen=True):
    """The provider's own figures are the only trace of deployments that came and went before then."""

    minute: int
    reported_utilization_ratios: dict[int, float]


class ReservationHistory(Struct, frozen=True):
    revisions: tuple[Revision, ...] = ()
    listed_minute: int = 0  # when a listing last showed PTU reservations
    hidden: bool = True  # the latest answer was a refusal or empty, which look alike to an identity without rights
    first_sightings: dict[str, FirstSighting] = {}
