"""Finds the other steps that a step depends on: those that supply reserved units for it, or use those it frees."""

from collections.abc import Sequence

from ptu_agent.advice.steps import ReservationStep, SizeStep, Step
from ptu_domain.advice import Action, Condition, Prerequisite

_NAMED = 2  # prerequisites. The rest are only counted


def condition_of(step: SizeStep | ReservationStep, steps: Sequence[Step], saving_alone: float | None) -> Condition:
    opposite = [
        one
        for one in steps
        if isinstance(one, SizeStep | ReservationStep) and one.needs_reserved_units != step.needs_reserved_units
    ]
    opposite.sort(key=lambda one: isinstance(one, SizeStep))
    own = earlier_change(step, steps)
    same_date = [one for one in opposite if one.minute == step.minute]
    others = same_date or ([] if own else [one for one in opposite if one.minute < step.minute])
    return Condition(
        saving_alone=saving_alone,
        own_earlier_change=_prerequisite(own) if own else None,
        others=tuple(map(_prerequisite, others[:_NAMED])),
        other_count=len(others),
        others_are_earlier=not same_date,
    )


def earlier_change(step: Step, steps: Sequence[Step]) -> SizeStep | None:
    """Return the step that gives the same deployment the size that this step starts from."""
    if not isinstance(step, SizeStep):
        return None
    own = [one for one in steps if isinstance(one, SizeStep) and one.workload is step.workload]
    return next((one for one in reversed(own) if one.minute < step.minute), None)


def _prerequisite(step: SizeStep | ReservationStep) -> Prerequisite:
    if isinstance(step, SizeStep):
        return Prerequisite(Action.RESIZE, step.workload.state.label, int(step.workload.sizes[step.after]))
    return Prerequisite(step.action, step.reservation.name if step.reservation else "", step.units)
