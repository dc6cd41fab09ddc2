"""Decides the steps for one pool: first today's, and then those at the end of each reservation, in date order.

Today, it uses what is already paid for before it buys. It deletes idle deployments, widens the scope of reservations
that have unused units, shrinks and grows deployments, and then reserves the hourly units that are worth keeping. At a
reservation's end it takes that reservation off the bill, widens and shrinks again, and renews what is still needed.

Each step is applied to one model of the bill (`PoolPlan`), and savings are measured against a baseline in which no
advice is followed. They are shared among the steps so that nothing is counted twice:
- A size step gets the change in its token cost, and the cost of the PTUs that it adds to the bill or takes off it.
- The reservation step of the same date gets the rest of the change in the bill.
- If a reservation's end changes what earlier steps save, an offset step records the difference.

So on any date, the savings of the steps that have started add up to the baseline bill less the planned bill.
"""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from ptu_agent.advice.eligibility import can_be_advised
from ptu_agent.advice.pool_bill import Holding, PoolBill
from ptu_agent.advice.pool_plan import PoolPlan
from ptu_agent.advice.pools import Pool
from ptu_agent.advice.steps import OffsetStep, ReservationStep, SizeStep, Step, UndecidedStep
from ptu_agent.advice.workloads import CURRENT_SIZE, Workload
from ptu_domain.advice import Action
from ptu_domain.commitments import Reservation
from ptu_domain.offers import Term
from ptu_domain.periods import DAY, YEAR

# A yearly renewal is checked against model retirements only this close to its date. Any earlier, today's models are a
# poor guide to those that the next term will run.
TERM_REVIEW_MINUTES = 60 * DAY


def plan_pool(pool: Pool, workloads: Sequence[Workload], minute: int) -> list[Step]:
    """Return the steps advised for a pool, in date order. `minute` is the present."""
    plan = PoolPlan(pool, workloads, minute)
    if not pool.reservations_known:
        # Only shrinking is advised, because every other step depends on what is already reserved.
        plan.shrink(workloads)
        return plan.steps
    if not _plan_today(plan, grow_at_yearly_rate=True):
        # Growth was priced at a yearly rate that it cannot get, so start again without that rate.
        plan = PoolPlan(pool, workloads, minute)
        _plan_today(plan, grow_at_yearly_rate=False)
    _add_undecided_step(plan)
    for holding in sorted(pool.bill.holdings, key=lambda holding: holding.ends_minute):
        if holding.facts:
            _plan_reservation_end(plan, holding.facts, ends_soon=holding.ends_minute - minute <= TERM_REVIEW_MINUTES)
    return plan.steps


def _plan_today(plan: PoolPlan, *, grow_at_yearly_rate: bool) -> bool:
    """Add today's steps, and return whether the plan's purchases match the rates that its growth was priced at.

    They do not match if growth was priced at the yearly rate, but the pool already has too many yearly PTUs for that
    many more to be advised.
    """
    workloads = plan.workloads
    plan.shrink([workload for workload in workloads if workload.is_idle])
    _widen_scopes(plan)
    plan.shrink(workloads)
    sizes_before_growth = [plan.size(workload) for workload in workloads]
    plan.grow(workloads, yearly=grow_at_yearly_rate)
    # Before buying for growth, look again for reserved PTUs that it could take over: unused ones in another scope, or
    # ones that save less on a deployment that did not grow.
    _widen_scopes(plan)
    plan.shrink(
        [workload for workload, size in zip(workloads, sizes_before_growth, strict=True) if plan.size(workload) == size]
    )
    purchases = _buy_reservations(plan)
    if plan.steps:
        credited_step = purchases[0] if purchases else plan.steps[0]
        credited_step.saving += plan.unattributed_saving()
    yearly_rate = plan.pool.rates.get(Term.YEAR)
    yearly_growth_units = sum(rate == yearly_rate for rate in plan.pending_growth_rates)
    plan.pending_growth_rates.clear()
    return yearly_growth_units <= sum(step.units for step in purchases if step.term is Term.YEAR)


def _buy_reservations(plan: PoolPlan) -> list[ReservationStep]:
    """Add and return purchases that cover advised growth, and the workloads that are eligible for a month or more.

    Nothing is bought for any other deployment.
    """
    pool, growth_units = plan.pool, len(plan.pending_growth_rates)
    steps = []
    for scope in pool.purchase_scopes():
        candidate = Holding(scope=scope, places=pool.places_in(scope), units=plan.bill.hourly_units, term=None)
        eligible_bill = plan.bill_for_workloads(lambda workload: workload.is_eligible_for_month(plan.minute))
        eligible_units = eligible_bill.usable_units(candidate)
        units = min(max(eligible_units, growth_units), plan.bill.usable_units(candidate))
        for term, quantity in _split_by_term(plan, units, _year_eligible_units(plan, candidate)).items():
            for_growth = min(quantity, growth_units)
            growth_units -= for_growth
            step = ReservationStep(
                minute=plan.minute, action=Action.BUY_RESERVATION, scope=scope, units=quantity, term=term
            )
            # A growth step has already counted its units at the reserved rate, so they save nothing more here.
            step.saving = (quantity - for_growth) * (plan.default_rate - pool.rates[term])
            bought = _new_holding(pool, candidate, term, quantity)
            step.saving_alone = plan.unit_saving(plan.baseline_bill.with_holdings(bought))
            plan.bill = plan.bill.with_holdings(bought)
            steps.append(step)
    plan.steps += steps
    return steps


def _add_undecided_step(plan: PoolPlan) -> None:
    """Ask the owner to decide on hourly PTUs that could not be sized, if reserving them would save enough."""
    sized_ids = {state.id for workload in plan.workloads for state in workload.states}
    states = [
        member
        for member in plan.pool.members
        if member.hourly_units and can_be_advised(member) and member.id not in sized_ids
    ]
    units = round(min(plan.bill.hourly_units, sum(state.facts.units or 0 for state in states)))
    rates = plan.pool.rates
    are_priced = Term.HOURLY in rates and Term.MONTH in rates
    if are_priced and units * (rates[Term.HOURLY] - rates[Term.MONTH]) >= plan.pool.min_saving:
        plan.steps.append(UndecidedStep(minute=plan.minute, units=units, states=states))


def _plan_reservation_end(plan: PoolPlan, facts: Reservation, *, ends_soon: bool) -> None:
    """Move the plan to a reservation's end, and add the steps for that date.

    Their savings are measured against the default, in which the reservation lapses or renews as it is set to.
    """
    pool, bill_before = plan.pool, plan.bill
    ending = bill_before.find(facts.id)
    plan.minute, plan.ending = ending.ends_minute, facts
    lapsed_baseline = plan.baseline_bill.without(plan.baseline_bill.find(facts.id))

    # First let the reservation end by default in both bills, to see how that changes the savings of earlier steps.
    plan.baseline_bill = _after_default_end(pool, plan.baseline_bill, facts)
    plan.bill = _after_default_end(pool, bill_before, facts)
    _add_offset_step(plan, facts)
    plan.default_rate = pool.rates[next(iter(_default_quantities(facts)), Term.HOURLY)]

    # Then plan without it. Its units are no longer paid for, so shrinking the deployments under it now saves money.
    plan.bill = bill_before.without(ending)
    _widen_scopes(plan)
    places = np.arange(len(bill_before.units))
    lost_coverable_units = plan.bill.coverable_units_by_place(places) < bill_before.coverable_units_by_place(places)
    plan.shrink([workload for workload in plan.workloads if lost_coverable_units[plan.place(workload)]])
    _net_reversals_against_offset(plan)
    # Renew the units that would otherwise become hourly, including those of deployments that get no advice. Units that
    # were already hourly are not added to the renewal.
    units = max(0, min(round(plan.bill.hourly_units - bill_before.hourly_units), plan.bill.usable_units(ending)))
    _plan_renewal(plan, facts, ending, units, lapsed_baseline, ends_soon=ends_soon)


def _default_quantities(facts: Reservation) -> dict[Term, int]:
    """Return the term and the quantity that the reservation is set to renew on, or nothing if it lapses."""
    renewal = facts.default_renewal
    return {renewal.term: renewal.units} if renewal and renewal.term else {}


def _after_default_end(pool: Pool, bill: PoolBill, facts: Reservation) -> PoolBill:
    """Return the bill after the reservation ends with nothing done: it renews if it is set to, and otherwise lapses."""
    ending = bill.find(facts.id)
    renewed = [_new_holding(pool, ending, term, units) for term, units in _default_quantities(facts).items()]
    return bill.without(ending).with_holdings(*renewed)


def _add_offset_step(plan: PoolPlan, facts: Reservation) -> None:
    """Record how much a reservation's end changes the savings of earlier steps, unless the change is too small.

    A date has at most one offset, so this replaces the offset of any other reservation that ends at the same minute.
    """
    if abs(plan.unattributed_saving()) < plan.pool.min_saving:
        return
    plan.steps = [step for step in plan.steps if not (isinstance(step, OffsetStep) and step.minute == plan.minute)]
    if abs(change := plan.unattributed_saving()) >= plan.pool.min_saving:
        plan.steps.append(OffsetStep(minute=plan.minute, saving=change, reservation=facts))


def _net_reversals_against_offset(plan: PoolPlan) -> None:
    """Cancel the saving of each step that undoes advised growth against this date's negative offset.

    When the reservation that covered some growth ends, the offset counts the new cost of those units. Shrinking again
    only avoids that cost, so the amount is taken out of both steps, which leaves their sum unchanged.
    """
    steps = [step for step in plan.steps if step.minute == plan.minute]
    for offset in (step for step in steps if isinstance(step, OffsetStep) and step.saving < 0):
        for step in steps:
            if isinstance(step, SizeStep) and step.workload.sizes[step.before] > step.workload.sizes[CURRENT_SIZE]:
                avoided = min(step.saving, -offset.saving)
                step.saving -= avoided
                offset.saving += avoided
        if offset.saving == 0:
            plan.steps = [step for step in plan.steps if step is not offset]


def _plan_renewal(
    plan: PoolPlan, facts: Reservation, ending: Holding, units: int, lapsed_baseline: PoolBill, *, ends_soon: bool
) -> None:
    """Add the steps that keep `units` reserved after a reservation ends, unless the default already does that.

    If the owner has set a renewal to a yearly term, it stays yearly even without evidence for a year. The exception
    is when it ends soon: units whose model would retire during the new year then move to a monthly term. A
    shorter reservation that is set to renew keeps its term, for the units that have not earned a year.

    `lapsed_baseline` is the bill with no advice followed, and without this reservation.
    """
    pool, year_eligible_units = plan.pool, _year_eligible_units(plan, ending)
    default = _default_quantities(facts)
    owner_yearly_units = units if Term.YEAR in default else 0
    retiring_units = min(owner_yearly_units, _retiring_units(plan, ending)) if ends_soon else 0
    shorter_term = next((term for term in default if term is not Term.YEAR), Term.MONTH)
    quantities = _split_by_term(plan, units, year_eligible_units, owner_yearly_units - retiring_units, shorter_term)
    # The reservation itself continues on one term. Units on the other term become a separate purchase.
    kept_term = next((term for term in (*default, *quantities) if term in quantities), None)
    step = _renewal_step(plan.minute, facts, ending, kept_term, quantities[kept_term] if kept_term else 0)
    step.unjudged_units = max(0, units - plan.bill_for_workloads(lambda _: True).usable_units(ending))
    step.retiring_units = min(retiring_units, quantities.get(Term.MONTH, 0))
    step.saving_alone = plan.unit_saving(lapsed_baseline)
    for term, quantity in quantities.items():
        bought = _new_holding(pool, ending, term, quantity)
        plan.bill = plan.bill.with_holdings(bought)
        if term is kept_term:
            step.saving_alone = plan.unit_saving(lapsed_baseline.with_holdings(bought))
        else:
            purchase = replace(step, action=Action.BUY_RESERVATION, units=quantity, term=term)
            purchase.saving = quantity * (plan.default_rate - pool.rates[term])
            purchase.saving_alone = plan.unit_saving(plan.baseline_bill.with_holdings(bought))
            plan.steps.append(purchase)
    step.is_year_unproven = quantities.get(Term.YEAR, 0) > year_eligible_units
    step.saving = plan.unattributed_saving()
    if quantities != default or abs(step.saving) >= pool.min_saving:
        plan.steps.append(step)


def _renewal_step(minute: int, facts: Reservation, ending: Holding, term: Term | None, units: int) -> ReservationStep:
    """Return the step that renews, shrinks or lapses a reservation, so that it has `units` on `term`."""
    action = Action.RENEW_RESERVATION if units else Action.LET_RESERVATION_LAPSE
    if term and units < _default_quantities(facts).get(term, 0):
        action, term = Action.SHRINK_RESERVATION, None
    return ReservationStep(minute=minute, action=action, scope=ending.scope, units=units, term=term, reservation=facts)


def _year_eligible_units(plan: PoolPlan, candidate: Holding) -> int:
    """Return how many of the candidate's units would cover workloads that are eligible for a yearly term.

    Units that existing yearly reservations could cover are not counted.
    """

    def is_eligible(workload: Workload) -> bool:
        return bool(workload.year_eligible_options(plan.minute)[plan.option(workload)])

    return plan.bill_for_workloads(is_eligible).with_yearly_holdings_only().usable_units(candidate)


def _retiring_units(plan: PoolPlan, ending: Holding) -> int:
    """Return the units in the reservation's reach whose model retires within a year of the plan's date."""
    retiring = plan.bill_for_workloads(lambda workload: not workload.model_lasts_until(plan.minute + YEAR))
    return round(float(retiring.units[ending.places].sum()))


def _split_by_term(
    plan: PoolPlan, units: int, year_eligible_units: int, owner_yearly_units: int = 0, shorter_term: Term = Term.MONTH
) -> dict[Term, int]:
    """Return how many of `units` to reserve on each term.

    Year-eligible units go on a yearly term if that saves enough over a shorter one to justify the longer commitment.
    `owner_yearly_units`, which the owner has set to renew yearly, need no such saving. The rest go on `shorter_term` if
    that is cheaper than the hourly rate, and otherwise stay unreserved.
    """
    rates = plan.pool.rates
    hourly_rate = rates.get(Term.HOURLY, math.inf)
    shorter_term_rate = min(hourly_rate, rates.get(shorter_term, hourly_rate))
    yearly_units = min(units, max(year_eligible_units, owner_yearly_units))
    yearly_saving = yearly_units * (shorter_term_rate - rates.get(Term.YEAR, shorter_term_rate))
    if not owner_yearly_units and yearly_saving < plan.pool.min_saving:
        yearly_units = 0
    shorter_units = units - yearly_units if shorter_term_rate < hourly_rate else 0
    return {term: quantity for term, quantity in ((Term.YEAR, yearly_units), (shorter_term, shorter_units)) if quantity}


def _new_holding(pool: Pool, template: Holding, term: Term, units: int) -> Holding:
    """Return a newly bought reservation with the same scope as `template`."""
    return Holding(
        scope=template.scope, places=template.places, units=units, term=term, monthly_cost=units * pool.rates[term]
    )


def _widen_scopes(plan: PoolPlan) -> None:
    """Widen the scope of each reservation whose unused units could cover enough hourly ones.

    The new scope is the narrowest that leaves the fewest hourly units. It must include all that the old one reached.
    """
    pool = plan.pool
    for holding in plan.bill.holdings:
        facts, scope = holding.facts, holding.scope
        if not facts or scope.is_shared or holding.ends_minute <= plan.minute:
            continue
        parent_subscription_ids = (scope.subscription_ids or ())[:1] if scope.resource_group else ()
        scopes = [*pool.subscription_scopes(parent_subscription_ids), *pool.shared_scopes()]
        candidates = [replace(holding, scope=wider, places=pool.places_in(wider)) for wider in scopes]
        bills = [
            (plan.bill.without(holding).with_holdings(candidate), candidate)
            for candidate in candidates
            if set(holding.places) <= set(candidate.places)
        ]
        if not bills:
            continue
        bill, widened = min(bills, key=lambda pair: pair[0].hourly_units)
        newly_covered_units = plan.bill.hourly_units - bill.hourly_units
        if newly_covered_units * min(pool.rates.values()) >= pool.min_saving:
            plan.bill = bill
            step = _find_or_add_rescope_step(plan, facts)
            step.scope = widened.scope
            step.covered_units += newly_covered_units
            step.saving += plan.release(newly_covered_units)
            step.saving_alone = plan.unit_saving(
                plan.baseline_bill.without(plan.baseline_bill.find(facts.id)).with_holdings(widened)
            )


def _find_or_add_rescope_step(plan: PoolPlan, facts: Reservation) -> ReservationStep:
    """Return the reservation's re-scope step for the plan's date, so that widening it twice makes only one step."""
    action = Action.RESCOPE_RESERVATION
    for step in plan.steps:
        if (
            isinstance(step, ReservationStep)
            and step.minute == plan.minute
            and step.action == action
            and step.reservation == facts
        ):
            return step
    step = ReservationStep(minute=plan.minute, action=action, scope=facts.scope, units=facts.units, reservation=facts)
    plan.steps.append(step)
    return step
