"""Luna serves 30,000 normalized tokens a minute for each PTU, and the default call weighs 1,200 + 6 x 200 = 2,400."""

import pytest

from ptu_simulator.catalogue import GLOBAL_STANDARD
from ptu_simulator.deployment import Deployment
from ptu_simulator.estate import Account
from ptu_simulator.profiles import Call, Constant, Replay
from ptu_simulator.times import DAY, iso

BY_OUTCOME = "ModelDeploymentName StatusCode IsSpillover"


def chat(requests_per_minute=125, **settings):
    return Deployment("chat", capacity=20, traffic=Constant(requests_per_minute), **settings)


def test_a_split_stops_silently_at_ten_series_unless_top_is_raised(azure):
    cloud = azure(*(Deployment(f"d{index}", traffic=Constant(1)) for index in range(12)))
    assert len(cloud.series("InputTokens")) == 10
    assert len(cloud.series("InputTokens", top=100)) == 12
    assert cloud.series("InputTokens", split="") == {"": [14_400] * 3}


def test_dimension_names_come_back_in_lower_case(azure):
    (series,) = azure(chat()).metrics("InputTokens").json()["value"][0]["timeseries"]
    assert series["metadatavalues"][0]["name"]["value"] == "modeldeploymentname"


def test_a_filter_selects_values_without_regard_to_case(azure):
    cloud = azure(*(Deployment(name, traffic=Constant(1)) for name in "abc"))
    only = {"$filter": "ModelDeploymentName eq 'A' or ModelDeploymentName eq 'c'"}
    assert list(cloud.series("InputTokens", **only)) == ["a", "c"]
    assert cloud.series("InputTokens", rollupby="ModelDeploymentName", **only) == {"": [2400] * 3}


def test_input_includes_cached_tokens_and_only_ptus_have_active_tokens(azure):
    traffic = Constant(10, Call(1000, 100, 0.4))
    cloud = azure(Deployment("ptu", traffic=traffic), Deployment("std", sku=GLOBAL_STANDARD, traffic=traffic))
    both = {"ptu": [10_000] * 3, "std": [10_000] * 3}
    assert cloud.series("InputTokens") == cloud.series("ProcessedPromptTokens") == both
    assert cloud.series("ActiveTokens") == {"ptu": [7000] * 3}


def test_other_publishers_fill_only_the_models_family(azure):
    cloud = azure(chat(1, model="atlas-large"))
    assert cloud.series("InputTokens") == {"chat": [1200] * 3}
    assert cloud.series("ProcessedPromptTokens") == {}


def test_utilization_is_relative_to_the_size_at_the_time(azure):
    cloud = azure(chat())
    cloud.estate.deployment("chat").resize(cloud.now - 19, 40)
    assert cloud.series("ProvisionedUtilization", "average") == {"chat": [50, 25, 25]}


def test_spilled_traffic_is_counted_on_the_target_and_leaves_no_429(azure):
    cloud = azure(chat(400, spillover="std"), Deployment("std", sku=GLOBAL_STANDARD, traffic=Constant(7)))
    expected = {"chat/200/False": [250] * 3, "std/200/False": [7] * 3, "std/200/True": [150] * 3}
    assert cloud.series("ModelRequests", split=BY_OUTCOME) == expected
    assert cloud.series("InputTokens") == {"chat": [300_000] * 3, "std": [188_400] * 3}
    cloud.account.spill_leaves_429 = True
    assert cloud.series("ModelRequests", split=BY_OUTCOME)["chat/429/False"] == [150] * 3


def test_without_spillover_the_excess_is_throttled_and_the_peak_passes_100(azure):
    cloud = azure(chat(400))
    assert cloud.series("ModelRequests", split=BY_OUTCOME)["chat/429/False"] == [150] * 3
    assert cloud.series("ProvisionedUtilization", "maximum") == {"chat": [115] * 3}


def test_a_standard_target_can_throttle_what_spills_to_it(azure):
    target = Deployment("std", sku=GLOBAL_STANDARD, token_limit_per_minute=100 * 1400)
    assert azure(chat(400, spillover="std"), target).series("ModelRequests", split=BY_OUTCOME)["std/429/True"][0] == 50


def test_the_newest_minutes_read_partial_or_zero_and_are_revised(azure):
    cloud = azure(Deployment("chat", traffic=Constant(1, Call(900))), lag_minutes=3)
    assert cloud.series("InputTokens", start=-5, end=0) == {"chat": [900, 900, 360, 0, 0]}
    cloud.now += 3
    assert cloud.series("InputTokens", start=-8, end=-3) == {"chat": [900] * 5}


@pytest.mark.parametrize(("form", "fields"), [("zero", {"total": 0}), ("bare", {}), ("null", {"total": None})])
def test_an_idle_minute_takes_the_form_of_its_account(azure, form, fields):
    cloud = azure(Deployment("chat"), idle_form=form)
    point = cloud.metrics("InputTokens").json()["value"][0]["timeseries"][0]["data"][0]
    assert point == {"timeStamp": "2027-01-06T11:40:00Z", **fields}


def test_a_wholly_idle_series_can_be_omitted(azure):
    assert list(azure(chat(), Deployment("idle"), idle_form="omitted").series("InputTokens")) == ["chat"]


@pytest.mark.parametrize(("form", "average"), [("bare", 90), ("zero", 18)])
def test_average_ignores_minutes_without_a_sample(azure, form, average):
    cloud = azure(chat(), idle_form=form)
    cloud.estate.deployment("chat").traffic = Replay(cloud.now - 20, [540_000])
    assert cloud.series("ProvisionedUtilization", "average", end=-15, interval="PT5M") == {"chat": [average]}


def test_buckets_follow_the_start_of_the_query(azure):
    reply = azure(chat(1)).metrics("InputTokens", start=-171, end=-51, interval="PT1H").json()
    assert reply["value"][0]["timeseries"][0]["data"] == [
        {"timeStamp": "2027-01-06T09:09:00Z", "total": 72_000},
        {"timeStamp": "2027-01-06T10:09:00Z", "total": 72_000},
    ]


def test_a_long_span_is_cut_to_its_last_31_days(azure):
    cloud = azure(chat())
    reply = cloud.metrics("InputTokens", start=-40 * DAY, end=0, interval="P1D").json()
    assert reply["timespan"] == f"{iso(cloud.now - 31 * DAY)}/{iso(cloud.now)}"


def test_minutes_older_than_93_days_are_gone(azure):
    cloud = azure(chat(1))
    assert cloud.series("InputTokens", start=-93 * DAY - 1, end=-93 * DAY + 1) == {"chat": [0, 1200]}


@pytest.mark.parametrize(
    ("names", "query", "message"),
    [
        ("InputTokens,Nonsense", {}, "Failed to find metric configuration"),
        (",".join(["InputTokens"] * 21), {}, "allowed max: 20"),
        ("InputTokens,ProcessedPromptTokens", {"split": "ModelName"}, "dimension combination"),
        ("InputTokens", {"$filter": "Region eq 'a' or ModelName eq 'b'"}, "different dimensions"),
        ("InputTokens", {"interval": "PT2M"}, "time grain"),
        ("InputTokens", {"start": -95 * DAY, "end": -94 * DAY}, "retention"),
        (",".join(["InputTokens"] * 6), {"start": -31 * DAY}, "Failed to serialize"),
    ],
)
def test_a_call_that_azure_refuses_fails_whole(azure, names, query, message):
    reply = azure(chat()).metrics(names, **query)
    assert reply.status_code == 400
    assert message in reply.json()["message"]


def test_an_openai_account_lacks_the_models_family(azure):
    cloud = azure(chat(), kind="OpenAI")
    assert cloud.metrics("InputTokens").status_code == 400
    assert cloud.metrics("ProcessedPromptTokens").status_code == 200


def test_an_unsupported_aggregation_fails_one_metric_inside_a_200(azure):
    reply = azure(chat()).metrics("InputTokens,ProvisionedUtilization", aggregation="total").json()
    outcomes = [(metric["errorCode"], len(metric["timeseries"])) for metric in reply["value"]]
    assert outcomes == [("Success", 1), ("InvalidSamplingType", 0)]


def test_a_batch_holds_at_most_50_resources_of_one_subscription_and_region(azure):
    cloud = azure(chat())
    cloud.subscription.accounts += [Account(f"more-{index}") for index in range(50)]
    ids = [cloud.subscription.account_id(account) for account in cloud.subscription.accounts]
    assert len(cloud.batch(ids[:50]).json()["values"]) == 50
    assert cloud.batch(ids).json()["error"]["code"] == "BadRequest"
    assert cloud.batch(region="westus3").status_code == 400
    assert cloud.batch([cloud.account_id.replace("8000", "9000")]).status_code == 400


def test_a_subscription_can_refuse_batches_but_answer_for_each_resource(azure):
    cloud = azure(chat())
    cloud.subscription.refuses_batch = True
    assert (cloud.batch().status_code, cloud.metrics("InputTokens").status_code) == (401, 200)


def test_an_unregistered_provider_gives_403_on_batch_and_409_on_resource_manager(azure):
    cloud = azure(chat())
    cloud.subscription.unregistered_providers.add("Microsoft.Insights")
    assert (cloud.batch().status_code, cloud.metrics("InputTokens").status_code) == (403, 409)
