"""Turns a pool's steps into items of advice, each with the facts that support it."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Literal

from msgspec.structs import replace

from ptu_agent.accounting.snapshot import Snapshot
from ptu_agent.advice.dependencies import condition_of, earlier_change
from ptu_agent.advice.planner import TERM_REVIEW_MINUTES
from ptu_agent.advice.pools import Pool
from ptu_agent.advice.steps import ReservationStep, SizeStep, Step, Undecided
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

_CUTS = (Action.SHRINK_RESERVATION, Action.LET_RESERVATION_LAPSE)
_HALF_A_CENT = 0.005


class ItemBuilder:
    def __init__(self, snapshot: Snapshot, pool: Pool, steps: Sequence[Step], peak_percentile: float) -> None:
        self._snapshot = snapshot
        self._pool = pool
        self._steps = steps
        self._peak_percentile = peak_percentile
        self._growth: Counter[Hashable] = Counter()  # advised so far, by the quota or capacity that it draws on

    def items(self) -> Iterator[Advice]:
        for step in self._steps:
            if isinstance(step, SizeStep):
                yield self._with_condition(step, self._size_item(step))
            elif isinstance(step, ReservationStep):
                yield self._with_condition(step, self._reservation_item(step))
            elif isinstance(step, Undecided):
                yield self._item(step, Action.DECIDE, self._undecided_details(step))
            else:
                item = self._item(step, Action.OFFSET, OffsetDetails(step.reservation.name))
                yield replace(item, reservation_id=step.reservation.id)

    def _item(self, step: Step, action: Action, details: Details) -> Advice:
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
        is_worse_alone = step.saving_alone <= step.saving - self._pool.min_saving
        if not (is_worse_alone or earlier_change(step, self._steps) or item.monthly_saving is None):
            return item
        return replace(item, condition=condition_of(step, self._steps, step.saving_alone if is_worse_alone else None))

    def _size_item(self, step: SizeStep) -> Advice:
        workload, state = step.workload, step.workload.state
        before, after = int(workload.sizes[step.before]), int(workload.sizes[step.after])
        merged = workload.states[1] if step.before == CURRENT_SIZE and len(workload.states) > 1 else None
        if merged:
            action = Action.MERGE
        elif not after:
            action = Action.MOVE_TO_STANDARD
        else:
            action = Action.RESIZE if before else Action.MOVE_TO_PTU
        paid_units, paid_cost = abs(step.paid_units), abs(step.paid_cost)
        over_reserving = paid_cost - paid_units * step.reserved_rate
        details = SizeDetails(
            deployment=state.label,
            merged_deployment=merged.label if merged else None,
            units_before=before,
            until_minute=self._undone_minute(step) if step.needs_reserved_units else None,
            waits_for=step.ending.name if step.ending else None,
            reservations_known=self._pool.reservations_known,
            demand=None if workload.is_idle else self._demand(workload),
            token_cost_before=workload.judged_token_cost(step.before),
            token_cost_after=workload.judged_token_cost(step.after),
            paid_units=step.paid_units,
            paid_unit_cost=paid_cost / paid_units if paid_units else 0,
            free_units=max(0, after - before - step.paid_units),
            saving_against_reserving=step.saving - over_reserving if over_reserving >= self._pool.min_saving else None,
            limits=self._limits(state.facts, after - before) if after > before else (),
            notes=workload.notes,
        )
        return replace(
            self._item(step, action, details),
            deployment_id=state.id,
            units=after,
            merged_deployment_id=merged.id if merged else None,
            needs_spillover=0 < after < workload.shape.peak_units and state.can_spill and not state.has_spillover,
            lacks_capacity=any(limit.is_too_small for limit in details.limits),
        )

    def _undone_minute(self, growth: SizeStep) -> int | None:
        own = (one for one in self._steps if isinstance(one, SizeStep) and one.workload is growth.workload)
        return next((one.minute for one in own if one.minute > growth.minute), None)

    def _demand(self, workload: Workload) -> DemandEvidence:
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

    def _limits(self, facts: Deployment, units: int) -> tuple[GrowthLimit, ...]:
        """Return the quota and the capacity that are left for this growth, after the growth advised before it."""
        location = facts.account.location
        quota_key = (facts.account.subscription_id, location, self._pool.deployment_type)
        capacity_key = (*quota_key, facts.model, facts.model_version)
        reported: dict[Hashable, float] = {}
        for quota in self._snapshot.quotas:
            reported[quota.subscription_id, quota.location, quota.deployment_type] = (
                quota.limit_units - quota.used_units
            )
        for one in self._snapshot.capacities:
            key = (one.subscription_id, one.location, one.deployment_type, one.model, one.model_version)
            reported[key] = one.available_units

        def limit(kind: Literal["quota", "capacity"], key: Hashable) -> GrowthLimit:
            earlier = self._growth[key]
            self._growth[key] += units
            left = max(0, reported[key] - earlier) if key in reported else None
            return GrowthLimit(
                kind=kind, location=location, needed_units=units, left_units=left, follows_other_advice=earlier > 0
            )

        return limit("quota", quota_key), limit("capacity", capacity_key)

    def _reservation_item(self, step: ReservationStep) -> Advice:
        pool, facts = self._pool, step.reservation
        resized = (one for one in self._steps if isinstance(one, SizeStep) and one.minute == step.minute)
        details = ReservationDetails(
            reservation=facts,
            hourly_unit_cost=pool.rates.get(Term.HOURLY),
            term_unit_cost=pool.rates[step.term] if step.term else None,
            price_source=pool.prices[step.term].source if step.term else None,
            newly_covered_units=step.covered_units,
            unused_units=self._snapshot.reservations[facts.id].unused_units if facts and step.action in _CUTS else None,
            can_exchange=pool.offer.can_exchange,
            resized_deployments=tuple(one.workload.state.label for one in resized),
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

    def _undecided_details(self, step: Undecided) -> UndecidedDetails:
        cost_per_day = step.units * self._pool.rates[Term.HOURLY] * DAY / MONTH
        reservation_cost = step.units * self._pool.rates[Term.MONTH]
        return UndecidedDetails(
            deployments=tuple(state.label for state in step.states),
            units=step.units,
            cost_per_day=cost_per_day,
            reservation_cost=reservation_cost,
            days_to_pay_off=math.ceil(reservation_cost / cost_per_day),
        )
