"""Works out what happens to each request: it is served, spilled to a standard deployment or refused with 429."""

from dataclasses import dataclass, field

import numpy as np

from ptu_simulator.catalogue import Model
from ptu_simulator.deployment import Deployment, Phase
from ptu_simulator.estate import Account, Estate
from ptu_simulator.profiles import CACHED, INPUT, OUTPUT, Floats, Mask, Traffic, no_traffic

# How far over capacity the peak of an overloaded minute reads. Azure documents no bound.
PEAK_LOAD = 1.15


@dataclass
class Served:
    """The traffic of one phase of one deployment.

    Every array spans the whole period asked for, and is zero outside the phase.
    """

    deployment: Deployment
    phase: Phase
    model: Model
    exists: Mask
    direct: Traffic
    spilled_in: Traffic = field(init=False)
    spilled_out: Traffic = field(init=False)
    throttled: Traffic = field(init=False)
    throttled_spill: Traffic = field(init=False)
    load: Floats = field(init=False)  # offered demand over capacity; zero on a standard deployment

    def __post_init__(self) -> None:
        minutes = len(self.exists)
        self.spilled_in, self.spilled_out = no_traffic(minutes), no_traffic(minutes)
        self.throttled, self.throttled_spill = no_traffic(minutes), no_traffic(minutes)
        self.load = np.zeros(minutes)

    @property
    def total(self) -> Traffic:
        return self.direct + self.spilled_in

    @property
    def utilization_percent(self) -> Floats:
        return self._percent(self.deployment.admitted_load)

    @property
    def peak_percent(self) -> Floats:
        return self._percent(max(PEAK_LOAD, self.deployment.admitted_load))

    def _percent(self, max_load: float) -> Floats:
        return np.minimum(self.load, max_load) * (100 * self.deployment.utilization_bias)


def serve(estate: Estate, account: Account, start: int, end: int, idle_before: int = 0) -> list[Served]:
    """Return the outcome of every minute in [start, end), for each deployment of an account."""
    minutes = np.arange(start, end)
    is_running = np.zeros(len(minutes), bool)
    for stay in estate.stays(account):
        is_running |= (minutes >= max(stay.start, idle_before)) & (minutes < stay.end)
    outcomes = []
    for deployment in account.deployments:
        for phase in deployment.phases(start, end):
            exists = (minutes >= phase.start) & (minutes < min(phase.end, account.deleted))
            offered = deployment.traffic.demand(start, end) * (exists & is_running)
            outcomes.append(Served(deployment, phase, estate.models[phase.model], exists, offered))
    standard = [served for served in outcomes if not served.phase.is_provisioned]
    for served in outcomes:
        if served.phase.is_provisioned:
            _throttle_over_capacity(served)
            _spill(served, standard)
    for served in standard:
        _apply_rate_limit(served)
    return outcomes


def _throttle_over_capacity(served: Served) -> None:
    offered, model = served.direct, served.model
    capacity = served.phase.capacity * model.tokens_per_minute_per_ptu
    served.load = model.normalized(offered[INPUT], offered[CACHED], offered[OUTPUT]) / capacity
    served.throttled = _excess(offered, served.load / served.deployment.admitted_load)
    served.direct = offered - served.throttled


def _spill(source: Served, standard: list[Served]) -> None:
    for target in standard:
        if target.deployment.name == source.phase.spillover:
            moved = source.throttled * target.exists
            source.throttled -= moved
            source.spilled_out += moved
            target.spilled_in += moved


def _apply_rate_limit(served: Served) -> None:
    limit = served.deployment.token_limit_per_minute
    if limit is not None:
        load = (served.total[INPUT] + served.total[OUTPUT]) / limit
        served.throttled, served.throttled_spill = _excess(served.direct, load), _excess(served.spilled_in, load)
        served.direct -= served.throttled
        served.spilled_in -= served.throttled_spill


def _excess(offered: Traffic, load: Floats) -> Traffic:
    """Return the part of each minute's traffic that lies above a load of 1, in whole tokens and requests."""
    return np.asarray(np.rint(offered * (1 - 1 / np.maximum(load, 1))), np.int64)
