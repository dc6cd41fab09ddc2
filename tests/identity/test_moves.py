"""An account moves to another resource group or subscription, and its deployments carry on."""

import pytest

from ptu_simulator.catalogue import GLOBAL_STANDARD
from ptu_simulator.deployment import Deployment
from ptu_simulator.estate import Account
from ptu_simulator.faults import Rule, Status
from ptu_simulator.profiles import Call, Combined, Constant, During
from ptu_simulator.truth import bill
from tests.identity.estates import DAY, HOUR, JOBS, LONG_AGO, RESERVED_DAY, base_estate, day_bill, ptus
from tests.support.constants import END, NOW, OTHER_SUBSCRIPTION, SUBSCRIPTION

either_reading = pytest.mark.parametrize("follow", [True, False], ids=["metrics follow", "metrics stay"])
MOVES = {
    "group": (SUBSCRIPTION, {"resource_group": "rg-new"}),
    "later subscription": (SUBSCRIPTION, {"subscription_id": OTHER_SUBSCRIPTION}),
    "earlier subscription": (OTHER_SUBSCRIPTION, {"subscription_id": SUBSCRIPTION}),
}


def started(rig, estate, **settings):
    agent = rig(estate, **{"backfill": "1d"} | settings)
    agent.collect(*JOBS)
    return agent


def assert_carries_on(agent, page):
    assert len(agent.history.deployments.all()) == 1
    assert day_bill(page) == pytest.approx(RESERVED_DAY)
    assert page.value("ptu_deployment_utilization_ratio", window="1d") == pytest.approx(0.9)


def used_minutes(page):
    return page.value("ptu_deployment_coverage_ratio", window="1d") * DAY


@either_reading
@pytest.mark.parametrize("move", MOVES)
def test_the_past_is_unchanged_and_the_deployment_carries_on(rig, move, follow):
    home, to = MOVES[move]
    agent = started(rig, base_estate(home))
    agent.estate.account("acct").move(NOW + 2, metrics_follow=follow, **to)
    for minutes in (5, 5, 3 * HOUR):
        page = agent.collect(*JOBS, after_minutes=minutes)
        assert_carries_on(agent, page)
    assert page.value("ptu_deployment_units", **to) == 100
    # The 7 minutes before the move had not settled when the old resource id was last read.
    assert used_minutes(page) == pytest.approx(DAY if follow else DAY - 7)
    assert page.value("ptu_backfill_progress_ratio") == 1


@either_reading
def test_across_downtime_the_zeros_of_the_new_resource_id_are_not_idle_time(rig, follow):
    agent = started(rig, base_estate())
    agent.estate.account("acct").move(END + 8 * HOUR, resource_group="rg-new", metrics_follow=follow)
    agent.clock.advance(12 * HOUR)
    agent.start()
    agent.collect(*JOBS)
    page = agent.collect(*JOBS, after_minutes=5)
    assert_carries_on(agent, page)
    assert used_minutes(page) == pytest.approx(DAY if follow else DAY - 8 * HOUR)


def test_metrics_that_follow_keep_their_idle_nights(rig):
    estate = base_estate()
    busy = Constant(90, Call(30_000, 0))
    days = (During(busy, END + day * DAY + 6 * HOUR, END + day * DAY + 18 * HOUR) for day in range(-1, 3))
    estate.deployment("chat").traffic = Combined(*days)
    agent = started(rig, estate)
    estate.account("acct").move(END + DAY, resource_group="rg-new")
    for minutes in (2 * DAY, 5, 5):
        page = agent.collect(*JOBS, after_minutes=minutes)
    assert page.value("ptu_deployment_utilization_ratio", window="1d") == pytest.approx(0.45)
    assert used_minutes(page) == pytest.approx(DAY)


def test_a_deployment_made_in_the_downtime_before_the_move_is_not_idle_either(rig):
    agent = started(rig, base_estate())
    agent.estate.account("acct").deployments.append(ptus("new", created=END + HOUR))
    agent.estate.account("acct").move(END + 4 * HOUR, resource_group="rg-new", metrics_follow=False)
    page = agent.collect(*JOBS, after_minutes=12 * HOUR)
    assert page.value("ptu_deployment_utilization_ratio", window="1d", deployment="new") == pytest.approx(0.9)


@pytest.mark.parametrize(("group", "hours_uncovered"), [("rg-ai", 4), ("rg-new", 20)])
@pytest.mark.parametrize("watched", [True, False], ids=["watched", "in downtime"])
def test_a_scoped_reservation_stops_or_starts_covering_at_the_move(rig, group, hours_uncovered, watched):
    agent = started(rig, base_estate(scope=f"/subscriptions/{SUBSCRIPTION}/resourceGroups/{group}"))
    agent.estate.account("acct").move(END + 8 * HOUR, resource_group="rg-new", metrics_follow=watched)
    if watched:
        agent.collect(*JOBS, after_minutes=8 * HOUR - 5)
    page = agent.collect(*JOBS, after_minutes=END + 12 * HOUR + 5 - agent.clock.minute)
    expected = RESERVED_DAY + 100 * hours_uncovered
    assert day_bill(page) == pytest.approx(expected)
    assert bill(agent.estate, END - 12 * HOUR, END + 12 * HOUR).total == pytest.approx(expected)


@pytest.mark.parametrize("failing", [SUBSCRIPTION, OTHER_SUBSCRIPTION], ids=["old fails", "new fails"])
def test_a_move_is_known_although_one_listing_fails(rig, failing):
    agent = started(rig, base_estate())
    agent.estate.account("acct").move(NOW + 2, subscription_id=OTHER_SUBSCRIPTION)
    agent.faults.add(Rule(Status(503), kind="accounts", subscription=failing, end=NOW + 12))
    for _ in range(3):
        page = agent.collect(*JOBS, after_minutes=5)
        assert day_bill(page) == pytest.approx(RESERVED_DAY)
    assert_carries_on(agent, page)
    assert page.value("ptu_deployment_units", subscription_id=OTHER_SUBSCRIPTION) == 100


@pytest.mark.parametrize("shown", ["both", "neither", "new both old both"])
def test_lists_that_briefly_disagree_bill_no_minute_twice(rig, shown):
    agent = started(rig, base_estate())
    old, new = agent.estate.subscriptions
    [account] = old.accounts
    for step in (*shown.split(), "new"):
        old.accounts = [account] if step in ("old", "both") else []
        new.accounts = [account] if step in ("new", "both") else []
        page = agent.collect(*JOBS, after_minutes=5)
        assert day_bill(page) == pytest.approx(RESERVED_DAY)
    assert_carries_on(agent, page)
    assert page.value("ptu_deployment_units", subscription_id=OTHER_SUBSCRIPTION) == 100


def test_a_first_start_that_is_shown_both_bills_once_when_one_has_left(rig):
    estate = base_estate()
    old, new = estate.subscriptions
    new.accounts = list(old.accounts)
    agent = started(rig, estate)
    old.accounts = []
    assert day_bill(agent.collect(*JOBS, after_minutes=5)) == pytest.approx(RESERVED_DAY)
    agent.start()
    assert_carries_on(agent, agent.collect(*JOBS, after_minutes=5))


def test_it_can_move_back(rig):
    agent = started(rig, base_estate())
    for group in ("rg-new", "rg-ai"):
        agent.estate.account("acct").move(agent.clock.minute + 2, resource_group=group, metrics_follow=False)
        page = agent.collect(*JOBS, after_minutes=HOUR)
        assert_carries_on(agent, page)
        assert page.value("ptu_deployment_units", resource_group=group) == 100


def test_an_account_that_is_deleted_and_made_again_elsewhere_has_not_moved(rig):
    agent = started(rig, base_estate())
    agent.estate.subscriptions[0].accounts = [Account("acct", [ptus(created=NOW + 2)], "rg-new")]
    agent.collect(*JOBS, after_minutes=5)
    old, new = agent.history.deployments.all()
    assert (old.exists, new.spans[0].period.start) == (False, NOW + 2)


def test_two_accounts_that_look_alike_and_both_stay_are_two(rig):
    agent = started(rig, base_estate())
    agent.estate.subscriptions[1].accounts.append(Account("acct", [ptus()]))
    for minutes in (5, 65, 65):
        agent.collect("deployments", after_minutes=minutes)
    agent.estate.subscriptions[0].accounts.clear()
    agent.collect("deployments", after_minutes=5)
    agent.start()
    assert [one.exists for one in agent.history.deployments.all()] == [False, True]


def test_the_usage_logs_cache_shares_keep_applying(rig):
    estate = base_estate()
    traffic = Constant(10, Call(1000, 0, 0.5))
    estate.account("acct").deployments = [Deployment("std", sku=GLOBAL_STANDARD, created=LONG_AGO, traffic=traffic)]
    estate.workspaces.add("logs")
    agent = rig(estate, backfill="1d", azure={"workspace_id": "logs"})
    agent.collect(*JOBS, "usage_log")
    estate.account("acct").move(NOW + 2, resource_group="rg-new")
    agent.clock.advance(2 * HOUR)
    agent.start()
    agent.collect(*JOBS, "usage_log")
    [state] = agent.snapshot.deployments.values()
    traffic = agent.snapshot.windows["1d"].deployments[state.id].traffic
    assert (traffic.cache_ratio, traffic.assumed_cache_ratio) == (pytest.approx(0.5), 0)
    assert state.logged_usage.requests == 10 * (DAY - 2 * HOUR + 2)  # the id that had most of the last day
