"""The collectors against the simulator, whose own record of what it served is the expected value."""

from datetime import UTC, datetime

import pytest

from ptu_collectors.azure.clouds import Endpoints
from ptu_collectors.azure.connection import Azure
from ptu_collectors.azure.deleted_accounts import list_deleted_accounts
from ptu_collectors.azure.deployments import list_accounts, list_deployments
from ptu_collectors.azure.metrics.reader import MetricsReader
from ptu_collectors.azure.prices import list_retail_rows
from ptu_collectors.azure.quota import list_capacity, list_quota
from ptu_collectors.azure.reservations import list_reservations
from ptu_collectors.azure.retirements import list_retirements
from ptu_collectors.azure.subscriptions import list_subscriptions
from ptu_collectors.azure.usage_log import read_usage
from ptu_collectors.minutes import AccountFailure
from ptu_domain.minutes import Column
from ptu_simulator import faults
from ptu_simulator.credential import FakeCredential
from ptu_simulator.server import Simulator
from ptu_simulator.synthetic import synthetic_estate
from ptu_simulator.truth import served_totals
from tests.collectors.canned import START

FIRST, LAST = START - 300, START - 10


@pytest.fixture
def simulator(clock):
    estate = synthetic_estate(10, 20, 10, START)
    estate.limits.page_size = 2
    with Simulator(estate, clock) as simulator:
        yield simulator


@pytest.fixture
def azure(simulator, clock):
    azure = Azure(FakeCredential(clock), Endpoints(**simulator.endpoints), clock, retry_wait_seconds=0)
    yield azure
    azure.close()


def batches(azure):
    found = {}
    for subscription_id in list_subscriptions(azure):
        for account, tags in list_accounts(azure, subscription_id).items():
            found.setdefault((subscription_id, account.location), {})[account] = list_deployments(azure, account, tags)
    return list(found.values())


def read_all(reader, wanted, first=FIRST):
    return [result for batch in wanted for result in reader.read(batch, first, LAST, {})]


def assert_true_totals(simulator, results, first=FIRST):
    assert [each.error for each in results if isinstance(each, AccountFailure)] == []
    columns = [Column.SUCCEEDED_REQUESTS, Column.INPUT_TOKENS, Column.OUTPUT_TOKENS]
    read = {
        (result.account.name, name): block[columns].sum(axis=1).tolist()
        for result in results
        for name, block in result.blocks.items()
    }
    truth = served_totals(simulator.estate, first, LAST)
    assert read == {key: [each.requests, each.input_tokens, each.output_tokens] for key, each in truth.items()}


@pytest.mark.parametrize(
    "effect",
    [None, faults.FlipCase(), faults.DuplicateSpelling(identical=True), faults.DuplicateSpelling(identical=False)],
    ids=str,
)
def test_the_totals_read_are_the_totals_served(effect, simulator, azure):
    wanted = batches(azure)
    if effect:
        simulator.faults.add(faults.Rule(effect))
    assert_true_totals(simulator, read_all(MetricsReader(azure), wanted))


def test_a_refused_batch_and_a_size_limit_change_no_total(simulator, azure):
    simulator.estate.subscriptions[0].refuses_batch = True
    simulator.estate.limits.points_per_resource = 2000
    assert_true_totals(simulator, read_all(MetricsReader(azure), batches(azure)))


def test_a_poll_of_mixed_kinds_settles_at_three_calls_a_batch(simulator, azure):
    reader, wanted = MetricsReader(azure), batches(azure)
    assert any(len({account.kind for account in batch}) == 2 for batch in wanted)
    read_all(reader, wanted, LAST - 20)
    before = sum(azure.call_counts().values())
    assert_true_totals(simulator, read_all(reader, wanted, LAST - 20), LAST - 20)
    assert sum(azure.call_counts().values()) - before == 3 * len(wanted)


@pytest.mark.parametrize(
    "effect", [faults.CutOff(), faults.NotJson(200), faults.Outage(), faults.Status(529), faults.LeftOut()], ids=str
)
def test_a_fault_gives_one_failure_for_each_account(effect, simulator, azure):
    wanted = batches(azure)
    simulator.faults.add(faults.Rule(effect))
    assert [type(each) for each in read_all(MetricsReader(azure), wanted)] == [AccountFailure] * 10


def test_every_other_source_is_read(simulator, azure):
    estate = simulator.estate
    subscription = estate.subscriptions[0]
    estate.workspaces.add("w")
    subscription.accounts[1].deleted = START - 600
    reservations = list_reservations(azure)
    assert {each.name: each.units for each in reservations} == {
        each.name: each.quantity for each in estate.reservations
    }
    assert all(each.deployment_type and each.term for each in reservations)
    assert [each.account.name for each in list_deleted_accounts(azure, subscription.id)] == ["account-001"]
    assert [each.limit_units for each in list_quota(azure, subscription.id, "eastus2")] == [50_000] * 3
    capacity = list_capacity(azure, subscription.id, "OpenAI", "gpt-5.4", estate.models["gpt-5.4"].version)
    assert {each.available_units for each in capacity} == {500}
    retirements = list_retirements(azure, subscription.id, "eastus2")
    assert {each.retires_at.timestamp() / 60 for each in retirements} == {START + 540 * 1440}
    rows = list_retail_rows(azure, "swedencentral")
    assert {row.price for row in rows if row.meter_name == "Provisioned Managed Global Unit"} == {1, 260, 2652}
    usage = read_usage(azure, "w", *(datetime.fromtimestamp(minute * 60, UTC) for minute in (FIRST, LAST)))
    served = served_totals(estate, FIRST, LAST)
    assert {each.deployment: (each.input_tokens, each.cached_tokens) for each in usage} == {
        name: (each.input_tokens, each.cached_tokens) for (_, name), each in served.items() if each.requests
    }
