"""Names stay text in the terminal, and stay out of the bundle. Every private name here holds "zq"."""

import re
import shlex
from dataclasses import replace

import pytest

from ptu_agent.config.settings import Settings
from ptu_agent.providers.azure.check.names import Aliases
from ptu_agent.providers.azure.check.observations import Observations
from ptu_collectors.errors import CollectError
from ptu_simulator.estate import Account, Estate, Subscription
from ptu_simulator.faults import KINDS, REVOKED_ROLE, MetricError, NotJson, Rule, Status
from ptu_simulator.profiles import Call, Constant
from ptu_simulator.reservation import Reservation, management_group_scope
from tests.check.estates import OBJECT_ID, ago, issue_jwt, provisioned, standard

HOSTILE = "[red]zq[/red]\x1b]0;zq\x07\nZq $(zq) 'zq' \u202e"
GROUP = "zq group $(id) 'x'"
SETTINGS = {
    "azure": {"workspace_id": "zq-workspace"},
    "exclude": [{"account": "zq-none*", "tags": {"zq-key": "zq-value"}}],
    "deployments": [{"deployment": HOSTILE + "x", "standby": True}],
    "models": {"zq-configured": {"supports_spillover": False}},
    "reservations": [
        {"id": "zq-own", "deployment_type": "global", "units": 5, "term": "P1Y", "start": "2026-01-01"}
        | {"subscriptions": ["zq-elsewhere"]}
    ],
}


def hostile_estate():
    tags = {"ptu-standby": HOSTILE, "ptu-zq" + HOSTILE: "zq", "owner": "zq-owner"}
    busy = Constant(600, Call(cache_rate=0.5))
    deployments = [
        provisioned(HOSTILE, traffic=busy, spillover="zq-overflow", tags=tags),
        provisioned("zq-tuned", model="gpt-4.1.ft-zq"),
        standard("zq-overflow"),
    ]
    accounts = [Account("zqfirst", deployments, GROUP), Account("zqsecond", [provisioned("zq-chat")], GROUP)]
    estate = Estate([Subscription("zq-subscription", accounts, "zq name", management_groups=("zq-group",))])
    estate.reservations.append(Reservation(HOSTILE, 20, ago(48), scope=management_group_scope("zq-group")))
    estate.models["gpt-4.1.ft-zq"] = replace(
        estate.models["atlas-large"], name="gpt-4.1.ft-zq", version="zq-1", format="ZqLabs"
    )
    estate.workspaces.add("zq-workspace")
    return estate


@pytest.mark.parametrize(
    "rule",
    [
        Rule(REVOKED_ROLE, kind="descendants"),
        Rule(REVOKED_ROLE, kind="accounts"),
        Rule(REVOKED_ROLE, kind="deployments", account="zqsecond"),
        Rule(REVOKED_ROLE, kind=("batch", "metrics", "usages", "logs", "prices", "reservations")),
        Rule(Status(409, code="ZqSecond"), kind=("batch", "metrics", "usages", "logs")),
        Rule(MetricError(code="zqfirst")),
        Rule(NotJson(200), kind=set(KINDS) - {"identity", "subscriptions", "accounts"}, account="zqsecond"),
    ],
    ids=range(7),
)
def test_no_name_id_or_token_reaches_the_bundle(rule, check, monkeypatch):
    token = issue_jwt(monkeypatch)
    done = check(hostile_estate(), rule, **SETTINGS)
    assert "zq" in done.out
    assert not re.findall(".*zq.*", done.bundle_text, re.IGNORECASE)
    assert not re.findall(r"[0-9a-f]{8}-[0-9a-f]{4}|127\.0\.0\.1", done.bundle_text)
    assert OBJECT_ID not in done.bundle_text
    assert not any(part in done.bundle_text + done.out + done.err for part in token.split("."))


def test_a_name_has_one_alias_throughout(check):
    bundle = check(hostile_estate(), **SETTINGS).bundle
    source, tuned, target, _ = bundle["deployments"]
    assert (source["name"], source["model"]) == ("account-1/deployment-1", "gpt-5.6-luna")
    assert (tuned["model"], tuned["publisher"], tuned["model_version"]) == ("model-1", "publisher-1", "version-1")
    assert target["name"] == f"account-1/{source['spillover_target']}"
    (spills,) = (each for each in bundle["assumptions"] if each["key"] == "spills_leave_no_429")
    assert spills["evidence"][0].startswith(target["name"])


def test_a_configured_host_is_replaced_in_an_error():
    settings = Settings(azure={"endpoints": {"metrics": "https://{region}.Zq.example:8443/m"}})
    names = Aliases(Observations(0, None, [], {}, {}, [], {}, {}, {}, {}, {}, []), settings)
    assert names.reason(CollectError("eastus2.zq.example did not answer")) == "host-1 did not answer"


def test_names_stay_text_in_the_terminal_and_in_commands(check):
    done = check(hostile_estate(), Rule(REVOKED_ROLE, kind="deployments", account="zqsecond"), **SETTINGS)
    assert all(line.isprintable() for line in done.out.split("\n"))
    assert "zqfirst/[red]zq[/red] ]0;zq" in done.text
    (command,) = done.commands
    scope = f"/subscriptions/zq-subscription/resourceGroups/{GROUP}/providers/Microsoft.CognitiveServices"
    assert shlex.split(command)[-2:] == ["--scope", f"{scope}/accounts/zqsecond"]


def test_a_bundle_that_cannot_be_written_loses_no_result(check, tmp_path):
    done = check(hostile_estate(), bundle=tmp_path / "missing" / "bundle.json")
    assert done.code == 1
    assert "Ready" in done.out
    assert "Check --bundle" in done.err
