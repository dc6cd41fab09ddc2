"""Puts each alert of cases.yml through the same trials under promtool, with only its own rule file loaded.

Each trial is a tenant with an agent of its own, named after it. All share one Prometheus, so a rule that mixed up two
agents' series or thresholds would fail.
"""

from itertools import groupby
from pathlib import Path

import pytest
import yaml

from ptu_agent.config.settings import Settings
from ptu_agent.views.metrics.page import GROUPS, label_names
from tests.support.rules import ALERTS, firing_at, run_rule_test, series

CASES = yaml.safe_load(Path(__file__).with_name("cases.yml").read_text())
LABELS = {metric.name: label_names(group, metric) for group in GROUPS for metric in group.metrics}
DEFAULTS = {m.name: m.value(Settings()) for group in GROUPS if group.section == "Thresholds" for m in group.metrics}
EMPTY = DEFAULTS | {"ptu_agent_build_info": 1}
HEALTHY = EMPTY | CASES["healthy"]


def subject(trial):
    own = dict.fromkeys(("job", "subscription_id", "reservation_id"), trial)
    return own | {
        "resource_group": "rg",
        "account": "ai",
        "deployment": "chat",
        "deployment_type": "GlobalProvisionedManaged",
        "currency": "USD",
    }


def scraped(trial, pod, pages):
    """The input series of one pod. `pages` has what it shows in each minute, which is nothing while it is down."""
    runs = [(page, len(list(minutes))) for page, minutes in groupby(pages)]
    for key in {key for page, _ in runs for key, value in page.items() if value is not None}:
        name, *pairs = key.split("/")
        given = dict(pair.split("=") for pair in pairs)
        assert given.keys() <= set(LABELS[name]), f"the agent does not export {key}"
        labels = {label: value for label, value in subject(trial).items() if label in LABELS[name]} | given
        target = {"job": trial, "instance": f"{pod}:10788", "pod": pod}
        values = [f"stale _x{n - 1}" if page.get(key) is None else f"{page[key]}+0x{n - 1}" for page, n in runs]
        yield {"series": series(name, labels | target), "values": " ".join(values)}


def trials(case, fires, end, *, is_page):
    """For each trial, what each of its pods shows."""
    bad, down = HEALTHY | case["cause"], {}

    def until(*steps):
        return [next(page for page, last in steps if minute <= last) for minute in range(end + 1)]

    variants = case.get("loud", {}) | case.get("quiet", {})
    return {name: {"a": until((bad | changes, end))} for name, changes in variants.items()} | {
        "quiet": {"a": until((HEALTHY, end))},
        "firing": {"a": until((bad, end))},
        "resolved": {"a": until((bad, fires + 2), (HEALTHY, end))},
        "hovering": {"a": [bad if minute <= fires or minute // 5 % 2 else HEALTHY for minute in range(end + 1)]},
        "replicas": {"a": until((bad, end)), "b": until((bad, end))},
        # Seven minutes without a pod, once while pending and once while firing.
        "restart": {
            "a": until((bad, fires - 10), (down, end)),
            "b": until((down, fires - 3), (bad, fires + 2), (down, end)),
            "c": until((down, fires + 9), (bad, end)),
        },
        "missing": {"a": until((bad | {next(iter(case["cause"])): None}, end))},
        # A ticket takes the ten minutes that bridge a restart to notice. A page notices at once.
        "deleted": {"a": until((bad, fires - (1 if is_page else 12)), (EMPTY, end))},
    }


def only(alert, expectation):
    return expectation | {"expr": expectation["expr"].replace("ALERTS{", f'ALERTS{{alertname="{alert}",')}


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("alert", CASES["alerts"])
@pytest.mark.slow
def test_an_alert_is_quiet_fires_resolves_and_outlasts_restarts_and_missing_data(alert, version, tmp_path):
    case, rule = CASES["alerts"][alert], ALERTS[alert]
    fires, kept = case["minutes"]
    end = fires + kept + 15
    # A collector is named only in the key of its series.
    named = dict(pair.split("=") for pair in next(iter(case["cause"])).split("/")[1:])

    def labels(trial):
        known = subject(trial) | named
        return {"alertname": alert} | rule["labels"] | {label: known[label] for label in case["labels"]}

    lasting = [*map(labels, ("firing", "hovering", "replicas", "restart", *case.get("loud", ())))]
    inputs = [
        one
        for trial, pods in trials(case, fires, end, is_page=rule["labels"]["severity"] == "page").items()
        for pod, pages in pods.items()
        for one in scraped(trial, pod, pages)
    ]
    expected = [
        firing_at(fires - 5, []),
        firing_at(fires, [*lasting, labels("resolved")]),
        firing_at(fires + kept, [*lasting, labels("resolved")]),
        firing_at(end, lasting),
    ]
    test = {"input_series": inputs, "promql_expr_test": [only(alert, one) for one in expected]}
    run_rule_test(test, [rule["file"]], tmp_path, version)

    # Alone, and for long enough for any ticket: its cause raises nothing else, and it says the right words.
    words = rule["annotations"] | {"description": case["says"]}
    said = {"exp_labels": labels("firing"), "exp_annotations": words}
    test = {
        "input_series": list(scraped("firing", "a", [HEALTHY | case["cause"]] * 131)),
        "alert_rule_test": [{"alertname": alert, "eval_time": f"{fires}m", "exp_alerts": [said]}],
        "promql_expr_test": [firing_at(130, [labels("firing")])],
    }
    run_rule_test(test, [rule["file"]], tmp_path, version)


def test_every_alert_has_a_case_here_or_in_its_own_promtool_file():
    assert ALERTS.keys() - CASES["alerts"].keys() == {"PTUAgentAbsent"}
