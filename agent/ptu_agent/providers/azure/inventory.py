"""Lists subscriptions, their accounts and those accounts' deployments."""

from collections.abc import Iterable, Sequence
from functools import partial

from ptu_agent.history.kinds import DISABLED_SUBSCRIPTIONS, SUBSCRIPTIONS
from ptu_agent.ingest.context import Context, Failures
from ptu_agent.ingest.parallel import ParallelTasks
from ptu_agent.providers.azure.arrivals import Arrivals
from ptu_agent.providers.azure.tenant import NO_SUBSCRIPTION, TenantGuard
from ptu_collectors.azure.connection import Azure
from ptu_collectors.azure.deployments import list_accounts, list_deployments
from ptu_collectors.azure.skus import PROVIDER
from ptu_collectors.azure.subscriptions import Subscription, running_ids
from ptu_collectors.errors import CollectError, NotFound
from ptu_domain.deployment_history import DeploymentHistory
from ptu_domain.resources import Account


class Inventory:
    def __init__(self, context: Context, azure: Azure, tenant: TenantGuard) -> None:
        self._context = context
        self._azure = azure
        self._tenant = tenant
        self._documents = context.history.documents.of(PROVIDER)
        self._arrivals = Arrivals(context.history.deployments)
        self._tasks = ParallelTasks()

    def collect(self) -> Failures:
        """List everything and update history. A listing that fails marks nothing as deleted."""
        context, started_minute = self._context, self._context.now_minute
        failures: dict[str, Exception] = {}
        listed = self._tenant.checked_subscriptions()
        disabled_ids = self._record_disabled([] if isinstance(listed, CollectError) else listed)
        subscription_ids = list(context.settings.azure.subscriptions)
        if not subscription_ids:
            if isinstance(listed, CollectError):
                failures[""], subscription_ids = listed, list(self._documents.get(SUBSCRIPTIONS))
            elif listed:
                subscription_ids = running_ids(listed)
            else:
                failures[""] = CollectError(NO_SUBSCRIPTION)
            # Azure stops listing a subscription when the role on it is revoked. Its deployments still exist, so keep
            # trying it.
            subscription_ids += [
                deployment.facts.account.subscription_id for deployment in _existing_on_azure(context.watched())
            ]
        subscription_ids = [id_ for id_ in dict.fromkeys(subscription_ids) if id_ not in disabled_ids]
        # A disabled subscription is in view: it is known that nothing in it uses a reservation.
        known_empty = dict.fromkeys(disabled_ids, started_minute)
        self._documents.update(
            SUBSCRIPTIONS, lambda stored: {id_: stored.get(id_, 0) for id_ in subscription_ids} | known_empty
        )
        tasks = {id_: partial(self._list_subscription, id_, failures) for id_ in subscription_ids}
        # Wait a little longer than each subscription waits for its accounts, so that a slow account is reported by
        # name.
        failures |= self._tasks.run(tasks, context.max_wait_seconds and context.max_wait_seconds * 1.2)
        self._arrivals.end_round(started_minute)
        self._drop_other_subscriptions(subscription_ids)
        return dict(failures)

    def _record_disabled(self, listed: Sequence[Subscription]) -> list[str]:
        """Stop billing the disabled subscriptions, and return their ids.

        One stays disabled until Azure lists it as running, because Azure drops it from the list once it is deleted.
        """
        stored = self._documents.get(DISABLED_SUBSCRIPTIONS)
        disabled_ids = sorted({*stored, *(subscription.id for subscription in listed)} - set(running_ids(listed)))
        if disabled_ids != stored:
            self._documents.put(DISABLED_SUBSCRIPTIONS, disabled_ids)
        self._context.history.deployments.record_suspension(PROVIDER, disabled_ids, self._context.now_minute)
        return disabled_ids

    def _list_subscription(self, subscription_id: str, failures: dict[str, Exception]) -> None:
        context = self._context
        accounts = list_accounts(self._azure, subscription_id)
        listed_keys = {account.key for account in accounts}
        for account in {
            deployment.facts.account for deployment in _existing_on_azure(context.history.deployments.all())
        }:
            if account.subscription_id == subscription_id and account.key not in listed_keys:
                context.history.deployments.record_listing(account, [], context.now_minute)
        previous_minute = self._documents.get(SUBSCRIPTIONS).get(subscription_id, 0)
        tasks = {
            account: partial(self._list_account, account, tags, previous_minute) for account, tags in accounts.items()
        }
        failed = self._tasks.run(tasks, context.max_wait_seconds)
        failures |= {account.name: error for account, error in failed.items()}
        if not failed:
            self._documents.update(SUBSCRIPTIONS, lambda stored: stored | {subscription_id: context.now_minute})

    def _list_account(self, account: Account, tags: dict[str, str], previous_minute: int) -> None:
        try:
            listed = list_deployments(self._azure, account, tags)
        except NotFound:  # The account was deleted after the accounts were listed.
            listed = []
        self._arrivals.record(account, listed, self._context.now_minute, previous_minute)

    def _drop_other_subscriptions(self, subscription_ids: list[str]) -> None:
        """Mark the deployments of all other subscriptions as deleted, as of when they were last listed.

        Those subscriptions have been removed from the config. If one is added back, the next listing restores its
        deployments' history.
        """
        dropped = {
            deployment.facts.account: deployment.progress.listed_minute
            for deployment in _existing_on_azure(self._context.history.deployments.all())
            if deployment.facts.account.subscription_id not in subscription_ids
        }
        for account, listed_minute in dropped.items():
            self._context.history.deployments.record_listing(account, [], listed_minute)


def _existing_on_azure(deployments: Iterable[DeploymentHistory]) -> list[DeploymentHistory]:
    """Return the Azure deployments that still exist.

    Azure's listings never include another provider's deployments, which must not be marked as deleted for that.
    """
    return [
        deployment for deployment in deployments if deployment.exists and deployment.facts.account.provider == PROVIDER
    ]
