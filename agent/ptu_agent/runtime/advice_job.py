"""Keeps the standing advice in history. Working it out replays weeks of minutes, which is too much for every poll."""

from msgspec.structs import replace

from ptu_agent import __version__
from ptu_agent.accounting.snapshot import Snapshot
from ptu_agent.accounting.snapshot_builder import SnapshotBuilder
from ptu_agent.advice.adviser import advise
from ptu_agent.advice.freshness import input_digest, still_holds
from ptu_agent.config.settings import Settings
from ptu_agent.history.kinds import ADVICE
from ptu_agent.history.store import History
from ptu_agent.views.text.advice import in_reading_order
from ptu_domain.advice import KeptAdvice
from ptu_domain.periods import DAY

_SHOWN_FOR_MINUTES = DAY


def advice_for(snapshots: SnapshotBuilder, snapshot: Snapshot, history: History, settings: Settings) -> Snapshot:
    """Return the snapshot with the agent's advice if that still holds, and otherwise with advice worked out now."""
    kept = history.documents.get(ADVICE)
    is_usable = still_holds(kept, snapshot, _rules(settings))
    return _with_advice(snapshot, kept if is_usable else _work_out(snapshots, snapshot, settings))


def refresh_advice(snapshots: SnapshotBuilder, snapshot: Snapshot, history: History, settings: Settings) -> bool:
    """Work out and store the advice if its inputs changed. Return whether they did."""
    if still_holds(history.documents.get(ADVICE), snapshot, _rules(settings)):
        return False
    history.documents.put(ADVICE, _work_out(snapshots, snapshot, settings))
    return True


def with_kept_advice(snapshot: Snapshot, history: History) -> Snapshot:
    kept = history.documents.get(ADVICE)
    return _with_advice(snapshot, kept) if snapshot.minute - kept.minute <= _SHOWN_FOR_MINUTES else snapshot


def _with_advice(snapshot: Snapshot, kept: KeptAdvice) -> Snapshot:
    return replace(snapshot, advice=kept.items, advice_minute=kept.minute)


def _work_out(snapshots: SnapshotBuilder, snapshot: Snapshot, settings: Settings) -> KeptAdvice:
    items = advise(snapshot, snapshots.timeline, snapshots.series, snapshots.policy)
    return KeptAdvice(snapshot.minute, input_digest(snapshot, _rules(settings)), in_reading_order(items))


def _rules(settings: Settings) -> object:
    """A new version may advise differently, so the version is an input too."""
    return __version__, settings.model_dump(mode="json", include={"analysis", "models", "prices"})
