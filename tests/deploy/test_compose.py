"""The Compose file and the configuration that it mounts. No container is started."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
import requests
import yaml

from ptu_agent.runtime.demo import demo_settings
from ptu_agent.runtime.server import serving
from tests.support.agent import estate_of
from tests.support.deploy import run
from tests.support.paths import ROOT
from tests.support.prometheus import prometheus
from tests.support.server import status_of
from tests.support.tools import eventually, free_port, running, tool

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def services():
    result = run(tool("docker-compose", "compose"), "--file", ROOT / "compose.yaml", "config", "--format=json")
    assert result.stderr == ""
    return json.loads(result.stdout)["services"]


def mounts(service):
    """The file or folder of this checkout behind each path in the container."""
    return {item["target"]: Path(item["source"]) for item in service.get("volumes", []) if item["type"] == "bind"}


def with_paths(text, paths):
    return re.sub("|".join(rf"(?<![\w/]){re.escape(path)}" for path in paths), lambda it: str(paths[it[0]]), text)


def test_every_port_is_published_on_loopback_only(services):
    ports = {
        name: [(it["host_ip"], it["target"]) for it in service.get("ports", [])] for name, service in services.items()
    }
    assert ports == {
        "agent": [("127.0.0.1", 10788)],
        "history": [],
        "token": [],
        "prometheus": [("127.0.0.1", 9090)],
        "alertmanager": [("127.0.0.1", 9093)],
        "grafana": [("127.0.0.1", 3000)],
    }


def test_everything_mounted_exists(services):
    assert [path for service in services.values() for path in mounts(service).values() if not path.exists()] == []


def test_prometheus_accepts_its_config_and_finds_every_rule_file(services, tmp_path):
    paths = mounts(services["prometheus"]) | {"/agent/": f"{tmp_path}/"}
    run(*services["token"]["entrypoint"], cwd=tmp_path)
    config = tmp_path / "prometheus.yml"
    config.write_text(with_paths(paths["/etc/prometheus/prometheus.yml"].read_text(), paths))
    output = run(tool("promtool", "prometheus2"), "check", "config", config).stdout
    assert f"SUCCESS: {len(list(ROOT.glob('rules/*.rules.yml')))} rule files found" in output


def test_alertmanager_accepts_its_config(services):
    [config] = mounts(services["alertmanager"]).values()
    assert "SUCCESS" in run(tool("amtool", "prometheus2"), "check-config", config).stdout


def test_grafana_is_pointed_at_the_repositorys_dashboards(services):
    paths = mounts(services["grafana"])
    [provider] = yaml.safe_load(paths["/etc/grafana/provisioning/dashboards/ptu-agent.yml"].read_text())["providers"]
    assert paths[provider["options"]["path"]] == ROOT / "dashboards"
    home = services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert Path(with_paths(home, paths)).is_file()


def test_the_history_service_and_the_start_script_give_prometheus_a_month(services, tmp_path):
    programs = [Path(sys.executable).parent, Path(tool("prometheus", "prometheus2")).parent, os.environ["PATH"]]
    environment = {**os.environ, "PATH": os.pathsep.join(map(str, programs))}
    run(*services["history"]["entrypoint"], cwd=tmp_path, env=environment)

    # An empty config, since the real one names hosts that exist only inside Compose.
    (tmp_path / "prometheus.yml").write_text("{}")
    paths = {"/history": tmp_path, "/prometheus": tmp_path / "blocks", "/etc/prometheus": tmp_path}
    script = with_paths(mounts(services["prometheus"])[services["prometheus"]["entrypoint"][1]].read_text(), paths)
    address = f"127.0.0.1:{free_port()}"
    command = ["sh", "-c", script, "start.sh", f"--web.listen-address={address}"]
    query = {"query": "last_over_time(ptu_deployment_units[1d])", "time": time.time() - 28 * 86_400}
    with running(command, tmp_path / "prometheus.log", env=environment, stdin=subprocess.DEVNULL):
        eventually(lambda: requests.get(f"http://{address}/-/ready", timeout=5).ok)
        assert requests.get(f"http://{address}/api/v1/query", query, timeout=30).json()["data"]["result"]


@pytest.mark.parametrize(("command", "status_without_token"), [("demo", 200), ("run", 401)])
def test_prometheus_scrapes_the_demo_and_the_real_agent(services, rig, tmp_path, command, status_without_token):
    def data_mount(name):
        return next(item["target"] for item in services[name]["volumes"] if item["source"] == "data")

    assert data_mount("agent") == data_mount("token") == services["token"]["working_dir"]
    assert f"USER {services['prometheus']['user']}\n" in (ROOT / "Dockerfile").read_text()
    agent = rig(estate_of(), listen="0.0.0.0:0", backfill="0d")
    if command == "demo":
        agent.start(server=demo_settings(agent.settings).server)
    agent.collect()
    data_dir, tokens = agent.settings.data_dir, set()
    for _ in range(2):
        run(*services["token"]["entrypoint"], cwd=data_dir)
        tokens.add((data_dir / "server-token").read_text())
    assert (len(tokens), (data_dir / "server-token").stat().st_mode & 0o777) == (1, 0o600)

    text = mounts(services["prometheus"])["/etc/prometheus/prometheus.yml"].read_text()
    [job] = yaml.safe_load(with_paths(text, {data_mount("prometheus"): data_dir}))["scrape_configs"]
    with serving(agent.agent) as url:
        assert status_of(f"{url}/metrics", host=job["static_configs"][0]["targets"][0]) == status_without_token
        job |= {"scrape_interval": "1s", "static_configs": [{"targets": [f"127.0.0.1:{url.rpartition(':')[2]}"]}]}
        with prometheus(tmp_path, {"scrape_configs": [job]}) as server:
            assert eventually(lambda: server.query("ptu_agent_build_info"))


@pytest.fixture
def azure_services(tmp_path):
    (tmp_path / "azure.env").write_text("AZURE_CLIENT_ID=mine\n")
    files = ("--file", ROOT / "compose.yaml", "--file", ROOT / "compose/azure.yaml", "--project-directory", tmp_path)
    return json.loads(run(tool("docker-compose", "compose"), *files, "config", "--format=json").stdout)["services"]


def test_the_azure_file_publishes_only_the_services_that_a_web_page_cannot_read(azure_services):
    assert {name for name, service in azure_services.items() if service.get("ports")} == {"agent", "grafana"}
    grafana = azure_services["grafana"]["environment"]
    assert (grafana["GF_SERVER_DOMAIN"], grafana["GF_SERVER_ENFORCE_DOMAIN"]) == ("127.0.0.1", "true")


def test_the_azure_file_runs_the_real_agent_and_loads_none_of_the_demos_history(azure_services, tmp_path):
    agent = azure_services["agent"]
    assert (agent["command"], agent["environment"]) == (["run"], {"AZURE_CLIENT_ID": "mine"})
    run(*azure_services["history"]["entrypoint"], cwd=tmp_path)
    load = ("tsdb", "create-blocks-from", "openmetrics", tmp_path / "history.om", tmp_path / "blocks")
    run(tool("promtool", "prometheus2"), *load)
    assert list(tmp_path.glob("blocks/*")) == []
