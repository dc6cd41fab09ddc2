"""The ledger, from Azure's replies to the metrics page. Global PTUs cost 1 an hour, 260 a month and 2,652 a year."""

import pytest
from msgspec.structs import replace

from ptu_agent.history.kinds import RESERVATIONS
from ptu_agent.history.reservations import after_listing
from ptu_domain.commitments import ReservationStatus
from ptu_domain.periods import to_datetime
from ptu_simulator.catalogue import DATA_ZONE, GLOBAL
from ptu_simulator.deployment import Deployment
from ptu_simulator.estate import Account, Estate, Subscription
from ptu_simulator.faults import REVOKED_ROLE, Rule, Status
from ptu_simulator.profiles import Call, Constant
from ptu_simulator.reservation import Reservation, management_group_scope
from tests.support.agent import END, SUBSCRIPTION, estate_of

HOUR, DAY = 60, 1440
LONG_AGO = END - 60 * DAY
YEARLY_PER_DAY = 2652 / 365
OTHER = "00000000-0000-4000-8000-000000000002"


def ptus(name, units, used=0, created=LONG_AGO, **more):
    """Luna serves 30,000 plain input tokens a minute on each PTU."""
    return Deployment(name, capacity=units, created=created, traffic=Constant(used, Call(30_000, 0)), **more)


def by_name(page, metric, name, **labels):
    [info] = page.all("ptu_reservation_info", name=name)
    return page.value(metric, reservation_id=info.labels["reservation_id"], **labels)


def test_250_deployed_under_200_reserved_bills_50_hourly(rig):
    page = rig(estate_of(ptus("a", 250, used=125), reservations=[Reservation("r", 200, LONG_AGO)])).collect()
    assert page.value("ptu_deployment_reserved_units") == 200
    assert page.value("ptu_deployment_hourly_units") == 50
    assert page.value("ptu_deployment_cost", window="1d") == pytest.approx(200 * YEARLY_PER_DAY + 50 * 24)
    buckets = {s.labels["bucket"]: s.value for s in page.all("ptu_fleet_ledger", window="1d")}
    half = 125 * YEARLY_PER_DAY
    premium = 50 * (24 - YEARLY_PER_DAY)
    assert buckets == pytest.approx(
        {"served": half, "idle": half, "hourly_premium": premium, "undeployed": 0, "unmeasured": 0}
    )


def test_100_ptus_for_15_minutes_are_25_ptu_hours(rig):
    page = rig(estate_of(ptus("a", 100, created=END - 15)), reservations=[]).collect()
    assert page.value("ptu_deployment_deployed_unit_seconds", window="1d") == 25 * 3600
    assert page.value("ptu_deployment_cost", window="1d") == pytest.approx(25)
    assert page.value("ptu_deployment_coverage_ratio", window="1d") == 1


def test_a_reservation_covers_a_burst_within_its_hour_and_carries_nothing_over(rig):
    """100 PTUs for the last 15 minutes fit in that hour's 25 reserved; the other 23 hours are lost."""
    page = rig(estate_of(ptus("a", 100, created=END - 15), reservations=[Reservation("r", 25, LONG_AGO)])).collect()
    assert page.value("ptu_deployment_cost", window="1d") == pytest.approx(25 * YEARLY_PER_DAY / 24)
    assert page.value("ptu_reservation_unused_cost", window="1d") == pytest.approx(25 * YEARLY_PER_DAY * 23 / 24)


def test_scarce_cover_is_shared_pro_rata(rig):
    page = rig(estate_of(ptus("a", 100), ptus("b", 300), reservations=[Reservation("r", 200, LONG_AGO)])).collect()
    assert [page.value("ptu_deployment_reserved_units", deployment=name) for name in "ab"] == [50, 150]


def two_subscriptions(*reservations, sku=GLOBAL):
    first = [Account("one", [ptus("a", 100, sku=sku)], "RG-A"), Account("two", [ptus("b", 100, sku=sku)], "rg-b")]
    second = [Account("three", [ptus("c", 100, sku=sku)], location="westus3")]
    subscriptions = [Subscription(SUBSCRIPTION, first), Subscription(OTHER, second, management_groups=("root", "eu"))]
    return Estate(subscriptions, list(reservations))


def reserved(page):
    return [page.value("ptu_deployment_reserved_units", deployment=name) for name in "abc"]


def test_the_narrowest_scope_is_applied_first(rig):
    estate = two_subscriptions(
        Reservation("shared", 80, LONG_AGO - DAY),
        Reservation("group", 60, LONG_AGO, scope=management_group_scope("root")),
        Reservation("subscription", 80, LONG_AGO, scope=f"/subscriptions/{SUBSCRIPTION}", old_scope_form=True),
        Reservation("rg", 120, LONG_AGO, scope=f"/subscriptions/{SUBSCRIPTION}/resourceGroups/RG-A"),
    )
    page = rig(estate).collect()
    assert reserved(page) == pytest.approx([100, 100, 100])
    unused = [by_name(page, "ptu_reservation_unused_units", name) for name in ("rg", "subscription", "group", "shared")]
    assert unused == pytest.approx([20, 0, 0, 20])


@pytest.mark.parametrize(
    ("sku", "analysis", "expected"),
    [
        (GLOBAL, {}, [100, 100, 100]),
        (GLOBAL, {"global_reservations_cross_regions": False}, [100, 100, 0]),
        (GLOBAL, {"shared_reservation_subscriptions": [OTHER]}, [0, 0, 100]),
        (DATA_ZONE, {}, [100, 100, 0]),
    ],
)
def test_only_a_global_reservation_crosses_regions(rig, sku, analysis, expected):
    estate = two_subscriptions(Reservation("r", 300, LONG_AGO, sku=sku), sku=sku)
    assert reserved(rig(estate, analysis=analysis).collect()) == expected


def test_a_reservation_of_another_type_covers_nothing(rig):
    page = rig(estate_of(ptus("a", 50), reservations=[Reservation("r", 50, LONG_AGO, sku=DATA_ZONE)])).collect()
    assert page.value("ptu_deployment_reserved_units") == 0
    assert page.value("ptu_fleet_ledger", window="1d", bucket="undeployed") == pytest.approx(50 * 2916 / 365)


@pytest.mark.parametrize("state", ["Split", "Merged", "Cancelled", "PendingBilling"])
def test_only_a_succeeded_reservation_counts(rig, state):
    reservations = [Reservation("parent", 100, LONG_AGO, state=state), Reservation("part", 40, LONG_AGO)]
    assert (
        rig(estate_of(ptus("a", 100), reservations=reservations)).collect().value("ptu_deployment_reserved_units") == 40
    )


def test_a_monthly_term_is_spread_over_its_own_days_and_judged_to_date(rig):
    """Bought on 13 November: the term from 13 December to 13 January, and the one now a day old, have 31 days."""
    monthly = Reservation("r", 100, END - 62 * DAY, "P1M", renew=True)
    page = rig(estate_of(ptus("a", 100, used=50), reservations=[monthly])).collect()
    assert page.value("ptu_deployment_cost", window="1d") == pytest.approx(100 * 260 / 31)
    assert page.value("ptu_reservation_cost", window="term") == pytest.approx(100 * 260 / 31)
    assert page.value("ptu_reservation_payg_value", window="term") == pytest.approx(50 * 30_000 * 1440 * 0.20 / 1e6)


def test_a_reservation_that_has_expired_still_covers_its_own_dates(rig):
    expired = Reservation("r", 100, END - 365 * DAY - 12 * HOUR)
    page = rig(estate_of(ptus("a", 100), reservations=[expired])).collect()
    assert page.value("ptu_deployment_cost", window="1d") == pytest.approx(100 * YEARLY_PER_DAY / 2 + 100 * 12)
    assert page.value("ptu_deployment_reserved_units") == 0
    assert not page.all("ptu_reservation_units")


def test_a_new_scope_applies_from_when_it_was_seen(rig):
    estate = two_subscriptions(Reservation("r", 100, LONG_AGO, scope=f"/subscriptions/{OTHER}"))
    agent = rig(estate)
    agent.collect()
    estate.reservation("r").scope = f"/subscriptions/{SUBSCRIPTION}"
    page = agent.collect(after_minutes=HOUR)
    assert reserved(page) == [50, 50, 0]
    assert page.value("ptu_deployment_cost", window="1d", deployment="c") == pytest.approx(100 * YEARLY_PER_DAY)


@pytest.mark.parametrize("access", ["forbidden", "empty"])
def test_unseen_reservations_give_a_labelled_lower_bound(rig, access):
    estate = estate_of(ptus("a", 300), reservations=[Reservation("r", 100, LONG_AGO)])
    estate.reservation_access = access
    page = rig(estate).collect()
    assert page.value("ptu_deployment_cost", window="1d") == pytest.approx(300 * YEARLY_PER_DAY)
    assert page.value("ptu_deployment_cost_is_lower_bound", window="1d") == 1
    assert page.value("ptu_reservations_known") == 0
    assert page.value("ptu_deployment_reserved_units") is None
    assert page.value("ptu_fleet_ledger", window="1d", bucket="undeployed") is None
    assert page.value("ptu_collector_success", collector="reservations") == (access == "empty")


def test_a_passing_failure_keeps_the_reservations_last_seen(rig):
    agent = rig(estate_of(ptus("a", 100), reservations=[Reservation("r", 100, LONG_AGO)]))
    agent.collect()
    agent.faults.add(Rule(Status(500), kind="reservations"))
    assert agent.collect(after_minutes=2 * HOUR).value("ptu_deployment_reserved_units") == 100
    assert agent.collect(after_minutes=DAY).value("ptu_deployment_reserved_units") is None


def test_a_management_group_that_cannot_be_read_leaves_the_cover_unknown(rig):
    agent = rig(two_subscriptions(Reservation("r", 100, LONG_AGO, scope=management_group_scope("root"))))
    agent.faults.add(Rule(REVOKED_ROLE, kind="descendants"))
    page = agent.collect()
    assert reserved(page) == [None, None, None]
    assert page.value("ptu_reservation_unused_units") is None
    assert page.value("ptu_deployment_cost_is_lower_bound", window="1d", deployment="c") == 1


def test_a_reservation_for_a_subscription_out_of_view_is_not_called_unused(rig):
    estate = two_subscriptions(Reservation("r", 100, LONG_AGO, scope=f"/subscriptions/{OTHER}"))
    page = rig(estate, azure={"subscriptions": [SUBSCRIPTION]}).collect()
    assert page.value("ptu_reservation_units") == 100
    assert page.value("ptu_reservation_unused_units") is None


def test_a_filtered_out_deployment_has_no_series_and_still_uses_its_reservation(rig):
    estate = estate_of(ptus("keep", 100), ptus("Skip-1", 100), reservations=[Reservation("r", 100, LONG_AGO)])
    page = rig(estate, exclude=[{"deployment": "skip-*"}]).collect()
    assert "skip" not in page.text
    assert page.value("ptu_deployment_reserved_units") == 50


DECLARED = {
    "id": "mine",
    "deployment_type": "Global",
    "units": 100,
    "term": "P1Y",
    "start": "2026-11-15",
    "price": 2190,
}


@pytest.mark.parametrize("access", ["forbidden", "granted"])
def test_a_declared_reservation_counts_once_and_at_its_own_price(rig, access):
    estate = estate_of(ptus("a", 150), reservations=[Reservation("r", 100, LONG_AGO)])
    estate.reservation_access = access
    page = rig(estate, reservations=[DECLARED]).collect()
    assert page.value("ptu_deployment_cost", window="1d") == pytest.approx(100 * 6 + 50 * 24)
    assert page.value("ptu_collector_success", collector="reservations") == 1


def test_reserved_ptus_that_a_deployment_never_seen_may_have_used_are_not_called_waste(rig):
    """Blue was replaced by green a day before the first start. Azure's own figure says that all were deployed."""
    blue = ptus("blue", 30, used=27)
    blue.delete(END - DAY)
    estate = estate_of(
        blue, ptus("green", 30, used=27, created=END - DAY), reservations=[Reservation("r", 30, LONG_AGO)]
    )
    page = rig(estate, backfill="7d").collect()
    assert page.value("ptu_fleet_bill", window="7d") == pytest.approx(7 * 30 * YEARLY_PER_DAY)
    assert page.value("ptu_fleet_ledger", window="7d", bucket="unmeasured") == pytest.approx(6 * 30 * YEARLY_PER_DAY)
    assert page.value("ptu_fleet_ledger", window="7d", bucket="undeployed") is None
    assert page.value("ptu_fleet_loss", window="7d") == pytest.approx(30 * YEARLY_PER_DAY - 27 * 1440 * 0.006)


def test_days_that_a_since_cancelled_reservation_may_have_covered_are_not_priced_hourly(rig):
    estate = estate_of(ptus("a", 20), reservations=[Reservation("new", 20, END - DAY)])
    agent = rig(estate, backfill="7d")
    agent.collect()

    def with_exchanged(history):
        [new] = history.revisions
        dates = {"starts_at": to_datetime(LONG_AGO), "revised_at": to_datetime(END - DAY)}
        return after_listing(
            history, [new.facts, replace(new.facts, id="old", status=ReservationStatus.CANCELLED, **dates)], END + 5
        )

    agent.history.documents.of("azure").update(RESERVATIONS, with_exchanged)
    page = agent.collect("metrics")
    assert page.value("ptu_deployment_cost", window="7d") == pytest.approx(7 * 20 * YEARLY_PER_DAY)
    assert [page.value("ptu_deployment_cost_is_lower_bound", window=name) for name in ("1d", "7d")] == [0, 1]


def test_a_subscription_that_cannot_be_read_leaves_the_bill_whole_and_the_cost_a_lower_bound(rig):
    agent = rig(two_subscriptions(Reservation("r", 300, LONG_AGO)))
    agent.faults.add(Rule(REVOKED_ROLE, subscription=OTHER))
    page = agent.collect()
    assert page.value("ptu_fleet_bill", window="1d") == pytest.approx(300 * YEARLY_PER_DAY)
    assert page.value("ptu_fleet_ledger", window="1d", bucket="unmeasured") == pytest.approx(100 * YEARLY_PER_DAY)
    assert page.value("ptu_fleet_cost_is_lower_bound", window="1d") == 1


def test_a_subscription_long_out_of_sight_stays_stale_until_the_config_leaves_it_out(rig):
    agent = rig(two_subscriptions(Reservation("r", 300, LONG_AGO)))
    agent.collect()
    agent.estate.subscriptions.pop()
    page = agent.collect("deployments", "reservations", "metrics", after_minutes=9 * DAY)
    assert (page.value("ptu_deployment_stale", deployment="c"), page.value("ptu_reservation_unused_units")) == (1, None)
    agent.start(exclude=[{"subscription_id": OTHER}])
    page = agent.collect("deployments", "reservations", after_minutes=5)
    assert page.value("ptu_reservation_unused_units") == 100
    assert page.value("ptu_collector_success", collector="deployments") == 1


def test_a_reservations_coverage_counts_the_days_before_history(rig):
    page = rig(estate_of(ptus("a", 20), reservations=[Reservation("r", 20, LONG_AGO)])).collect()
    assert page.value("ptu_reservation_coverage_ratio", window="30d") == pytest.approx(2 / 30)
