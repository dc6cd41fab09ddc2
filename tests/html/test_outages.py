"""What the pages and the report say while Azure fails."""

import pytest

from ptu_agent.views.html import live
from ptu_agent.views.report.formats import message_of
from ptu_simulator.faults import REVOKED_ROLE, Rule, Status
from ptu_simulator.reservation import Reservation
from tests.html.estates import DAY, HOUR, LONG_AGO, MONDAY, ptus, report_of
from tests.html.test_pages import PAGES, client_of, words
from tests.support.agent import estate_of

TRAFFIC = ("batch", "metrics")


@pytest.fixture
def unlisted(rig):
    agent = rig(estate_of(ptus("a"), reservations=[Reservation("year", 20, LONG_AGO)]), now_minute=MONDAY + HOUR)
    agent.faults.add(Rule(Status(503), kind="deployments"))
    agent.collect()
    agent.agent.run_once()
    return agent


def test_a_used_reservation_without_a_visible_deployment_has_pages_and_a_report(unlisted):
    assert all(words(unlisted, path) for path in PAGES)
    for text in (words(unlisted), message_of(report_of(unlisted)).texts["html"]):
        assert "some deployments could not be listed" in text
        assert "No change is advised" not in text


def test_a_collector_with_nothing_to_read_has_neither_succeeded_nor_failed(unlisted):
    page = unlisted.collect()
    for name in ("metrics", "backfill", "quota", "capacity", "retirements"):
        assert page.value("ptu_collector_success", collector=name) is None
        assert page.value("ptu_collector_last_success_timestamp_seconds", collector=name) is None
    assert page.value("ptu_collector_success", collector="deployments") == 0
    assert "Metrics Nothing to read never" in words(unlisted, "/health")
    assert unlisted.agent.is_ready


def test_in_a_metrics_outage_the_figures_end_where_they_did(rig):
    agent = rig(estate_of(ptus("a")), now_minute=MONDAY + HOUR)
    agent.collect()
    agent.faults.add(Rule(Status(503), kind=TRAFFIC))
    agent.collect(after_minutes=3 * HOUR)
    assert "Figures end 00:55 UTC 2026-12-14" in words(agent, "/health")


def test_a_backfill_that_is_refused_shows_no_progress_bar(rig):
    agent = rig(estate_of(ptus("a")))
    agent.faults.add(Rule(REVOKED_ROLE, kind=TRAFFIC))
    agent.collect()
    agent.agent.run_once()
    html = client_of(agent).get("/").text
    assert "Some past traffic could not be read" in html
    assert "<progress" not in html
    assert 'data-refresh="30"' in html


def test_an_unexpected_error_gets_a_page_that_says_so(rig, monkeypatch, caplog):
    agent = rig(estate_of(ptus("a")))
    agent.collect("deployments")
    monkeypatch.setattr(live.LiveView, "overview", lambda *_: {}["a private name"])
    response = client_of(agent).get("/")
    assert (response.status_code, response.mimetype) == (500, "text/html")
    assert "This page could not be shown" in response.text
    assert "a private name" not in response.text
    assert "a private name" in caplog.text


@pytest.mark.parametrize(("days_after_the_week", "expected"), [(6, "Lapses in 5 days"), (12, "Ended")])
def test_a_report_counts_days_from_when_it_was_made(rig, days_after_the_week, expected):
    reserved = Reservation("year", 20, MONDAY + 11 * DAY - 365 * DAY)
    now = MONDAY + days_after_the_week * DAY
    agent = rig(estate_of(ptus("a"), reservations=[reserved]), now_minute=MONDAY + HOUR)
    agent.collect()
    agent.collect("reservations", after_minutes=now - agent.clock.minute)
    texts = message_of(report_of(agent)).texts
    assert expected in texts["html"]
    assert expected in texts["markdown"]
