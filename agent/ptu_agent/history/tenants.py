"""Stores which of each provider's tenants the history belongs to."""

from ptu_agent.history.database import Database
from ptu_agent.history.schema import insert


class TenantStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, provider: str) -> str | None:
        rows = self._database.query("SELECT tenant_id FROM tenants WHERE provider = ?", (provider,))
        return str(rows[0][0]) if rows else None

    def put(self, provider: str, tenant_id: str) -> None:
        if self.get(provider) != tenant_id:
            with self._database.transaction() as connection:
                insert(connection, "tenants", (provider, tenant_id))
