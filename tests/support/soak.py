"""A simulated month on a fast clock: an estate that keeps changing, with or without every kind of fault."""

import random

from ptu_simulator import faults
from ptu_simulator.catalogue import GLOBAL_STANDARD
from ptu_simulator.deployment import Deployment
from ptu_simulator.estate import Account, Estate, Subscription
from ptu_simulator.faults import Rule, Status
from ptu_simulator.profiles import Call, Diurnal, OfficeHours
from ptu_simulator.reservation import Reservation
from tests.support.agent import NOW, SUBSCRIPTION

HOUR, DAY = 60, 1440
LAUNCH = NOW - 50 * DAY
OUTAGE = NOW + 11 * DAY
CALM = NOW + 30 * DAY  # faults end here, and the last hours let the agent catch up
SETTINGS = {"backfill": "7d", "azure": {"timeout": "1s"}}
BUSY = ("steady", "resized", "reborn", "retired")  # always between 84% and 99%, so never worth a page
_CALL = Call(1200, 200, 0.5)  # 1,800 normalized tokens: 16.7 a minute fill one PTU of Luna
_METRICS = ("batch", "metrics")


def _load(units, seed):
    return Diurnal(units * 0.915 * 30_000 / 1800, _CALL, swing=0.04, noise=0.03, seed=seed)


def changing_estate():
    busy = {name: Deployment(name, capacity=100, created=LAUNCH, traffic=_load(100, n)) for n, name in enumerate(BUSY)}
    busy["resized"].resize(NOW + 3 * DAY + 17, 105)
    busy["resized"].resize(OUTAGE + 2 * HOUR + 5, 100)
    busy["reborn"].delete(NOW + 6 * DAY + 31)
    busy["reborn"].recreate(NOW + 8 * DAY + 2, capacity=105)
    busy["retired"].delete(OUTAGE + 3 * HOUR + 44)
    spilling = Deployment("spilling", capacity=20, created=LAUNCH, traffic=_load(30, 8), spillover="overflow")
    overflow = Deployment("overflow", sku=GLOBAL_STANDARD, created=LAUNCH)
    office = Deployment("office", sku=GLOBAL_STANDARD, created=NOW + 14 * DAY, traffic=OfficeHours(300, _CALL))
    accounts = [
        Account("first", [busy["steady"], busy["resized"], office], idle_form="omitted"),
        Account("second", [busy["reborn"], busy["retired"], spilling, overflow], idle_form="bare"),
    ]
    reservations = [
        Reservation("monthly", 150, LAUNCH, "P1M", renew=True),
        Reservation("yearly", 290, NOW - 345 * DAY, renew=True),
    ]
    return Estate([Subscription(SUBSCRIPTION, accounts)], reservations)


def add_faults(simulator, seed):
    passing = [
        *(Status(status, wait) for status in (429, 529) for wait in (None, 90)),
        *(Status(status) for status in (500, 502, 503)),
        faults.CutOff(),
        faults.NotJson(),
        faults.NotJson(200),
        faults.EmptyPage(),
        faults.EXPIRED_TOKEN,
    ]
    rules = [Rule(effect, probability=0.01) for effect in passing]
    rules += [Rule(effect, _METRICS, probability=0.02) for effect in (faults.MetricError(), faults.LeftOut())]
    rules += [Rule(faults.Hang(2), probability=0.001), Rule(faults.Oversized(40), probability=0.001)]
    for rule in rules:
        yield simulator.faults.add(Rule(rule.effect, rule.kind, end=CALM, probability=rule.probability, seed=seed))
    yield simulator.faults.add(Rule(faults.Outage(), start=OUTAGE, end=OUTAGE + 6 * HOUR))
    yield simulator.faults.add(Rule(faults.REVOKED_ROLE, start=NOW + 17 * DAY, end=NOW + 17 * DAY + 9 * HOUR))
    yield simulator.faults.add(Rule(faults.EmptySplit(), _METRICS, start=NOW + 23 * DAY, end=NOW + 23 * DAY + 3 * HOUR))


def month(rig, seed, *, late_minutes):
    """Yields the metrics page after each poll. The polls fall on the same minutes for one seed, faults or none."""
    times, lags = random.Random(seed), random.Random(seed)
    while rig.clock.minute < CALM + 8 * HOUR:
        is_late = late_minutes and rig.clock.minute < CALM
        rig.estate.account("second").lag_minutes = lags.choice([2, 4, 9, 25]) if is_late else 2
        yield rig.collect("deployments", "reservations", "metrics", "prices", "backfill")
        rig.clock.advance(times.choice([5, 30, 90, 150]))
