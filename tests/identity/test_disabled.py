"""A second subscription with 200 PTUs is disabled."""

import pytest

from ptu_simulator.estate import Account
from ptu_simulator.faults import REVOKED_ROLE, Rule, Status
from ptu_simulator.truth import bill
from tests.identity.estates import DAY, HOUR, JOBS, RESERVED_DAY, base_estate, day_bill, failing_collectors, ptus
from tests.support.constants import END, NOW, OTHER_SUBSCRIPTION, SUBSCRIPTION

BOTH = [SUBSCRIPTION, OTHER_SUBSCRIPTION]
discovered_or_named = pytest.mark.parametrize("named", [[], BOTH], ids=["discovered", "named"])


def started(rig, **settings):
    estate = base_estate()
    estate.subscriptions[1].accounts.append(Account("second", [ptus("other", 200)]))
    agent = rig(estate, backfill="1d", **settings)
    agent.collect(*JOBS)
    return agent, estate.subscriptions[1]


@discovered_or_named
@pytest.mark.parametrize("state", ["Disabled", "Deleted"])
def test_it_stops_billing_and_takes_no_cover(rig, named, state):
    analysis = {"shared_reservation_subscriptions": named}
    agent, second = started(rig, azure={"subscriptions": named}, analysis=analysis)
    second.disable(NOW + 1, state)
    page = agent.collect(*JOBS, "quota", "deleted_accounts", after_minutes=DAY + HOUR)
    assert day_bill(page) == pytest.approx(RESERVED_DAY)
    assert page.value("ptu_deployment_reserved_units") == 100
    assert page.value("ptu_reservation_unused_units") == 0
    assert page.value("ptu_fleet_cost_is_lower_bound", window="1d") == 0
    assert failing_collectors(page) == []


def test_it_is_billed_until_its_last_traffic(rig):
    agent, second = started(rig)
    agent.collect("metrics", after_minutes=30)  # which reads up to 00:30
    second.disable(NOW + 31)
    page = agent.collect(*JOBS, after_minutes=12 * HOUR - 30)
    assert day_bill(page) == pytest.approx(RESERVED_DAY + 200 * 12.5)


@discovered_or_named
def test_it_resumes_when_it_is_enabled_again_and_the_gap_stays_free(rig, named):
    agent, second = started(rig, azure={"subscriptions": named})
    second.disable(NOW)
    second.enable(END + 8 * HOUR)
    agent.collect(*JOBS, after_minutes=5)
    page = agent.collect(*JOBS, after_minutes=12 * HOUR - 5)
    expected = RESERVED_DAY + 200 * (12 + 5 / 60 + 4)
    assert day_bill(page) == pytest.approx(expected)
    assert bill(agent.estate, END - 12 * HOUR, END + 12 * HOUR).total == pytest.approx(expected)
    assert page.value("ptu_deployment_utilization_ratio", window="1d", deployment="other") == pytest.approx(0.45)


@discovered_or_named
@pytest.mark.parametrize("later", ["it leaves the list", "the list fails"])
def test_it_is_remembered_as_disabled(rig, named, later):
    agent, second = started(rig, azure={"subscriptions": named})
    second.disable(NOW + 1)
    agent.collect(*JOBS, after_minutes=5)
    if later == "the list fails":
        agent.faults.add(Rule(Status(503), kind="subscriptions"))
    else:
        agent.estate.subscriptions.pop()
    agent.clock.advance(5)
    assert OTHER_SUBSCRIPTION not in agent.agent.ingest.run("deployments")


def test_a_plain_403_is_only_stale(rig):
    agent, _ = started(rig)
    agent.faults.add(Rule(REVOKED_ROLE, subscription=OTHER_SUBSCRIPTION))
    page = agent.collect(*JOBS, after_minutes=2 * HOUR)
    assert page.value("ptu_deployment_stale", deployment="other") == 1
    assert "deployments" in failing_collectors(page)
