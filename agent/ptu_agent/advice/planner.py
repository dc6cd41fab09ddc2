"""Works through one pool's dates: today, and then the end of each reservation.

Steps are applied in turn to one model of the bill. A change of size is credited with the PTUs that it takes off the
bill or adds to it, and with its tokens. The reservation step of the same date takes whatever else the bill has moved
by. Where a reservation's end changes what earlier steps save, an offset says by how much. So on any date the bill is
lower than with nothing done by the sum of the steps that have started.
"""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from ptu_agent.advice.eligibility import can_be_advised
from ptu_agent.advice.pool_bill import Holding, PoolBill
from ptu_agent.advice.pool_plan import PoolPlan
from ptu_agent.advice.pools import Pool
from ptu_agent.advice.steps import Offset, ReservationStep, SizeStep, Step, Undecided
from ptu_agent.advice.workloads import CURRENT_SIZE, Workload
from ptu_domain.advice import Action
from ptu_domain.commitments import Reservation
from ptu_domain.offers import Term
from ptu_domain.periods import DAY, YEAR

TERM_REVIEW_MINUTES = 60 * DAY  # before this, today's models say little about what a renewed year would run


def plan_pool(pool: Pool, workloads: Sequence[Workload], minute: int) -> list[Step]:
    plan = PoolPlan(pool, workloads, minute)
    if not pool.reservations_known:
        plan.shrink(workloads)
        return plan.steps
    if not _plan_today(plan, yearly_growth=True):
        plan = PoolPlan(pool, workloads, minute)
        _plan_today(plan, yearly_growth=False)
    _undecided(plan)
    for holding in sorted(pool.bill.holdings, key=lambda holding: holding.ends_minute):
        if holding.facts:
            _plan_end(plan, holding.facts, is_near=holding.ends_minute - minute <= TERM_REVIEW_MINUTES)
    return plan.steps


def _plan_today(plan: PoolPlan, *, yearly_growth: bool) -> bool:
    """False where growth counted on the yearly rate, and the pool has too many yearly PTUs already to get it."""
    workloads = plan.workloads
    plan.shrink([workload for workload in workloads if workload.is_idle])
    _rescope(plan)
    plan.shrink(workloads)
    sizes = [plan.size(workload) for workload in workloads]
    plan.grow(workloads, yearly=yearly_growth)
    # Growth can take over PTUs that are paid for and worth less elsewhere, and then nothing need be bought.
    _rescope(plan)
    plan.shrink([workload for workload, size in zip(workloads, sizes, strict=True) if plan.size(workload) == size])
    purchases = _buy(plan)
    if plan.steps:
        (purchases or plan.steps)[0].saving += plan.unattributed_saving()
    counted_on = plan.growth_rates.count(plan.pool.rates.get(Term.YEAR, -1))
    plan.growth_rates.clear()
    return counted_on <= sum(step.units for step in purchases if step.term is Term.YEAR)


def _buy(plan: PoolPlan) -> list[ReservationStep]:
    """Enough for the workloads that are worth a term, and for growth. Nothing is bought for any other deployment."""
    pool, steps, growth_units = plan.pool, [], len(plan.growth_rates)
    for scope in pool.purchase_scopes():
        candidate = Holding(scope, pool.places_in(scope), plan.bill.hourly_units, None)
        wanted = plan.bill_with_only(lambda workload: workload.worth_a_month(plan.minute)).usable(candidate)
        units = min(max(wanted, growth_units), plan.bill.usable(candidate))
        for term, quantity in _split(plan, units, _proven_units(plan, candidate)).items():
            for_growth = min(quantity, growth_units)
            growth_units -= for_growth
            step = ReservationStep(
                minute=plan.minute, action=Action.BUY_RESERVATION, scope=scope, units=quantity, term=term
            )
            step.saving = (quantity - for_growth) * (plan.default_rate - pool.rates[term])
            bought = _bought(pool, candidate, term, quantity)
            step.saving_alone = plan.saving_of(plan.baseline_bill.holding(bought))
            plan.bill = plan.bill.holding(bought)
            steps.append(step)
    plan.steps += steps
    return steps


def _undecided(plan: PoolPlan) -> None:
    judged = {state.id for workload in plan.workloads for state in workload.states}
    states = [one for one in plan.pool.members if one.hourly_units and can_be_advised(one) and one.id not in judged]
    units = round(min(plan.bill.hourly_units, sum(state.facts.units or 0 for state in states)))
    hourly = plan.pool.flexible_rate
    if units * (hourly - plan.pool.rates.get(Term.MONTH, hourly)) >= plan.pool.min_saving:
        plan.steps.append(Undecided(minute=plan.minute, units=units, states=states))


def _plan_end(plan: PoolPlan, facts: Reservation, *, is_near: bool) -> None:
    """Against what happens if nothing is done: it lapses, or renews at today's quantity."""
    assert facts.term
    pool, before = plan.pool, plan.bill
    ending = before.find(facts.id)
    plan.minute, plan.ending = ending.ends_minute, facts
    lapsed = plan.baseline_bill.without(plan.baseline_bill.find(facts.id))
    plan.baseline_bill, plan.bill = _left_to_end(pool, plan.baseline_bill, facts), _left_to_end(pool, before, facts)
    _offset(plan, facts)
    plan.default_rate = pool.rates[facts.term if facts.renews else Term.HOURLY]

    plan.bill = before.without(ending)
    _rescope(plan)
    places = np.arange(len(before.units))
    has_less_room = plan.bill.rooms(places) < before.rooms(places)
    plan.shrink([workload for workload in plan.workloads if has_less_room[plan.place(workload)]])
    _net_reversals(plan)
    # What was reserved stays reserved, advised on or not, and what was hourly stays hourly.
    units = max(0, min(round(plan.bill.hourly_units - before.hourly_units), plan.bill.usable(ending)))
    _renew(plan, facts, ending, units, lapsed, is_near=is_near)


def _left_to_end(pool: Pool, bill: PoolBill, facts: Reservation) -> PoolBill:
    ending = bill.find(facts.id)
    renewed = [_bought(pool, ending, facts.term, facts.units)] if facts.renews and facts.term else []
    return bill.without(ending).holding(*renewed)


def _offset(plan: PoolPlan, facts: Reservation) -> None:
    """One for each date, however many reservations end on it."""
    if abs(plan.unattributed_saving()) < plan.pool.min_saving:
        return
    plan.steps = [step for step in plan.steps if not (isinstance(step, Offset) and step.minute == plan.minute)]
    if abs(change := plan.unattributed_saving()) >= plan.pool.min_saving:
        plan.steps.append(Offset(minute=plan.minute, saving=change, reservation=facts))


def _net_reversals(plan: PoolPlan) -> None:
    """Undoing advised growth only avoids the cost that the offset counts, so it does not claim that as a saving."""
    steps = [step for step in plan.steps if step.minute == plan.minute]
    for offset in (step for step in steps if isinstance(step, Offset) and step.saving < 0):
        for step in steps:
            if isinstance(step, SizeStep) and step.workload.sizes[step.before] > step.workload.sizes[CURRENT_SIZE]:
                avoided = min(step.saving, -offset.saving)
                step.saving -= avoided
                offset.saving += avoided
        if offset.saving == 0:
            plan.steps = [step for step in plan.steps if step is not offset]


def _renew(plan: PoolPlan, facts: Reservation, ending: Holding, units: int, lapsed: PoolBill, *, is_near: bool) -> None:
    """A year that its owner has set to renew stands, unless it is about to and would outlast a model under it.

    `lapsed` is the bill with no advice followed, and without this reservation.
    """
    pool, proven = plan.pool, _proven_units(plan, ending)
    chosen = units if facts.renews and facts.term is Term.YEAR else 0
    retiring = min(chosen, _retiring_units(plan, ending)) if is_near else 0
    quantities = _split(plan, units, proven, chosen - retiring)
    kept = facts.term if facts.renews and facts.term in quantities else next(iter(quantities), None)
    step = _renewal(plan.minute, facts, ending, kept, quantities[kept] if kept else 0)
    step.unjudged_units = max(0, units - plan.bill_with_only(lambda _: True).usable(ending))
    step.retiring_units = min(retiring, quantities.get(Term.MONTH, 0))
    step.saving_alone = plan.saving_of(lapsed)
    for term, quantity in quantities.items():
        bought = _bought(pool, ending, term, quantity)
        plan.bill = plan.bill.holding(bought)
        if term is kept:
            step.saving_alone = plan.saving_of(lapsed.holding(bought))
        else:
            purchase = replace(step, action=Action.BUY_RESERVATION, units=quantity, term=term)
            purchase.saving = quantity * (plan.default_rate - pool.rates[term])
            purchase.saving_alone = plan.saving_of(plan.baseline_bill.holding(bought))
            plan.steps.append(purchase)
    step.is_year_unproven = quantities.get(Term.YEAR, 0) > proven
    step.saving = plan.unattributed_saving()
    is_default = quantities == ({facts.term: facts.units} if facts.renews else {})
    if not is_default or abs(step.saving) >= pool.min_saving:
        plan.steps.append(step)


def _renewal(minute: int, facts: Reservation, ending: Holding, term: Term | None, units: int) -> ReservationStep:
    action = Action.RENEW_RESERVATION if units else Action.LET_RESERVATION_LAPSE
    if facts.renews and term is facts.term and units < facts.units:
        action, term = Action.SHRINK_RESERVATION, None
    return ReservationStep(minute=minute, action=action, scope=ending.scope, units=units, term=term, reservation=facts)


def _proven_units(plan: PoolPlan, candidate: Holding) -> int:
    """The PTUs that are worth a year, less the yearly ones that could already cover them."""
    return (
        plan.bill_with_only(lambda one: bool(one.worth_a_year(plan.minute)[plan.option(one)]))
        .yearly()
        .usable(candidate)
    )


def _retiring_units(plan: PoolPlan, ending: Holding) -> int:
    retiring = plan.bill_with_only(lambda workload: not workload.lasts_until(plan.minute + YEAR))
    return round(float(retiring.units[ending.places].sum()))


def _split(plan: PoolPlan, units: int, proven: int, chosen: int = 0) -> dict[Term, int]:
    """Between the terms. A year must be worth its risk over a month, and a month must beat the hourly rate."""
    rates = plan.pool.rates
    hourly = rates.get(Term.HOURLY, math.inf)
    shorter = min(hourly, rates.get(Term.MONTH, hourly))
    yearly = min(units, max(proven, chosen))
    if not chosen and yearly * (shorter - rates.get(Term.YEAR, shorter)) < plan.pool.min_saving:
        yearly = 0
    monthly = units - yearly if shorter < hourly else 0
    return {term: quantity for term, quantity in ((Term.YEAR, yearly), (Term.MONTH, monthly)) if quantity}


def _bought(pool: Pool, like: Holding, term: Term, units: int) -> Holding:
    return Holding(like.scope, like.places, units, term, units * pool.rates[term])


def _rescope(plan: PoolPlan) -> None:
    """Widen each reservation with PTUs to spare, no further than it takes. It goes on covering what it did."""
    pool = plan.pool
    for holding in plan.bill.holdings:
        facts, scope = holding.facts, holding.scope
        if not facts or scope.is_shared or holding.ends_minute <= plan.minute:
            continue
        parent_ids = (scope.subscription_ids or ())[:1] if scope.resource_group else ()
        scopes = [*pool.subscription_scopes(parent_ids), *pool.shared_scopes()]
        wider = [replace(holding, scope=one, places=pool.places_in(one)) for one in scopes]
        bills = [(plan.bill.without(holding).holding(one), one) for one in wider if {*holding.places} <= {*one.places}]
        if not bills:
            continue
        bill, best = min(bills, key=lambda pair: pair[0].hourly_units)
        covered = plan.bill.hourly_units - bill.hourly_units
        if covered * min(pool.rates.values()) >= pool.min_saving:
            plan.bill = bill
            step = _rescope_step(plan, facts)
            step.scope = best.scope
            step.covered_units += covered
            step.saving += plan.release(covered)
            step.saving_alone = plan.saving_of(
                plan.baseline_bill.without(plan.baseline_bill.find(facts.id)).holding(best)
            )


def _rescope_step(plan: PoolPlan, facts: Reservation) -> ReservationStep:
    """One for each reservation and date, however often it is widened."""
    action = Action.RESCOPE_RESERVATION
    for step in plan.steps:
        if isinstance(step, ReservationStep) and (step.minute, step.action, step.reservation) == (
            plan.minute,
            action,
            facts,
        ):
            return step
    step = ReservationStep(minute=plan.minute, action=action, scope=facts.scope, units=facts.units, reservation=facts)
    plan.steps.append(step)
    return step
