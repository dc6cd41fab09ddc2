"""What a deployment's callers asked of it in each minute: what it served, and what it passed on."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct

from ptu_agent.analysis.series import Series
from ptu_agent.analysis.snapshot import Snapshot
from ptu_agent.analysis.spillover import spill_sources
from ptu_agent.analysis.tokens import ratio, times, weighed
from ptu_agent.history.sums import Floats
from ptu_agent.periods import Period
from ptu_agent.pricing.book import TokenPrice

LoadSeries = Callable[[int, Period], Series]


class Demand(Struct, frozen=True):
    """A value for each minute, with NaN for unknown. The two are what `optimizer.size_curve` takes."""

    units: Floats  # the PTUs that would have served it all
    value: Floats  # at pay-as-you-go prices


class Spill(Struct, frozen=True):
    """A standard deployment that a provisioned one spills into, and the others that do."""

    target: Series
    rivals: Sequence[Series] = ()


def demand(series: Series, price: TokenPrice | None, spills: Sequence[Spill] = ()) -> Demand:
    """Served plus spilled. What was spilled into a standard deployment is not its own demand."""
    served = Demand(series.used_units, _value(series, price))
    own_share = np.where(series.units > 0, 1.0, 1 - series.spilled_in_share)
    units, value = times(served.units, own_share), times(served.value, own_share)
    tokens = _total_tokens(series)
    for spill in spills:
        target = spill.target
        share = times(_blame(series, spill.rivals) * target.exists, target.spilled_in_share)
        # Azure measures the cache and the load on the provisioned side only, so spilled tokens take on its mix.
        more = ratio(share * _total_tokens(target), tokens)
        units = units + np.where(tokens > 0, more * served.units, times(share, target.used_units))
        value = value + np.where(tokens > 0, more * served.value, times(share, _value(target, price)))
        units[target.exists & ~target.known] = np.nan
    return Demand(units, value)


class Demands:
    """Finds who spills where in a snapshot, and reads only the series that one deployment's demand needs."""

    def __init__(self, snapshot: Snapshot, load_series: LoadSeries) -> None:
        self._states = snapshot.deployments
        self._load = load_series
        live = [state for state in snapshot.deployments.values() if not state.deleted]
        self.sources: dict[int, list[int]] = {
            live[target].id: [live[source].id for source in sources]
            for target, sources in spill_sources([state.facts for state in live]).items()
        }
        self.targets: dict[int, list[int]] = defaultdict(list)
        for target, sources in self.sources.items():
            for source in sources:
                self.targets[source].append(target)

    def read(self, deployment_id: int, period: Period) -> tuple[Series, Demand]:
        """At today's prices."""
        series, spills = self._load(deployment_id, period), []
        for target_id in self.targets.get(deployment_id, ()):
            target = self._load(target_id, period)
            if np.any(target.spilled_in_share > 0) or self._states[deployment_id].facts.spillover_target:
                rivals = [self._load(id_, period) for id_ in self.sources[target_id] if id_ != deployment_id]
                spills.append(Spill(target, rivals))
        return series, demand(series, self._states[deployment_id].token_price, spills)


def _total_tokens(series: Series) -> Floats:
    return sum(series.tokens, np.zeros(series.period.minutes))


def _value(series: Series, price: TokenPrice | None) -> Floats:
    per_token = np.array(price.per_million) / 1e6 if price else np.full(4, np.nan)
    # Load without a token counted is traffic of unknown worth, not free traffic.
    counted = series.known & ~((series.used_units > 0) & (_total_tokens(series) == 0))
    return np.where(counted, weighed(series.tokens, per_token), np.nan)


def _blame(series: Series, rivals: Sequence[Series]) -> Floats:
    """Its share of each minute's spill, which is put down to those that were full, or else to all alike."""
    mine, *others = (one.saturated + one.exists * 1e-9 for one in (series, *rivals))
    return ratio(mine, mine + sum(others))
