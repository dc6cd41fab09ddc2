"""Metric calls in an hour of polls, on a fast clock, for one batch of accounts that are more or less alike."""

import tempfile
from pathlib import Path
from statistics import mean

from benchmarks.harness import show
from ptu_simulator.deployment import Deployment
from ptu_simulator.estate import Account, Estate, Subscription
from ptu_simulator.profiles import Constant
from tests.support.agent import SUBSCRIPTION, rig_for


def _busy(name: str, kind: str = "AIServices", model: str = "gpt-5.6-luna") -> Account:
    return Account(name, [Deployment("chat", model, traffic=Constant(10))], kind=kind)


def main() -> None:
    batches = {
        "accounts that define the same metrics": [_busy("a"), _busy("b")],
        "with an idle account that has no series": [
            _busy("a"),
            Account("b", [Deployment("chat")], idle_form="omitted"),
        ],
        "with one that lacks the Models metrics": [_busy("a"), _busy("b", "OpenAI")],
        "with that, and a model of another publisher": [_busy("a", model="atlas-large"), _busy("b", "OpenAI")],
    }
    for name, accounts in batches.items():
        estate, calls = Estate([Subscription(SUBSCRIPTION, accounts)]), []
        with tempfile.TemporaryDirectory() as folder, rig_for(estate, Path(folder), backfill="0d") as rig:
            rig.collect()
            for _ in range(60):
                rig.simulator.log.clear()
                rig.collect("metrics", after_minutes=1)
                calls.append(rig.simulator.log.count("batch", "metrics"))
        show(f"calls a poll: {name}", f"{mean(calls):.2f}, at worst {max(calls)}")


if __name__ == "__main__":
    main()
