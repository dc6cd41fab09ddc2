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
OTHER_SUBSCRIPTION = "bbbbbbbb-0000-4000-8000-000000000002"
DISABLED_SUBSCRIPTION = "cccccccc-0000-4000-8000-000000000003"

# One subscription is disabled, and one account moves without its metrics. What was not read by then can never be, so
# the passing faults pause for the polls around it.
PAUSE = NOW + 15 * DAY, NOW + 15 * DAY + 9 * HOUR
# By how many minutes the host's clock is wrong, from each minute on.
CLOCK_ERRORS = {
    NOW + 4 * DAY: 3 * DAY,
    NOW + 5 * DAY: 0,
    OUTAGE + HOUR: 730 * DAY,
    OUTAGE + 9 * HOUR: 0,
    NOW + 26 * DAY: -2 * HOUR,
    NOW + 27 * DAY: 0,
}
BUSY = (
    "steady",
    "resized",
    "reborn",
    "retired",
    "moved",
    "cut-off",
)  # always between 84% and 99%, so never worth a page
_CALL = Call(1200, 200, 0.5)  # 1,800 normalized tokens: 16.7 a minute fill one PTU of Luna
_METRICS = ("batch", "metrics")


def _load(units, seed):
    return Diurnal(units * 0.915 * 30_000 / 1800, _CALL, swing=0.04, noise=0.03, seed=seed)


def poll_minutes(seed):
    gaps, minutes = random.Random(seed), [NOW]
    while (minute := minutes[-1] + gaps.choice([5, 30, 90, 150])) < CALM + 8 * HOUR:
        minutes.append(minute)
    return minutes


def changing_estate(seed):
    busy = {name: Deployment(name, capacity=100, created=LAUNCH, traffic=_load(100, n)) for n, name in enumerate(BUSY)}
    busy["resized"].resize(NOW + 3 * DAY + 17, 105)
    busy["resized"].resize(OUTAGE + 2 * HOUR + 5, 100)
    busy["reborn"].delete(NOW + 6 * DAY + 31)
    busy["reborn"].recreate(NOW + 8 * DAY + 2, capacity=105)
    busy["retired"].delete(OUTAGE + 3 * HOUR + 44)
    spilling = Deployment("spilling", capacity=20, created=LAUNCH, traffic=_load(30, 8), spillover="overflow")
    overflow = Deployment("overflow", sku=GLOBAL_STANDARD, created=LAUNCH)
    office = Deployment("office", sku=GLOBAL_STANDARD, created=NOW + 14 * DAY, traffic=OfficeHours(300, _CALL))
    first = Account("first", [busy["steady"], busy["resized"], office], idle_form="omitted", tags={"owner": "search"})
    second = Account("second", [busy["reborn"], busy["retired"], spilling, overflow], idle_form="bare")
    third = Account("third", [busy["moved"]])
    first.retag(NOW + 19 * DAY, {"owner": "support"})
    first.move(NOW + 9 * DAY + 7, resource_group="rg-moved")
    disabled = Subscription(DISABLED_SUBSCRIPTION, [Account("fourth", [busy["cut-off"]])])
    # Azure does not say when a subscription was disabled, so only one that stops at a poll can be billed to the cent.
    last_poll = next(minute for minute in poll_minutes(seed) if minute > PAUSE[0] + 3 * HOUR)
    disabled.disable(last_poll + 1)
    third.move(last_poll + 3, subscription_id=OTHER_SUBSCRIPTION, metrics_follow=False)
    subscriptions = [Subscription(SUBSCRIPTION, [first, second, third]), Subscription(OTHER_SUBSCRIPTION), disabled]
    return Estate(subscriptions, _changing_reservations())


def _changing_reservations():
    monthly = Reservation("monthly", 150, LAUNCH, "P1M", renew=True)
    yearly = Reservation("yearly", 290, NOW - 345 * DAY, renew=True)
    reshaped = Reservation("reshaped", 100, LAUNCH)
    larger, smaller = reshaped.split(NOW + 2 * DAY + 41, 60, 40)
    whole = larger.merge(OUTAGE + 4 * HOUR + 9, smaller)
    kept = whole.refund(NOW + 17 * DAY + 3 * HOUR, 20)  # while the role is revoked
    kept.exchange(NOW + 25 * DAY + 22, Reservation("exchanged", 35, 0), 30)
    return [monthly, yearly, reshaped]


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
        for start, end in ((NOW, PAUSE[0]), (PAUSE[1], CALM)):
            yield simulator.faults.add(
                Rule(rule.effect, rule.kind, start=start, end=end, probability=rule.probability, seed=seed + start)
            )
    yield simulator.faults.add(Rule(faults.Outage(), start=OUTAGE, end=OUTAGE + 6 * HOUR))
    yield simulator.faults.add(Rule(faults.REVOKED_ROLE, start=NOW + 17 * DAY, end=NOW + 17 * DAY + 9 * HOUR))
    yield simulator.faults.add(Rule(faults.EmptySplit(), _METRICS, start=NOW + 23 * DAY, end=NOW + 23 * DAY + 3 * HOUR))


def month(rig, seed, *, is_faulty):
    """Yields the metrics page after each poll. The polls fall on the same minutes for one seed, faults or none."""
    lags = random.Random(seed)
    for minute in poll_minutes(seed):
        rig.clock.advance(minute - rig.clock.minute)
        if is_faulty:
            rig.estate.account("second").lag_minutes = lags.choice([2, 4, 9, 25]) if minute < CALM else 2
            errors = [error for since, error in CLOCK_ERRORS.items() if since <= minute]
            rig.host_clock.offset_minutes = errors[-1] if errors else 0
        yield rig.collect("deployments", "reservations", "metrics", "prices", "backfill")
