"""Sends one metrics query to Azure, for a batch of accounts or for a single account."""

from collections import defaultdict
from collections.abc import Sequence
from urllib.parse import quote

from azure.core.rest import HttpRequest
from msgspec.structs import replace

from ptu_collectors.azure.connection import Azure, query_string
from ptu_collectors.azure.metrics.names import Query
from ptu_collectors.azure.metrics.points import MinuteRange, format_timestamp
from ptu_collectors.azure.metrics.replies import (
    MAX_SERIES,
    Answer,
    Resource,
    decode_account,
    decode_batch,
    parse_answer,
)
from ptu_collectors.azure.metrics.support import MetricSupport, rejects_a_metric
from ptu_collectors.azure.pipeline.guard import Api
from ptu_collectors.azure.spelling import resource_id
from ptu_collectors.errors import CollectError, RejectedError
from ptu_domain.resources import Account

Answers = dict[Account, Answer | CollectError]


class MetricsCaller:
    """Sends queries about one range of minutes.

    With `batch` it uses the batch API. Otherwise it makes a call to Resource Manager for each account.
    """

    def __init__(self, azure: Azure, support: MetricSupport, minute_range: MinuteRange, *, batch: bool) -> None:
        self.minute_range = minute_range
        self._azure = azure
        self._support = support
        self._batch = batch

    def ask(self, accounts: Sequence[Account], query: Query) -> Answers:
        """Return an answer or an error for each account. Accounts that lack different metrics get separate calls."""
        groups: dict[tuple[str, ...], list[Account]] = defaultdict(list)
        for account in accounts:
            groups[self._support.supported_names(account, query)].append(account)
        answers: Answers = {}
        for names, group in groups.items():
            if not names:
                answers |= {account: Answer(0, self.minute_range.minutes) for account in group}
                continue
            narrowed = replace(query, names=names)
            try:
                answers |= self._call(group, narrowed)
            except RejectedError as error:
                if not rejects_a_metric(error):
                    raise
                answers |= self._retry_after_rejection(group, narrowed, error)
        return answers

    def ask_one(self, account: Account, query: Query) -> Answer:
        answer = self.ask([account], query)[account]
        if isinstance(answer, CollectError):
            raise answer
        return answer

    def _retry_after_rejection(self, accounts: list[Account], query: Query, error: RejectedError) -> Answers:
        """Find out which account lacks which metric, and repeat the query without those metrics.

        This tries the accounts' metric definitions, then each half of the accounts, then the metrics that the error
        names, and finally each metric alone. Every retry has fewer metrics or fewer accounts, so the recursion ends.
        """
        self._support.fetch_definitions(accounts)
        if any(self._support.supported_names(account, query) != query.names for account in accounts):
            return self.ask(accounts, query)
        if len(accounts) > 1:
            middle = len(accounts) // 2
            return self.ask(accounts[:middle], query) | self.ask(accounts[middle:], query)
        if self._support.learn_from_rejection(accounts[0], query, error):
            return self.ask(accounts, query)
        answer = Answer(0, self.minute_range.minutes)
        for name in query.names:
            answer.add(self.ask_one(accounts[0], replace(query, names=(name,))))
        return {accounts[0]: answer}

    def _call(self, accounts: list[Account], query: Query) -> Answers:
        if self._batch:
            resources = decode_batch(self._post_batch(accounts, query))
            return {
                account: self._answer_or_error(resources.get(resource_id(account).lower()), query)
                for account in accounts
            }
        return {
            account: self._answer_or_error(decode_account(self._get_account(account, query)), query)
            for account in accounts
        }

    def _answer_or_error(self, resource: Resource | None, query: Query) -> Answer | CollectError:
        if resource is None:
            return CollectError("Azure left it out of the reply; check that it still exists")
        try:
            return parse_answer(resource, query, self.minute_range)
        except CollectError as error:
            return error

    def _post_batch(self, accounts: list[Account], query: Query) -> bytes:
        parameters = _parameters(query, filter_name="filter")
        parameters |= {
            "starttime": format_timestamp(self.minute_range.start_minute),
            "endtime": format_timestamp(self.minute_range.end_minute),
        }
        path = f"/subscriptions/{quote(accounts[0].subscription_id, safe='')}/metrics:getBatch"
        body = {"resourceids": [resource_id(account) for account in accounts]}
        request = HttpRequest("POST", f"{path}?{query_string(parameters)}", json=body)
        return self._azure.metrics(accounts[0].location).send_request(request, stream=True).read()

    def _get_account(self, account: Account, query: Query) -> bytes:
        parameters = _parameters(query, filter_name="$filter")
        parameters["timespan"] = (
            f"{format_timestamp(self.minute_range.start_minute)}/{format_timestamp(self.minute_range.end_minute)}"
        )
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
        parameters |= {filter_name: " and ".join(f"{name} eq '*'" for name in query.split), "top": str(MAX_SERIES)}
    return parameters
