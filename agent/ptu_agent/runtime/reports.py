"""Builds a week's report from history."""

from zoneinfo import ZoneInfo

from msgspec.structs import replace

from ptu_agent.accounting.report.charts import charts_of
from ptu_agent.accounting.report.content import LAST_WEEK, THIS_WEEK, Report, compose
from ptu_agent.accounting.report.overview import overview_of
from ptu_agent.accounting.usage.demand import DemandReader
from ptu_agent.config.settings import Settings
from ptu_agent.errors import UserError
from ptu_agent.history.store import History
from ptu_agent.runtime.advice_job import advice_for
from ptu_agent.runtime.snapshots import snapshot_builder
from ptu_domain.periods import Period
from ptu_domain.weeks import Week

_COLUMNS = 168
_MANY, _FEW_COLUMNS = 400, 84  # coarser charts keep the report of a large estate small enough to mail


def build_report(history: History, settings: Settings, week: Week, now_minute: int, *, charts: bool = True) -> Report:
    """The week in progress is allowed, and is marked as partial."""
    zone = settings.report.timezone
    period = week.period(zone)
    snapshots = snapshot_builder(history, settings, now_minute)
    _require_in_history(week, snapshots.extent, zone)
    # The newest report is one to act on, so it has today's advice. An older one has that of its own time.
    advised_at = None if week >= Week.last_complete(now_minute, zone) else period.end
    advised = advice_for(snapshots, snapshots.snapshot(advised_at, terms=False), history, settings)
    snapshot = snapshots.snapshot(period.end, {THIS_WEEK: period, LAST_WEEK: week.previous.period(zone)})
    snapshot = replace(snapshot, advice=advised.advice, advice_minute=advised.advice_minute)
    rows = overview_of(snapshot, THIS_WEEK).deployments if charts else ()
    demands, columns = DemandReader(snapshot, snapshots.series), _COLUMNS if len(rows) <= _MANY else _FEW_COLUMNS
    drawn = {row.state.id: charts_of(row, demands, period, zone, columns) for row in rows}
    return compose(week, zone, now_minute, snapshot, drawn)


def _require_in_history(week: Week, extent: Period, zone: ZoneInfo) -> None:
    if not extent.minutes:
        raise UserError("History holds no traffic yet. Let `ptu-agent run` finish its first poll, then ask again.")
    if not week.period(zone).overlaps(extent):
        first, last = (Week.containing(minute, zone) for minute in (extent.start, extent.end - 1))
        raise UserError(f"History holds nothing of {week}. Choose a week from {first} to {last}.")
