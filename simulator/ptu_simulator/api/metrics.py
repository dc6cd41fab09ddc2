"""Azure Monitor's two metrics calls: for one resource through Resource Manager, and for a regional batch."""

from dataclasses import replace

import msgspec

from ptu_simulator.api.definitions import DEPLOYMENT, NAMESPACE, Metric, defined_metrics
from ptu_simulator.api.metric_query import MetricQuery, parse_query
from ptu_simulator.api.points import encode_points
from ptu_simulator.api.protocol import AzureError, Json, Request, bad_request
from ptu_simulator.api.series import Series, aggregate, select_series
from ptu_simulator.estate import Account, Subscription
from ptu_simulator.faults import DuplicateSpelling, EmptySplit, FlipCase, LeftOut, MetricError
from ptu_simulator.serving import Served, serve
from ptu_simulator.times import iso

MAX_BATCH_RESOURCES = 50
_DEPLOYMENT_LABEL = DEPLOYMENT.lower()


class _BatchBody(msgspec.Struct):
    resourceids: list[str]


def resource_metrics(request: Request) -> Json:
    subscription = request.subscription("Microsoft.Insights")
    account = request.account(subscription)
    start, _, end = request.query.get("timespan", "").partition("/")
    query = parse_query(request, start, end, request.query.get("$filter", ""))
    result = _ReplyBuilder(request, query).for_account(subscription.account_id(account), account)
    return {"cost": query.end - query.start - 1, "timespan": f"{iso(query.start)}/{iso(query.end)}", **result}


def batch_metrics(request: Request) -> Json:
    subscription = _batch_subscription(request)
    request.required("metricnamespace")
    parameters = request.query
    start, end = parameters.get("starttime", ""), parameters.get("endtime", "")
    query = parse_query(request, start, end, parameters.get("filter", ""))
    builder = _ReplyBuilder(request, query)
    values = [
        {
            "starttime": iso(query.start),
            "endtime": iso(query.end),
            "resourceid": resource_id.swapcase() if request.effect(FlipCase, account) else resource_id,
            **builder.for_account(resource_id, account),
        }
        for resource_id, account in _batch_accounts(request, subscription).items()
        if not request.effect(LeftOut, account)
    ]
    return {"values": values[::-1]}  # Azure promises no order


def batch_resource_ids(body: bytes) -> list[str]:
    try:
        return msgspec.json.decode(body, type=_BatchBody).resourceids
    except msgspec.DecodeError as error:
        raise bad_request(f"The body must hold a list named resourceids: {error}") from error


def _batch_subscription(request: Request) -> Subscription:
    subscription = request.subscription(provider="")
    if subscription.refuses_batch:
        raise AzureError(401, "AuthorizationFailed", "The batch API needs read access to the whole subscription.")
    if "Microsoft.Insights" in subscription.unregistered_providers:
        raise AzureError(403, "Forbidden", "The subscription is not registered to use Microsoft.Insights.")
    return subscription


def _batch_accounts(request: Request, subscription: Subscription) -> dict[str, Account]:
    """Return the requested accounts by resource id, leaving out any that no longer exist."""
    resource_ids = batch_resource_ids(request.body)
    if not 0 < len(resource_ids) <= MAX_BATCH_RESOURCES:
        raise bad_request(f"A batch holds 1 to {MAX_BATCH_RESOURCES} resources, not {len(resource_ids)}.")
    if not all(resource_id.lower().startswith(f"{subscription.scope}/".lower()) for resource_id in resource_ids):
        raise bad_request("All resources must be in the subscription of the request.")
    live = {subscription.account_id(a).lower(): a for a in request.accounts(subscription) if request.minute < a.deleted}
    accounts = {resource_id: live[resource_id.lower()] for resource_id in resource_ids if resource_id.lower() in live}
    if any(account.location != request.parts["region"] for account in accounts.values()):
        raise bad_request(f"All resources must be in the region {request.parts['region']}.")
    return accounts


class _ReplyBuilder:
    """Builds one reply, and counts its points to enforce Azure's size limits."""

    def __init__(self, request: Request, query: MetricQuery) -> None:
        self._request = request
        self._query = query
        self._points = 0

    def for_account(self, resource_id: str, account: Account) -> Json:
        query, limits = self._query, self._request.estate.limits
        metrics = [self._metric(name, account) for name in query.names]
        outcomes = serve(
            self._request.estate, account, query.start, query.end, account.metrics_start(self._request.minute)
        )
        selected = [(metric, self._series(metric, account, outcomes)) for metric in metrics]
        points = sum(len(series) for _, series in selected) * len(range(query.start, query.end, query.step))
        self._points += points
        if points > limits.points_per_resource or self._points > limits.points_per_call:
            raise bad_request("Failed to serialize response")
        return {
            "interval": query.interval,
            "namespace": NAMESPACE,
            "resourceregion": account.location,
            "value": [self._result(resource_id, account, metric, series) for metric, series in selected],
        }

    def _metric(self, name: str, account: Account) -> Metric:
        defined = defined_metrics(account)
        metric = defined.get(name.lower())
        if metric is None:
            raise bad_request(
                "Failed to find metric configuration for provider: Microsoft.CognitiveServices, resource Type: "
                f"accounts, metric: {name}, Valid metrics: {','.join(known.name for known in defined.values())}"
            )
        if unsupported := set(self._query.filters).difference(map(str.lower, metric.dimensions)):
            raise bad_request(
                f"Metric: {metric.name} does not support requested dimension combination: "
                f"{','.join(sorted(unsupported))}, supported ones are: {','.join(metric.dimensions)}"
            )
        return metric

    def _series(self, metric: Metric, account: Account, outcomes: list[Served]) -> list[Series]:
        request, query = self._request, self._query
        if self._failure(metric, account) or (query.split_by and request.effect(EmptySplit, account)):
            return []
        selected = select_series(metric, query, account, outcomes, request.minute)
        duplicate = request.effect(DuplicateSpelling, account)
        if duplicate and _DEPLOYMENT_LABEL in query.split_by:
            is_divided = not duplicate.identical and "total" in metric.aggregations
            return [spelling for series in selected for spelling in _two_spellings(series, is_divided)][: query.top]
        return selected

    def _failure(self, metric: Metric, account: Account) -> str | None:
        if not {"count", *metric.aggregations}.issuperset(self._query.aggregations):
            return "InvalidSamplingType"
        fault = self._request.effect(MetricError, account)
        return fault.code if fault and (not fault.metrics or metric.name in fault.metrics) else None

    def _result(self, resource_id: str, account: Account, metric: Metric, all_series: list[Series]) -> Json:
        failure = self._failure(metric, account)
        result = {
            "id": f"{resource_id}/providers/Microsoft.Insights/metrics/{metric.name}",
            "type": "Microsoft.Insights/metrics",
            "name": {"value": metric.name, "localizedValue": metric.portal_name},
            "displayDescription": metric.portal_name,
            "unit": metric.unit,
            "errorCode": failure or "Success",
            "timeseries": [self._timeseries(account, metric, series) for series in all_series],
        }
        return result | {"errorMessage": f"The query for {metric.name} failed: {failure}."} if failure else result

    def _timeseries(self, account: Account, metric: Metric, series: Series) -> Json:
        query, labels = self._query, series.labels
        if self._request.effect(FlipCase, account):
            spellings = {name.lower(): name for name in metric.dimensions}
            labels = {spellings[name]: value for name, value in _with_swapped_case(labels).items()}
        idle_is_zero = account.idle_form == "zero" and metric.accumulates
        columns = {
            aggregation: aggregate(series, aggregation, query.step, idle_is_zero)
            for aggregation in query.aggregations or metric.aggregations[:1]
        }
        return {
            "metadatavalues": [
                {"name": {"value": name, "localizedValue": name}, "value": value} for name, value in labels.items()
            ],
            "data": encode_points(query.start, query.step, columns, keep_nulls=account.idle_form == "null"),
        }


def _with_swapped_case(labels: dict[str, str]) -> dict[str, str]:
    return {name: value.swapcase() if name == _DEPLOYMENT_LABEL else value for name, value in labels.items()}


def _two_spellings(series: Series, is_divided: bool) -> tuple[Series, Series]:
    """Return the series under two spellings of its deployment. If `is_divided`, they share its values two to one."""
    if not is_divided:
        return series, Series(_with_swapped_case(series.labels), series.streams)
    third = [replace(stream, values=stream.values // 3) for stream in series.streams]
    rest = [replace(stream, values=stream.values - stream.values // 3) for stream in series.streams]
    return Series(series.labels, rest), Series(_with_swapped_case(series.labels), third)
