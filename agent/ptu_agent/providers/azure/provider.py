"""Azure, as the running agent sees it."""

from azure.core.credentials import TokenCredential

from ptu_agent.config.azure import AzureSettings
from ptu_agent.ingest.context import Context, Job
from ptu_agent.providers.azure.inventory import Inventory
from ptu_agent.providers.azure.listings import Listings
from ptu_collectors.azure.connection import Azure, default_credential
from ptu_collectors.azure.metrics.reader import MetricsReader
from ptu_collectors.azure.skus import PROVIDER


class AzureProvider:
    name = PROVIDER

    def __init__(self, azure: Azure) -> None:
        self._azure = azure
        self.minutes = MetricsReader(azure)
        self.sign_in = azure.sign_in
        self.call_counts = azure.call_counts
        self.close = azure.close

    def jobs(self, context: Context) -> dict[str, Job]:
        polling, listings = context.settings.polling, Listings(context, self._azure)
        tick = polling.deployments.seconds
        jobs = {
            "deployments": Job(Inventory(context, self._azure).collect, tick),
            "reservations": Job(listings.reservations, min(tick, polling.reservations.seconds)),
            "prices": Job(listings.prices, min(tick, polling.prices.seconds)),
            "quota": Job(listings.quota, min(tick, polling.quota.seconds)),
            "capacity": Job(listings.capacity, tick),
            "retirements": Job(listings.retirements, tick),
            "deleted_accounts": Job(listings.deleted_accounts, min(tick, polling.quota.seconds)),
        }
        if context.settings.azure.workspace_id:
            jobs["usage_log"] = Job(listings.usage_log, tick)
        return jobs


def connect(settings: AzureSettings, credential: TokenCredential | None = None) -> Azure:
    """Without a credential, sign in as the Azure SDK does by default."""
    endpoints = settings.resolved_endpoints()
    return Azure(credential or default_credential(endpoints), endpoints, timeout_seconds=settings.timeout.seconds)
