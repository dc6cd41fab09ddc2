"""Putting one query to Azure, for a batch of accounts or for one."""

from collections import defaultdict
from collections.abc import Sequence
from urllib.parse import quote

from azure.core.rest import HttpRequest
from msgspec.structs import replace

from ptu_collectors.azure.connection import Azure, query_string
from ptu_collectors.azure.metrics.names import Query
from ptu_collectors.azure.metrics.points import MinuteRange, stamp
from ptu_collectors.azure.metrics.replies import TOP, Answer, Resource, answer_of, decode_account, decode_batch
from ptu_collectors.azure.metrics.support import MetricSupport, is_about_a_metric
from ptu_collectors.azure.pipeline.guard import Api
from ptu_collectors.azure.spelling import resource_id
from ptu_collectors.errors import CollectError, RejectedError
from ptu_domain.resources import Account

Answers = dict[Account, Answer | CollectError]


class MetricsCaller:
    """Asks about one window. Without `batch`, it takes one account at a time and goes through Resource Manager."""

    def __init__(self, azure: Azure, support: MetricSupport, window: MinuteRange, *, batch: bool) -> None:
        self.window = window
        self._azure = azure
        self._support = support
        self._batch = batch

    def ask(self, accounts: Sequence[Account], query: Query) -> Answers:
        """An entry for each account. Accounts known to lack different metrics are asked apart."""
        groups: dict[tuple[str, ...], list[Account]] = defaultdict(list)
        for account in accounts:
            groups[self._support.names(account, query)].append(account)
        answers: Answers = {}
        for names, group in groups.items():
            if not names:
                answers |= {account: Answer(0, self.window.minutes) for account in group}
                continue
            narrowed = replace(query, names=names)
            try:
                answers |= self._call(group, narrowed)
            except RejectedError as error:
                if not is_about_a_metric(error):
                    raise
                answers |= self._ask_again(group, narrowed, error)
        return answers

    def ask_one(self, account: Account, query: Query) -> Answer:
        answer = self.ask([account], query)[account]
        if isinstance(answer, CollectError):
            raise answer
        return answer

    def _ask_again(self, accounts: list[Account], query: Query, error: RejectedError) -> Answers:
        """Each way on from here asks for fewer names or about fewer accounts, so it ends."""
        self._support.look_up(accounts)
        if any(self._support.names(account, query) != query.names for account in accounts):
            return self.ask(accounts, query)
        if len(accounts) > 1:
            middle = len(accounts) // 2
            return self.ask(accounts[:middle], query) | self.ask(accounts[middle:], query)
        if self._support.learn(accounts[0], query, error):
            return self.ask(accounts, query)
        answer = Answer(0, self.window.minutes)
        for name in query.names:
            answer.add(self.ask_one(accounts[0], replace(query, names=(name,))))
        return {accounts[0]: answer}

    def _call(self, accounts: list[Account], query: Query) -> Answers:
        if self._batch:
            resources = decode_batch(self._post_batch(accounts, query))
            return {account: self._answer(resources.get(resource_id(account).lower()), query) for account in accounts}
        return {account: self._answer(decode_account(self._get(account, query)), query) for account in accounts}

    def _answer(self, resource: Resource | None, query: Query) -> Answer | CollectError:
        if resource is None:
            return CollectError("Azure left it out of the reply; check that it still exists")
        try:
            return answer_of(resource, query, self.window)
        except CollectError as error:
            return error

    def _post_batch(self, accounts: list[Account], query: Query) -> bytes:
        parameters = _parameters(query, filter_name="filter")
        parameters |= {"starttime": stamp(self.window.start_minute), "endtime": stamp(self.window.end_minute)}
        path = f"/subscriptions/{quote(accounts[0].subscription_id, safe='')}/metrics:getBatch"
        body = {"resourceids": [resource_id(account) for account in accounts]}
        request = HttpRequest("POST", f"{path}?{query_string(parameters)}", json=body)
        return self._azure.metrics(accounts[0].location).send_request(request, stream=True).read()

    def _get(self, account: Account, query: Query) -> bytes:
        parameters = _parameters(query, filter_name="$filter")
        parameters["timespan"] = f"{stamp(self.window.start_minute)}/{stamp(self.window.end_minute)}"
        url = self._azure.resource_url(f"{resource_id(account)}/providers/Microsoft.Insights/metrics", parameters)
        return self._azure.get(Api.METRICS_ACCOUNT, url)


def _parameters(query: Query, filter_name: str) -> dict[str, str]:
    parameters = {
        "api-version": "2024-02-01",
        "metricnamespace": "Microsoft.CognitiveServices/accounts",
        "metricnames": ",".join(query.names),
        "aggregation": query.aggregation,
        "interval": "PT1M",
    }
    if query.split:
        parameters |= {filter_name: " and ".join(f"{name} eq '*'" for name in query.split), "top": str(TOP)}
    return parameters
