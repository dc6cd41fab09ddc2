"""One pool's bill as it would be after some steps, beside the bill if nothing is done, and who saved what."""

from collections.abc import Callable, Sequence

import numpy as np

from ptu_agent.advice.pool_bill import Place, PoolBill
from ptu_agent.advice.pools import Pool
from ptu_agent.advice.size_choice import Choice, UnitRates, larger, smaller
from ptu_agent.advice.steps import SizeStep, Step
from ptu_agent.advice.workloads import CURRENT_SIZE, Workload
from ptu_domain.commitments import Reservation
from ptu_domain.periods import MONTH


class PoolPlan:
    """Money is for 30 days."""

    def __init__(self, pool: Pool, workloads: Sequence[Workload], minute: int) -> None:
        self.pool = pool
        self.workloads = workloads
        self.bill = self.baseline_bill = pool.bill
        self.steps: list[Step] = []
        self.minute = minute
        self.ending: Reservation | None = None  # whose end is being decided
        self.default_rate = pool.unreserved_rate  # of a PTU that no reservation covers, if nothing is done
        self.growth_rates: list[float] = []  # one for each PTU that growth has paid for and that is yet to be reserved
        self._options = {workload.state.id: CURRENT_SIZE for workload in workloads}
        self._latest: dict[int, SizeStep] = {}

    def option(self, workload: Workload) -> int:
        return self._options[workload.state.id]

    def size(self, workload: Workload) -> int:
        return int(workload.sizes[self.option(workload)])

    def place(self, workload: Workload) -> Place:
        return self.pool.places[workload.state.facts.account]

    def bill_with_only(self, counts: Callable[[Workload], bool]) -> PoolBill:
        """As if only some of the workloads were deployed."""
        return self.bill.with_only((self.place(one), self.size(one)) for one in self.workloads if counts(one))

    def unattributed_saving(self) -> float:
        """How much further the bill has fallen than the steps so far say."""
        tokens = sum(
            one.judged_token_cost(CURRENT_SIZE) - one.judged_token_cost(self.option(one)) for one in self.workloads
        )
        return self.saving_of(self.bill) + tokens - sum(step.saving for step in self.steps)

    def saving_of(self, bill: PoolBill) -> float:
        """On PTUs, against doing nothing."""
        rate = self.pool.unreserved_rate
        return self.baseline_bill.monthly_cost(rate) - bill.monthly_cost(rate)

    def shrink(self, workloads: Sequence[Workload]) -> None:
        """Each is weighed against reserving its PTUs, and so not shrunk merely for being billed by the hour."""

        def rates_for(workload: Workload, free_units: float) -> UnitRates | None:
            if free_units >= self.size(workload) or not workload.lasts_until(self.minute):
                return None
            freed_rate = min([self.default_rate, *self.growth_rates[-1:]])
            rates = np.minimum(workload.rates(self.pool, self.minute), freed_rate)
            return UnitRates(free_units, rates, self.pool.min_saving)

        self._resize(workloads, rates_for, smaller, self.minute)

    def grow(self, workloads: Sequence[Workload], *, yearly: bool) -> None:
        """Free PTUs that end within a month are not worth moving for."""

        def rates_for(workload: Workload, free_units: float) -> UnitRates | None:
            if self.option(workload) != CURRENT_SIZE or not workload.worth_a_month(self.minute):
                return None
            return UnitRates(free_units, workload.rates(self.pool, self.minute, yearly=yearly), self.pool.min_saving)

        self._resize(workloads, rates_for, larger, self.minute + MONTH)

    def release(self, units: float) -> float:
        """What it saves to pay for fewer PTUs. Those that growth has asked for go first, at the price it counted."""
        rates = [self.growth_rates.pop() for _ in range(min(round(units), len(self.growth_rates)))]
        return sum(rates) + (units - len(rates)) * self.default_rate

    def _resize(
        self,
        workloads: Sequence[Workload],
        rates_for: Callable[[Workload, float], UnitRates | None],
        choose: Callable[[Workload, int, UnitRates], Choice | None],
        free_until_minute: int,
    ) -> None:
        """Best gain first. Each is weighed again in its turn, since those before it have changed what is free."""
        rooms: dict[Place, float] = {}

        def weigh(workload: Workload) -> tuple[Choice, UnitRates] | None:
            place = self.place(workload)
            if place not in rooms:
                rooms[place] = self.bill.lasting(free_until_minute).room(place)
            unit_rates = rates_for(workload, max(0, rooms[place] - float(self.bill.units[place]) + self.size(workload)))
            choice = choose(workload, self.option(workload), unit_rates) if unit_rates else None
            return (choice, unit_rates) if choice and unit_rates else None

        ranked = [(weighed[0].gain_per_unit, one) for one in workloads if (weighed := weigh(one))]
        for _, workload in sorted(ranked, key=lambda pair: -pair[0]):
            if weighed := weigh(workload):
                choice, unit_rates = weighed
                larger_option = max(choice.option, self.option(workload), key=workload.sizes.__getitem__)
                self._take(workload, choice.option, float(unit_rates.further[larger_option]))
                rooms.clear()

    def _take(self, workload: Workload, option: int, rate: float) -> None:
        id_, before, hourly_units = workload.state.id, self.option(workload), self.bill.hourly_units
        self.bill = self.bill.grown(self.place(workload), int(workload.sizes[option]) - self.size(workload))
        self._options[id_] = option
        paid_units = self.bill.hourly_units - hourly_units
        if paid_units > 0:
            self.growth_rates += [rate] * round(paid_units)
        paid_cost = paid_units * rate if paid_units > 0 else -self.release(-paid_units)
        step = self._latest.get(id_)
        if step is None or step.minute != self.minute:
            step = SizeStep(minute=self.minute, workload=workload, before=before, after=option, ending=self.ending)
            self._latest[id_] = step
            self.steps.append(step)
        step.after, step.reserved_rate = option, rate
        step.paid_units += paid_units
        step.paid_cost += paid_cost
        step.saving += workload.judged_token_cost(before) - workload.judged_token_cost(option) - paid_cost
        alone = self.baseline_bill.grown(self.place(workload), self.size(workload) - int(workload.sizes[CURRENT_SIZE]))
        step.saving_alone = (
            self.saving_of(alone) + workload.judged_token_cost(CURRENT_SIZE) - workload.judged_token_cost(option)
        )
