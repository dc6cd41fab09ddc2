"""Lists soft-deleted accounts, whose provisioned deployments are billed until they are purged."""

from ptu_collectors.azure.accounts import parse_account, subscription_items
from ptu_collectors.azure.connection import Azure
from ptu_collectors.azure.spelling import parse_optional_time
from ptu_collectors.errors import attempt
from ptu_domain.resources import DeletedAccount


def list_deleted_accounts(azure: Azure, subscription_id: str) -> list[DeletedAccount]:
    action = f"list the deleted accounts of subscription {subscription_id}"
    with attempt(action, scope=f"/subscriptions/{subscription_id}"):
        return [
            DeletedAccount(
                account=account,
                deleted_at=parse_optional_time(item.properties.deletion_date) if item.properties else None,
                purges_at=parse_optional_time(item.properties.scheduled_purge_date) if item.properties else None,
            )
            for item in subscription_items(azure.cognitive_services(subscription_id).deleted_accounts.list())
            if (account := parse_account(subscription_id, item))
        ]
