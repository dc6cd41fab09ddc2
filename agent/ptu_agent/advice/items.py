"""Turns a pool's steps into items of advice, each with the facts that support it."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Literal

from msgspec.structs import replace

from ptu_agent.accounting.snapshot import Snapshot
from ptu_agent.advice.dependencies import build_condition, previous_size_step
from ptu_agent.advice.planner import TERM_REVIEW_MINUTES
from ptu_agent.advice.pools import Pool
from ptu_agent.advice.steps import ReservationStep, SizeStep, Step, UndecidedStep
from ptu_agent.advice.workloads import CURRENT_SIZE, Workload
from ptu_domain.advice import (
    Action,
    Advice,
    DemandEvidence,
    Details,
    GrowthLimit,
    OffsetDetails,
    ReservationDetails,
    SizeDetails,
    UndecidedDetails,
)
from ptu_domain.offers import Term
from ptu_domain.periods import DAY, MONTH
from ptu_domain.resources import Deployment

_REDUCING_ACTIONS = (Action.SHRINK_RESERVATION, Action.LET_RESERVATION_LAPSE)
_HALF_A_CENT = 0.005


class ItemBuilder:
    def __init__(self, snapshot: Snapshot, pool: Pool, steps: Sequence[Step], peak_percentile: float) -> None:
        self._snapshot = snapshot
        self._pool = pool
        self._steps = steps
        self._peak_percentile = peak_percentile
        self._advised_growth_units: Counter[Hashable] = Counter()  # by the quota or capacity that it uses

    def items(self) -> Iterator[Advice]:
        for step in self._steps:
            if isinstance(step, SizeStep):
                yield self._with_condition(step, self._size_item(step))
            elif isinstance(step, ReservationStep):
                yield self._with_condition(step, self._reservation_item(step))
            elif isinstance(step, UndecidedStep):
                yield self._item(step, Action.DECIDE, self._undecided_details(step))
            else:
                item = self._item(step, Action.OFFSET, OffsetDetails(step.reservation.name))
                yield replace(item, reservation_id=step.reservation.id)

    def _item(self, step: Step, action: Action, details: Details) -> Advice:
        """Return an item with the fields that every kind of step has."""
        return Advice(
            action=action,
            details=details,
            monthly_saving=step.saving if abs(step.saving) >= _HALF_A_CENT else None,
            starts_minute=step.minute,
            is_deferred=step.minute > self._snapshot.minute,
            deployment_type=self._pool.deployment_type,
            location=self._pool.location,
        )

    def _with_condition(self, step: SizeStep | ReservationStep, item: Advice) -> Advice:
        """Attach a condition if the step saves less alone, follows an earlier resize, or saves nothing itself."""
        is_worse_alone = step.saving_alone <= step.saving - self._pool.min_saving
        if not (is_worse_alone or previous_size_step(step, self._steps) or item.monthly_saving is None):
            return item
        return replace(
            item, condition=build_condition(step, self._steps, step.saving_alone if is_worse_alone else None)
        )

    def _size_item(self, step: SizeStep) -> Advice:
        workload, state = step.workload, step.workload.state
        units_before, units_after = int(workload.sizes[step.before]), int(workload.sizes[step.after])
        merged = workload.states[1] if step.before == CURRENT_SIZE and len(workload.states) > 1 else None
        if merged:
            action = Action.MERGE
        elif not units_after:
            action = Action.MOVE_TO_STANDARD
        else:
            action = Action.RESIZE if units_before else Action.MOVE_TO_PTU
        paid_units, paid_cost = abs(step.paid_units), abs(step.paid_cost)
        # How much of the saving could also be had by reserving these PTUs instead of giving them up.
        saving_by_reserving = paid_cost - paid_units * step.reserved_rate
        reserving_also_saves = saving_by_reserving >= self._pool.min_saving
        details = SizeDetails(
            deployment=state.label,
            merged_deployment=merged.label if merged else None,
            units_before=units_before,
            until_minute=self._growth_end_minute(step) if step.needs_reserved_units else None,
            waits_for=step.ending.name if step.ending else None,
            reservations_known=self._pool.reservations_known,
            demand=None if workload.is_idle else self._demand_evidence(workload),
            token_cost_before=workload.judged_token_cost(step.before),
            token_cost_after=workload.judged_token_cost(step.after),
            paid_units=step.paid_units,
            paid_unit_cost=paid_cost / paid_units if paid_units else 0,
            free_units=max(0, units_after - units_before - step.paid_units),
            saving_against_reserving=step.saving - saving_by_reserving if reserving_also_saves else None,
            limits=self._growth_limits(state.facts, units_after - units_before) if units_after > units_before else (),
            notes=workload.notes,
        )
        return replace(
            self._item(step, action, details),
            deployment_id=state.id,
            units=units_after,
            merged_deployment_id=merged.id if merged else None,
            needs_spillover=0 < units_after < workload.shape.peak_units and state.can_spill and not state.has_spillover,
            lacks_capacity=any(limit.is_too_small for limit in details.limits),
        )

    def _growth_end_minute(self, growth: SizeStep) -> int | None:
        """Return the minute of the next step that resizes the same workload, or None if there is none."""
        same_workload = (
            step for step in self._steps if isinstance(step, SizeStep) and step.workload is growth.workload
        )
        return next((step.minute for step in same_workload if step.minute > growth.minute), None)

    def _demand_evidence(self, workload: Workload) -> DemandEvidence:
        shape, policy = workload.shape, workload.state.policy
        return DemandEvidence(
            weeks=workload.backtest.weeks,
            fitted_weeks=workload.backtest.fitted_weeks,
            mean_units=shape.mean_units,
            percentile=self._peak_percentile,
            percentile_units=shape.percentile_units,
            peak_units=shape.peak_units,
            is_sized_to_peak=workload.is_sized_to_peak,
            is_latency_critical=policy.latency_critical,
            accepted_premium=policy.accepted_premium,
        )

    def _growth_limits(self, facts: Deployment, units: int) -> tuple[GrowthLimit, ...]:
        """Return the quota and the capacity that are left for this growth, after the growth advised before it."""
        location = facts.account.location
        place = (facts.account.subscription_id, location, self._pool.deployment_type)
        capacity_key = (*place, facts.model, facts.model_version)
        quota_key: Hashable = (place, facts.model)  # for a model whose pool is not known
        available_units: dict[Hashable, float] = {}
        for quota in self._snapshot.quotas:
            if (quota.subscription_id, quota.location, quota.deployment_type) == place and quota.applies_to(facts):
                quota_key = quota
                available_units[quota] = quota.limit_units - quota.used_units
        for capacity in self._snapshot.capacities:
            key = (
                capacity.subscription_id,
                capacity.location,
                capacity.deployment_type,
                capacity.model,
                capacity.model_version,
            )
            available_units[key] = capacity.available_units

        def limit(kind: Literal["quota", "capacity"], key: Hashable) -> GrowthLimit:
            earlier_units = self._advised_growth_units[key]
            self._advised_growth_units[key] += units
            left = max(0, available_units[key] - earlier_units) if key in available_units else None
            return GrowthLimit(
                kind=kind,
                location=location,
                needed_units=units,
                left_units=left,
                follows_other_advice=earlier_units > 0,
            )

        return limit("quota", quota_key), limit("capacity", capacity_key)

    def _reservation_item(self, step: ReservationStep) -> Advice:
        pool, facts = self._pool, step.reservation
        resized = (other for other in self._steps if isinstance(other, SizeStep) and other.minute == step.minute)
        details = ReservationDetails(
            reservation=facts,
            hourly_unit_cost=pool.rates.get(Term.HOURLY),
            term_unit_cost=pool.rates[step.term] if step.term else None,
            price_source=pool.prices[step.term].source if step.term else None,
            newly_covered_units=step.covered_units,
            unused_units=self._snapshot.reservations[facts.id].unused_units
            if facts and step.action in _REDUCING_ACTIONS
            else None,
            can_exchange=pool.offer.can_exchange,
            resized_deployments=tuple(other.workload.state.label for other in resized),
            unjudged_units=step.unjudged_units,
            retiring_units=step.retiring_units,
            is_year_unproven=step.is_year_unproven,
            term_review_days=TERM_REVIEW_MINUTES // DAY,
        )
        return replace(
            self._item(step, step.action, details),
            reservation_id=facts.id if facts and step.action is not Action.BUY_RESERVATION else None,
            units=step.units,
            term=step.term,
            scope=step.scope,
        )

    def _undecided_details(self, step: UndecidedStep) -> UndecidedDetails:
        cost_per_day = step.units * self._pool.rates[Term.HOURLY] * DAY / MONTH
        reservation_cost = step.units * self._pool.rates[Term.MONTH]
        return UndecidedDetails(
            deployments=tuple(state.label for state in step.states),
            units=step.units,
            cost_per_day=cost_per_day,
            reservation_cost=reservation_cost,
            days_to_pay_off=math.ceil(reservation_cost / cost_per_day),
        )
