"""Letting accounts that define different metrics share one batch.

Some accounts define only the OpenAI family, and asking them for the other fails the call. That family alone will do
for the whole batch while a recent read of both has shown that it leaves nothing out.
"""

from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from ptu_collectors.azure.metrics import names
from ptu_collectors.azure.metrics.blocks import account_minutes
from ptu_collectors.azure.metrics.lookup import SeriesLookup
from ptu_collectors.azure.metrics.names import Query
from ptu_collectors.azure.metrics.points import window_of
from ptu_collectors.azure.metrics.replies import Answer
from ptu_collectors.errors import CollectError
from ptu_collectors.minutes import Result
from ptu_domain.minutes import AccountMinutes
from ptu_domain.resources import Account, Deployment

_TRUST_SECONDS = 900  # less than polls look back, so the next read of both mends anything missed meanwhile


class BatchSharing:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._trusted_until: dict[Account, float] = {}

    def is_possible(self, wanted: Mapping[Account, Sequence[Deployment]]) -> bool:
        now = self._clock()
        return all(now < self._trusted_until.get(account, 0) and _all_openai(wanted[account]) for account in wanted)

    def observe(self, result: Result, deployments: Sequence[Deployment], answer: Answer | CollectError) -> None:
        """Compare a read of both families with what the OpenAI family alone would have given."""
        if not (isinstance(result, AccountMinutes) and isinstance(answer, Answer)):
            return
        if _all_openai(deployments) and not answer.errors and _openai_shows_all(result, deployments, answer):
            self._trusted_until[result.account] = self._clock() + _TRUST_SECONDS
        else:
            self._trusted_until.pop(result.account, None)


def openai_only(query: Query) -> Query:
    return replace(query, names=tuple(name for name in query.names if name in names.OPENAI_FAMILY))


def _all_openai(deployments: Sequence[Deployment]) -> bool:
    return all(names.publisher(deployment) == "openai" for deployment in deployments)


def _openai_shows_all(result: AccountMinutes, deployments: Sequence[Deployment], answer: Answer) -> bool:
    narrowed = replace(answer, series={name: answer.series[name] for name in names.OPENAI_FAMILY & set(answer.series)})
    lookup = SeriesLookup(narrowed, window_of(result.start_minute, result.end_minute), lambda _: None)
    try:
        alone = account_minutes(result.account, deployments, lookup, {}).blocks
    except CollectError:
        return False
    return all(
        ((block > 0).any(axis=1) <= (alone[name] > 0).any(axis=1)).all() for name, block in result.blocks.items()
    )
