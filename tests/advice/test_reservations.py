"""Advice on reservations, worked out by hand."""

import pytest

from ptu_agent.views.text.advice import summary_of
from ptu_simulator.catalogue import DATA_ZONE
from ptu_simulator.estate import Account, Estate, Subscription
from ptu_simulator.profiles import Call, Constant
from tests.support.advice import (
    HOURLY,
    MONTHLY,
    WEEK,
    YEARLY,
    Load,
    brief,
    daily,
    provisioned,
    reserved,
    retiring_in,
    says,
    standard,
)
from tests.support.agent import SUBSCRIPTION, estate_of

OTHER = "00000000-0000-4000-8000-000000000002"
GROUP = f"/subscriptions/{SUBSCRIPTION}/resourceGroups/rg-ai"


def busy(name="chat", units=50, **more):
    """Full, with a cache that makes it worth more than even a monthly term costs."""
    return provisioned(name, units, Load((units,), cache_rate=0.5), **more)


def two_subscriptions(first, second, reservations):
    subscriptions = [Subscription(SUBSCRIPTION, [Account("a", first)]), Subscription(OTHER, [Account("b", second)])]
    return Estate(subscriptions, reservations)


def test_a_renewal_is_compared_with_lapsing_to_the_hourly_rate(advised):
    advice = advised(estate_of(busy(), reservations=[reserved("year", 80, 6)]))

    assert brief(advice) == [("renew_reservation", 50, "P1Y", 6, round(50 * (HOURLY - YEARLY)))]
    assert summary_of(advice[0]) == "Renew year on 2027-01-20 as a one-year reservation of 50 Global PTUs."


def test_one_that_renews_itself_is_compared_with_today_s_quantity(advised):
    advice = advised(estate_of(busy(), reservations=[reserved("year", 80, 6, renew=True)]))

    assert brief(advice) == [("shrink_reservation", 50, None, 6, round(30 * YEARLY))]


def test_one_that_renews_at_the_right_quantity_or_lapses_unused_needs_no_advice(advised):
    reservations = [reserved("right", 50, 6, renew=True), reserved("unused", 30, 40, sku=DATA_ZONE)]

    assert advised(estate_of(busy(), reservations=reservations)) == ()


def test_an_unused_one_of_another_type_is_let_lapse(advised):
    reservations = [reserved("right", 50, 6, renew=True), reserved("wrong", 30, 20, "P1M", sku=DATA_ZONE, renew=True)]

    assert brief(advised(estate_of(busy(), reservations=reservations))) == [
        ("let_reservation_lapse", 0, None, 20, 30 * 286)
    ]


def test_a_monthly_term_becomes_a_yearly_one_on_four_weeks_that_agree(advised):
    advice = advised(estate_of(busy(), reservations=[reserved("month", 50, 20, "P1M", renew=True)]))

    assert brief(advice) == [("renew_reservation", 50, "P1Y", 20, round(50 * (MONTHLY - YEARLY)))]


@pytest.mark.parametrize(
    ("traffic", "backfill", "retires_in_days"),
    [
        (Load((50,), cache_rate=0.5), "21d", 900),
        (Load((50,), cache_rate=0.5), "28d", 300),
        (Load((12, 50, 50, 50), 4 * WEEK, cache_rate=0.95), "28d", 900),
    ],
    ids=["three weeks", "model retires", "one week disagrees"],
)
def test_without_the_evidence_for_a_year_a_month_is_bought(advised, traffic, backfill, retires_in_days):
    estate = retiring_in(retires_in_days, estate_of(provisioned("chat", 50, traffic)))

    assert brief(advised(estate, backfill=backfill)) == [("buy_reservation", 50, "P1M", 0, 50 * (HOURLY - MONTHLY))]


def test_nothing_is_bought_for_a_model_that_retires_within_the_month(advised):
    advice = advised(retiring_in(20, estate_of(busy())))

    assert [item.action for item in advice] == ["move_to_standard"]


def test_a_year_that_is_about_to_renew_past_its_model_s_end_becomes_a_month_at_a_stated_cost(advised):
    advice = advised(retiring_in(200, estate_of(busy(), reservations=[reserved("year", 50, 6, renew=True)])))

    assert brief(advice) == [("renew_reservation", 50, "P1M", 6, round(50 * (YEARLY - MONTHLY)))]
    assert says(advice[0], "retires within the year")


def test_units_that_cannot_be_judged_stay_reserved_on_the_shorter_term(advised):
    unknown = provisioned("pilot", 20, Constant(1, Call()), model="atlas-large")
    advice = advised(estate_of(busy(), unknown, reservations=[reserved("year", 70, 6)]))

    assert brief(advice) == [
        ("renew_reservation", 50, "P1Y", 6, round(50 * (HOURLY - YEARLY))),
        ("buy_reservation", 20, "P1M", 6, 20 * (HOURLY - MONTHLY)),
    ]


def test_an_unused_reservation_is_widened_before_anything_is_bought(advised):
    estate = two_subscriptions([busy("a", 20)], [busy("b", 50)], [reserved("year", 50, 90, scope=GROUP, renew=True)])
    advice = advised(estate)

    assert brief(advice) == [
        ("rescope_reservation", 50, None, 0, 30 * HOURLY),
        ("buy_reservation", 20, "P1Y", 0, round(20 * (HOURLY - YEARLY))),
    ]
    assert summary_of(advice[0]) == "Re-scope year to shared."


def test_a_saving_that_ends_with_a_reservation_is_offset_and_its_renewal_keeps_its_own(advised):
    estate = estate_of(busy(), reservations=[reserved("year", 50, 90, scope=GROUP)], resource_group="rg-b")
    advice = advised(estate)

    assert brief(advice) == [
        ("rescope_reservation", 50, None, 0, 50 * HOURLY),
        ("renew_reservation", 50, "P1Y", 90, round(50 * (HOURLY - YEARLY))),
        ("offset", None, None, 90, -50 * HOURLY),
    ]
    assert summary_of(advice[-1]) == "Expect earlier advice for Global PTUs to save less once year ends on 2027-04-14."


def test_a_scope_is_widened_no_further_than_it_takes(advised):
    estate = estate_of(busy(), reservations=[reserved("year", 50, 90, scope=GROUP, renew=True)], resource_group="rg-b")

    assert [summary_of(item) for item in advised(estate)] == [f"Re-scope year to subscription {SUBSCRIPTION}."]


def test_a_reservation_whose_use_is_out_of_sight_is_not_shrunk_widened_or_filled(advised):
    reservation = reserved("year", 80, 40, scope=GROUP, renew=True, reported_utilization=100)
    estate = two_subscriptions([busy("a", 20), standard("office", daily(0, 40))], [busy("b", 50)], [reservation])

    assert brief(advised(estate)) == [("buy_reservation", 50, "P1Y", 0, round(50 * (HOURLY - YEARLY)))]


def test_a_deployment_that_is_filtered_out_keeps_its_share_of_a_reservation(advised):
    estate = estate_of(busy(), busy("hidden", 30), reservations=[reserved("year", 80, 6, renew=True)])

    assert advised(estate, exclude=[{"deployment": "hidden"}]) == ()


def test_a_subscription_outside_the_shared_scope_gets_a_reservation_of_its_own(advised):
    estate = two_subscriptions([busy("a", 20)], [busy("b", 50)], [])
    advice = advised(estate, analysis={"shared_reservation_subscriptions": [SUBSCRIPTION]})

    assert [(item.units, item.scope.subscription_ids) for item in advice] == [(50, (OTHER,)), (20, None)]
