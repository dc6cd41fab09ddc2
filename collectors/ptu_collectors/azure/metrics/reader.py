"""Reading accounts' minutes: by batch where that is allowed, and in halves where a reply is too large."""

import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager
from functools import partial

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ptu_collectors.azure.connection import Azure
from ptu_collectors.azure.metrics import names
from ptu_collectors.azure.metrics.blocks import account_minutes
from ptu_collectors.azure.metrics.calls import Answers, MetricsCaller
from ptu_collectors.azure.metrics.lookup import SeriesLookup
from ptu_collectors.azure.metrics.names import Query
from ptu_collectors.azure.metrics.points import SHORT_MINUTES, Values, as_readings, decode, window_of
from ptu_collectors.azure.metrics.replies import Answer
from ptu_collectors.azure.metrics.sharing import BatchSharing, openai_only
from ptu_collectors.azure.metrics.support import MetricSupport
from ptu_collectors.azure.metrics.unsplit import EmptySplits, read_unsplit
from ptu_collectors.azure.spelling import resource_id
from ptu_collectors.errors import CollectError, Denied, RejectedError, TooLargeError, attempt
from ptu_collectors.minutes import AccountDeployments, AccountFailure, Families, Result
from ptu_domain.minutes import AccountMinutes
from ptu_domain.periods import DAY, HOUR
from ptu_domain.resources import Account

_BATCH_REFUSAL_SECONDS = 3600
_ACCOUNT_THREADS = 8
_ABOUT_SIZE = re.compile(r"serializ|too (large|big|many)|size|exceed", re.IGNORECASE)


class _Job(Struct, frozen=True):
    wanted: AccountDeployments
    start_minute: int
    end_minute: int
    families: Families
    batch: bool

    def only(self, accounts: Sequence[Account]) -> "_Job":
        return replace(self, wanted={account: self.wanted[account] for account in accounts})


class MetricsReader:
    retention_minutes = 93 * DAY - HOUR  # an hour short of Azure's limit, which moves while a backfill runs
    accounts_per_batch = 50

    def __init__(self, azure: Azure) -> None:
        self._azure = azure
        self._support = MetricSupport(azure)
        self._batch_refused_until: dict[str, float] = {}
        self._sharing = BatchSharing(azure.clock)
        self._empty_splits = EmptySplits(azure.clock)

    def read(
        self, wanted: AccountDeployments, start_minute: int, end_minute: int, families: Families, *, batch: bool = True
    ) -> Iterator[Result]:
        """Exactly one result for each account. They share a subscription and a region, and are at most 50.

        `families` holds the family to prefer for each deployment, so that the choice is stable between reads.
        """
        if not wanted:
            return
        job = _Job(wanted, start_minute, end_minute, families, batch)
        subscription_id = next(iter(wanted)).subscription_id
        if batch and self._azure.clock() >= self._batch_refused_until.get(subscription_id, 0):
            results = self._results(job)
            if not any(isinstance(each, AccountFailure) and isinstance(each.error, Denied) for each in results):
                yield from results
                return
            # The batch API wants a role on the whole subscription, while roles on the accounts do for the other.
            self._batch_refused_until[subscription_id] = self._azure.clock() + _BATCH_REFUSAL_SECONDS
        yield from self._read_apart(replace(job, batch=False))

    def read_raw(
        self,
        account: Account,
        metric_names: Sequence[str],
        aggregation: str,
        split: Sequence[str],
        start_minute: int,
        end_minute: int,
        *,
        batch: bool = False,
    ) -> dict[str, dict[tuple[str, ...], Values]]:
        """Series by metric and by the values of `split` as Azure spells them, with NaN where it gave no value.

        `aggregation` is one of "total", "average", "minimum" and "maximum". A metric the account lacks is left out.
        """
        caller = MetricsCaller(self._azure, self._support, window_of(start_minute, end_minute), batch=batch)
        field = aggregation.lower()
        with _reading([account]):
            answer = caller.ask_one(account, Query(tuple(metric_names), field, tuple(split)))
            answer.require(*metric_names)
            if answer.last - answer.first < caller.window.minutes:
                raise TooLargeError("Azure answered for only part of the period")
            return {
                name: {each.dimensions: as_readings(decode(each.data, (field,), caller.window)[0]) for each in series}
                for name, series in answer.series.items()
            }

    def _read_apart(self, job: _Job) -> Iterator[Result]:
        """Side by side, so that an account that hangs does not hold up the rest."""
        if len(job.wanted) == 1:
            yield from self._results(job)
            return
        pool = ThreadPoolExecutor(_ACCOUNT_THREADS, "account-metrics")
        try:
            for done in as_completed(pool.submit(self._results, job.only([account])) for account in job.wanted):
                yield from done.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _results(self, job: _Job) -> list[Result]:
        try:
            with _reading(list(job.wanted)):
                return self._read_or_halve(job)
        except CollectError as error:
            return [AccountFailure(account, error) for account in job.wanted]

    def _read_or_halve(self, job: _Job) -> list[Result]:
        accounts, minutes = list(job.wanted), job.end_minute - job.start_minute
        try:
            return self._read_whole(job)
        except (TooLargeError, RejectedError) as error:
            if not _may_be_about_size(error, minutes) or (minutes == 1 and len(accounts) == 1):
                raise
        if minutes <= SHORT_MINUTES and len(accounts) > 1:
            half = len(accounts) // 2
            return self._read_or_halve(job.only(accounts[:half])) + self._read_or_halve(job.only(accounts[half:]))
        middle = job.start_minute + minutes // 2
        earlier = {each.account: each for each in self._read_or_halve(replace(job, end_minute=middle))}
        return [_joined(earlier[each.account], each) for each in self._read_or_halve(replace(job, start_minute=middle))]

    def _read_whole(self, job: _Job) -> list[Result]:
        window = window_of(job.start_minute, job.end_minute)
        caller = MetricsCaller(self._azure, self._support, window, batch=job.batch)
        queries = names.queries_for(each for deployments in job.wanted.values() for each in deployments)

        def is_mixed_poll() -> bool:
            """Asked anew after the calls, whose rejections are how a difference is first learned."""
            return window.is_short and self._support.differs(job.wanted, queries)

        shared = is_mixed_poll() and self._sharing.is_possible(job.wanted)
        answers = _ask_all(caller, job.wanted, map(openai_only, queries) if shared else queries)
        answers |= self._empty_splits.check(caller, _answered(answers))
        results = [_result(job, caller, account, answer) for account, answer in answers.items()]
        if not shared and is_mixed_poll():
            for result in results:
                self._sharing.observe(result, job.wanted[result.account], answers[result.account])
        return results


def _ask_all(caller: MetricsCaller, accounts: Iterable[Account], queries: Iterable[Query]) -> Answers:
    """An account that fails one query is left out of the rest."""
    answers: Answers = {account: Answer(0, caller.window.minutes) for account in accounts}
    for query in queries:
        answered = _answered(answers)
        for account, answer in caller.ask(list(answered), query).items():
            if isinstance(answer, Answer):
                answered[account].add(answer)
            else:
                answers[account] = answer
    return answers


def _reading(accounts: Sequence[Account]) -> AbstractContextManager[None]:
    first = accounts[0]
    subject = first.name if len(accounts) == 1 else f"{len(accounts)} accounts in {first.location}"
    return attempt(f"read the metrics of {subject}", role="Monitoring Reader", scope=resource_id(first))


def _answered(answers: Answers) -> dict[Account, Answer]:
    return {account: answer for account, answer in answers.items() if isinstance(answer, Answer)}


def _may_be_about_size(error: CollectError, minutes: int) -> bool:
    """How Azure words its size limit is not documented, so any rejection of a long read is worth a smaller one."""
    if not isinstance(error, RejectedError):
        return True
    return "retention" not in error.detail and (minutes > SHORT_MINUTES or bool(_ABOUT_SIZE.search(error.detail)))


def _result(job: _Job, caller: MetricsCaller, account: Account, answer: Answer | CollectError) -> Result:
    try:
        with _reading([account]):
            if isinstance(answer, CollectError):
                raise answer
            lookup = SeriesLookup(answer, caller.window, partial(read_unsplit, caller, account))
            return account_minutes(account, job.wanted[account], lookup, job.families)
    except CollectError as error:
        return AccountFailure(account, error)


def _joined(earlier: Result, later: Result) -> Result:
    if isinstance(earlier, AccountFailure):
        return earlier
    if isinstance(later, AccountFailure):
        return later
    return AccountMinutes(
        account=earlier.account,
        start_minute=earlier.start_minute,
        end_minute=later.end_minute,
        blocks={name: np.hstack([block, later.blocks[name]]) for name, block in earlier.blocks.items()},
        families=earlier.families | later.families,
        complete=earlier.complete and later.complete,
        points=earlier.points + later.points,
        duplicate_series=earlier.duplicate_series + later.duplicate_series,
    )
