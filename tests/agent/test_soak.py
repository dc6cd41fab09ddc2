import subprocess

import pytest
import yaml

from ptu_simulator.truth import bill, served_totals
from tests.support.agent import NOW, rig_for
from tests.support.paths import ROOT
from tests.support.prometheus import prometheus_tool
from tests.support.soak import BUSY, CLOCK_ERRORS, DAY, SETTINGS, add_faults, changing_estate, month

pytestmark = pytest.mark.slow

SEED = 2027
STEP_MINUTES = 10


def totals(page, prefix):
    counted = [s for s in page.samples if s.name.endswith(("_tokens", "_requests")) or "currency" in s.labels]
    return {(s.name, *sorted(s.labels.items())): s.value for s in counted if s.name.startswith(prefix)}


def unmeasured(page):
    return page.value("ptu_fleet_ledger", bucket="unmeasured", window="30d")


def pages_fired(polls, folder):
    """Replays the pages through the real rules. Returns promtool's complaint, or nothing."""
    rules = sorted((ROOT / "rules").glob("*.rules.yml"))
    text = "".join(path.read_text() for path in rules)
    steps = range(NOW, max(polls), STEP_MINUTES)
    series, current = {}, {}
    for index, minute in enumerate(steps):
        current = next((polls[m] for m in range(minute, minute - STEP_MINUTES, -1) if m in polls), current)
        for key, value in current.items():
            if key.partition("{")[0] in text and 'window="30d"' not in key:
                series.setdefault(key, ["_"] * len(steps))[index] = value
    fired = f'count_over_time(ALERTS{{severity="page", alertstate="firing"}}[{len(steps) * STEP_MINUTES}m])'
    seen = 'count(count_over_time(ALERTS{alertname="PTUCollectorFailing", alertstate="firing"}[31d])) > bool 0'
    at = f"{(len(steps) - 1) * STEP_MINUTES}m"
    test = {
        "interval": f"{STEP_MINUTES}m",
        "input_series": [{"series": key, "values": " ".join(values)} for key, values in series.items()],
        "promql_expr_test": [
            {"expr": fired, "eval_time": at, "exp_samples": []},
            {"expr": seen, "eval_time": at, "exp_samples": [{"labels": "{}", "value": 1}]},  # the rules did run
        ],
    }
    document = {"rule_files": list(map(str, rules)), "evaluation_interval": f"{STEP_MINUTES}m", "tests": [test]}
    (folder / "soak.yml").write_text(yaml.safe_dump(document))
    command = [prometheus_tool("promtool"), "test", "rules", folder / "soak.yml"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    return result.returncode and result.stdout + result.stderr


def test_a_month_of_faults_ends_with_the_totals_of_a_month_without(tmp_path):
    with rig_for(changing_estate(SEED), tmp_path / "calm", **SETTINGS) as calm:
        for page in month(calm, SEED, is_faulty=False):
            expected = page

    polls, skews_seconds = {}, set()
    with rig_for(changing_estate(SEED), tmp_path / "faulty", **SETTINGS) as faulty:
        rules = list(add_faults(faulty.simulator, SEED))
        for page in month(faulty, SEED, is_faulty=True):
            polls[faulty.clock.minute] = dict(line.rsplit(" ", 1) for line in page.text.splitlines() if line[0] != "#")
            skews_seconds.add(page.value("ptu_clock_skew_seconds"))
            # These deployments are never quiet, so any low figure is an unknown minute that passed for an idle one.
            readings = [s for name in BUSY for s in page.all("ptu_deployment_utilization_ratio", deployment=name)]
            assert [s for s in readings if s.value < 0.78] == [], f"{(faulty.clock.minute - NOW) / DAY:.2f} days in"
        seen = [rule.effect for rule in rules if rule.hits]
        assert [rule.effect for rule in rules if rule.effect not in seen] == []
        assert {entry.kind for entry in faulty.simulator.log if entry.method != "GET"} == {"batch"}

    assert skews_seconds == {minutes * 60 for minutes in CLOCK_ERRORS.values()}
    assert page.value("ptu_deployment_info", deployment="steady", owner="support") == 1
    assert totals(page, "ptu_deployment") == pytest.approx(totals(expected, "ptu_deployment"), rel=1e-9)
    # Azure's utilization of a reservation cannot be read afterwards, so an outage leaves some unused PTUs unconfirmed.
    unconfirmed = abs(unmeasured(page) - unmeasured(expected))
    assert totals(page, "ptu_") == pytest.approx(totals(expected, "ptu_"), rel=1e-9, abs=unconfirmed + 1e-6)
    assert unmeasured(page) < 0.005 * page.value("ptu_fleet_bill", window="30d")
    end = faulty.snapshot.settled_minute
    truth = served_totals(faulty.estate, end - 30 * DAY, end)
    for id_, figures in faulty.snapshot.windows["30d"].deployments.items():
        facts = faulty.snapshot.deployments[id_].facts
        # These two stop answering for the minutes between their last poll and the change.
        lost_share = 0.005 if facts.name in ("moved", "cut-off") else 0
        true_tokens = truth[facts.account.name, facts.name].input_tokens
        assert true_tokens * (1 - lost_share) <= figures.traffic.input_tokens <= true_tokens, facts.name
    true_bill = bill(faulty.estate, end - 30 * DAY, end)
    assert page.value("ptu_fleet_bill", window="30d") == pytest.approx(true_bill.reservations + true_bill.hourly)
    assert not pages_fired(polls, tmp_path)
