"""Release 0.1.0 billed moved accounts twice, and went on billing a disabled subscription. See tests/data/README.md."""

import shutil

import pytest

from ptu_agent.config.azure import AzureSettings
from ptu_agent.config.settings import Settings
from ptu_agent.history.deployments import DeploymentStore
from ptu_agent.history.store import open_history
from ptu_agent.providers.azure.provider import AzureProvider, connect
from ptu_agent.providers.azure.tenant import OtherTenantError
from ptu_agent.runtime.agent import open_agent
from ptu_agent.runtime.snapshots import snapshot_builder
from ptu_simulator.credential import FakeCredential
from ptu_simulator.estate import Account, Estate, Subscription
from ptu_simulator.server import Simulator
from tests.identity.estates import DAY, HOUR, JOBS, RESERVED_DAY, base_estate, day_bill, failing_collectors, ptus
from tests.support.constants import END, NOW
from tests.support.memory import figures_of
from tests.support.paths import ROOT

RELEASED = ROOT / "tests" / "data" / "format-1-changed-estate.sqlite"
LAST_RUN = NOW + 12 * HOUR


@pytest.fixture
def data_dir(tmp_path):
    (tmp_path / "data").mkdir()
    shutil.copy(RELEASED, tmp_path / "data" / "history.sqlite")
    return tmp_path / "data"


def snapshot_in(data_dir, *, writable):
    with open_history(data_dir, writable=writable) as history:
        return snapshot_builder(history, Settings(), LAST_RUN).snapshot()


@pytest.mark.parametrize("writable", [False, True], ids=["only read", "migrated"])
def test_a_moved_account_is_billed_once(data_dir, writable):
    bill = snapshot_in(data_dir, writable=writable).windows["1d"].fleet.bill
    assert bill == pytest.approx(2 * RESERVED_DAY + 200 * 24)  # only Azure can say that `other` has stopped


def test_the_twins_become_one_record_with_the_true_minutes_of_both(data_dir):
    snapshot = snapshot_in(data_dir, writable=True)
    assert len(snapshot.deployments) == 3
    for name, known_hours in (("chat", 24), ("stay", 22)):
        figures = figures_of(snapshot, "1d", name)
        assert (figures.economics.utilization_ratio, figures.coverage_ratio) == pytest.approx((0.9, known_hours / 24))
    with open_history(data_dir, writable=False) as history:
        earlier = snapshot_builder(history, Settings(), LAST_RUN).snapshot(END)
    for one, expected in ((earlier, ("rg-ai", "search")), (snapshot, ("rg-new", "ads"))):
        [chat] = [state for state in one.deployments.values() if state.facts.name == "chat"]
        assert (chat.facts.account.resource_group, chat.owner) == expected


def test_a_merge_that_is_interrupted_changes_nothing_and_is_done_at_the_next_start(data_dir, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = snapshot_in(data_dir, writable=False)
    with monkeypatch.context() as patch:
        patch.setattr(DeploymentStore, "absorb", interrupt)
        with pytest.raises(KeyboardInterrupt):
            snapshot_in(data_dir, writable=True)
    assert snapshot_in(data_dir, writable=False).windows == before.windows
    assert figures_of(snapshot_in(data_dir, writable=True), "1d", "chat").coverage_ratio == 1


def test_the_first_listing_ends_the_bill_of_the_disabled_subscription_where_it_was_last_seen(rig, data_dir):
    estate = base_estate()
    first, second = estate.subscriptions
    first.accounts.append(Account("left", [ptus("stay")]))
    for account in first.accounts:
        account.move(END + 2 * HOUR, resource_group="rg-new", metrics_follow=account.name == "acct")
    second.disable(NOW)
    estate.reservations[0].quantity = 200
    agent = rig(estate, now_minute=LAST_RUN, backfill="1d")
    page = agent.collect(*JOBS)
    assert day_bill(page) == pytest.approx(2 * RESERVED_DAY + 200 * (12 + 5 / 60))
    assert page.value("ptu_deployment_utilization_ratio", window="1d", deployment="stay") == pytest.approx(0.9)
    assert failing_collectors(page) == []
    assert day_bill(agent.collect(*JOBS, after_minutes=DAY)) == pytest.approx(2 * RESERVED_DAY)


def test_another_tenant_is_refused_before_the_history_is_migrated(data_dir):
    with Simulator(Estate([Subscription("theirs")], tenant_id="another")) as simulator:
        provider = AzureProvider(connect(AzureSettings(endpoints=simulator.endpoints), FakeCredential()))
        with pytest.raises(OtherTenantError), open_agent(Settings(data_dir=data_dir), [provider], scheduled=False):
            pass
    assert {path.name: path.read_bytes() for path in data_dir.iterdir()} == {"history.sqlite": RELEASED.read_bytes()}
