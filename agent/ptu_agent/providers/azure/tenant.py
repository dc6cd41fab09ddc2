"""Keeps two tenants out of one history, where the reservations of one would cover the PTUs of the other."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ptu_agent.errors import UserError
from ptu_agent.history.errors import HistoryError
from ptu_agent.history.kinds import RESERVATIONS, SUBSCRIPTIONS
from ptu_agent.history.store import History, open_history
from ptu_collectors.azure.connection import Azure
from ptu_collectors.azure.skus import PROVIDER
from ptu_collectors.azure.subscriptions import Subscription, possible_tenant_ids, read_subscriptions
from ptu_collectors.errors import CollectError

NO_SUBSCRIPTION = "This identity can read no subscription. Grant it the Reader role on one."


class OtherTenantError(UserError):
    """The sign-in is not for the tenant that the history belongs to."""


def refuse_other_tenant(azure: Azure, data_dir: Path) -> None:
    """Raise OtherTenantError if the history is another tenant's. It is only read, so not even migrated.

    If there is no history, or no telling yet, the agent may start: its jobs check again before they write.
    """
    with suppress(HistoryError, CollectError), open_history(data_dir, writable=False) as history:
        if not _is_own_history(history, _tenant_ids(azure, ()), ()):
            listed = read_subscriptions(azure)
            _is_own_history(history, _tenant_ids(azure, listed), listed)


class TenantGuard:
    """Checks the tenant again and again, because the sign-in can change under a running agent."""

    def __init__(self, azure: Azure, history: History) -> None:
        self._azure = azure
        self._history = history
        self._was_confirmed = False

    def checked_subscriptions(self) -> list[Subscription] | CollectError:
        """Raise unless this sign-in may add to history. Return its subscriptions, or the error from listing them."""
        try:
            listed = read_subscriptions(self._azure)
        except CollectError as error:
            self._confirm((), error)
            return error
        self._confirm(listed, CollectError(NO_SUBSCRIPTION))
        return listed

    def _confirm(self, listed: Sequence[Subscription], if_unknown: CollectError) -> None:
        tenant_ids = _tenant_ids(self._azure, listed)
        if _is_own_history(self._history, tenant_ids, listed):
            self._was_confirmed = True
            if len(tenant_ids) == 1:
                self._history.tenants.put(PROVIDER, *tenant_ids)
        elif not self._was_confirmed:
            raise if_unknown


def _tenant_ids(azure: Azure, listed: Sequence[Subscription]) -> frozenset[str]:
    """Return the tenants that the sign-in may be for, or none if nothing says."""
    return frozenset([tenant_id]) if (tenant_id := azure.tenant_id()) else possible_tenant_ids(listed)


def _is_own_history(history: History, tenant_ids: frozenset[str], listed: Sequence[Subscription]) -> bool:
    """Return True if the history suits this sign-in, and False if there is no telling. Otherwise raise."""
    documents, recorded = history.documents.of(PROVIDER), history.tenants.get(PROVIDER)
    accounts = (deployment.facts.account for deployment in history.deployments.all())
    known_ids = {account.subscription_id for account in accounts if account.provider == PROVIDER}
    known_ids |= {id_ for id_, listed_minute in documents.get(SUBSCRIPTIONS).items() if listed_minute}
    if not known_ids and not (recorded and documents.get(RESERVATIONS).revisions):
        return True
    signed_in = f"tenant {' or '.join(sorted(tenant_ids))}" if tenant_ids else "a tenant"
    new_folder = "To watch another tenant, give the agent another `data_dir`."
    if recorded and tenant_ids:
        if recorded in tenant_ids:
            return True
        raise OtherTenantError(
            f"The history in {history.path} belongs to tenant {recorded}, but the agent is signed in to {signed_in}. "
            f"Sign in to the history's tenant, with `az login --tenant` or AZURE_TENANT_ID. {new_folder}"
        )
    if listed and known_ids and known_ids.isdisjoint(subscription.id for subscription in listed):
        raise OtherTenantError(
            f"The history in {history.path} belongs to the tenant of subscription {min(known_ids)}, but the agent is "
            f"signed in to {signed_in}, where it sees none of the history's subscriptions. Sign in to the history's "
            f"tenant, with the Reader role on one of them. {new_folder}"
        )
    return bool(listed)
