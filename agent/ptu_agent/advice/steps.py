"""The changes that a plan is made of, before they are put into words. Money is for 30 days."""

from msgspec import Struct

from ptu_agent.accounting.snapshot import DeploymentState
from ptu_agent.advice.workloads import Workload
from ptu_domain.advice import Action
from ptu_domain.commitments import Reservation, Scope
from ptu_domain.offers import Term


class SizeStep(Struct, kw_only=True):
    minute: int
    workload: Workload
    before: int  # this and the next are options
    after: int
    saving: float = 0
    paid_units: float = 0  # PTUs that it adds to the bill; negative for those that it takes off
    paid_cost: float = 0  # of those
    reserved_rate: float = 0  # what each of those would cost on the term that it was weighed at
    ending: Reservation | None = None  # whose end it waits for
    saving_alone: float = 0  # if no other step is taken

    @property
    def needs_reserved_units(self) -> bool:
        """Whether it uses up reserved PTUs. Otherwise it makes some available."""
        return bool(self.workload.sizes[self.after] > self.workload.sizes[self.before])


class ReservationStep(Struct, kw_only=True):
    minute: int
    action: Action
    scope: Scope
    units: int  # its quantity from then on
    term: Term | None = None  # None leaves it as it is
    saving: float = 0
    reservation: Reservation | None = None  # for a purchase, the one whose end it waits for
    covered_units: float = 0  # what a new scope adds
    unjudged_units: int = 0  # kept for deployments that there is no advice on
    retiring_units: int = 0  # taken off a yearly term, because their model would not last it
    is_year_unproven: bool = False  # a year stays only because its owner has set it to renew
    saving_alone: float = 0

    @property
    def needs_reserved_units(self) -> bool:
        adds = self.action in (Action.BUY_RESERVATION, Action.RESCOPE_RESERVATION)
        return not adds and bool(self.reservation and self.reservation.renews)


class Offset(Struct, kw_only=True):
    """No action: a reservation's end changes what the earlier steps save."""

    minute: int
    saving: float = 0
    reservation: Reservation


class Undecided(Struct, kw_only=True):
    """Hourly PTUs that there is no evidence to size, and whose owner alone knows whether they will stay."""

    minute: int
    saving: float = 0
    units: int
    states: list[DeploymentState]


Step = SizeStep | ReservationStep | Offset | Undecided
