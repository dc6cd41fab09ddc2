"""The demo: the unchanged agent against a simulated Azure, with a history of its own."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ptu_agent.config.azure import AzureSettings
from ptu_agent.config.settings import Settings
from ptu_agent.config.values import parse_duration
from ptu_agent.errors import UserError
from ptu_agent.history.store import sole_writer
from ptu_agent.providers.azure.provider import AzureProvider, connect
from ptu_agent.runtime.agent import Agent, open_agent

_FOLDER = "demo"
_FIVE_WEEKS = parse_duration("35d")


def demo_settings(settings: Settings) -> Settings:
    """Takes from the user's settings only how to serve. Their estate's rules, and their recipients, stay out of it."""
    return Settings(
        listen=settings.listen,
        server=settings.server,
        log_level=settings.log_level,
        polling=settings.polling,
        alerts=settings.alerts,
        data_dir=settings.data_dir / _FOLDER,
        backfill=settings.backfill if "backfill" in settings.model_fields_set else _FIVE_WEEKS,
    )


@contextmanager
def open_demo(settings: Settings, *, scheduled: bool) -> Iterator[Agent]:
    """`settings` are from `demo_settings`. The estate is relative to now, so older history is dropped."""
    from ptu_simulator.credential import FakeCredential
    from ptu_simulator.demo import DEMO_WORKSPACE_ID

    with sole_writer(settings.data_dir):
        for path in settings.data_dir.glob("history.sqlite*"):
            path.unlink()
        shutil.rmtree(settings.data_dir / "reports", ignore_errors=True)
    # A process of its own, so that making up traffic does not hold up the agent. It ends when its stdin closes.
    command = [sys.executable, "-P", "-m", "ptu_simulator", "--estate", "demo"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as simulator:
        ready = simulator.stdout.readline() if simulator.stdout else b""
        if not ready:
            raise UserError("The simulated Azure did not start. Its own message is above.")
        azure = AzureSettings(endpoints=json.loads(ready)["endpoints"], workspace_id=DEMO_WORKSPACE_ID)
        providers = [AzureProvider(connect(azure, FakeCredential()))]
        with open_agent(settings.model_copy(update={"azure": azure}), providers, scheduled=scheduled) as agent:
            yield agent
