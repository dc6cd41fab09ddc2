"""Lists subscriptions, their accounts and those accounts' deployments."""

from collections.abc import Iterable
from functools import partial

from ptu_agent.history.kinds import SUBSCRIPTIONS
from ptu_agent.ingest.context import Context, Failures
from ptu_agent.ingest.parallel import ParallelTasks
from ptu_collectors.azure.connection import Azure
from ptu_collectors.azure.deployments import list_accounts, list_deployments
from ptu_collectors.azure.skus import PROVIDER
from ptu_collectors.azure.subscriptions import list_subscriptions
from ptu_collectors.errors import CollectError, NotFound
from ptu_domain.deployment_history import DeploymentHistory
from ptu_domain.resources import Account


class Inventory:
    def __init__(self, context: Context, azure: Azure) -> None:
        self._context = context
        self._azure = azure
        self._documents = context.history.documents.of(PROVIDER)
        self._tasks = ParallelTasks()

    def collect(self) -> Failures:
        """Only a listing that succeeds deletes anything."""
        context = self._context
        failures: dict[str, Exception] = {}
        try:
            subscription_ids = list(context.settings.azure.subscriptions or list_subscriptions(self._azure))
        except CollectError as error:
            failures[""] = error
            subscription_ids = list(self._documents.get(SUBSCRIPTIONS))
        if not subscription_ids and not failures:
            failures[""] = CollectError("This identity can read no subscription. Grant it the Reader role on one.")
        if not context.settings.azure.subscriptions:
            # A revoked role takes a subscription off the list, and deletes nothing in it.
            held = [record.facts.account.subscription_id for record in _existing(context.watched())]
            subscription_ids = list(dict.fromkeys(subscription_ids + held))
        self._documents.update(SUBSCRIPTIONS, lambda last: {id_: last.get(id_, 0) for id_ in subscription_ids})
        tasks = {id_: partial(self._list_subscription, id_, failures) for id_ in subscription_ids}
        failures |= self._tasks.run(tasks, context.max_wait_seconds and context.max_wait_seconds * 1.2)
        self._drop_all_but(subscription_ids)
        return dict(failures)

    def _list_subscription(self, subscription_id: str, failures: dict[str, Exception]) -> None:
        context = self._context
        accounts = list_accounts(self._azure, subscription_id)
        names = {account.key for account in accounts}
        for account in {record.facts.account for record in _existing(context.history.deployments.all())}:
            if account.subscription_id == subscription_id and account.key not in names:
                context.history.deployments.record_listing(account, [], context.now_minute)
        tasks = {account: partial(self._list_account, account, tags) for account, tags in accounts.items()}
        failed = self._tasks.run(tasks, context.max_wait_seconds)
        failures |= {account.name: error for account, error in failed.items()}
        if not failed:
            self._documents.update(SUBSCRIPTIONS, lambda last: last | {subscription_id: context.now_minute})

    def _list_account(self, account: Account, tags: dict[str, str]) -> None:
        try:
            listed = list_deployments(self._azure, account, tags)
        except NotFound:  # deleted since the accounts were listed
            listed = []
        self._context.history.deployments.record_listing(account, listed, self._context.now_minute)

    def _drop_all_but(self, subscription_ids: list[str]) -> None:
        """Stop carrying what the config has left out. Should it return, its record heals."""
        dropped = {
            record.facts.account: record.progress.listed_minute
            for record in _existing(self._context.history.deployments.all())
            if record.facts.account.subscription_id not in subscription_ids
        }
        for account, listed_minute in dropped.items():
            self._context.history.deployments.record_listing(account, [], listed_minute)


def _existing(records: Iterable[DeploymentHistory]) -> list[DeploymentHistory]:
    """Another provider's deployments are absent from Azure's listings, and must not be taken for deleted."""
    return [record for record in records if record.exists and record.facts.account.provider == PROVIDER]
