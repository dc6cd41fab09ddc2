"""Assembles snapshots. It keeps the tally of each finished piece of time, so a poll works through only what changed."""

from collections.abc import Collection, Iterable, Mapping
from typing import TypeVar

import numpy as np

from ptu_agent.accounting.billing.current import CurrentBilling, DeploymentBilling
from ptu_agent.accounting.billing.timeline import Timeline
from ptu_agent.accounting.billing.timeline_builder import TimelineBuilder
from ptu_agent.accounting.inputs import HistoryReader, MarketFactory
from ptu_agent.accounting.snapshot import DeploymentState, Snapshot
from ptu_agent.accounting.usage.series import MinuteSeries, series
from ptu_agent.accounting.usage.tally import WIDTH, Tally, tally, total
from ptu_agent.accounting.verdicts.deployment_states import DeploymentStates, account_states
from ptu_agent.accounting.verdicts.windows import pieces, window_figures
from ptu_domain.deployment_history import DeploymentHistory
from ptu_domain.periods import DAY, FOREVER, HOUR, WINDOWS, Period, floor_to
from ptu_domain.policy import EstatePolicy
from ptu_domain.resources import Listing

T = TypeVar("T")

_LISTING_LASTS_MINUTES = 2 * DAY


def standard_windows(end_minute: int) -> dict[str, Period]:
    return {name: Period(end_minute - minutes, end_minute) for name, minutes in WINDOWS.items()}


class SnapshotBuilder:
    """For one thread at a time, though `series` may be called from any. A writable history has only one."""

    def __init__(
        self, history: HistoryReader, policy: EstatePolicy, make_market: MarketFactory, now_minute: int
    ) -> None:
        self._history = history
        self.policy = policy
        self._timelines = TimelineBuilder(history, policy, make_market)
        self._tallies: dict[Period, Tally] = {}
        self._term_tallies: dict[Period, Tally] = {}  # for days before the windows, without the deployments' rows
        self._used: set[Period] = set()
        self._load(now_minute)

    def refresh(self, now_minute: int) -> None:
        """Take up whatever has been written to history since."""
        changes = self._history.take_changes()
        self._timelines.forget(changes)
        self._forget(changes)
        if (repriced := self._timelines.update_prices()) is not None:
            self._forget([Period(repriced, FOREVER)])
        previous = self.timeline
        self._load(now_minute)
        self._forget(set(self.timeline.differences(previous)))

    def _forget(self, changes: Collection[Period]) -> None:
        for held in (self._tallies, self._term_tallies):
            for piece in [piece for piece in held if any(piece.overlaps(change) for change in changes)]:
                del held[piece]

    def _load(self, now_minute: int) -> None:
        self.now_minute = now_minute
        extent = self._history.extent()
        self.extent = extent if extent.end else Period(now_minute, now_minute)
        self._records = self._timelines.deployments(self.extent)
        self.timeline: Timeline = self._timelines.build(self._records, now_minute)

    def snapshot(
        self, at_minute: int | None = None, windows: Mapping[str, Period] | None = None, *, terms: bool = True
    ) -> Snapshot:
        """The estate as it is, or as it was just before `at_minute`. Term-to-date figures can take a year's reading."""
        minute = self.now_minute if at_minute is None else min(at_minute - 1, self.now_minute)
        end = self.extent.end if at_minute is None else min(at_minute, self.extent.end)
        periods = {name: period.clip(Period(0, end)) for name, period in (windows or standard_windows(end)).items()}
        since = min(period.start for period in periods.values())
        present = CurrentBilling(self.timeline, minute)
        history, market = self._history, self.timeline.market
        retirements = [one for listing in history.retirements() for one in listing.items]
        reader = DeploymentStates(self.policy, market, retirements, self._recent(history.recent_usage()), minute)
        states = self._states(reader, present.billing(), Period(since, minute + 1))
        self._used = set()
        assessed = {
            name: window_figures(self.timeline, self._total(p), p, self.extent.start, states, self.policy.ceiling)
            for name, p in periods.items()
        }
        last_day = self._total(Period(end - DAY, end))
        self._tallies = {piece: self._tallies[piece] for piece in self._used}
        fresh_from = self.policy.fresh_from(minute)
        fresh = {
            provider: {id_: listed >= fresh_from for id_, listed in history.subscriptions(provider).items()}
            for provider in market.providers
        }
        term_total = self._term_total(Period(since, minute + 1), end) if terms else None
        return Snapshot(
            minute=minute,
            settled_minute=end,
            history_start_minute=self.extent.start,
            currency=market.currency,
            reservations_known=minute < self.timeline.reservations_known_until,
            deployments={id_: reader.judged(state, assessed.values()) for id_, state in states.items()},
            reservations=present.reservations(since, self.extent.start, term_total, last_day, fresh),
            windows=assessed,
            accounts=account_states(states),
            quotas=self._recent(history.quotas()),
            capacities=self._recent(history.capacities()),
            deleted_accounts=self._recent(history.deleted_accounts()),
            health=history.health(),
        )

    def series(self, deployment_id: int, period: Period) -> MinuteSeries:
        hours = period.widened(HOUR)
        sums = self._history.hourly_sums([deployment_id], [hours.start], [hours.end], hours)[:, 0]
        return series(self.timeline, deployment_id, self._history.minutes([deployment_id], period)[:, 0], sums, period)

    def _states(
        self, reader: DeploymentStates, billing: Mapping[int, DeploymentBilling], period: Period
    ) -> dict[int, DeploymentState]:
        states = {}
        for record in sorted(self._records, key=_by_name):
            spans = [span for span in record.spans if span.period.start < period.end]
            if spans and spans[-1].period.end > period.start and self.policy.watches(record.facts):
                states[record.id] = reader.state(record, spans, billing.get(record.id, DeploymentBilling()))
        return states

    def _total(self, period: Period) -> Tally:
        parts = pieces(period.clip(self.extent))
        self._used.update(parts)
        for piece in parts:
            if piece not in self._tallies:
                self._tallies[piece] = self._tally(piece, provisioned_only=False)
        return total((self._tallies[piece] for piece in parts), max((r.id for r in self._records), default=0) + 1)

    def _term_total(self, shown: Period, end_minute: int) -> Tally:
        start = min(
            (one.term_period.start for one in self.timeline.reservation_terms if one.period.overlaps(shown)),
            default=end_minute,
        )
        parts = pieces(Period(floor_to(start, DAY), end_minute).clip(self.extent))
        self._term_tallies = {
            piece: self._term_tallies.get(piece)
            or Tally(np.zeros((0, WIDTH)), self._tally(piece, provisioned_only=True).reservations)
            for piece in parts
            if piece not in self._tallies
        }
        return total((self._tallies.get(piece) or self._term_tallies[piece] for piece in parts), 0)

    def _tally(self, piece: Period, *, provisioned_only: bool) -> Tally:
        timeline = self.timeline
        rows = timeline.rows_in(piece)
        if provisioned_only:
            rows = rows[timeline.units[rows] > 0]
        ids, starts, ends = (values[rows].tolist() for values in (timeline.ids, timeline.starts, timeline.ends))
        return tally(timeline, rows, self._history.hourly_sums(ids, starts, ends, piece), piece)

    def _recent(self, listings: Iterable[Listing[T]]) -> tuple[T, ...]:
        oldest = self.now_minute - _LISTING_LASTS_MINUTES
        return tuple(item for listing in listings if listing.minute >= oldest for item in listing.items)


def _by_name(record: DeploymentHistory) -> tuple[str, ...]:
    account = record.facts.account
    return account.name, record.facts.name, account.subscription_id, account.resource_group
