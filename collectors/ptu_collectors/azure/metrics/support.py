"""Which metrics each account lacks. One such name fails a whole call, so it is learned once and then left out."""

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from ptu_collectors.azure.connection import Azure
from ptu_collectors.azure.metrics.names import Query
from ptu_collectors.azure.pipeline.guard import Api
from ptu_collectors.azure.spelling import resource_id
from ptu_collectors.errors import CollectError, RejectedError, attempt
from ptu_domain.resources import Account

_REMEMBER_SECONDS = 86_400
_PAUSE_AFTER_FAILURE_SECONDS = 300
_ABOUT_A_METRIC = re.compile(r"metric configuration|valid metrics|dimension|aggregation|sampling", re.IGNORECASE)


class _Name(Struct):
    value: str


class _Definition(Struct):
    name: _Name


def is_about_a_metric(error: RejectedError) -> bool:
    return bool(_ABOUT_A_METRIC.search(error.detail))


class MetricSupport:
    """Definitions are looked up only after a rejection: they have a tight rate limit, and seldom tell anything."""

    def __init__(self, azure: Azure) -> None:
        self._azure = azure
        self._defined: dict[Account, tuple[float, frozenset[str]]] = {}
        self._rejected_until: dict[tuple[Account, str, tuple[str, ...]], float] = {}
        self._paused_until: dict[str, float] = {}

    def names(self, account: Account, query: Query) -> tuple[str, ...]:
        """Those of the query's names that the account is not known to lack."""
        now, defined = self._azure.clock(), self._definitions(account)
        return tuple(
            name
            for name in query.names
            if (defined is None or name.lower() in defined)
            and self._rejected_until.get((account, name, query.split), 0) <= now
        )

    def differs(self, accounts: Iterable[Account], queries: Sequence[Query]) -> bool:
        return len({tuple(self.names(account, query) for query in queries) for account in accounts}) > 1

    def look_up(self, accounts: Sequence[Account]) -> None:
        """Stops at the first failure, since the rest can be learned from rejections."""
        for account in accounts:
            paused = self._azure.clock() < self._paused_until.get(account.subscription_id, 0)
            if paused or self._definitions(account) is not None:
                continue
            path = f"{resource_id(account)}/providers/Microsoft.Insights/metricDefinitions"
            try:
                with attempt("list metric definitions"):
                    found = self._azure.list_resources(path, "2024-02-01", _Definition, Api.METRIC_DEFINITIONS)
            except CollectError:
                self._paused_until[account.subscription_id] = self._azure.clock() + _PAUSE_AFTER_FAILURE_SECONDS
                return
            if found:  # every account has some, so an empty list is a fault and must not silence it for a day
                names = frozenset(each.name.value.lower() for each in found)
                self._defined[account] = self._azure.clock() + _REMEMBER_SECONDS, names

    def learn(self, account: Account, query: Query, error: RejectedError) -> bool:
        """Note the metrics that a rejection of one account's query blames. False if it blames none."""
        complaint, _, valid = error.detail.lower().partition("valid metrics")
        blamed, offered = set(re.findall(r"\w+", complaint)), set(re.findall(r"\w+", valid))
        lacking = [name for name in query.names if name.lower() in blamed - offered or len(query.names) == 1]
        for name in lacking:
            self._rejected_until[account, name, query.split] = self._azure.clock() + _REMEMBER_SECONDS
        return bool(lacking)

    def _definitions(self, account: Account) -> frozenset[str] | None:
        until, names = self._defined.get(account, (0, None))
        return names if self._azure.clock() < until else None
