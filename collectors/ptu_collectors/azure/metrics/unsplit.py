"""Reads an account's totals without splitting them by deployment, as a check on the split series."""

from collections.abc import Callable, Mapping

import numpy as np

from ptu_collectors.azure.metrics import names
from ptu_collectors.azure.metrics.calls import MetricsCaller
from ptu_collectors.azure.metrics.names import Family, Query
from ptu_collectors.azure.metrics.points import MinuteRange, Values, as_counts, decode
from ptu_collectors.azure.metrics.replies import Answer
from ptu_collectors.errors import CollectError
from ptu_domain.resources import Account

_IDLE_RECHECK_SECONDS = 900  # Short reads do not check an idle account again for this long.
_INPUT_QUERY = Query(tuple(names.INPUT.values()), "total")


class EmptySplitCheck:
    """Confirms that an account with no series by deployment is idle. Azure can omit them despite traffic."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._idle_until: dict[Account, float] = {}

    def check(self, caller: MetricsCaller, answers: Mapping[Account, Answer]) -> dict[Account, CollectError]:
        """Return an error for each account that has no series by deployment, unless its total shows that it is idle."""
        empty_accounts = [account for account, answer in answers.items() if _is_empty(answer)]
        now, minute_range = self._clock(), caller.minute_range
        if minute_range.is_short and all(now < self._idle_until.get(account, 0) for account in empty_accounts):
            return {}
        try:
            totals = caller.ask(empty_accounts, _INPUT_QUERY)
        except CollectError as error:
            totals = dict.fromkeys(empty_accounts, error)
        errors = {}
        for account, total in totals.items():
            if reason := _reason_not_idle(total, minute_range):
                errors[account] = CollectError(reason)
                self._idle_until.pop(account, None)
            elif minute_range.is_short:
                self._idle_until[account] = now + _IDLE_RECHECK_SECONDS
        return errors


def read_unsplit(caller: MetricsCaller, account: Account, metric: str) -> Values | None:
    """Return the account's total of a metric by minute, or None if Azure did not return the metric."""
    answer = caller.ask_one(account, Query((metric,), "total"))
    return _sum_series(answer, metric, caller.minute_range) if metric in answer.series else None


def _is_empty(answer: Answer) -> bool:
    """Return whether the input metrics were answered, but without any series that names a deployment."""
    splits = [answer.series[name] for name in _INPUT_QUERY.names if name in answer.series]
    if names.INPUT[Family.MODELS] in answer.errors and not any(splits):
        return False  # The metric's failure is reported instead, which tells the user more.
    return bool(splits) and all(series.dimensions[0].lower() in ("", "__empty") for split in splits for series in split)


def _reason_not_idle(total: Answer | CollectError, minute_range: MinuteRange) -> str | None:
    """Return why the account cannot be called idle, or None if its total shows no traffic."""
    if isinstance(total, CollectError):
        return f"it shows no traffic by deployment, and its total is unknown: {total}"
    if total.errors or not total.series:
        return "it shows no traffic by deployment, and no total; try again later"
    if any(_sum_series(total, name, minute_range).any() for name in total.series):
        return "its traffic came back without deployment names; try again later"
    return None


def _sum_series(answer: Answer, metric: str, minute_range: MinuteRange) -> Values:
    counts = (as_counts(decode(series.data, ("total",), minute_range)[0]) for series in answer.series[metric])
    return sum(counts, np.zeros(minute_range.minutes))
