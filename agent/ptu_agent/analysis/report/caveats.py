"""What a window's figures leave out or assume."""

from collections.abc import Iterator
from enum import StrEnum

from msgspec import Struct

from ptu_agent.analysis.figures import Assessment, Figures
from ptu_agent.analysis.snapshot import DeploymentState, Snapshot

WELL_COVERED = 0.98
_NOTABLE_SHARE = 0.01


class Doubt(StrEnum):
    """The weightiest first."""

    RESERVATIONS_UNKNOWN = "reservations_unknown"
    COVER_UNKNOWN = "cover_unknown"
    SHORT_HISTORY = "short_history"
    STALE = "stale"
    UNPRICED = "unpriced"
    MISSING_MINUTES = "missing_minutes"
    RESERVATION_UNRESOLVED = "reservation_unresolved"
    RESERVATION_UNPRICED = "reservation_unpriced"
    RESERVATION_USED_ELSEWHERE = "reservation_used_elsewhere"
    DELETED_ACCOUNT = "deleted_account"
    SIZE_ASSUMED = "size_assumed"
    CACHE_ASSUMED = "cache_assumed"
    SPILLOVER_ESTIMATED = "spillover_estimated"
    READINGS_DISAGREE = "readings_disagree"
    PRICE_FLIPPED_VERDICT = "price_flipped_verdict"
    UNREADABLE_TAGS = "unreadable_tags"


class Caveat(Struct, frozen=True):
    doubt: Doubt
    names: tuple[str, ...] = ()  # of the deployments, reservations or accounts concerned; none for the whole estate


def find_caveats(snapshot: Snapshot, assessment: Assessment) -> tuple[Caveat, ...]:
    found: dict[Doubt, list[str]] = {}
    if assessment.fleet.provisioned and not snapshot.reservations_known:
        found[Doubt.RESERVATIONS_UNKNOWN] = []
    elif assessment.fleet.cost_is_lower_bound:
        found[Doubt.COVER_UNKNOWN] = []
    if assessment.deployments and snapshot.history_start_minute > assessment.period.start:
        found[Doubt.SHORT_HISTORY] = []
    for id_, figures in assessment.deployments.items():
        state = snapshot.deployments[id_]
        for doubt in doubts_about(state, figures):
            found.setdefault(doubt, []).append(state.label)
    for doubt, name in _other_doubts(snapshot):
        found.setdefault(doubt, []).append(name)
    return tuple(Caveat(doubt, tuple(found[doubt])) for doubt in Doubt if doubt in found)


def doubts_about(state: DeploymentState, figures: Figures) -> list[Doubt]:
    economics, traffic = figures.economics, figures.traffic
    holds = {
        Doubt.STALE: state.is_stale and not state.deleted,
        Doubt.UNPRICED: economics.loss is None if economics else traffic and figures.payg_value is None,
        Doubt.MISSING_MINUTES: figures.coverage_ratio < WELL_COVERED,
        Doubt.SIZE_ASSUMED: economics and economics.assumed_size_ratio > _NOTABLE_SHARE,
        Doubt.CACHE_ASSUMED: traffic and traffic.assumed_cache_ratio > _NOTABLE_SHARE,
        Doubt.SPILLOVER_ESTIMATED: figures.spillover and figures.spillover.is_estimate,
        Doubt.READINGS_DISAGREE: state.utilization_disagrees,
        Doubt.PRICE_FLIPPED_VERDICT: state.price_change and state.price_change.flips_verdict,
        Doubt.UNREADABLE_TAGS: state.intent.unreadable_tags,
    }
    return [doubt for doubt, held in holds.items() if held]


def _other_doubts(snapshot: Snapshot) -> Iterator[tuple[Doubt, str]]:
    for state in snapshot.reservations.values():
        if not state.resolved:
            yield Doubt.RESERVATION_UNRESOLVED, state.facts.name
        elif state.price is None:
            yield Doubt.RESERVATION_UNPRICED, state.facts.name
        if state.used_elsewhere:
            yield Doubt.RESERVATION_USED_ELSEWHERE, state.facts.name
    for deleted in snapshot.deleted_accounts:
        yield Doubt.DELETED_ACCOUNT, deleted.account.name
