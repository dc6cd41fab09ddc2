"""Decides which of a pool's deployments there is evidence to advise on, and reads their minutes a few at a time."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import combinations

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ptu_agent.accounting.figures import Figures
from ptu_agent.accounting.snapshot import DeploymentState, Snapshot
from ptu_agent.accounting.usage.demand import Demand, DemandReader
from ptu_agent.accounting.usage.series import MinuteSeries
from ptu_agent.advice.pools import Pool
from ptu_agent.advice.size_choice import best_cost
from ptu_agent.advice.workloads import CURRENT_SIZE, NO_PTUS, Workload, build_workload, idle_workload
from ptu_agent.sizing.backtest import MIN_WEEKS, WEEKS_FOR_A_YEAR, WELL_KNOWN_WEEK
from ptu_agent.sizing.demand_shape import has_just_fallen
from ptu_domain.advice import Note, NoteKind
from ptu_domain.models import SizeRule
from ptu_domain.periods import MONTH, WEEK, Period

_MOST_RESIZES_A_WEEK = 3  # past this, today's size says little about next month's bill
_MERGE_GROUP = 6  # deployments compared pair by pair, and so held in memory, at once
_LEAST_MERGE_GAIN = 0.05  # of what the two would cost apart, since their callers must change
_WELL_CACHED = 0.5


class _Reading(Struct, frozen=True):
    workload: Workload
    demand: Demand
    rule: SizeRule
    can_merge: bool


class WorkloadFinder:
    def __init__(self, snapshot: Snapshot, demands: DemandReader, peak_percentile: float) -> None:
        self._snapshot = snapshot
        self._demands = demands
        self._peak_percentile = peak_percentile
        self._period = Period(snapshot.settled_minute - WEEKS_FOR_A_YEAR * WEEK, snapshot.settled_minute)

    def workloads(self, pool: Pool) -> Iterator[Workload]:
        """A deployment that is in none of them is held as it is."""
        groups: dict[Hashable, list[DeploymentState]] = defaultdict(list)
        for state in pool.members:
            facts = state.facts
            priced_alike = all(
                price.amount == pool.prices.get(t, price).amount for t, price in state.ptu_prices.items()
            )
            if can_be_advised(state) and priced_alike:
                groups[facts.account, facts.model, facts.model_version, facts.provisioned].append(state)
        for group in groups.values():
            group.sort(key=lambda state: -(state.facts.units or 0))
            for start in range(0, len(group), _MERGE_GROUP):
                yield from self._of_one_model(group[start : start + _MERGE_GROUP], pool)

    def _of_one_model(self, states: Sequence[DeploymentState], pool: Pool) -> Iterator[Workload]:
        mergeable = []
        for state in states:
            reading = self._read(state, pool)
            if reading and reading.can_merge:
                mergeable.append(reading)
            elif reading:
                yield reading.workload
            elif self._is_idle(state):
                yield idle_workload(state)
        merges = [merge for pair in combinations(mergeable, 2) if (merge := self._merge(*pair, pool))]
        single = {reading.workload.state.id: reading.workload for reading in mergeable}
        for _, merged in sorted(merges, key=lambda merge: -merge[0]):
            if all(state.id in single for state in merged.states):
                for state in merged.states:
                    del single[state.id]
                yield merged
        yield from single.values()

    def _read(self, state: DeploymentState, pool: Pool) -> _Reading | None:
        price, model = self._demands.price(state.id), state.model
        rule = model.sizes.get(pool.deployment_type) if model and model.weights else None
        if not (price and rule and (state.facts.provisioned or self._could_fill(state, rule, pool))):
            return None
        series, demand = self._demands.read(state.id, self._period)
        weeks = self._good_weeks(state, demand)
        if weeks < MIN_WEEKS or np.count_nonzero(np.diff(series.units[-WEEK:])) > _MOST_RESIZES_A_WEEK:
            return None
        recent = slice(-weeks * WEEK, None)
        # A deployment can run over 100%. What it served then did not spill, and more PTUs would not save it.
        fitted = demand.units / np.maximum(series.used_units / np.where(series.units > 0, series.units, np.inf), 1)
        units = np.where(np.isnan(demand.value), np.nan, fitted)
        demand = Demand(units[recent], demand.value[recent], demand.refused_requests[recent])
        if has_just_fallen(demand.units, rule):
            return None
        workload = build_workload((state,), demand, rule, pool, self._peak_percentile)
        is_idle, is_capped = self._is_idle(state), self._is_lower_bound(state, series, demand)
        allowed, notes = (
            workload.allowed,
            [Note(NoteKind.TOKEN_PRICE, source=price.source), *_cache_notes(series, recent, state)],
        )
        if is_capped:
            allowed = allowed & (workload.sizes >= workload.sizes[CURRENT_SIZE])
            notes.append(Note(NoteKind.DEMAND_MAY_BE_HIGHER))
        if state.utilization_disagrees:
            notes.append(Note(NoteKind.READINGS_DISAGREE))
        workload = replace(
            workload,
            allowed=allowed & (workload.sizes == 0) if is_idle else allowed,
            is_idle=is_idle,
            notes=tuple(notes),
        )
        is_special = is_idle or is_capped or workload.is_sized_to_peak or state.policy.accepted_premium > 0
        return _Reading(workload, demand, rule, state.facts.provisioned and not is_special)

    def _could_fill(self, state: DeploymentState, rule: SizeRule, pool: Pool) -> bool:
        """Whether a standard deployment spends enough to be worth reading."""
        figures = self._figures(state, "30d")
        if not (pool.reservations_known and figures and figures.payg_value):
            return False
        monthly = figures.payg_value * MONTH / (figures.existing_minutes * figures.coverage_ratio)
        place = pool.places[state.facts.account]
        unpaid = rule.minimum - max(0, pool.bill.room(place) - float(pool.bill.units[place]))
        return monthly >= max(0, unpaid) * min(pool.rates.values()) + pool.min_saving

    def _good_weeks(self, state: DeploymentState, demand: Demand) -> int:
        """The newest weeks without a break that are mostly known, and on today's model and kind of billing."""
        known = ~np.isnan(demand.units + demand.value)
        change = state.model_change
        changed = change.minute if change and change.previous_model != state.facts.model else 0
        known[: max(0, max(changed, state.provisioned_since_minute or 0) - self._period.start)] = False
        good = known.reshape(-1, WEEK).mean(axis=1) >= WELL_KNOWN_WEEK
        return int(np.cumprod(good[::-1]).sum())

    def _is_lower_bound(self, state: DeploymentState, series: MinuteSeries, demand: Demand) -> bool:
        refused = demand.refused_requests
        spills_unseen = state.facts.spillover_target and not self._demands.named_target(state.id)
        return bool(
            np.nansum(refused) > 0
            or np.isnan(refused).mean() > 1 - WELL_KNOWN_WEEK
            or (spills_unseen and series.saturated.any())
        )

    def _is_idle(self, state: DeploymentState) -> bool:
        figures = self._figures(state, "7d")
        if state.policy.latency_critical or not (figures and figures.traffic and figures.economics):
            return False
        traffic = figures.traffic
        signs = (traffic.input_tokens, traffic.output_tokens, traffic.requests, figures.economics.used_unit_hours)
        return figures.existing_minutes >= WEEK and figures.coverage_ratio >= WELL_KNOWN_WEEK and not any(signs)

    def _figures(self, state: DeploymentState, window: str) -> Figures | None:
        return self._snapshot.windows[window].deployments.get(state.id)

    def _merge(self, one: _Reading, other: _Reading, pool: Pool) -> tuple[float, Workload] | None:
        """The two as one workload, with what that gains over each at its own best size."""
        apart = (one.workload, other.workload)
        weeks = one.workload.backtest.weeks
        prices = {price.per_million for each in apart if (price := self._demands.price(each.state.id))}
        if weeks != other.workload.backtest.weeks or len(prices) > 1:
            return None
        a, b = one.demand, other.demand
        demand = Demand(a.units + b.units, a.value + b.value, a.refused_requests + b.refused_requests)
        merged = build_workload((apart[0].state, apart[1].state), demand, one.rule, pool, self._peak_percentile)
        merged.backtest.spilled[:, CURRENT_SIZE] = sum(each.backtest.spilled[:, CURRENT_SIZE] for each in apart)
        merged.steady[CURRENT_SIZE] = all(each.steady[CURRENT_SIZE] for each in apart)
        cost, *costs = (best_cost(each, each.rates(pool, self._snapshot.minute)) for each in (merged, *apart))
        gain = sum(costs) - cost
        if gain < max(pool.min_saving, _LEAST_MERGE_GAIN * sum(costs)):
            return None
        merged.allowed[NO_PTUS] = False  # that would be no merge
        notes = tuple(dict.fromkeys(note for each in apart for note in each.notes))
        return gain, replace(merged, notes=notes)


def can_be_advised(state: DeploymentState) -> bool:
    return state.billed and not (state.deleted or state.is_stale or state.policy.standby)


def _cache_notes(series: MinuteSeries, recent: slice, state: DeploymentState) -> Iterator[Note]:
    plain, read, written, _ = (tokens[recent] for tokens in series.tokens)
    inputs, assumed = plain + read + written, series.cache_assumed[recent]
    if not inputs.any():
        return
    if inputs[assumed].sum() > (1 - WELL_KNOWN_WEEK) * inputs.sum():
        kind = NoteKind.CACHE_SHARE_LOGGED if series.cache_logged else NoteKind.CACHE_SHARE_ASSUMED
        yield Note(kind, state.label, float(read[assumed].sum() / inputs[assumed].sum()))
    if read.sum() < _WELL_CACHED * inputs.sum():
        yield Note(NoteKind.LITTLE_CACHING)
