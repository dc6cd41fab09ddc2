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

from tests.support.deploy import run
from tests.support.paths import ROOT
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
        "prometheus": [("127.0.0.1", 9090)],
        "alertmanager": [("127.0.0.1", 9093)],
        "grafana": [("127.0.0.1", 3000)],
    }


def test_everything_mounted_exists(services):
    assert [path for service in services.values() for path in mounts(service).values() if not path.exists()] == []


def test_prometheus_accepts_its_config_and_finds_every_rule_file(services, tmp_path):
    paths = mounts(services["prometheus"])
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
