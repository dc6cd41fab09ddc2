"""A history belongs to one tenant."""

import sqlite3
from contextlib import closing

import pytest

from ptu_agent.errors import UserError
from ptu_agent.history import kinds
from ptu_agent.providers.azure.provider import AzureProvider, connect
from ptu_agent.runtime.agent import open_agent
from ptu_simulator.credential import FakeCredential
from ptu_simulator.estate import TENANT_ID, Account, Estate, Subscription
from ptu_simulator.faults import Rule, Status
from ptu_simulator.reservation import Reservation
from tests.identity.estates import HOUR, JOBS, LONG_AGO, base_estate, failing_collectors, ptus
from tests.support.constants import NOW, SUBSCRIPTION

OTHER_TENANT = "00000000-0000-4000-8000-00000000beef"
THIRD_TENANT = "00000000-0000-4000-8000-00000000cafe"


def other_tenant():
    subscription = Subscription("00000000-0000-4000-8000-000000000009", [Account("theirs", [ptus("new")])])
    return Estate([subscription], [Reservation("their year", 15, LONG_AGO)], tenant_id=OTHER_TENANT)


def started(rig, estate=None):
    agent = rig(estate or base_estate(), backfill="0d")
    agent.collect(*JOBS)
    return agent


def start_as_run_does(agent, token_tenant=None):
    agent.stop()
    provider = AzureProvider(connect(agent.settings.azure, FakeCredential(agent.clock, token_tenant)))
    with open_agent(agent.settings, [provider], scheduled=False):
        pass


def forget_tenant(agent):
    agent.stop()
    with closing(sqlite3.connect(agent.history.path)) as connection, connection:
        connection.execute("DELETE FROM tenants")


def stored_names(agent):
    revisions = agent.history.documents.of("azure").get(kinds.RESERVATIONS).revisions
    return [one.facts.name for one in (*agent.history.deployments.all(), *revisions)]


@pytest.mark.parametrize("token_tenant", [None, OTHER_TENANT], ids=["opaque token", "token names it"])
def test_another_tenant_is_refused_at_the_start_and_nothing_is_written(rig, token_tenant):
    agent = started(rig)
    agent.stop()
    before = agent.history.path.read_bytes()
    agent.estate.switch_tenant(NOW, other_tenant())
    with pytest.raises(UserError, match=f"{TENANT_ID}.*{OTHER_TENANT}.*`data_dir`"):
        start_as_run_does(agent, token_tenant)
    assert agent.history.path.read_bytes() == before


def test_a_sign_in_that_changes_under_a_running_agent_adds_nothing_to_history(rig):
    agent = started(rig)
    agent.estate.switch_tenant(NOW + 1, other_tenant())
    page = agent.collect("reservations", "deployments", after_minutes=2 * HOUR)
    assert stored_names(agent) == ["chat", "year"]
    assert failing_collectors(page) == ["deployments", "reservations"]


def test_nothing_is_added_while_the_tenant_cannot_be_told(rig):
    agent = started(rig)
    agent.estate.switch_tenant(NOW, other_tenant())
    agent.faults.add(Rule(Status(503), kind="subscriptions"))
    agent.start()
    agent.collect("reservations", "deployments", after_minutes=2 * HOUR)
    assert stored_names(agent) == ["chat", "year"]


def test_a_history_with_no_tenant_yet_is_refused_if_none_of_its_subscriptions_is_in_view(rig):
    agent = started(rig)
    forget_tenant(agent)
    agent.estate.switch_tenant(NOW, other_tenant())
    with pytest.raises(UserError, match=f"{SUBSCRIPTION}.*{OTHER_TENANT}.*`data_dir`"):
        start_as_run_does(agent, OTHER_TENANT)


def test_a_history_with_no_tenant_yet_takes_that_of_its_subscriptions(rig):
    agent = started(rig)
    forget_tenant(agent)
    agent.start()
    agent.collect("deployments")
    assert agent.history.tenants.get("azure") == TENANT_ID


def test_subscriptions_delegated_through_lighthouse_do_not_change_the_tenant(rig):
    estate = base_estate()
    estate.subscriptions[0].owner_tenant_id = OTHER_TENANT
    estate.subscriptions[1].managing_tenant_ids = (THIRD_TENANT,)
    agent = started(rig, estate)
    assert agent.history.tenants.get("azure") == TENANT_ID
    estate.subscriptions.pop()
    assert failing_collectors(agent.collect(*JOBS, after_minutes=5)) == []


def test_a_tenant_that_may_be_the_owner_or_the_manager_is_not_recorded(rig):
    estate = base_estate()
    for subscription in estate.subscriptions:
        subscription.owner_tenant_id = OTHER_TENANT
    agent = started(rig, estate)
    assert (agent.history.tenants.get("azure"), stored_names(agent)) == (None, ["chat", "year"])
