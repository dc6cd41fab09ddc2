"""Utilization, value and break-even. A minute of one PTU is worth $0.006, and a yearly PTU costs $2,652."""

import numpy as np
import pytest
from msgspec.structs import replace

from ptu_agent.providers.azure.pricing.quotes import token_subject
from ptu_domain.deployment_history import Span, SpanBasis
from ptu_domain.offers import DeploymentType
from ptu_domain.periods import DAY, FOREVER, HOUR, WEEK, Period
from ptu_domain.prices import Quote, Tier
from ptu_domain.resources import LoggedUsage
from tests.support.builders import (
    LONG_AGO,
    LUNA,
    MINUTES,
    Recorded,
    account,
    between,
    calls,
    daily,
    provisioned,
    reservation,
    standard,
)
from tests.support.constants import END
from tests.support.memory import MemoryHistory, builder_of, economics_of, figures_of, snapshot_of, state_of

FIRST_HALF_OF_THE_DAY = between(END - DAY, END - 12 * HOUR)
SWINGING = daily(20, 30, 40, 30)


def luna(used=0, **more):
    return provisioned("a", 100, used, **more)


def reserved(*deployments, **more):
    return MemoryHistory(*deployments, reserved=[reservation("r", 100)], **more)


def hourly(*deployments, **settings):
    return snapshot_of(MemoryHistory(*deployments), reservations=[], **settings)


def last_modified(minute, deployment):
    """As a first listing leaves it: its size before that minute is only assumed."""
    facts = deployment.facts
    spans = Span(Period(LONG_AGO, minute), facts, SpanBasis.ASSUMED), Span(Period(minute, FOREVER), facts)
    return Recorded(spans, deployment.columns)


def test_12_hours_at_90_percent_and_12_idle_are_45_percent():
    snapshot = snapshot_of(reserved(luna(90 * FIRST_HALF_OF_THE_DAY)))
    assert economics_of(snapshot, "1d").utilization_ratio == pytest.approx(0.45)
    assert figures_of(snapshot, "1d").coverage_ratio == 1
    assert economics_of(snapshot, "1h").utilization_ratio == 0


def test_capacity_30_percent_cheaper_than_its_tokens_breaks_even_at_70_percent():
    full_year = 0.006 * 365 * DAY
    prices = {"ptus": [{"deployment_type": "global", "yearly": 0.7 * full_year}]}
    day = economics_of(snapshot_of(reserved(luna(40)), prices=prices), "1d")
    assert day.break_even_ratio == pytest.approx(0.70)
    assert day.target_ratio == pytest.approx(0.70)


def test_with_no_traffic_break_even_is_the_plain_input_figure_and_is_not_clamped():
    day = figures_of(hourly(luna(0)), "1d")
    assert day.economics.break_even_ratio == pytest.approx(1 / 0.36)
    assert day.economics.target_ratio == 0.8
    assert day.payg_value == 0


def test_cached_tokens_are_priced_once_at_their_own_rate():
    """A request has 600 plain at 0.20, 600 cached at 0.02 and 200 out at 1.20: $0.000372."""
    hour = figures_of(snapshot_of(reserved(luna(60, traffic=calls(1000, 1200, 200, cached=600)))), "1h")
    assert hour.payg_value == pytest.approx(60_000 * 0.000372)
    assert hour.traffic.counted_cached_tokens == pytest.approx(60_000 * 600)
    assert hour.traffic.assumed_cache_ratio == 0
    assert hour.economics.utilization_ratio == pytest.approx(0.6)
    assert hour.economics.modelled_utilization_ratio == pytest.approx(0.6)


def test_no_count_of_uncached_tokens_means_an_assumed_share_and_not_all_cached():
    history = reserved(luna(60, traffic=calls(1000, 1200, 200)))
    hour = figures_of(snapshot_of(history, deployments=[{"deployment": "a", "cache_share": "25%"}]), "1h")
    assert hour.payg_value == pytest.approx(0.06 * (900 * 0.2 + 300 * 0.02 + 200 * 1.2))
    assert hour.traffic.assumed_cache_ratio == 1
    assert hour.traffic.counted_cached_tokens is None


def test_the_usage_log_gives_a_standard_deployment_its_true_cache_share():
    deployment = standard("a")._replace(columns=calls(1000, 1200, 200))
    logged = LoggedUsage(account().key, "a", requests=1000, input_tokens=1_200_000, cached_tokens=600_000)
    assert figures_of(snapshot_of(MemoryHistory(deployment)), "1h").traffic.assumed_cache_ratio == 1
    hour = figures_of(snapshot_of(MemoryHistory(deployment, daily_usage=[logged])), "1h")
    assert hour.payg_value == pytest.approx(60_000 * 0.000372)
    assert hour.traffic.assumed_cache_ratio == 0
    assert hour.economics is None


def test_without_azures_utilization_it_comes_from_the_tokens():
    day = economics_of(snapshot_of(reserved(luna(np.nan, traffic=calls(30, 30_000, cached=0)))), "1d")
    assert day.utilization_ratio == pytest.approx(0.3)
    assert day.reported_utilization_ratio is None


def test_a_lasting_disagreement_between_the_two_readings_is_flagged():
    snapshot = snapshot_of(reserved(luna(60, traffic=calls(40, 30_000, cached=0))))
    assert economics_of(snapshot, "1d").utilization_ratio == pytest.approx(0.6)
    assert economics_of(snapshot, "1d").modelled_utilization_ratio == pytest.approx(0.4)
    assert state_of(snapshot).utilization_disagrees


def test_an_unknown_model_has_azures_utilization_and_a_cost_but_no_value():
    snapshot = snapshot_of(reserved(luna(10, model="atlas-large")))
    day = figures_of(snapshot, "1d")
    assert day.economics.utilization_ratio == pytest.approx(0.1)
    assert day.economics.cost == pytest.approx(100 * 2652 / 365)
    assert state_of(snapshot).token_price is None
    unknown = day.payg_value, day.economics.break_even_ratio, day.economics.loss, snapshot.windows["1d"].fleet.loss
    assert unknown == (None,) * 4


def test_busy_minutes_that_nothing_can_rate_do_not_read_as_idle():
    traffic = calls(10 * between(END - 12 * HOUR), 1200, 200)
    day = economics_of(snapshot_of(reserved(luna(np.nan, traffic=traffic, model="atlas-large"))), "1d")
    assert day.utilization_ratio is None
    assert day.idle_cost is None


@pytest.mark.parametrize(
    ("used", "tags", "expected", "target"),
    [
        (90, {}, "paying", 0.8),
        (82, {}, "overpriced", 0.8),
        (60, {}, "under_utilized", 0.8),
        (60, {"ptu-accepted-premium": "50%"}, "accepted", 2652 / 3153.6 / 1.5),
        (60, {"ptu-accepted-premium": "plenty"}, "under_utilized", 0.8),
        (0, {"ptu-standby": "True"}, "standby", None),
    ],
)
def test_the_verdict_follows_break_even_the_ceiling_and_the_owners_tags(used, tags, expected, target):
    week = economics_of(snapshot_of(reserved(luna(used, tags=tags), days=7)), "7d")
    assert week.verdict == expected
    assert week.target_ratio == pytest.approx(target)


def test_a_window_that_is_mostly_unknown_has_its_coverage_and_no_verdict():
    week = figures_of(snapshot_of(reserved(luna(10), days=1)), "7d")
    assert week.coverage_ratio == pytest.approx(1 / 7)
    assert week.economics.cost == pytest.approx(100 * 2652 / 365)
    assert week.verdict == "unknown"


def test_spilled_traffic_is_put_down_to_the_deployment_that_was_full():
    overflow = standard("overflow")._replace(columns=calls(25, 30_000, spilled_in=25))
    full = luna(100, traffic=calls(100, 30_000, cached=0), spillover_target="overflow")
    spill = figures_of(snapshot_of(reserved(full, overflow)), "1h").spillover
    assert (spill.requests, spill.ratio, spill.cost) == pytest.approx((25 * 60, 0.2, 25 * 60 * 0.006))
    assert not spill.is_estimate


def test_spill_into_a_target_with_traffic_of_its_own_is_an_estimate():
    """The deployment names no target, as when a request header turns spillover on."""
    spill = figures_of(snapshot_of(reserved(luna(100), standard("overflow", 75, spilled_in=25))), "1h").spillover
    assert spill.tokens == pytest.approx(25 * 60 * 30_000)
    assert spill.is_estimate


def test_past_hours_keep_their_price_and_a_change_that_flips_the_verdict_shows():
    subject = token_subject(LUNA, "", DeploymentType.GLOBAL, Tier.STANDARD)
    halved = Quote("eastus2", subject, END - 12 * HOUR, (0.1, 0.01, 0.125, 0.6))
    snapshot = snapshot_of(reserved(luna(90), quotes=[halved]))
    assert figures_of(snapshot, "1d").payg_value == pytest.approx(90 * 720 * (0.006 + 0.003))
    assert state_of(snapshot).price_change.value_ratio == pytest.approx(0.5)
    assert state_of(snapshot).price_change.flips_verdict


def test_a_discount_and_a_currency_apply_to_every_figure():
    snapshot = hourly(luna(50), prices={"currency": "eur", "usd_rate": 0.9, "token_discount": 0.1, "ptu_discount": 0.2})
    assert snapshot.currency == "EUR"
    assert economics_of(snapshot, "1h").cost == pytest.approx(100 * 0.8 * 0.9)
    assert figures_of(snapshot, "1h").payg_value == pytest.approx(50 * 60 * 0.006 * 0.9 * 0.9)


def test_a_resize_before_the_first_start_is_inferred_from_the_traffic():
    resized = END - 6 * HOUR - 20
    percent = 100 * SWINGING / np.where(between(resized), 100, 200)
    deployment = luna(percent, traffic=calls(SWINGING, 30_000, cached=0))
    day = economics_of(hourly(last_modified(resized, deployment)), "1d")
    assert day.cost == pytest.approx((200 * 1060 + 100 * 380) / 60)
    assert day.assumed_size_ratio == 0


def test_a_change_that_was_not_a_resize_infers_none_even_where_azure_reads_higher():
    deployment = luna(1.25 * SWINGING, traffic=calls(SWINGING, 30_000, cached=0))
    assert economics_of(hourly(last_modified(END - 6 * HOUR, deployment)), "1d").cost == pytest.approx(2400)


def test_a_size_that_the_traffic_cannot_show_is_marked_assumed():
    day = economics_of(hourly(last_modified(END - 6 * HOUR, luna(0))), "1d")
    assert day.assumed_size_ratio == pytest.approx(0.75)


def test_a_model_change_under_one_name_prices_each_part_as_its_own_model():
    deployment, changed = luna(1, traffic=calls(1, 10_000, cached=0)), END - 40
    terra = replace(deployment.facts, model="gpt-5.6-terra")
    spans = Span(Period(LONG_AGO, changed), deployment.facts), Span(Period(changed, FOREVER), terra)
    snapshot = hourly(Recorded(spans, deployment.columns))
    assert figures_of(snapshot, "1h").payg_value == pytest.approx(20 * 0.002 + 40 * 0.02)
    assert state_of(snapshot).model_change.minute == changed


@pytest.mark.parametrize("minutes_past", [0, 1, 37, 59, 61])
def test_each_window_holds_exactly_its_minutes(minutes_past):
    tokens = np.random.default_rng(1).integers(1, 2_000_000, len(MINUTES))
    history = MemoryHistory(luna(50, traffic=calls(1, tokens)), days=8)
    builder = builder_of(history)
    builder.snapshot()
    history.advance(minutes_past)
    builder.refresh(history.now_minute)
    snapshot, end = builder.snapshot(), END + minutes_past - MINUTES[0]
    for window, length in (("1h", HOUR), ("1d", DAY), ("7d", WEEK)):
        assert figures_of(snapshot, window).traffic.input_tokens == tokens[end - length : end].sum()


def test_the_worked_example_in_the_docs():
    deployment = luna(90 * FIRST_HALF_OF_THE_DAY, traffic=calls(1500 * FIRST_HALF_OF_THE_DAY, 1200, 200, cached=600))
    day = figures_of(snapshot_of(MemoryHistory(deployment, reserved=[reservation("r", 80)])), "1d")
    economics = day.economics
    assert (day.payg_value, economics.cost, economics.loss) == pytest.approx((401.76, 1061.26, 659.50), abs=0.005)
    buckets = economics.served_cost, economics.idle_cost, economics.premium_cost
    assert buckets == pytest.approx((326.96, 399.62, 334.68), abs=0.005)
    assert economics.break_even_ratio == pytest.approx(1.189, abs=0.0005)


@pytest.mark.parametrize(("percent", "utilization"), [(90, 0.45), (np.nan, None)])
def test_traffic_that_azure_counts_no_tokens_for_is_neither_idle_nor_worthless(percent, utilization):
    deployment = luna(percent * FIRST_HALF_OF_THE_DAY, traffic=calls(90 * FIRST_HALF_OF_THE_DAY, 0))
    day = figures_of(snapshot_of(reserved(deployment)), "1d")
    assert day.economics.utilization_ratio == pytest.approx(utilization)
    assert (day.payg_value, day.economics.loss, day.traffic) == (None, None, None)
