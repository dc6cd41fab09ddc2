"""The az commands that give the identity what it lacks."""

import json
import shlex

from ptu_agent.check.findings import Fix
from ptu_agent.check.names import Names
from ptu_collectors.errors import UNREGISTERED_CODES, CollectError, Denied
from ptu_collectors.facts import Account


class Fixes:
    def __init__(self, object_id: str | None, names: Names) -> None:
        self._assignee = names.private("identity", object_id) if object_id else "OBJECT_ID"
        self._names = names

    def reader(self, subscription_id: str | None) -> Fix:
        named = self._names.subscription(subscription_id) if subscription_id else "SUBSCRIPTION_ID"
        command = self._grant("Reader", f"/subscriptions/{named}")
        return Fix("To read the accounts, deployments, quota and metrics of a subscription", (command,))

    def account_reader(self, account: Account, role: str) -> Fix:
        names = self._names
        scope = (
            f"/subscriptions/{names.subscription(account.subscription_id)}"
            f"/resourceGroups/{names.private('group', account.resource_group)}"
            f"/providers/Microsoft.CognitiveServices/accounts/{names.account(account)}"
        )
        return Fix("To read an account", (self._grant(role, scope),))

    def for_metrics(self, account: Account, error: CollectError, *, batch: bool) -> list[Fix]:
        """The batch API answers 401 for want of a role on the whole subscription, and 403 for want of the provider."""
        subscription = self._names.subscription(account.subscription_id)
        if error.code in UNREGISTERED_CODES or (batch and error.status == 403 and "authoriz" not in error.code.lower()):
            command = [
                "az",
                "provider",
                "register",
                "--namespace",
                "Microsoft.Insights",
                "--subscription",
                subscription,
            ]
            return [Fix("To register Azure Monitor in a subscription", (shlex.join(command),))]
        if not isinstance(error, Denied):
            return []
        if not batch:
            return [self.account_reader(account, "Monitoring Reader")]
        grant = self._grant("Monitoring Reader", f"/subscriptions/{subscription}")
        return [Fix("To read the metrics of a subscription by batch", (grant,))]

    def reservations(self) -> Fix:
        purpose = "To read reservations, granted by a User Access Administrator of the whole tenant"
        return Fix(purpose, (self._grant("Reservations Reader", "/providers/Microsoft.Capacity"),))

    def management_group(self, group: str) -> Fix:
        scope = f"/providers/Microsoft.Management/managementGroups/{self._names.private('management-group', group)}"
        return Fix("To see which subscriptions a reservation covers", (self._grant("Management Group Reader", scope),))

    def workspace(self, workspace_id: str) -> Fix:
        """Queries name a workspace by a GUID, while a role needs its resource id."""
        literal = json.dumps(self._names.private("workspace", workspace_id)).replace("`", r"\`")
        find = ["az", "monitor", "log-analytics", "workspace", "list", "--query", f"[?customerId==`{literal}`].id"]
        commands = shlex.join([*find, "--output", "tsv"]), self._grant("Log Analytics Reader", "WORKSPACE_RESOURCE_ID")
        return Fix("To read the usage log: the first command prints WORKSPACE_RESOURCE_ID", commands)

    def _grant(self, role: str, scope: str) -> str:
        options = ["--assignee-object-id", self._assignee, "--role", role, "--scope", scope]
        return shlex.join(["az", "role", "assignment", "create", *options])
