"""Sentences that every view shares, so that they say the same thing in the same words."""

from ptu_agent.analysis.figures import Assessment, Totals, Verdict
from ptu_agent.analysis.snapshot import Advice, DeploymentState, Snapshot
from ptu_agent.periods import HOUR, to_datetime
from ptu_agent.views.wording import UNKNOWN, money, percent

VERDICT_NAMES = {
    Verdict.PAYING: "Paying off",
    Verdict.ACCEPTED: "Accepted premium",
    Verdict.OVERPRICED: "Busy but losing",
    Verdict.UNDER_UTILIZED: "Under-utilized",
    Verdict.STANDBY: "Standby",
    Verdict.UNKNOWN: "No verdict",
}
_NAMES_LISTED = 3
_FULL_COVERAGE = 0.98


def moment(minute: int) -> str:
    return f"{to_datetime(minute):%Y-%m-%d %H:%M} UTC"


def bounded(amount: float | None, currency: str, *, is_lower_bound: bool) -> str:
    """A whole amount for a table."""
    return UNKNOWN if amount is None else ("≥ " if is_lower_bound else "") + money(amount, currency, 0)


def comparison(totals: Totals, currency: str) -> str:
    """What was paid, against what the same tokens would have cost."""
    if totals.loss is None:
        return "No provisioned deployment has both known traffic and a price, so there is nothing to compare yet."
    at_least, at_most = ("at least ", "at most ") if totals.cost_is_lower_bound else ("", "")
    gap = money(abs(totals.loss), currency, 0)
    outcome = f"a loss of {at_least}{gap}" if totals.loss > 0 else f"a saving of {at_most}{gap}"
    return (
        f"PTUs cost {at_least}{money(totals.compared_cost, currency, 0)}, and the same tokens would have cost "
        f"{money(totals.payg_value, currency, 0)} on pay-as-you-go: {outcome}."
    )


def saving(advice: Advice, snapshot: Snapshot) -> str:
    if advice.monthly_saving is None:
        return "No saving claimed"
    start = "now" if advice.starts_minute <= snapshot.minute + HOUR else f"{to_datetime(advice.starts_minute):%Y-%m-%d}"
    return f"Saves {money(advice.monthly_saving, snapshot.currency, 0)} a month from {start}"


def caveats(snapshot: Snapshot, window: Assessment) -> list[str]:
    """What is unknown or assumed in a window's figures."""
    notes = []
    if not snapshot.reservations_known and window.fleet.provisioned:
        notes.append(
            "Reservations are not known, so cost is a lower bound, at the yearly rate. Grant Reservations Reader "
            "(`ptu-agent check` prints the command), or declare `reservations` in the config."
        )
    elif window.fleet.cost_is_lower_bound:
        notes.append("Some cost is a lower bound, at the yearly rate, because it is not known what covered it.")
    named: dict[str, list[DeploymentState]] = {}
    for id_, figures in window.deployments.items():
        state, economics = snapshot.deployments[id_], figures.economics
        if not state.facts.provisioned:
            continue
        applies = {
            "Stale, as Azure has not been read lately": state.is_stale,
            "Unpriced, and left out of the comparison": economics and economics.loss is None,
            f"Under {percent(_FULL_COVERAGE, 0)} of minutes known": figures.coverage_ratio < _FULL_COVERAGE,
            "Cache share assumed, as Azure gave none": figures.traffic and figures.traffic.assumed_cache_ratio > 0.01,
            "Size assumed for part of the time": economics and economics.assumed_size_ratio > 0.01,
            "Azure's utilization and ours disagree": state.utilization_disagrees,
            "A price change has flipped the verdict": state.price_change and state.price_change.flips_verdict,
            "Spillover tokens estimated from request counts": figures.spillover and figures.spillover.is_estimate,
            "A ptu-* tag is not understood": state.intent.unreadable_tags,
        }
        for note in filter(applies.get, applies):
            named.setdefault(note, []).append(state)
    return notes + [f"{note}: {_some(states)}." for note, states in named.items()]


def _some(states: list[DeploymentState]) -> str:
    more = len(states) - _NAMES_LISTED
    return ", ".join(state.label for state in states[:_NAMES_LISTED]) + (f" and {more:,} more" if more > 0 else "")
