"""The state of one pool's plan while `planner` builds it, and the steps that resize workloads.

The plan holds two bills: the baseline, in which no advice is followed, and the bill after the steps so far. Each resize
changes the second one, and is credited with the difference that it makes.

Growth comes before purchases. So the units that growth adds are first priced at the rate at which they could be
reserved, and listed in `pending_growth_rates`. If a later step frees reserved units for them, that step saves this
rate, and not the hourly one. `planner` buys a reservation for those that remain.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ptu_agent.advice.pool_bill import Place, PoolBill
from ptu_agent.advice.pools import Pool
from ptu_agent.advice.size_choice import SizeChoice, UnitCosts, choose_larger_size, choose_smaller_size
from ptu_agent.advice.steps import SizeStep, Step
from ptu_agent.advice.workloads import CURRENT_SIZE, Workload
from ptu_domain.commitments import Reservation
from ptu_domain.periods import MONTH


class PoolPlan:
    """A pool's steps so far, and the bill that they lead to. Every cost, rate and saving is for 30 days."""

    def __init__(self, pool: Pool, workloads: Sequence[Workload], minute: int) -> None:
        self.pool = pool
        self.workloads = workloads
        self.bill = self.baseline_bill = pool.bill
        self.steps: list[Step] = []
        self.minute = minute  # the date that is being planned
        self.ending: Reservation | None = None  # the reservation that ends on that date
        self.default_rate = pool.unreserved_rate  # what an unreserved PTU costs then if no advice is followed
        self.pending_growth_rates: list[float] = []  # one rate for each PTU that growth added and that is not reserved
        self._options = {workload.state.id: CURRENT_SIZE for workload in workloads}
        self._latest_steps: dict[int, SizeStep] = {}  # by deployment id

    def option(self, workload: Workload) -> int:
        """Return the position in `workload.sizes` of the size that the plan has given it so far."""
        return self._options[workload.state.id]

    def size(self, workload: Workload) -> int:
        return int(workload.sizes[self.option(workload)])

    def place(self, workload: Workload) -> Place:
        return self.pool.places[workload.state.facts.account]

    def bill_for_workloads(self, include: Callable[[Workload], bool]) -> PoolBill:
        """Return the planned bill as if only the workloads that `include` accepts were deployed."""
        return self.bill.with_deployed(
            (self.place(workload), self.size(workload)) for workload in self.workloads if include(workload)
        )

    def unattributed_saving(self) -> float:
        """Return the part of the plan's total saving that has not been credited to any step."""
        token_saving = sum(
            workload.judged_token_cost(CURRENT_SIZE) - workload.judged_token_cost(self.option(workload))
            for workload in self.workloads
        )
        return self.unit_saving(self.bill) + token_saving - sum(step.saving for step in self.steps)

    def unit_saving(self, bill: PoolBill) -> float:
        """Return how much less `bill` costs than the baseline. Token costs are not included."""
        rate = self.pool.unreserved_rate
        return self.baseline_bill.monthly_cost(rate) - bill.monthly_cost(rate)

    def shrink(self, workloads: Sequence[Workload]) -> None:
        """Shrink each workload that would cost less at a smaller size.

        Its PTUs are priced at the rate at which they could be reserved. Otherwise a deployment that only needs a
        reservation would be shrunk because of the hourly rate.
        """

        def costs_for(workload: Workload, free_units: float) -> UnitCosts | None:
            if free_units >= self.size(workload) or not workload.model_lasts_until(self.minute):
                return None
            # A freed PTU saves no more than it would have cost, whether by default or to cover pending growth.
            freed_rate = min([self.default_rate, *self.pending_growth_rates[-1:]])
            rates = np.minimum(workload.rates(self.pool, self.minute), freed_rate)
            return UnitCosts(free_units=free_units, rate_by_option=rates, min_saving=self.pool.min_saving)

        self._resize(workloads, costs_for, choose_smaller_size, free_until_minute=self.minute)

    def grow(self, workloads: Sequence[Workload], *, yearly: bool) -> None:
        """Grow each workload that would cost less at a larger size, unless the plan has already resized it.

        Unused reserved PTUs count as free only if they last another month, because a shorter time does not justify the
        change. `yearly` allows further PTUs to be priced at the yearly rate.
        """

        def costs_for(workload: Workload, free_units: float) -> UnitCosts | None:
            if self.option(workload) != CURRENT_SIZE or not workload.is_eligible_for_month(self.minute):
                return None
            rates = workload.rates(self.pool, self.minute, yearly=yearly)
            return UnitCosts(free_units=free_units, rate_by_option=rates, min_saving=self.pool.min_saving)

        self._resize(workloads, costs_for, choose_larger_size, free_until_minute=self.minute + MONTH)

    def release(self, units: float) -> float:
        """Stop paying for this many unreserved PTUs, and return the saving.

        Pending growth is released first, at the rates that it was priced at. The rest save the default rate.
        """
        rates = [self.pending_growth_rates.pop() for _ in range(min(round(units), len(self.pending_growth_rates)))]
        return sum(rates) + (units - len(rates)) * self.default_rate

    def _resize(
        self,
        workloads: Sequence[Workload],
        costs_for: Callable[[Workload, float], UnitCosts | None],
        choose: Callable[[Workload, int, UnitCosts], SizeChoice | None],
        free_until_minute: int,
    ) -> None:
        """Apply the size that `choose` picks for each workload, starting with the largest saving per unit.

        Each workload is evaluated again when its turn comes, because earlier resizes change how many units are free.
        Only reservations that last until `free_until_minute` provide free units. `costs_for` is given a workload and
        its free units, and returns None to leave that workload as it is.
        """
        coverable_by_place: dict[Place, float] = {}

        def evaluate(workload: Workload) -> tuple[SizeChoice, UnitCosts] | None:
            place = self.place(workload)
            if place not in coverable_by_place:
                lasting_bill = self.bill.with_holdings_lasting_until(free_until_minute)
                coverable_by_place[place] = lasting_bill.coverable_units(place)
            free_units = max(0, coverable_by_place[place] - float(self.bill.units[place]) + self.size(workload))
            unit_costs = costs_for(workload, free_units)
            choice = choose(workload, self.option(workload), unit_costs) if unit_costs else None
            return (choice, unit_costs) if choice and unit_costs else None

        ranked = [(result[0].saving_per_unit, workload) for workload in workloads if (result := evaluate(workload))]
        for _, workload in sorted(ranked, key=lambda pair: -pair[0]):
            if result := evaluate(workload):
                choice, unit_costs = result
                larger_option = max(choice.option, self.option(workload), key=workload.sizes.__getitem__)
                self._apply_resize(workload, choice.option, float(unit_costs.rate_by_option[larger_option]))
                coverable_by_place.clear()

    def _apply_resize(self, workload: Workload, option: int, rate: float) -> None:
        """Resize a workload on the bill, and credit the saving to its step for this date, adding one if it has none.

        `rate` is the cost of each PTU that the resize adds to the bill.
        """
        id_, option_before, hourly_units_before = workload.state.id, self.option(workload), self.bill.hourly_units
        self.bill = self.bill.with_added_units(self.place(workload), int(workload.sizes[option]) - self.size(workload))
        self._options[id_] = option
        paid_units = self.bill.hourly_units - hourly_units_before
        if paid_units > 0:
            self.pending_growth_rates += [rate] * round(paid_units)
        paid_cost = paid_units * rate if paid_units > 0 else -self.release(-paid_units)
        step = self._latest_steps.get(id_)
        if step is None or step.minute != self.minute:
            step = SizeStep(
                minute=self.minute, workload=workload, before=option_before, after=option, ending=self.ending
            )
            self._latest_steps[id_] = step
            self.steps.append(step)
        step.after, step.reserved_rate = option, rate
        step.paid_units += paid_units
        step.paid_cost += paid_cost
        step.saving += workload.judged_token_cost(option_before) - workload.judged_token_cost(option) - paid_cost
        bill_if_alone = self.baseline_bill.with_added_units(
            self.place(workload), self.size(workload) - int(workload.sizes[CURRENT_SIZE])
        )
        step.saving_alone = (
            self.unit_saving(bill_if_alone)
            + workload.judged_token_cost(CURRENT_SIZE)
            - workload.judged_token_cost(option)
        )
