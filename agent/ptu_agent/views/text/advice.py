"""The one sentence that says what to do, for each item of advice."""

from collections.abc import Iterable, Sequence
from zoneinfo import ZoneInfo

from ptu_agent.views.text.dates import DEFAULT_ZONE, day
from ptu_domain.advice import (
    Action,
    Advice,
    Condition,
    OffsetDetails,
    Prerequisite,
    ReservationDetails,
    SizeDetails,
    SpilloverDetails,
    UndecidedDetails,
)
from ptu_domain.offers import TYPE_NAMES, Term

_TERMS = {
    Term.WEEK: "one-week",
    Term.MONTH: "one-month",
    Term.QUARTER: "three-month",
    Term.HALF_YEAR: "six-month",
    Term.YEAR: "one-year",
}
_MAX_NAMES = 3


def in_reading_order(advice: Iterable[Advice]) -> tuple[Advice, ...]:
    """Return the advice sorted by rank, and alphabetically where ranks are equal."""
    return tuple(sorted(advice, key=lambda item: (item.rank, summary_of(item))))


def summary_of(advice: Advice, zone: ZoneInfo = DEFAULT_ZONE) -> str:
    """Return the sentence that says what to do.

    It includes any other advice that the saving depends on, because lists of advice are cut short and chat messages
    show no evidence.
    """
    condition = f", but only {_condition(advice, advice.condition)}" if advice.condition else ""
    return f"{_instruction(advice, zone)}{condition}."


def units_name(advice: Advice) -> str:
    """Return the name of the PTUs that the advice is about, such as "Regional PTUs in eastus2"."""
    kind = f"{TYPE_NAMES[advice.deployment_type]} " if advice.deployment_type else ""
    return f"{kind}PTUs" + (f" in {advice.location}" if advice.location else "")


def abbreviated_names(names: Sequence[str]) -> str:
    return ", ".join(names[:_MAX_NAMES]) + (" and others" if len(names) > _MAX_NAMES else "")


def _instruction(advice: Advice, zone: ZoneInfo) -> str:
    match details := advice.details:
        case SizeDetails():
            return _size_change(advice, details) + _size_qualifiers(advice, details, zone)
        case ReservationDetails():
            return _reservation_change(advice, details.reservation.name if details.reservation else "", zone)
        case UndecidedDetails():
            names = abbreviated_names(details.deployments)
            return (
                f"Decide on {details.units:,} hourly {units_name(advice)} for {names}: "
                f"reserve them for a month if they will stay {details.days_to_pay_off} days or more"
            )
        case OffsetDetails():
            change = "more" if (advice.monthly_saving or 0) > 0 else "less"
            return (
                f"Expect earlier advice for {units_name(advice)} to save {change} "
                f"once {details.reservation_name} ends{_on_date(advice, zone)}"
            )
        case SpilloverDetails():
            return f"Turn on spillover for {details.deployment}"


def _size_change(advice: Advice, details: SizeDetails) -> str:
    name, before, after = details.deployment, details.units_before, advice.units
    if advice.action is Action.MERGE:
        return f"Merge {details.merged_deployment} into {name} at {after:,} PTUs"
    if advice.action is Action.MOVE_TO_PTU:
        return f"Move {name} onto {after:,} {units_name(advice)}"
    if advice.action is Action.RESIZE:
        return f"Resize {name} from {before:,} to {after:,} PTUs"
    if details.demand is None:
        return f"Delete the idle deployment {name}"
    return f"Move {name} from {before:,} PTUs to pay-as-you-go"


def _size_qualifiers(advice: Advice, details: SizeDetails, zone: ZoneInfo) -> str:
    parts = (
        " with spillover" if advice.needs_spillover else "",
        _on_date(advice, zone),
        f" until {day(details.until_minute, zone)}" if details.until_minute else "",
        ", once quota and capacity allow" if advice.lacks_capacity else "",
        "" if details.reservations_known else ", if its PTUs are not reserved",
    )
    return "".join(parts)


def _reservation_change(advice: Advice, name: str, zone: ZoneInfo) -> str:
    assert advice.scope is not None
    date, scope = _on_date(advice, zone), advice.scope
    purchase = f"a {_TERMS[advice.term]} reservation of {advice.units:,} {units_name(advice)}" if advice.term else ""
    scope_name = f"{scope.kind.name.replace('_', ' ')} {scope.name or ', '.join(scope.subscription_ids or ())}"
    scoped = "with shared scope" if scope.is_shared else f"for {scope_name}"
    return {
        Action.BUY_RESERVATION: f"Buy {purchase} {scoped}{date}" + (f", as {name} ends" if name else ""),
        Action.RENEW_RESERVATION: f"Renew {name}{date} as {purchase}",
        Action.SHRINK_RESERVATION: f"Shrink {name} to {advice.units:,} PTUs when it renews{date}",
        Action.LET_RESERVATION_LAPSE: f"Let {name} lapse{date}",
        Action.RESCOPE_RESERVATION: f"Re-scope {name} to {'shared' if scope.is_shared else scope_name}{date}",
    }[advice.action]


def _condition(advice: Advice, condition: Condition) -> str:
    parts = []
    if condition.others:
        others = " and ".join(map(_prerequisite_text, condition.others))
        if condition.other_count > len(condition.others):
            others = f"{_prerequisite_text(condition.others[0])} and {condition.other_count - 1:,} other changes"
        parts.append(f"after {others}" if condition.others_are_earlier else f"together with {others}")
    if condition.own_earlier_change:
        parts.append(f"after {_prerequisite_text(condition.own_earlier_change)}")
    return ", and ".join(parts) or f"with the other advice for {units_name(advice)}"


def _prerequisite_text(change: Prerequisite) -> str:
    """Return the change as a phrase that can follow "after", such as "reserving 50 PTUs"."""
    if change.action is Action.RESIZE:
        return f"taking {change.name} to {change.units:,} PTUs"
    if change.action is Action.BUY_RESERVATION:
        return f"reserving {change.units:,} PTUs"
    if change.action is Action.RESCOPE_RESERVATION:
        return f"re-scoping {change.name}"
    return f"renewing {change.name} at {change.units:,} PTUs" if change.units else f"letting {change.name} lapse"


def _on_date(advice: Advice, zone: ZoneInfo) -> str:
    return f" on {day(advice.starts_minute, zone)}" if advice.is_deferred else ""
