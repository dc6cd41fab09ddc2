"""A real process whose clock is wrong or is stepped, because the rig has neither the scheduler nor the real sign-in."""

import json
import os
import time

import pytest
import requests

from ptu_domain.periods import DAY, HOUR, YEAR
from ptu_simulator.deployment import Deployment
from ptu_simulator.profiles import Constant
from ptu_simulator.server import Simulator
from tests.support.agent import (
    OffsetClock,
    after_backfill,
    environment_for,
    estate_of,
    ptu_agent,
    scrape,
    serving_agent,
)
from tests.support.tools import eventually

pytestmark = pytest.mark.slow

SITECUSTOMIZE = """
import pathlib, time

true_time, offset_file = time.time, pathlib.Path(__file__).with_name("offset_minutes")
time.time = lambda: true_time() + 60 * int(offset_file.read_text())
"""


class Host:
    def __init__(self, simulator, folder):
        self._folder = folder / "clock"
        self._folder.mkdir()
        (self._folder / "sitecustomize.py").write_text(SITECUSTOMIZE)
        self.set_offset(0)
        self.env = environment_for(simulator, folder, backfill="8d", polling={"metrics": "1s"})
        self.env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(self._folder), self.env.get("PYTHONPATH")]))

    def set_offset(self, minutes):
        (self._folder / "next").write_text(str(minutes))
        (self._folder / "next").replace(self._folder / "offset_minutes")


@pytest.fixture
def simulator():
    chat = Deployment("chat", capacity=100, traffic=Constant(1150))  # 92%
    with Simulator(estate_of(chat), OffsetClock(time.time)) as running:
        yield running


@pytest.fixture
def host(simulator, tmp_path):
    return Host(simulator, tmp_path)


def wait_for_skew(url, minutes):
    eventually(lambda: scrape(url).value("ptu_clock_skew_seconds") == pytest.approx(minutes * 60, abs=15))


def wait_for_polls(simulator):
    calls = simulator.log.count("batch")
    eventually(lambda: simulator.log.count("batch") >= calls + 6)


def test_polls_probes_and_commands_carry_on_through_steps_of_the_clock(simulator, host, tmp_path):
    host.set_offset(3 * DAY)
    with serving_agent("run", tmp_path, host.env) as (url, _):
        after_backfill(url)
        archived = eventually(lambda: list((tmp_path / "data" / "reports").glob("*.html")))
        for minutes in (3 * DAY, -2 * HOUR, 2 * YEAR):
            host.set_offset(minutes)
            assert requests.get(f"{url}/healthz", timeout=30).ok
            wait_for_skew(url, minutes)
            wait_for_polls(simulator)
            page = scrape(url)
            assert page.value("ptu_deployment_utilization_ratio", window="7d") == pytest.approx(0.92)
            assert page.value("ptu_snapshot_timestamp_seconds") <= time.time()
            assert {sample.value for sample in page.all("ptu_collector_success")} == {1}

        [row] = json.loads(ptu_agent("status", "--format", "json", env=host.env).stdout)["deployments"]
        assert (row["utilization_ratio"], row["verdict"]) == (pytest.approx(0.92), "paying")
        assert archived[0].stem in ptu_agent("report", env=host.env).stdout
        assert "ptu_deployment_utilization_ratio" in ptu_agent("export", "--span", "1d", env=host.env).stdout
    assert archived[0].exists()


def test_polls_carry_on_when_the_token_expires_unnoticed_by_a_clock_that_is_behind(simulator, host, tmp_path):
    with serving_agent("run", tmp_path, host.env) as (url, _):
        after_backfill(url)
        simulator.clock.step(2 * HOUR)
        wait_for_skew(url, -2 * HOUR)
        eventually(lambda: scrape(url).value("ptu_account_data_timestamp_seconds") > time.time() + 3600)


def test_check_tries_the_minutes_that_azure_has(simulator, host):
    host.set_offset(2 * YEAR)
    assert ptu_agent("check", env=host.env).returncode == 0
    ends = [entry.query["endtime"] for entry in simulator.log if entry.kind == "batch"]
    assert max(ends) <= time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
