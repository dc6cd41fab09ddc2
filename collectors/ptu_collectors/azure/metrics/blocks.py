"""From an account's series to a block of minutes for each deployment.

Azure counts the same traffic in two families of metrics. Each group of columns is taken from one of them, never both.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from ptu_collectors.azure.metrics import names
from ptu_collectors.azure.metrics.lookup import SeriesLookup
from ptu_collectors.azure.metrics.names import Family
from ptu_collectors.azure.metrics.points import Values, as_counts, as_readings
from ptu_collectors.azure.spelling import required
from ptu_collectors.errors import CollectError
from ptu_collectors.minutes import Families
from ptu_domain.minutes import AccountMinutes, Column
from ptu_domain.resources import Account, Deployment

_TOKENS = slice(Column.INPUT_TOKENS, Column.OUTPUT_TOKENS + 1)
_REQUESTS = slice(Column.REQUESTS, Column.SUCCEEDED_REQUESTS + 1)
_ORDERS = {Family.MODELS: (Family.MODELS, Family.OPENAI), Family.OPENAI: (Family.OPENAI, Family.MODELS)}
_LATENCIES = {Column.FIRST_RESPONSE_MS: names.FIRST_RESPONSE, Column.TOKENS_PER_SECOND: names.SPEED}
_REASONING_LEFT_OUT = ("xai",)  # publishers whose output count is known to omit it

MetricNames = Mapping[Family, str]  # its name in each family


def account_minutes(
    account: Account, deployments: Sequence[Deployment], lookup: SeriesLookup, families: Families
) -> AccountMinutes:
    answer, window = lookup.answer, lookup.window
    complete = (answer.first, answer.last) == (0, window.minutes)
    blocks, chosen = {}, dict[str, str]()
    for deployment in deployments:
        builder = _Builder(lookup, deployment, Family(families.get((account, deployment.name), Family.MODELS)))
        if family := builder.fill():
            chosen[deployment.name] = family
        block = blocks[deployment.name] = builder.block
        if not complete:
            block[:, : answer.first] = block[:, answer.last :] = np.nan
        complete &= builder.complete
    return AccountMinutes(
        account=account,
        start_minute=window.start_minute,
        end_minute=window.end_minute,
        blocks=blocks,
        families=chosen,
        complete=complete and not lookup.undecided,
        points=answer.points,
        duplicate_series=lookup.duplicate_series,
    )


def _has_traffic(values: Values) -> bool:
    return bool(np.count_nonzero(values > 0))


class _Builder:
    def __init__(self, lookup: SeriesLookup, deployment: Deployment, preferred: Family) -> None:
        self.block = np.full((len(Column), lookup.window.minutes), np.nan)
        self.complete = True
        self._lookup = lookup
        self._answer = lookup.answer
        self._name = deployment.name
        self._provisioned = deployment.provisioned
        self._publisher = names.publisher(deployment)
        self._order = _ORDERS[preferred]

    def fill(self) -> Family | None:
        """Returns the family whose tokens were taken, if either had any."""
        family = self._fill_tokens()
        if family:
            self._order = _ORDERS[family]
        if self._provisioned:
            self._answer.require(names.ACTIVE)
            if (active := self._lookup.totals(names.ACTIVE, self._name)) is not None:
                self.block[Column.UNCACHED_TOKENS] = as_readings(active)
            if not self._fill_readings(Column.UTILIZATION_PERCENT, names.UTILIZATION, ("average", "maximum")):
                self._answer.require(*self._doubts(names.UTILIZATION))
        for column, metric in _LATENCIES.items():
            if not self._fill_readings(column, metric, ("average",)) and self._doubts(metric):
                self.block[column] = np.nan
                self.complete = False
        self._fill_requests(served=family is not None)
        return family

    def _answered(self, *metrics: MetricNames) -> list[Family]:
        series = self._answer.series
        return [family for family in self._order if all(metric[family] in series for metric in metrics)]

    def _covers(self, family: Family) -> bool:
        return family is Family.MODELS or self._publisher == "openai"

    def _doubts(self, *metrics: MetricNames) -> list[str]:
        """The failed metrics that may hold traffic which the other family does not show.

        That family's silence counts only if it covers this publisher and the account is seen to fill it.
        """
        errors, series = self._answer.errors, self._answer.series
        if not errors or any(self._covers(each) and series[metrics[0][each]] for each in self._answered(*metrics)):
            return []
        covering = filter(self._covers, self._order)
        return [metric[family] for family in covering for metric in metrics if metric[family] in errors]

    def _counts(self, metric: str) -> Values:
        values = self._lookup.totals(metric, self._name)
        return np.zeros(self._lookup.window.minutes) if values is None else as_counts(values)

    def _fill_tokens(self) -> Family | None:
        answered = self._answered(names.INPUT, names.OUTPUT)
        if not answered:
            self._answer.require(*names.INPUT.values(), *names.OUTPUT.values())
            raise CollectError("it offers no token metrics; check that it is a Foundry or Azure OpenAI account")
        quiet: Values | None = None
        for family in answered:
            self.block[Column.INPUT_TOKENS] = self._counts(names.INPUT[family])
            self.block[Column.OUTPUT_TOKENS] = self._counts(names.OUTPUT[family])
            if family is Family.MODELS and self._publisher == "anthropic":
                self._add_cache_counts()
            elif family is Family.MODELS and self._publisher != "openai":
                self._add_reasoning()
            tokens = self.block[_TOKENS]
            if _has_traffic(tokens):
                self._doubt_missing_half(family)
                return family
            if self._covers(family):
                quiet = tokens.copy() if quiet is None else quiet + tokens  # zeros, and NaN where either is unusable
        self._answer.require(*self._doubts(names.INPUT, names.OUTPUT))
        self.block[_TOKENS] = np.nan if quiet is None else quiet
        return None

    def _doubt_missing_half(self, family: Family) -> None:
        """Embeddings have input and no output, but nothing has output and no input."""
        if self._name not in self._lookup.deployments(names.INPUT[family]):
            self.block[Column.INPUT_TOKENS, self.block[Column.OUTPUT_TOKENS] > 0] = np.nan

    def _add_cache_counts(self) -> None:
        """Anthropic's input count leaves out what was read from the cache or written to it."""
        self._answer.require(names.CACHE_READ, *names.CACHE_WRITES)
        sources = {Column.CACHE_READ_TOKENS: (names.CACHE_READ,), Column.CACHE_WRITE_TOKENS: names.CACHE_WRITES}
        for column, metrics in sources.items():
            parts = [values for name in metrics if (values := self._lookup.totals(name, self._name)) is not None]
            if parts:
                silent = np.isnan(parts).all(axis=0)
                counts = as_counts(np.array(parts)).sum(axis=0)
                self.block[Column.INPUT_TOKENS] += counts
                self.block[column] = np.where(silent, np.nan, counts)

    def _add_reasoning(self) -> None:
        """The total includes reasoning tokens for every publisher, while the output count does not."""
        self._answer.require(names.TOTAL)
        inputs, outputs = self.block[_TOKENS]
        if self._name in self._lookup.deployments(names.TOTAL):
            np.maximum(outputs, self._counts(names.TOTAL) - inputs, out=outputs)
        elif self._publisher in _REASONING_LEFT_OUT:
            outputs[inputs + outputs > 0] = np.nan

    def _fill_readings(self, column: Column, metric: MetricNames, fields: tuple[str, ...]) -> bool:
        """Fills a column for each field. False if neither family shows anything above zero."""
        filled = False
        for family in self._order:
            readings = self._lookup.readings(metric[family], self._name, fields)
            if readings is None:
                continue
            active = _has_traffic(readings[0])
            if active or (not filled and self._covers(family)):
                for offset, values in enumerate(readings):
                    self.block[column + offset] = values
                filled = True
            if active:
                return True
        return False

    def _fill_requests(self, *, served: bool) -> None:
        answered = self._answered(names.REQUESTS)
        listed = False
        for family in answered:
            metric = names.REQUESTS[family]
            self.block[_REQUESTS] = 0
            for rest in self._lookup.deployments(metric).get(self._name, ()):
                listed = True
                counts = as_counts(required(self._lookup.totals(metric, self._name, rest)))
                for column in _request_columns(*rest):
                    self.block[column] += counts
            if _has_traffic(self.block[Column.REQUESTS]):
                return
        doubted = bool(self._doubts(names.REQUESTS))
        self.complete &= not doubted
        # Tokens without a single series of requests mean that the split is empty, not that nothing was throttled.
        if doubted or (served and not listed) or not any(map(self._covers, answered)):
            self.block[_REQUESTS] = np.nan


@lru_cache(maxsize=256)
def _request_columns(status: str, is_spillover: str) -> list[Column]:
    columns = [Column.REQUESTS]
    if status == "429":
        columns.append(Column.THROTTLED_REQUESTS)
    elif status.startswith("5"):
        columns.append(Column.FAILED_REQUESTS)
    elif status.startswith("2"):
        columns.append(Column.SUCCEEDED_REQUESTS)
        if is_spillover in names.SPILLED_FLAGS:
            columns.append(Column.SPILLED_IN_REQUESTS)
    return columns
