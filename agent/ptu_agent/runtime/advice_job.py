"""Keeps the standing advice in history. Working it out replays weeks of minutes, which is too much for every poll."""

import hashlib

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ptu_agent import __version__
from ptu_agent.accounting.snapshot import Advice, Snapshot
from ptu_agent.accounting.snapshot_builder import SnapshotBuilder
from ptu_agent.advice.adviser import advise
from ptu_agent.config.settings import Settings
from ptu_agent.history.documents import Document
from ptu_agent.history.store import History
from ptu_domain.periods import DAY, HOUR

_REFRESH_MINUTES = 6 * HOUR
_SHOWN_FOR_MINUTES = DAY


class _Kept(Struct, frozen=True):
    minute: int = 0
    grounds: str = ""
    items: tuple[Advice, ...] = ()


# By version: it can always be worked out again, so a new version need not read an old one's.
_ADVICE = Document("advice", _Kept, _Kept())


def advice_for(snapshots: SnapshotBuilder, snapshot: Snapshot, history: History, settings: Settings) -> Snapshot:
    """With the agent's advice if that still holds, and else with advice worked out now."""
    kept = history.documents.get(_ADVICE, __version__)
    return _with(snapshot, kept if _holds(kept, snapshot, settings) else _work_out(snapshots, snapshot, settings))


def refresh_advice(snapshots: SnapshotBuilder, snapshot: Snapshot, history: History, settings: Settings) -> bool:
    """Whether it had to be worked out again."""
    if _holds(history.documents.get(_ADVICE, __version__), snapshot, settings):
        return False
    history.documents.put(_ADVICE, _work_out(snapshots, snapshot, settings), __version__)
    return True


def with_kept_advice(snapshot: Snapshot, history: History) -> Snapshot:
    kept = history.documents.get(_ADVICE, __version__)
    return _with(snapshot, kept) if snapshot.minute - kept.minute <= _SHOWN_FOR_MINUTES else snapshot


def _with(snapshot: Snapshot, kept: _Kept) -> Snapshot:
    return replace(snapshot, advice=kept.items, advice_minute=kept.minute)


def _work_out(snapshots: SnapshotBuilder, snapshot: Snapshot, settings: Settings) -> _Kept:
    items = advise(snapshot, snapshots.timeline, snapshots.series, settings.analysis)
    return _Kept(snapshot.minute, _input_digest(snapshot, settings), items)


def _holds(kept: _Kept, snapshot: Snapshot, settings: Settings) -> bool:
    return 0 <= snapshot.minute - kept.minute < _REFRESH_MINUTES and kept.grounds == _input_digest(snapshot, settings)


def _input_digest(snapshot: Snapshot, settings: Settings) -> str:
    """A digest of what, besides the traffic, advice rests on. When that changes, the advice cannot wait."""
    longest = max(snapshot.windows.values(), key=lambda window: window.period.minutes)
    deployments = [
        (state.id, state.facts.sku, state.facts.units, state.facts.model, state.facts.spillover_target, state.policy,
         state.is_stale, state.token_price, state.ptu_prices)
        for state in snapshot.deployments.values()
        if not state.deleted
    ]  # fmt: skip
    reservations = [
        (id_, state.facts.units, state.facts.scope, state.facts.renews, state.term, state.unused_units is None)
        for id_, state in snapshot.reservations.items()
        if state.active
    ]
    coverage = round(longest.fleet.coverage_ratio or 0, 1)
    rules = settings.model_dump(mode="json", include={"analysis", "models", "prices"})
    encoded = msgspec.json.encode((deployments, reservations, snapshot.reservations_known, coverage, rules))
    return hashlib.sha256(encoded).hexdigest()
