"""Builds every provider and its price book, for the agent and for the commands that read history."""

from typing import TYPE_CHECKING

from ptu_agent.accounting.inputs import Quotes
from ptu_agent.config.settings import Settings
from ptu_agent.providers.azure.pricing.catalogue import Catalogue
from ptu_agent.providers.azure.pricing.price_book import AzurePriceBook
from ptu_collectors.azure.skus import PROVIDER
from ptu_domain.market import Market

if TYPE_CHECKING:
    from ptu_agent.ingest.provider import Provider


def build_market(settings: Settings, quotes: Quotes) -> Market:
    azure = AzurePriceBook(
        Catalogue(settings.models),
        settings.prices,
        quotes.get(PROVIDER, ()),
        global_crosses_regions=settings.analysis.global_reservations_cross_regions,
    )
    return Market({PROVIDER: azure}, settings.prices.currency)


def open_providers(settings: Settings) -> list["Provider"]:
    # Imported here, because the commands that only read history do not need any cloud's SDK.
    from ptu_agent.providers.azure.provider import AzureProvider, connect

    return [AzureProvider(connect(settings.azure))]
