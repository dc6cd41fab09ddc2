"""The real Azure SDKs against the simulator."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from azure.core.exceptions import HttpResponseError
from azure.mgmt.cognitiveservices import CognitiveServicesManagementClient
from azure.mgmt.reservations import ReservationsMgmtClient
from azure.monitor.query import LogsQueryClient, LogsQueryPartialResult
from azure.monitor.querymetrics import MetricsClient

from ptu_simulator.catalogue import GLOBAL
from ptu_simulator.credential import FakeCredential
from ptu_simulator.deployment import Deployment
from ptu_simulator.estate import Account
from ptu_simulator.faults import PartialResult, Rule
from ptu_simulator.profiles import Call, Constant
from ptu_simulator.reservation import Reservation, management_group_scope
from ptu_simulator.times import DAY, minute_of

HTTP = {"enforce_https": False}
NOON = datetime(2027, 1, 6, 12, tzinfo=UTC)


@pytest.fixture
def cloud(azure):
    traffic = Constant(10, Call(1000, 120, 0.25))
    return azure(Deployment("chat", capacity=50, traffic=traffic, spillover="std", tags={"owner": "search"}))


def services(cloud):
    return CognitiveServicesManagementClient(
        FakeCredential(cloud.clock), cloud.subscription.id, base_url=cloud.simulator.origin
    )


def reservations(cloud):
    client = ReservationsMgmtClient(FakeCredential(cloud.clock), base_url=cloud.simulator.origin)
    return [item.properties for item in client.reservation.list_all(**HTTP)]


def test_accounts_are_paged_after_an_empty_first_page(cloud):
    cloud.subscription.accounts += [Account("second", kind="OpenAI"), Account("third")]
    cloud.subscription.empty_first_page = True
    cloud.estate.limits.page_size = 2
    pages = [[account.name for account in page] for page in services(cloud).accounts.list(**HTTP).by_page()]
    assert pages == [[], ["ai", "second"], ["third"]]


def test_a_deployment_follows_its_timeline(cloud):
    chat, client = cloud.estate.deployment("chat"), services(cloud)
    chat.resize(cloud.now, 70)
    chat.delete(cloud.now + 1)
    chat.recreate(cloud.now + 2, model="gpt-5.2")
    (listed,) = client.deployments.list("RG-AI", "ai", **HTTP)
    assert (listed.sku.capacity, listed.system_data.last_modified_at, listed.tags) == (70, NOON, {"owner": "search"})
    assert listed.properties.spillover_deployment_name == "std"
    cloud.now += 1
    assert list(client.deployments.list("rg-ai", "ai", **HTTP)) == []
    cloud.now += 1
    (listed,) = client.deployments.list("rg-ai", "ai", **HTTP)
    assert (listed.properties.model.name, listed.system_data.created_at) == ("gpt-5.2", NOON + timedelta(minutes=2))


def test_a_soft_deleted_account_holds_its_quota_until_it_is_purged(cloud):
    client = services(cloud)
    cloud.account.deleted = cloud.now
    cloud.subscription.quota["eastus2", GLOBAL] = 60
    assert list(client.accounts.list(**HTTP)) == []
    assert [account.name for account in client.deleted_accounts.list(**HTTP)] == ["ai"]
    usage = next(client.usages.list("eastus2", **HTTP))
    assert (usage.name.value, usage.current_value, usage.limit) == ("OpenAI.GlobalProvisionedManaged", 50, 60)
    cloud.now += 2 * DAY
    assert list(client.deleted_accounts.list(**HTTP)) == []


def test_models_carry_retirement_dates_and_have_capacity(cloud):
    client = services(cloud)
    model = next(each.model for each in client.models.list("eastus2", **HTTP) if each.model.name == "gpt-5.2")
    assert model.skus[0].deprecation_date == datetime(2027, 6, 8, tzinfo=UTC)
    wanted = ("OpenAI", "gpt-5.2", "2025-12-11")
    here = list(client.location_based_model_capacities.list("eastus2", *wanted, **HTTP))
    assert {(each.location, each.properties.available_capacity) for each in here} == {("EastUS2", 500)}
    assert len({each.location for each in client.model_capacities.list(*wanted, **HTTP)}) == 8


def test_reservations_show_each_scope_and_azures_own_utilization(cloud):
    subscription, start = cloud.subscription, cloud.now - 40 * DAY
    subscription.management_groups = ("root",)
    cloud.estate.reservations = [
        Reservation("shared", 10, start),
        Reservation("tree", 20, start, scope=management_group_scope("root")),
        Reservation("subscription", 20, start, scope=subscription.scope, old_scope_form=True),
        Reservation("group", 25, start, scope=subscription.group_scope(cloud.account)),
    ]
    shared, tree, single, group = listed = reservations(cloud)
    assert [each.utilization.aggregates[0].value for each in listed] == [0, 25, 100, 100]
    assert shared.applied_scope_type == "Shared"
    assert tree.applied_scope_properties.management_group_id.endswith("/root")
    assert (single.applied_scopes, single.applied_scope_properties) == ([subscription.scope], None)
    assert group.applied_scope_properties.resource_group_id.endswith("/rg-ai")


def test_a_monthly_term_renews_in_place_and_a_yearly_one_is_replaced(cloud):
    start = minute_of("2025-12-10")
    cloud.estate.reservations = [Reservation(term, 10, start, term, renew=True) for term in ("P1M", "P1Y")]
    assert [(each.provisioning_state, str(each.expiry_date), each.renew) for each in reservations(cloud)] == [
        ("Succeeded", "2027-01-10", True),
        ("Expired", "2026-12-10", True),
        ("Succeeded", "2027-12-10", False),
    ]


def test_missing_rights_give_an_empty_list_or_403(cloud):
    cloud.estate.reservations = [Reservation("vm", 2, cloud.now, sku="Standard_D2s_v5")]
    assert reservations(cloud)[0].reserved_resource_type == "VirtualMachines"
    cloud.estate.reservation_access = "empty"
    assert reservations(cloud) == []
    cloud.estate.reservation_access = "forbidden"
    with pytest.raises(HttpResponseError, match="AuthorizationFailed"):
        reservations(cloud)


def test_a_management_group_lists_groups_and_subscriptions_below_it(cloud):
    cloud.subscription.management_groups = ("root", "platform")
    below = cloud.call(management_group_scope("root") + "/descendants").json()["value"]
    assert [each["name"] for each in below] == ["platform", cloud.subscription.id]


def test_the_metrics_client_reads_a_batch(cloud):
    endpoint = cloud.simulator.endpoints["metrics"].format(region="eastus2")
    (result,) = MetricsClient(endpoint, FakeCredential(cloud.clock)).query_resources(
        resource_ids=[cloud.account_id],
        metric_namespace="Microsoft.CognitiveServices/accounts",
        metric_names=["OutputTokens"],
        timespan=(NOON - timedelta(hours=2), NOON - timedelta(hours=1)),
        granularity=timedelta(minutes=30),
        filter="ModelDeploymentName eq '*'",
        **HTTP,
    )
    assert [point.total for point in result.metrics[0].timeseries[0].data] == [36_000, 36_000]


@pytest.mark.parametrize("timespan", [timedelta(hours=1), (NOON - timedelta(days=1), timedelta(hours=1))])
def test_the_logs_client_reads_a_summary_or_a_partial_result(cloud, timespan):
    cloud.estate.workspaces.add("usage")
    client = LogsQueryClient(FakeCredential(cloud.clock), endpoint=cloud.simulator.endpoints["logs"])
    (row,) = client.query_workspace("usage", "any", timespan=timespan, **HTTP).tables[0].rows
    assert [row[name] for name in ("Requests", "CachedTokens", "LastTokenMs50")] == [600, 150_000, 1400]
    cloud.faults.add(Rule(PartialResult()))
    assert isinstance(client.query_workspace("usage", "any", timespan=timespan, **HTTP), LogsQueryPartialResult)


SIGN_IN = """
import sys
from azure.identity import DefaultAzureCredential
from azure.mgmt.cognitiveservices import CognitiveServicesManagementClient as Client
client = Client(DefaultAzureCredential(), "d0000000-0000-4000-8000-000000000002", base_url=sys.argv[1])
print(*(account.name for account in client.accounts.list(enforce_https=False)))
"""


@pytest.mark.parametrize("stop", [subprocess.Popen.terminate, lambda process: process.stdin.close()])
def test_the_default_credential_signs_in_to_a_simulator_process_which_then_stops_cleanly(stop):
    command = [sys.executable, "-m", "ptu_simulator", "--estate", "demo"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        ready = json.loads(process.stdout.readline())
        environment = os.environ | ready["identity_environment"] | {"no_proxy": "127.0.0.1"}
        client = [sys.executable, "-c", SIGN_IN, ready["endpoints"]["resource_manager"]]
        assert subprocess.check_output(client, env=environment).split() == [b"contoso-lab", b"contoso-analytics"]
        stop(process)
        assert process.wait(10) == 0
