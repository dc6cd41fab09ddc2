"""Asks Azure all that a check needs. It judges nothing."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from ptu_agent.config.settings import Settings
from ptu_agent.providers.azure.check import sampling
from ptu_agent.providers.azure.check.observations import (
    BatchTarget,
    Observations,
    PollTrial,
    SampledAccount,
    answered,
    every,
)
from ptu_agent.providers.azure.check.parallel import ask_in_parallel, outcome_of
from ptu_collectors.azure.connection import Azure
from ptu_collectors.azure.deployments import list_accounts, list_deployments
from ptu_collectors.azure.metrics import names
from ptu_collectors.azure.metrics.names import Family
from ptu_collectors.azure.metrics.reader import MetricsReader
from ptu_collectors.azure.prices import list_retail_rows
from ptu_collectors.azure.quota import list_quota
from ptu_collectors.azure.reservations import list_reservations
from ptu_collectors.azure.subscriptions import list_subscriptions
from ptu_collectors.azure.usage_log import read_usage
from ptu_collectors.errors import CollectError, NotSignedIn, RejectedError, TooLargeError
from ptu_collectors.minutes import AccountDeployments, AccountFailure
from ptu_domain.periods import Period, to_datetime
from ptu_domain.resources import Account, Deployment, LoggedUsage

_PLACES = 40
_ACCOUNTS_PER_PLACE = 10
_POLL_MINUTES = 15

logger = logging.getLogger(__name__)


def survey(azure: Azure, settings: Settings) -> Observations:
    object_id = azure.object_id()
    subscriptions = list(settings.azure.subscriptions) or outcome_of(partial(list_subscriptions, azure))
    if isinstance(subscriptions, NotSignedIn):
        raise subscriptions
    logger.info("Listing deployments.")
    reservations = ask_in_parallel(list_reservations, [azure])
    accounts = ask_in_parallel(
        partial(list_accounts, azure), subscriptions if isinstance(subscriptions, list) else []
    )()
    tags = {account: found[account] for found in answered(accounts).values() for account in found}
    deployments = ask_in_parallel(lambda account: list_deployments(azure, account, tags[account]), sorted(tags))()

    logger.info("Trying metrics, prices and quota.")
    now_minute, reader = int(azure.clock() // 60), MetricsReader(azure)
    settled_minute = now_minute - settings.polling.settle.minutes
    watched = _by_account([each for each in every(deployments) if settings.watches(each)])
    places = _places(watched)
    periods = sampling.choose_samples(watched, answered(deployments), settled_minute)
    polls = ask_in_parallel(lambda place: _poll(reader, places[place], settled_minute), places)
    samples = ask_in_parallel(lambda each: sampling.sample(azure, reader, watched[each], periods[each]), periods)
    prices = ask_in_parallel(partial(list_retail_rows, azure), sorted({account.location for account in watched}))
    location_of = dict(places.keys())  # one for each subscription
    quota = ask_in_parallel(lambda place: list_quota(azure, *place), location_of.items())
    usage_periods = set(periods.values()) or {Period(settled_minute - _POLL_MINUTES, settled_minute)}
    workspace_id = settings.azure.workspace_id or ""
    usage = ask_in_parallel(partial(_usage, azure, workspace_id), sorted(usage_periods) if workspace_id else [])
    # A sample that was refused for its size still shows that the account answers.
    answering = {
        a: periods[a] for a, got in samples().items() if isinstance(got, SampledAccount | RejectedError | TooLargeError)
    }
    return Observations(
        now_minute=now_minute,
        object_id=object_id,
        subscriptions=subscriptions,
        accounts=accounts,
        deployments=deployments,
        samples=samples(),
        size_trials=sampling.try_sizes(reader, answering, answered(deployments)),
        polls=answered(polls()),
        reservations=reservations()[azure],
        prices=prices(),
        quota=quota(),
        usage=usage(),
    )


def _by_account(deployments: Sequence[Deployment]) -> AccountDeployments:
    """The accounts with the largest provisioned deployments come first."""
    grouped = defaultdict(list)
    for deployment in sorted(deployments, key=lambda each: -(each.units or 0)):
        grouped[deployment.account].append(deployment)
    return dict(grouped)


def _places(watched: AccountDeployments) -> dict[BatchTarget, AccountDeployments]:
    """Roles are mostly granted by subscription, so each has one place tried before any has a second."""
    grouped: dict[BatchTarget, list[Account]] = defaultdict(list)
    for account in watched:
        grouped[account.subscription_id, account.location].append(account)
    return {
        place: {account: watched[account] for account in grouped[place][:_ACCOUNTS_PER_PLACE]}
        for place in sampling.spread(grouped, lambda place: place[0])[:_PLACES]
    }


def _poll(reader: MetricsReader, wanted: AccountDeployments, end_minute: int) -> PollTrial:
    """As the agent does it: by batch, and then apart for the accounts that this left unread."""
    start_minute = end_minute - _POLL_MINUTES

    def read(accounts: AccountDeployments, *, batch: bool) -> dict[Account, CollectError | None]:
        results = reader.read(accounts, start_minute, end_minute, {}, batch=batch)
        return {each.account: each.error if isinstance(each, AccountFailure) else None for each in results}

    # The reader falls back from a refused batch without a word, so the refusal is asked for by itself.
    question = next(iter(wanted)), [names.INPUT[Family.OPENAI]], "total", (), start_minute, end_minute
    probe = outcome_of(partial(reader.read_raw, *question, batch=True))
    if isinstance(probe, CollectError):
        return PollTrial(probe, read(wanted, batch=False))
    errors = read(wanted, batch=True)
    return PollTrial(None, errors | read({each: wanted[each] for each in wanted if errors[each]}, batch=False))


def _usage(azure: Azure, workspace_id: str, period: Period) -> list[LoggedUsage]:
    return read_usage(azure, workspace_id, to_datetime(period.start), to_datetime(period.end))
