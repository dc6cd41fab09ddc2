"""Reservations that are split, merged, returned, renewed or lost from sight, as Azure reports them.

The estate is one deployment of 100 Global PTUs. A PTU costs $1 an hour, $260 a month and $2,652 a year.
"""

import pytest

from ptu_agent.history import kinds
from ptu_simulator import truth
from ptu_simulator.deployment import Deployment
from ptu_simulator.estate import Account, PriceChange, Subscription
from ptu_simulator.faults import Rule, Status
from ptu_simulator.profiles import Call, Constant
from ptu_simulator.reservation import Reservation
from tests.support.agent import END, SUBSCRIPTION, estate_of
from tests.support.constants import NOW, OTHER_SUBSCRIPTION

HOUR, DAY = 60, 1440
LONG_AGO = END - 60 * DAY
YEARLY = 2652 / 365  # for a PTU and a day
WEEK_BILL = 700 * YEARLY  # $5,086
CHANGE = END - 2 * DAY
JOBS = ("deployments", "reservations", "metrics", "backfill")


def ptus(name, units=100, created=LONG_AGO):
    return Deployment(name, capacity=units, created=created, traffic=Constant(0.9 * units, Call(30_000, 0)))


def base_estate(reserved=100, **more):
    return estate_of(ptus("a"), reservations=[Reservation("r", reserved, LONG_AGO, **more)])


def ledger(page, bucket, window="7d"):
    return page.value("ptu_fleet_ledger", window=window, bucket=bucket)


def split_and_merge(whole):
    first, second = whole.split(CHANGE - DAY, 60, 40)
    first.merge(CHANGE, second)


def month_of(units):
    return Reservation("new", units, CHANGE, "P1M")  # 12 January to 12 February, which is 31 days


CHANGES = {
    "split": (lambda whole: whole.split(CHANGE, 60, 40), WEEK_BILL),
    "merge": (split_and_merge, WEEK_BILL),
    "partial refund": (lambda whole: whole.refund(CHANGE, 30), 640 * YEARLY + 60 * 24),
    "exchange": (lambda whole: whole.exchange(CHANGE, month_of(120)), 500 * YEARLY + 240 * 260 / 31),
    "partial exchange": (lambda whole: whole.exchange(CHANGE, month_of(40), 40), 620 * YEARLY + 80 * 260 / 31),
}
# The days before the end on which the agent lists, before it does so a last time.
EARLIER_LISTINGS = {"running": (4, 3, 2, 1), "down": (4,), "not yet started": ()}


@pytest.mark.parametrize("agent_was", EARLIER_LISTINGS)
@pytest.mark.parametrize("change", CHANGES)
def test_the_bill_is_right_through_a_change(rig, change, agent_was):
    estate, (make_change, bill) = base_estate(), CHANGES[change]
    make_change(estate.reservation("r"))
    assert truth.bill(estate, END - 7 * DAY, END).total == pytest.approx(bill)
    minutes = [NOW - days * DAY for days in (*EARLIER_LISTINGS[agent_was], 0)]
    agent = rig(estate, now_minute=minutes[0], backfill="7d")
    for minute in minutes:
        page = agent.collect(*JOBS, after_minutes=minute - agent.clock.minute)
    assert page.value("ptu_fleet_bill", window="7d") == pytest.approx(bill)
    assert page.value("ptu_fleet_cost_is_lower_bound", window="1d") == 0
    if change != "exchange":
        assert page.value("ptu_fleet_cost_is_lower_bound", window="7d") == 0


def test_the_parts_keep_the_price_and_the_dates_of_the_term(rig):
    estate = base_estate()
    estate.price_changes = [PriceChange(CHANGE - HOUR, "GlobalProvisionedManaged", 2)]
    estate.reservation("r").split(CHANGE, 60, 40)
    page = rig(estate).collect()
    assert page.value("ptu_fleet_bill", window="1d") == pytest.approx(100 * YEARLY)
    assert [sample.value for sample in page.all("ptu_reservation_start_timestamp_seconds")] == [LONG_AGO * 60] * 2


def test_parts_whose_whole_is_not_listed_leave_the_time_before_them_a_lower_bound(rig):
    estate = base_estate(is_listed=False)
    estate.reservation("r").refund(NOW - HOUR, 30).is_listed = True
    page = rig(estate).collect()
    assert page.value("ptu_fleet_cost_is_lower_bound", window="1d") == 1
    assert page.value("ptu_deployment_reserved_units") == 70


def test_a_reservation_that_leaves_the_list_has_unknown_cover_until_it_returns(rig):
    estate = base_estate(60)
    estate.reservations.append(Reservation("other", 40, LONG_AGO - DAY))
    agent = rig(estate)
    agent.collect(*JOBS)
    estate.reservation("r").is_listed = False
    page = agent.collect(*JOBS, after_minutes=DAY)
    assert page.value("ptu_deployment_reserved_units") is None
    assert page.value("ptu_fleet_cost_is_lower_bound", window="1d") == 1
    assert page.value("ptu_fleet_bill", window="1d") == pytest.approx(100 * YEARLY)
    estate.reservation("r").is_listed = True
    page = agent.collect(*JOBS, after_minutes=HOUR)
    assert page.value("ptu_deployment_reserved_units") == 100
    assert page.value("ptu_fleet_cost_is_lower_bound", window="7d") == 0


def test_use_in_a_subscription_that_is_not_watched_is_unmeasured_at_any_age(rig):
    estate = base_estate(200)
    estate.subscriptions.append(Subscription(OTHER_SUBSCRIPTION, [Account("unseen", [ptus("b")])]))
    agent = rig(estate, azure={"subscriptions": [SUBSCRIPTION]})
    agent.collect(*JOBS)
    for _ in range(11):
        agent.clock.advance(DAY)
        agent.agent.ingest.run("reservations")
    page = agent.collect(*JOBS)
    assert (ledger(page, "undeployed"), ledger(page, "unmeasured")) == (None, pytest.approx(WEEK_BILL))
    assert page.value("ptu_fleet_bill", window="7d") == pytest.approx(2 * WEEK_BILL)
    assert page.value("ptu_reservation_unused_units") is None
    assert page.value("ptu_reservation_used_elsewhere") == 1


def test_a_deployment_that_came_and_went_during_downtime_is_unmeasured_and_the_rest_is_undeployed(rig):
    estate = base_estate(200)
    visitor = ptus("visitor", created=END + DAY)
    visitor.delete(END + 3 * DAY)
    estate.account("acct").deployments.append(visitor)
    agent = rig(estate, backfill="7d")
    agent.collect(*JOBS)
    page = agent.collect(*JOBS, after_minutes=4 * DAY)
    assert ledger(page, "unmeasured") == pytest.approx(200 * YEARLY, rel=1e-3)
    assert ledger(page, "undeployed") == pytest.approx(500 * YEARLY, rel=1e-3)
    assert page.value("ptu_reservation_unused_units") == 100


def test_the_ptus_of_a_deleted_deployment_are_undeployed_at_once(rig):
    estate = base_estate()
    agent = rig(estate)
    agent.collect(*JOBS)
    estate.deployment("a").delete(NOW + 10)
    for minutes in (15, 2 * HOUR, DAY):
        assert agent.collect(*JOBS, after_minutes=minutes).value("ptu_reservation_unused_units") == 100


def test_a_renewal_is_read_and_is_kept_while_it_cannot_be_read(rig):
    estate = base_estate(renew=True)
    agent = rig(estate)
    assert agent.collect(*JOBS).value("ptu_reservation_renewal_units") == 100
    estate.reservation("r").set_renewal(NOW + 1, 60, "P1M")
    assert agent.collect(*JOBS, after_minutes=HOUR).value("ptu_reservation_renewal_units") == 60
    agent.faults.add(Rule(Status(500), kind="reservation_details"))
    assert agent.collect(*JOBS, after_minutes=HOUR).value("ptu_reservation_renewal_units") == 60
    [revision] = agent.history.documents.of("azure").get(kinds.RESERVATIONS).revisions
    assert revision.facts.renewal.term == "P1M"


def test_a_renewal_that_cannot_be_read_does_not_fail_the_listing(rig):
    agent = rig(base_estate(renew=True))
    agent.faults.add(Rule(Status(403), kind="reservation_details"))
    page = agent.collect(*JOBS)
    assert page.value("ptu_collector_success", collector="reservations") == 1
    assert (page.value("ptu_reservation_units"), page.value("ptu_reservation_renewal_units")) == (100, None)


def test_a_month_that_renewed_smaller_during_downtime_is_smaller_from_its_renewal(rig):
    """The terms from 15 December and from 15 January have 31 days each."""
    monthly = Reservation("r", 100, END - 30 * DAY, "P1M", renew=True)
    monthly.set_renewal(END, 60)
    agent = rig(estate_of(ptus("a"), reservations=[monthly]), backfill="7d")
    agent.collect(*JOBS)
    page = agent.collect(*JOBS, after_minutes=3 * DAY)
    bill = (500 + 120) * 260 / 31 + 80 * 24
    assert truth.bill(agent.estate, END - 4 * DAY, END + 3 * DAY).total == pytest.approx(bill)
    assert page.value("ptu_fleet_bill", window="7d") == pytest.approx(bill)


def test_each_quota_pool_has_its_own_series_and_names_its_models(rig):
    estate = estate_of(ptus("a"), Deployment("b", model="atlas-large", capacity=30, created=LONG_AGO))
    agent = rig(estate)
    page = agent.collect("deployments", "quota")
    pools = ("GlobalProvisionedManaged", "AIServices.GlobalProvisionedManaged")
    assert [page.value("ptu_quota_used_units", deployment_type=pool) for pool in pools] == [100, 30]
    models = {quota.sku: quota.models for quota in agent.snapshot.quotas}
    assert ["atlas-large" in models[pool] for pool in pools] == [False, True]


def test_quota_is_read_when_the_models_cannot_be(rig):
    agent = rig(base_estate())
    agent.faults.add(Rule(Status(500), kind="models"))
    page = agent.collect("deployments", "quota")
    assert page.value("ptu_quota_used_units", deployment_type="GlobalProvisionedManaged") == 100
