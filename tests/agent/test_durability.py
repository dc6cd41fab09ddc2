"""History outlives kills, a full disk, damage and upgrades."""

import random
import resource
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from ptu_agent.config.settings import Settings
from ptu_agent.history.store import open_history
from ptu_agent.runtime.snapshots import snapshot_builder
from ptu_simulator.deployment import Deployment
from ptu_simulator.faults import Outage, Rule
from ptu_simulator.profiles import Diurnal
from ptu_simulator.server import Simulator
from ptu_simulator.truth import served_totals
from tests.support.agent import COMMAND, NOW, Page, environment_for, estate_of, ptu_agent, scrape, serving_agent
from tests.support.paths import ROOT
from tests.support.tools import eventually, running

pytestmark = pytest.mark.slow

WEEK = 7 * 1440


@pytest.fixture
def simulator():
    with Simulator(
        estate_of(*(Deployment(f"d{n}", capacity=100, traffic=Diurnal(500, seed=n)) for n in range(6)))
    ) as one:
        yield one


@pytest.fixture
def env(simulator, tmp_path):
    return environment_for(simulator, tmp_path, backfill="8d", polling={"metrics": "1s", "deployments": "1s"})


@pytest.fixture
def database(env, tmp_path):
    assert ptu_agent("run", "--once", env=env).returncode == 0
    return tmp_path / "data" / "history.sqlite"


def week_of_tokens(page):
    return sum(sample.value for sample in page.all("ptu_deployment_input_tokens", window="7d"))


def true_week(page, simulator):
    end = int(page.value("ptu_window_end_timestamp_seconds") // 60)
    return sum(totals.input_tokens for totals in served_totals(simulator.estate, end - WEEK, end).values())


def test_a_restart_reads_no_old_day_again(simulator, env, database):
    before = len(list(simulator.log))
    page = Page(ptu_agent("run", "--once", env=env).stdout)
    starts = [entry.query["starttime"] for entry in list(simulator.log)[before:] if entry.kind == "batch"]
    assert min(starts) > time.strftime("%Y-%m-%dT%H:%M", time.gmtime(time.time() - 5 * 3600))
    assert week_of_tokens(page) == true_week(page, simulator)


def test_kill_9_at_random_points_loses_and_doubles_nothing(simulator, env, tmp_path):
    dice = random.Random(9)
    for _ in range(6):
        calls = simulator.log.count("batch") + dice.randint(1, 9)
        with running([*COMMAND, "run", "--once"], tmp_path / "killed.log", env=env) as process:
            while simulator.log.count("batch") < calls and process.poll() is None:
                time.sleep(0.002)
            time.sleep(dice.uniform(0, 0.03))
            process.kill()
    result = ptu_agent("run", "--once", env=env)
    assert "damaged" not in result.stderr
    assert week_of_tokens(Page(result.stdout)) == true_week(Page(result.stdout), simulator)


def test_a_full_disk_is_reported_and_the_agent_recovers_when_there_is_room(simulator, env, tmp_path):
    simulator.faults.add(Rule(Outage(), kind=("batch", "metrics")))
    with serving_agent("run", tmp_path, env | {"PTU_AGENT_BACKFILL": "3h"}) as (url, process):
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (8192, resource.RLIM_INFINITY))
        simulator.faults.clear()
        eventually(lambda: "free space" in (tmp_path / "agent.log").read_text())
        eventually(lambda: scrape(url).value("ptu_collector_success", collector="deployments") == 0)
        assert not scrape(url).all("ptu_deployment_utilization_ratio")
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        eventually(lambda: len(scrape(url).all("ptu_deployment_utilization_ratio", window="1h")) == 6)


def overwrite(path, at, length):
    with path.open("r+b") as file:
        file.seek(at)
        file.write(random.Random(at).randbytes(length))


@pytest.mark.slow  # it waits out the agent's retries of an outage
@pytest.mark.parametrize("damage", ["pages", "cut short"])
def test_a_damaged_file_is_kept_what_can_be_read_is_saved_and_the_rest_is_read_again(simulator, env, database, damage):
    size = database.stat().st_size
    if damage == "pages":
        overwrite(database, size // 2 // 4096 * 4096, 10 * 4096)
    else:
        database.write_bytes(database.read_bytes()[: size * 9 // 10])
    outage = simulator.faults.add(Rule(Outage(), kind=("batch", "metrics")))
    salvaged = ptu_agent("run", "--once", env=env)
    [kept] = database.parent.glob("*.damaged-*Z")
    assert str(kept) in salvaged.stderr
    page = Page(salvaged.stdout)
    assert 0.7 < week_of_tokens(page) / true_week(page, simulator) <= 1

    simulator.faults.remove(outage)
    page = Page(ptu_agent("run", "--once", env=env).stdout)
    assert week_of_tokens(page) == true_week(page, simulator)


def test_a_file_that_cannot_be_read_at_all_is_left_untouched_with_a_clear_message(env, database):
    overwrite(database, 0, 4096)
    before = database.read_bytes()
    result = ptu_agent("run", "--once", env=env)
    assert (result.returncode, database.read_bytes()) == (1, before)
    assert "has been left as it is" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("command", [["run", "--once"], ["status"]])
def test_history_in_a_newer_format_is_refused_untouched(env, database, command):
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA user_version = 3")
    before = database.read_bytes()
    result = ptu_agent(*command, env=env)
    assert (result.returncode, database.read_bytes()) == (1, before)
    assert "format 3" in result.stderr


@pytest.mark.parametrize("writable", [False, True])
def test_a_format_1_history_opens_whole(tmp_path, writable):
    """See tests/data/README.md for what the file holds."""
    shutil.copy(ROOT / "tests" / "data" / "format-1.sqlite", tmp_path / "history.sqlite")
    with open_history(tmp_path, writable=writable) as history:
        snapshot = snapshot_builder(history, Settings(), NOW).snapshot()
    day = {snapshot.deployments[id_].facts.name: one for id_, one in snapshot.windows["1d"].deployments.items()}
    assert day["chat"].traffic.input_tokens == 1440 * 1000 * 1200
    assert day["chat"].payg_value == pytest.approx(1440 * 1000 * 0.000372)
    assert day["chat"].economics.cost == pytest.approx(100 * 2652 / 365 + 20 * 6)
    assert day["gone"].existing_minutes == 18 * 60
    assert snapshot.deployments[1].token_price.source.origin == "retail"
    assert len(snapshot.quotas) > 0
