"""A deployment or a reservation was out of sight for a time."""

import json

import pytest
from msgspec.structs import replace

from ptu_agent.delivery.archive import Archive
from ptu_agent.history.future import forget_future
from ptu_agent.views.text.phrases import caveats
from ptu_simulator.estate import Account
from ptu_simulator.reservation import Reservation
from tests.identity.estates import DAY, HOUR, JOBS, LONG_AGO, RESERVED_DAY, base_estate, day_bill, ptus
from tests.support.constants import END, NOW, OTHER_SUBSCRIPTION, SUBSCRIPTION

MONDAY = END - 3 * DAY


def with_second_account():
    estate = base_estate()
    estate.subscriptions[1].accounts.append(Account("second", [ptus("other", 200, 180)]))
    return estate


def with_spare_reservation():
    estate = base_estate()
    estate.reservations.append(Reservation("spare", 100, LONG_AGO, scope=f"/subscriptions/{OTHER_SUBSCRIPTION}"))
    return estate


def test_a_vanished_reservation_that_covers_nothing_makes_the_totals_lower_bounds(rig):
    agent = rig(with_spare_reservation(), backfill="1d")
    agent.collect(*JOBS)
    agent.estate.reservation("spare").is_listed = False
    agent.collect(*JOBS, after_minutes=12 * HOUR)
    fleet = agent.snapshot.windows["1d"].fleet
    assert fleet.bill == pytest.approx(1.5 * RESERVED_DAY, rel=0.01)  # of a true 2 days' worth
    assert (fleet.bill_is_lower_bound, fleet.cost_is_lower_bound, fleet.undeployed_is_lower_bound) == (True, True, True)


@pytest.mark.parametrize("name", ["year", "spare"])
def test_a_report_is_revised_when_a_vanished_reservation_returns(rig, name):
    agent = rig(with_spare_reservation(), now_minute=MONDAY - DAY, backfill="7d")
    agent.collect(*JOBS)
    for is_listed, minutes in [(False, DAY + 8 * HOUR), (True, 2 * HOUR)]:
        agent.estate.reservation(name).is_listed = is_listed
        agent.collect(*JOBS, after_minutes=minutes)
        assert agent.agent.report() == {}
        report = json.loads(Archive(agent.settings.data_dir).read("2027-W01").texts["json"])
        assert (report["revised"], report["fleet"]["bill_is_lower_bound"]) == (is_listed, not is_listed)
    assert report["fleet"]["bill"] == pytest.approx(14 * RESERVED_DAY)


@pytest.mark.parametrize(("down_minutes", "is_lower_bound"), [(10, False), (12 * HOUR, True)])
def test_the_bill_is_a_lower_bound_if_a_subscription_was_disabled_during_downtime(rig, down_minutes, is_lower_bound):
    agent = rig(with_second_account(), backfill="1d")
    agent.collect(*JOBS)
    agent.estate.subscriptions[1].disable(NOW + down_minutes - 1)
    agent.collect(*JOBS, after_minutes=down_minutes)
    window = agent.snapshot.windows["1d"]
    assert window.fleet.bill_is_lower_bound == is_lower_bound
    assert any("stopped at an unknown time" in line for line in caveats(agent.snapshot, window)) == is_lower_bound
    agent.collect(*JOBS, after_minutes=DAY + HOUR)
    assert not agent.snapshot.windows["1d"].fleet.bill_is_lower_bound


def test_a_subscription_that_was_disabled_at_the_first_start_is_not_billed_for_that_time(rig):
    estate = with_second_account()
    estate.subscriptions[1].disable(END - 6 * HOUR)
    estate.subscriptions[1].enable(END + 8 * HOUR)
    agent = rig(estate, backfill="1d")
    agent.collect(*JOBS)
    page = agent.collect(*JOBS, after_minutes=12 * HOUR)
    assert day_bill(page) == pytest.approx(RESERVED_DAY + 200 * (6 + 4))
    assert page.value("ptu_deployment_utilization_ratio", window="1d", deployment="other") == pytest.approx(0.9)


@pytest.mark.parametrize(("metrics_follow", "billed_hours"), [(True, 24), (False, 4)])
def test_an_account_that_moves_in_from_an_unwatched_subscription_has_no_false_zeros(rig, metrics_follow, billed_hours):
    estate = with_second_account()
    estate.reservations[0].scope = f"/subscriptions/{SUBSCRIPTION}"
    estate.account("second").move(END + 8 * HOUR, subscription_id=SUBSCRIPTION, metrics_follow=metrics_follow)
    agent = rig(estate, backfill="1d", azure={"subscriptions": [SUBSCRIPTION]})
    agent.collect(*JOBS)
    page = agent.collect(*JOBS, after_minutes=12 * HOUR)
    assert day_bill(page) == pytest.approx(RESERVED_DAY + 200 * billed_hours)
    assert page.value("ptu_deployment_utilization_ratio", window="1d", deployment="other") == pytest.approx(0.9)


def test_a_listing_that_is_dated_ahead_goes_back_to_the_deployments_own_last_traffic(rig):
    estate = with_second_account()
    agent = rig(estate, backfill="1d")
    agent.collect(*JOBS)
    estate.subscriptions[1].disable(NOW)
    agent.collect("metrics", "backfill", after_minutes=12 * HOUR)
    store = agent.history.deployments
    store.put([replace(one, progress=replace(one.progress, listed_minute=NOW + 3 * DAY)) for one in store.all()])
    forget_future(agent.history, agent.clock.minute)
    assert day_bill(agent.collect(*JOBS)) == pytest.approx(RESERVED_DAY + 200 * 12)
