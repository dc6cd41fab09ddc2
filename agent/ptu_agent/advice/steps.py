"""The changes that a pool plan is made of. `items` turns them into advice. Money is for 30 days."""

from msgspec import Struct

from ptu_agent.accounting.snapshot import DeploymentState
from ptu_agent.advice.workloads import Workload
from ptu_domain.advice import Action
from ptu_domain.commitments import Reservation, Scope
from ptu_domain.offers import Term


class SizeStep(Struct, kw_only=True):
    """A change to one workload's size."""

    minute: int
    workload: Workload
    before: int  # a position in `workload.sizes`
    after: int  # a position in `workload.sizes`
    saving: float = 0
    paid_units: float = 0  # PTUs that it adds to the bill; negative for those that it takes off
    paid_cost: float = 0  # the cost of `paid_units`, with the same sign
    reserved_rate: float = 0  # the cost of one PTU on the term that was assumed when choosing the size
    ending: Reservation | None = None  # the reservation whose end the step waits for
    saving_alone: float = 0  # if no other step is taken

    @property
    def needs_reserved_units(self) -> bool:
        """Whether the step uses up reserved PTUs, as growth does. Any other resize frees some."""
        return bool(self.workload.sizes[self.after] > self.workload.sizes[self.before])


class ReservationStep(Struct, kw_only=True):
    """A purchase, or a change to one reservation."""

    minute: int
    action: Action
    scope: Scope
    units: int  # the reservation's quantity from then on
    term: Term | None = None  # None if the term does not change
    saving: float = 0
    reservation: Reservation | None = None  # the one to change or, for a purchase, the one whose end it waits for
    covered_units: float = 0  # hourly units that a wider scope newly covers
    unjudged_units: int = 0  # kept reserved for deployments that get no advice
    retiring_units: int = 0  # moved off a yearly term, because their model retires during it
    is_year_unproven: bool = False  # the term stays yearly only because the owner has set it to renew
    saving_alone: float = 0  # if no other step is taken

    @property
    def needs_reserved_units(self) -> bool:
        """Whether the step changes a reservation that would renew by default, and so may leave fewer PTUs reserved."""
        covers_more_units = self.action in (Action.BUY_RESERVATION, Action.RESCOPE_RESERVATION)
        return not covers_more_units and bool(self.reservation and self.reservation.renews)


class OffsetStep(Struct, kw_only=True):
    """A correction to the savings of earlier steps, caused by a reservation's end. The user has nothing to do."""

    minute: int
    saving: float = 0
    reservation: Reservation


class UndecidedStep(Struct, kw_only=True):
    """Hourly PTUs that lack the evidence to be sized. Only their owner knows whether they will stay."""

    minute: int
    saving: float = 0
    units: int
    states: list[DeploymentState]


Step = SizeStep | ReservationStep | OffsetStep | UndecidedStep
