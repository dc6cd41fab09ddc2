"""Finds the other steps that a step depends on.

A step either needs reserved units, as growth does, or makes some available, as a purchase does. It depends on the steps
of the opposite kind: those on its own date or, if there are none, the earlier ones.
"""

from collections.abc import Sequence

from ptu_agent.advice.steps import ReservationStep, SizeStep, Step
from ptu_domain.advice import Action, Condition, Prerequisite

_MAX_NAMED_PREREQUISITES = 2  # any others are only counted


def build_condition(step: SizeStep | ReservationStep, steps: Sequence[Step], saving_alone: float | None) -> Condition:
    """Return what else must be done for `step` to save what it says."""
    opposite = [
        other
        for other in steps
        if isinstance(other, SizeStep | ReservationStep) and other.needs_reserved_units != step.needs_reserved_units
    ]
    opposite.sort(key=lambda other: isinstance(other, SizeStep))  # reservation steps are named first
    previous_step = previous_size_step(step, steps)
    same_date = [other for other in opposite if other.minute == step.minute]
    earlier = [] if previous_step else [other for other in opposite if other.minute < step.minute]
    others = same_date or earlier
    return Condition(
        saving_alone=saving_alone,
        own_earlier_change=_prerequisite(previous_step) if previous_step else None,
        others=tuple(map(_prerequisite, others[:_MAX_NAMED_PREREQUISITES])),
        other_count=len(others),
        others_are_earlier=not same_date,
    )


def previous_size_step(step: Step, steps: Sequence[Step]) -> SizeStep | None:
    """Return the step that gives the same deployment the size that this step starts from."""
    if not isinstance(step, SizeStep):
        return None
    same_workload = [other for other in steps if isinstance(other, SizeStep) and other.workload is step.workload]
    return next((other for other in reversed(same_workload) if other.minute < step.minute), None)


def _prerequisite(step: SizeStep | ReservationStep) -> Prerequisite:
    if isinstance(step, SizeStep):
        return Prerequisite(Action.RESIZE, step.workload.state.label, int(step.workload.sizes[step.after]))
    return Prerequisite(step.action, step.reservation.name if step.reservation else "", step.units)
