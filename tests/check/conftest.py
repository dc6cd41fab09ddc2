"""Runs the command line in this process, signed in at a simulator, on the real clock."""

import json
import sys
import time
from dataclasses import dataclass

import pytest

from ptu_agent.cli.main import main
from ptu_simulator.request_log import RequestLog
from ptu_simulator.server import Simulator
from tests.support.agent import environment_for


@dataclass
class Checked:
    code: int
    out: str
    err: str
    bundle_text: str
    log: RequestLog

    @property
    def text(self):
        """What was printed, with the wrapping undone."""
        return " ".join(self.out.split())

    @property
    def commands(self):
        return [line.strip() for line in self.out.splitlines() if line.startswith("  az ")]

    @property
    def bundle(self):
        return json.loads(self.bundle_text)

    def level(self, topic):
        return {each["topic"]: each["level"] for each in self.bundle["access"] + self.bundle["setup"]}[topic]

    def outcome(self, key):
        return {each["key"]: each["outcome"] for each in self.bundle["assumptions"]}[key]


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    def run(estate, *rules, bundle=tmp_path / "bundle.json", **settings):
        with Simulator(estate, time.time) as simulator:
            for rule in rules:
                simulator.faults.add(rule)
            for name, value in environment_for(simulator, tmp_path, **settings).items():
                monkeypatch.setenv(name, value)
            monkeypatch.setattr(sys, "argv", ["ptu-agent", "check", "--bundle", str(bundle)])
            with pytest.raises(SystemExit) as ended:
                main()
        written = bundle.read_text() if bundle.exists() else ""
        return Checked(ended.value.code, *capsys.readouterr(), written, simulator.log)

    return run
