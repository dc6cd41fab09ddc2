"""Minutes that Azure gives late, wrongly or never."""

import pytest

from ptu_domain.periods import Period
from ptu_simulator.deployment import Deployment
from ptu_simulator.estate import Account
from ptu_simulator.faults import Outage, Rule
from ptu_simulator.profiles import Call, Constant, During
from tests.support.agent import END, NOW, estate_of

HOUR, DAY = 60, 1440
HALF_FULL = Constant(10, Call(30_000, 0))


def test_a_late_account_that_wakes_from_idle_is_seen_to(rig):
    agent = rig(estate_of(Deployment("a", capacity=20, traffic=During(HALF_FULL, END + 10)), lag_minutes=28))
    agent.collect()
    for _ in range(50):
        page = agent.collect("deployments", "metrics", after_minutes=2)
    assert page.value("ptu_deployment_utilization_ratio", window="1h") == pytest.approx(0.5, abs=0.02)


def test_hours_of_zeros_from_an_outage_inside_azure_are_mended_the_next_day(rig):
    agent = rig(estate_of(Deployment("a", capacity=20, traffic=HALF_FULL), lag_minutes=6 * HOUR), backfill="7d")
    assert agent.collect().value("ptu_deployment_utilization_ratio", window="7d") < 0.49
    agent.estate.account("acct").lag_minutes = 2
    assert agent.collect(after_minutes=DAY).value("ptu_deployment_utilization_ratio", window="7d") == pytest.approx(0.5)


def test_a_deleted_accounts_last_minutes_are_no_failure(rig):
    estate = estate_of(Deployment("a", traffic=HALF_FULL))
    estate.subscriptions[0].accounts.append(Account("gone", [Deployment("b", traffic=HALF_FULL)]))
    agent = rig(estate)
    agent.collect()
    estate.account("gone").deleted = NOW + 3
    for minutes in (5, 4 * HOUR):
        page = agent.collect(after_minutes=minutes)
        assert [s.labels for s in page.all("ptu_collector_success") if not s.value] == []
    assert page.value("ptu_backfill_progress_ratio") == 1
    assert page.value("ptu_deleted_account_info", account="gone") == 1


@pytest.mark.parametrize("deleted_first", [False, True], ids=["with its account", "an hour before its account"])
def test_the_bill_is_a_lower_bound_for_as_long_as_a_deleted_accounts_ptus_may_have_been_billed(rig, deleted_first):
    estate, doomed = estate_of(Deployment("a", traffic=HALF_FULL)), Deployment("b", traffic=HALF_FULL)
    estate.subscriptions[0].accounts.append(Account("gone", [doomed]))
    estate.account("gone").deleted = NOW + HOUR + 3
    if deleted_first:
        doomed.delete(NOW + 3)
    agent = rig(estate, reservations=[])
    for minutes in (0, HOUR, 2 * HOUR):
        agent.collect(after_minutes=minutes)
    page = agent.collect(after_minutes=4 * DAY)  # The purge was two days ago.
    bounds = [page.value("ptu_fleet_is_lower_bound", total="bill", window=window) for window in ("1d", "7d")]
    assert bounds == [0, 0 if deleted_first else 1]


def test_a_clock_set_years_ahead_deletes_no_history(rig):
    agent = rig(estate_of(Deployment("a", traffic=HALF_FULL)))
    agent.collect()
    before = agent.collect(after_minutes=3 * DAY).value("ptu_deployment_input_tokens", window="7d")
    outage = agent.faults.add(Rule(Outage()))  # no certificate would be valid then
    agent.collect(after_minutes=1000 * DAY)
    agent.faults.remove(outage)
    assert agent.collect(after_minutes=-1000 * DAY).value("ptu_deployment_input_tokens", window="7d") == before


def test_days_past_the_retention_go_and_come_back_from_azure_if_they_are_wanted_again(rig):
    agent = rig(estate_of(Deployment("a", traffic=HALF_FULL)), backfill="31d", retention="31d")
    agent.collect()
    agent.collect(after_minutes=3 * DAY)
    oldest_day = Period(END - 31 * DAY, END - 30 * DAY)
    assert agent.snapshot.history_start_minute == END - 28 * DAY
    assert not agent.agent.publisher.snapshots.series(1, oldest_day).known.any()
    agent.start(backfill="40d", retention="400d")
    agent.collect()
    assert agent.agent.publisher.snapshots.series(1, oldest_day).known.all()


def test_the_backfill_goes_newest_first_and_reports_its_progress(rig):
    agent, seen = rig(estate_of(Deployment("a", traffic=HALF_FULL)), backfill="20d"), []
    backfill = agent.agent.ingest.backfill
    backfill.on_progress = lambda: seen.append(backfill.progress_ratio)
    agent.collect()
    days = list(dict.fromkeys(entry.query["starttime"][:10] for entry in agent.simulator.log if entry.kind == "batch"))
    assert min(days[:5]) > max(days[-5:])
    assert (len(seen), min(seen) < 0.2, max(seen)) == (20, True, 1)
