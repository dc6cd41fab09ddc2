"""A real Prometheus on loopback."""

from contextlib import contextmanager

import requests
import yaml

from tests.support.tools import eventually, free_port, running, tool


def prometheus_tool(name, version=2):
    return tool(name, f"prometheus{version}", optional=version == 3)


class Prometheus:
    def __init__(self, url):
        self.url = url

    def api(self, path, **parameters):
        reply = requests.get(f"{self.url}/api/v1/{path}", parameters, timeout=60)
        assert reply.ok, reply.text
        return reply.json()["data"]

    def query(self, expression, **parameters):
        """Each series as its labels and its value."""
        result = self.api("query", query=expression, **parameters)["result"]
        return [(series["metric"], float(series["value"][1])) for series in result]


@contextmanager
def prometheus(folder, config, version=2):
    """Its blocks are in `folder`/tsdb."""
    address = f"127.0.0.1:{free_port()}"
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    command = [
        prometheus_tool("prometheus", version),
        f"--config.file={folder / 'prometheus.yml'}",
        f"--storage.tsdb.path={folder / 'tsdb'}",
        "--storage.tsdb.retention.time=400d",
        f"--web.listen-address={address}",
    ]
    with running(command, folder / "prometheus.log"):
        eventually(lambda: requests.get(f"http://{address}/-/ready", timeout=5).ok)
        yield Prometheus(f"http://{address}")
