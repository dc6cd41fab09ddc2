import pytest

from ptu_simulator.demo import demo_estate
from ptu_simulator.profiles import REQUESTS
from ptu_simulator.serving import serve
from ptu_simulator.synthetic import SIZES, synthetic_estate
from ptu_simulator.times import DAY, HOUR, minute_of
from ptu_simulator.truth import bill, hour_edges, match_reservations

NOW = minute_of("2027-01-02T09:30Z")


@pytest.mark.parametrize("now", [NOW + step * 29 * HOUR for step in range(7)] + [minute_of("2031-07-01")])
def test_the_demo_stories_hold_at_any_time(now):
    estate = demo_estate(now)
    week = {
        s.deployment.name: s for _, account in estate.accounts() for s in serve(estate, account, now - 7 * DAY, now)
    }
    for name in ("support-chat", "legacy-summaries", "fraud-scoring", "atlas-pilot", "translation"):
        assert 84.2 < week[name].utilization_percent.min() < week[name].peak_percent.max() < 100
    assert 15 < week["office-copilot"].utilization_percent.mean() < 25
    assert not week["hackathon-demo"].total.any()
    assert week["search-rerank"].spilled_out[REQUESTS].all()
    assert week["claims-extraction"].throttled[REQUESTS].all()
    assert [name for name, served in week.items() if served.throttled.any()] == ["claims-extraction"]
    (lapsing,) = estate.reservation("risk-global-year").terms(now)
    assert 5 * DAY < lapsing.end - now <= 6 * DAY
    assert not lapsing.renews


def test_in_the_demo_only_the_forgotten_and_the_mistyped_are_billed_hourly():
    estate = demo_estate(NOW)
    assert bill(estate, NOW - DAY, NOW).hourly == pytest.approx(24 * (25 * 1.00 + 50 * 1.10))
    _, covers = match_reservations(estate, hour_edges(NOW - DAY, NOW))
    unused = [name for name, cover in covers.items() if cover.used.sum() < cover.reserved.sum()]
    assert unused == ["analytics-regional-year"]


def test_a_synthetic_estate_has_the_size_asked_for_and_follows_its_seed():
    estate = synthetic_estate(*SIZES["usual"], NOW, days=35, seed=1)
    phases = [deployment.phase_at(NOW) for _, account in estate.accounts() for deployment in account.deployments]
    assert (len(list(estate.accounts())), sum(phase.is_provisioned for phase in phases), len(phases)) == (20, 100, 200)
    assert estate == synthetic_estate(*SIZES["usual"], NOW, days=35, seed=1)
    assert estate != synthetic_estate(*SIZES["usual"], NOW, days=35, seed=2)
