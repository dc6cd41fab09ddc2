"""Names the other steps that a step depends on: those that supply the cover it needs, or use what it supplies."""

from collections.abc import Sequence

from ptu_agent.accounting.snapshot import Action
from ptu_agent.advice.steps import ReservationStep, SizeStep, Step


def depends_on(step: SizeStep | ReservationStep, steps: Sequence[Step]) -> str | None:
    others = [
        one for one in steps if isinstance(one, SizeStep | ReservationStep) and one.needs_cover != step.needs_cover
    ]
    others.sort(key=lambda one: isinstance(one, SizeStep))
    own = earlier_change(step, steps)
    after_own = f"after {_doing(own)}" if own else None
    if partners := [_doing(one) for one in others if one.minute == step.minute]:
        return f"together with {_some(partners)}" + (f", and {after_own}" if after_own else "")
    earlier = [_doing(one) for one in others if one.minute < step.minute]
    return after_own or (f"after {_some(earlier)}" if earlier else None)


def earlier_change(step: Step, steps: Sequence[Step]) -> SizeStep | None:
    """The one that gives the same deployment the size that this step starts from."""
    if not isinstance(step, SizeStep):
        return None
    own = [one for one in steps if isinstance(one, SizeStep) and one.workload is step.workload]
    return next((one for one in reversed(own) if one.minute < step.minute), None)


def _doing(step: SizeStep | ReservationStep) -> str:
    if isinstance(step, SizeStep):
        return f"taking {step.workload.state.label} to {step.workload.sizes[step.after]:,} PTUs"
    if step.action is Action.BUY_RESERVATION or not step.reservation:
        return f"reserving {step.units:,} PTUs"
    name = step.reservation.name
    if step.action is Action.RESCOPE_RESERVATION:
        return f"re-scoping {name}"
    return f"renewing {name} at {step.units:,} PTUs" if step.units else f"letting {name} lapse"


def _some(changes: Sequence[str]) -> str:
    return " and ".join(changes) if len(changes) <= 2 else f"{changes[0]} and {len(changes) - 1:,} other changes"
