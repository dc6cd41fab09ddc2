"""Learns which metrics each account lacks, so that queries can leave them out.

Azure rejects a whole call if it names a metric that one of its accounts lacks.
"""

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from ptu_collectors.azure.connection import Azure
from ptu_collectors.azure.metrics.names import Query
from ptu_collectors.azure.pipeline.guard import Api
from ptu_collectors.azure.spelling import resource_id
from ptu_collectors.errors import CollectError, RejectedError, attempt
from ptu_domain.resources import Account

_CACHE_SECONDS = 86_400
_PAUSE_AFTER_FAILURE_SECONDS = 300
_METRIC_ERROR_PATTERN = re.compile(r"metric configuration|valid metrics|dimension|aggregation|sampling", re.IGNORECASE)


class _Name(Struct):
    value: str


class _Definition(Struct):
    name: _Name


def rejects_a_metric(error: RejectedError) -> bool:
    return bool(_METRIC_ERROR_PATTERN.search(error.detail))


class MetricSupport:
    """Remembers for a day which metrics each account lacks.

    Metric definitions are fetched only after a rejection, because their API has a tight rate limit and they seldom show
    that a metric is missing.
    """

    def __init__(self, azure: Azure) -> None:
        self._azure = azure
        self._defined: dict[Account, tuple[float, frozenset[str]]] = {}
        self._rejected_until: dict[tuple[Account, str, tuple[str, ...]], float] = {}
        self._paused_until: dict[str, float] = {}

    def supported_names(self, account: Account, query: Query) -> tuple[str, ...]:
        """Return the query's metric names, without those that the account is known to lack."""
        now, defined = self._azure.clock(), self._cached_definitions(account)
        return tuple(
            name
            for name in query.names
            if (defined is None or name.lower() in defined)
            and self._rejected_until.get((account, name, query.split), 0) <= now
        )

    def differs_between(self, accounts: Iterable[Account], queries: Sequence[Query]) -> bool:
        """Return whether the accounts are known to support different metrics of these queries."""
        return len({tuple(self.supported_names(account, query) for query in queries) for account in accounts}) > 1

    def fetch_definitions(self, accounts: Sequence[Account]) -> None:
        """Fetch the definitions that are not cached. Stop at the first failure, as rejections can reveal the rest."""
        for account in accounts:
            paused = self._azure.clock() < self._paused_until.get(account.subscription_id, 0)
            if paused or self._cached_definitions(account) is not None:
                continue
            path = f"{resource_id(account)}/providers/Microsoft.Insights/metricDefinitions"
            try:
                with attempt("list metric definitions"):
                    definitions = self._azure.list_resources(path, "2024-02-01", _Definition, Api.METRIC_DEFINITIONS)
            except CollectError:
                self._paused_until[account.subscription_id] = self._azure.clock() + _PAUSE_AFTER_FAILURE_SECONDS
                return
            # Every account defines some metrics, so an empty list is a fault. Caching it would stop all reads of the
            # account for a day.
            if definitions:
                names = frozenset(definition.name.value.lower() for definition in definitions)
                self._defined[account] = self._azure.clock() + _CACHE_SECONDS, names

    def learn_from_rejection(self, account: Account, query: Query, error: RejectedError) -> bool:
        """Remember the metrics that Azure rejected in a query about one account. Return whether there were any.

        Azure's message names the rejected metric, and then lists the valid ones.
        """
        error_text, _, valid_text = error.detail.lower().partition("valid metrics")
        error_words, valid_words = set(re.findall(r"\w+", error_text)), set(re.findall(r"\w+", valid_text))
        lacking = [name for name in query.names if name.lower() in error_words - valid_words or len(query.names) == 1]
        for name in lacking:
            self._rejected_until[account, name, query.split] = self._azure.clock() + _CACHE_SECONDS
        return bool(lacking)

    def _cached_definitions(self, account: Account) -> frozenset[str] | None:
        until, names = self._defined.get(account, (0, None))
        return names if self._azure.clock() < until else None
