"""Account-wide totals, as a check on the split by deployment."""

from collections.abc import Callable, Mapping

import numpy as np

from ptu_collectors.azure.metrics import names
from ptu_collectors.azure.metrics.calls import MetricsCaller
from ptu_collectors.azure.metrics.names import Family, Query
from ptu_collectors.azure.metrics.points import MinuteRange, Values, as_counts, decode
from ptu_collectors.azure.metrics.replies import Answer
from ptu_collectors.errors import CollectError
from ptu_domain.resources import Account

_IDLE_SECONDS = 900  # for which an account found idle is not checked again by short reads
_INPUT = Query(tuple(names.INPUT.values()), "total")


class EmptySplits:
    """A split can come back empty although there was traffic."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._idle_until: dict[Account, float] = {}

    def check(self, caller: MetricsCaller, answers: Mapping[Account, Answer]) -> dict[Account, CollectError]:
        """Returns the accounts that show no series and yet cannot be called idle."""
        empty = [account for account, answer in answers.items() if _is_empty(answer)]
        now, window = self._clock(), caller.window
        if window.is_short and all(now < self._idle_until.get(account, 0) for account in empty):
            return {}
        try:
            totals = caller.ask(empty, _INPUT)
        except CollectError as error:
            totals = dict.fromkeys(empty, error)
        doubts = {}
        for account, total in totals.items():
            if doubt := _doubt(total, window):
                doubts[account] = CollectError(doubt)
                self._idle_until.pop(account, None)
            elif window.is_short:
                self._idle_until[account] = now + _IDLE_SECONDS
        return doubts


def read_unsplit(caller: MetricsCaller, account: Account, metric: str) -> Values | None:
    answer = caller.ask_one(account, Query((metric,), "total"))
    return _sum(answer, metric, caller.window) if metric in answer.series else None


def _is_empty(answer: Answer) -> bool:
    splits = [answer.series[name] for name in _INPUT.names if name in answer.series]
    if names.INPUT[Family.MODELS] in answer.errors and not any(splits):
        return False  # the failed metric is reported, which says more
    return bool(splits) and all(each.dimensions[0].lower() in ("", "__empty") for split in splits for each in split)


def _doubt(total: Answer | CollectError, window: MinuteRange) -> str | None:
    if isinstance(total, CollectError):
        return f"it shows no traffic by deployment, and its total is unknown: {total}"
    if total.errors or not total.series:
        return "it shows no traffic by deployment, and no total; try again later"
    if any(_sum(total, name, window).any() for name in total.series):
        return "its traffic came back without deployment names; try again later"
    return None


def _sum(answer: Answer, metric: str, window: MinuteRange) -> Values:
    series = (as_counts(decode(each.data, ("total",), window)[0]) for each in answer.series[metric])
    return sum(series, np.zeros(window.minutes))
