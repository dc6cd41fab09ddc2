"""What a deployment's callers asked of it in each minute: what it served, and what it passed on."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct

from ptu_agent.accounting.snapshot import DeploymentState, Snapshot
from ptu_agent.accounting.usage.series import MinuteSeries
from ptu_agent.accounting.usage.spillover import spill_shares, spill_sources
from ptu_agent.accounting.usage.token_categories import weighted_sum
from ptu_domain.arrays import Floats, multiply_nonzero, ratio_or_zero
from ptu_domain.periods import Period
from ptu_domain.prices import TokenPrice

LoadSeries = Callable[[int, Period], MinuteSeries]


class Demand(Struct, frozen=True):
    """A value for each minute, with NaN for unknown. The first two are what `optimizer.size_curve` takes."""

    units: Floats  # the PTUs that would have served it all
    value: Floats  # at pay-as-you-go prices
    refused_requests: Floats  # 429s that nothing answered, whose tokens the other two lack


class SpillTarget(Struct, frozen=True):
    """A standard deployment that a provisioned one spills into, and the others that do."""

    target: MinuteSeries
    other_sources: Sequence[MinuteSeries] = ()


def demand(series: MinuteSeries, price: TokenPrice | None, spills: Sequence[SpillTarget] = ()) -> Demand:
    """Served plus spilled. What was spilled into a standard deployment is not its own demand."""
    served_value, refused = _value(series, price), series.throttled_requests
    own_share = np.where(series.units > 0, 1.0, 1 - series.spilled_in_share)
    units, value = multiply_nonzero(series.used_units, own_share), multiply_nonzero(served_value, own_share)
    tokens = _total_tokens(series)
    for spill in spills:
        target = spill.target
        share = multiply_nonzero(_spill_share(series, spill.other_sources) * target.exists, target.spilled_in_share)
        # Azure measures the cache and the load on the provisioned side only, so spilled tokens take on its mix.
        more = ratio_or_zero(share * _total_tokens(target), tokens)
        units = units + np.where(tokens > 0, more * series.used_units, multiply_nonzero(share, target.used_units))
        value = value + np.where(tokens > 0, more * served_value, multiply_nonzero(share, _value(target, price)))
        units[target.exists & ~target.known] = np.nan
        refused = refused + np.where(series.saturated & target.exists, target.throttled_requests, 0)
    return Demand(units, value, refused)


class DemandReader:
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

    def read(self, deployment_id: int, period: Period) -> tuple[MinuteSeries, Demand]:
        """At today's prices."""
        series, spills = self._load(deployment_id, period), []
        for target_id in self.targets.get(deployment_id, ()):
            target = self._load(target_id, period)
            other_sources = self.sources[target_id] if np.any(target.spilled_in_share > 0) else []
            if other_sources or self._states[deployment_id].facts.spillover_target:
                spills.append(
                    SpillTarget(target, [self._load(id_, period) for id_ in other_sources if id_ != deployment_id])
                )
        return series, demand(series, self.price(deployment_id), spills)

    def named_target(self, deployment_id: int) -> DeploymentState | None:
        """None too where the one that it names is not in view."""
        targets = (self._states[id_] for id_ in self.targets.get(deployment_id, ()))
        name = self._states[deployment_id].facts.spillover_target
        return next((target for target in targets if target.facts.name == name), None)

    def price(self, deployment_id: int) -> TokenPrice | None:
        """What its tokens cost off PTUs. Spilled ones are billed as the target's, whatever its model and type."""
        return (self.named_target(deployment_id) or self._states[deployment_id]).token_price


def _total_tokens(series: MinuteSeries) -> Floats:
    return sum(series.tokens, np.zeros(series.period.minutes))


def _value(series: MinuteSeries, price: TokenPrice | None) -> Floats:
    per_token = np.array(price.per_million) / 1e6 if price else np.full(4, np.nan)
    # Load without a token counted is traffic of unknown worth, not free traffic.
    counted = series.known & ~((series.used_units > 0) & (_total_tokens(series) == 0))
    return np.where(counted, weighted_sum(series.tokens, per_token), np.nan)


def _spill_share(series: MinuteSeries, other_sources: Sequence[MinuteSeries]) -> Floats:
    sources = (series, *other_sources)
    saturated, exists = np.array([[one.saturated for one in sources], [one.exists for one in sources]], np.float64)
    share: Floats = spill_shares(saturated, exists)[0]
    return share
