from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from ptu_simulator import faults
from ptu_simulator.credential import issue_token
from ptu_simulator.deployment import Deployment
from ptu_simulator.estate import Account
from ptu_simulator.faults import Rule, Status
from ptu_simulator.profiles import Constant


@pytest.fixture
def cloud(azure):
    return azure(Deployment("Chat", traffic=Constant(1)))


def test_a_token_is_required_and_expires(cloud):
    headers = {"Authorization": f"Bearer {issue_token(cloud.clock())}"}
    assert cloud.call("/subscriptions", headers={}).status_code == 401
    assert cloud.call("/subscriptions", headers=headers).status_code == 200
    cloud.now += 60
    assert cloud.call("/subscriptions", headers=headers).json()["error"]["code"] == "ExpiredAuthenticationToken"
    assert [entry.had_token for entry in cloud.simulator.log] == [False, True, True]


def test_a_write_is_refused_and_shows_in_the_log(cloud):
    assert cloud.call(f"{cloud.subscription.scope}/providers/Microsoft.Insights/register", body={}).status_code == 404
    assert cloud.simulator.log.count("unknown") == 1


def test_the_read_bucket_empties_and_refills(cloud):
    cloud.estate.limits.arm_bucket_reads, cloud.estate.limits.arm_reads_per_second = 2, 0.01
    assert [cloud.call("/subscriptions").status_code for _ in range(3)] == [200, 200, 429]
    cloud.now += 2
    assert [cloud.call("/subscriptions").status_code for _ in range(2)] == [200, 429]


def test_metric_definitions_can_be_limited(cloud):
    cloud.estate.limits.definitions_per_5_minutes = 1
    path = f"{cloud.account_id}/providers/Microsoft.Insights/metricDefinitions"
    assert "InputTokens" in [each["name"]["value"] for each in cloud.call(path).json()["value"]]
    assert cloud.call(path).headers["Retry-After"] == "309"
    cloud.now += 5
    assert cloud.call(path).status_code == 200


def test_a_rule_strikes_only_its_kind_time_and_count(cloud):
    cloud.faults.add(Rule(Status(529, retry_after_seconds=7), "batch", start=cloud.now + 1, count=1))
    assert cloud.batch().status_code == 200
    cloud.now += 1
    assert cloud.metrics("InputTokens").status_code == 200
    struck, spared = cloud.batch(), cloud.batch()
    assert (struck.status_code, struck.headers["Retry-After"], spared.status_code) == (529, "7", 200)


def test_a_seeded_probability_repeats():
    first, second = (
        [rule.applies_to("batch", "", [], 0) for _ in range(400)]
        for rule in (Rule(Status(500), probability=0.25, seed=3) for _ in range(2))
    )
    assert first == second
    assert 70 < sum(first) < 130


def test_a_mistyped_kind_is_refused():
    with pytest.raises(ValueError, match="No route is of kind metric"):
        Rule(Status(500), "metric")


@pytest.mark.parametrize(
    ("effect", "error"),
    [
        (faults.Outage(), requests.ConnectionError),
        (faults.CutOff(), requests.exceptions.ChunkedEncodingError),
        (faults.NotJson(200), requests.JSONDecodeError),
        (faults.Hang(60), requests.ReadTimeout),
    ],
)
def test_a_broken_reply_reaches_the_client_as_such(cloud, effect, error):
    cloud.faults.add(Rule(effect, count=1))
    with pytest.raises(error):
        cloud.call("/subscriptions", timeout=0.3 if error is requests.ReadTimeout else None).json()
    assert cloud.call("/subscriptions").ok


def test_a_hang_delays_no_other_request(cloud):
    cloud.faults.add(Rule(faults.Hang(60), "prices"))
    with ThreadPoolExecutor() as pool:
        hanging = pool.submit(cloud.call, "/api/retail/prices", timeout=1)
        cloud.wait_for("prices")
        assert cloud.batch().ok
        assert isinstance(hanging.exception(), requests.ReadTimeout)


def test_an_oversized_reply_is_still_json(cloud):
    cloud.faults.add(Rule(faults.Oversized(2)))
    reply = cloud.call("/subscriptions")
    assert (len(reply.content) // 2**20, len(reply.json()["value"])) == (2, 1)


def test_a_next_link_can_lead_to_another_origin(azure, cloud):
    elsewhere = azure().simulator.origin
    cloud.faults.add(Rule(faults.ForeignLink(elsewhere)))
    assert cloud.call("/subscriptions").json()["nextLink"].startswith(f"{elsewhere}/subscriptions?")


def test_an_empty_page_leads_to_the_real_one(cloud):
    cloud.faults.add(Rule(faults.EmptyPage()))
    page = cloud.call("/subscriptions").json()
    assert page["value"] == []
    assert len(cloud.call(page["nextLink"].removeprefix(cloud.simulator.origin)).json()["value"]) == 1


def test_one_account_can_be_left_out_of_a_batch(cloud):
    other = Account("other")
    cloud.subscription.accounts.append(other)
    cloud.faults.add(Rule(faults.LeftOut(), account="other"))
    values = cloud.batch([cloud.account_id, cloud.subscription.account_id(other)]).json()["values"]
    assert [each["resourceid"] for each in values] == [cloud.account_id]


def test_one_metric_can_fail_inside_a_200(cloud):
    cloud.faults.add(Rule(faults.MetricError(["OutputTokens"])))
    metrics = cloud.metrics("InputTokens,OutputTokens").json()["value"]
    assert [(each["errorCode"], len(each["timeseries"])) for each in metrics] == [("Success", 1), ("Throttled", 0)]


@pytest.mark.parametrize(
    ("effect", "split"),
    [
        (faults.EmptySplit(), {}),
        (faults.FlipCase(), {"cHAT": [1200] * 3}),
        (faults.DuplicateSpelling(), {"Chat": [1200] * 3, "cHAT": [1200] * 3}),
        (faults.DuplicateSpelling(identical=False), {"Chat": [800] * 3, "cHAT": [400] * 3}),
    ],
)
def test_a_damaged_split_leaves_the_unsplit_total_right(cloud, effect, split):
    cloud.faults.add(Rule(effect))
    assert cloud.series("InputTokens") == split
    assert cloud.series("InputTokens", split="") == {"": [1200] * 3}
