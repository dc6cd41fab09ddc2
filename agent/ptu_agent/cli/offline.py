"""Prices for the commands that work without Azure."""

import os
from pathlib import Path

from ptu_agent.providers.azure.pricing.catalogue import Catalogue
from ptu_agent.providers.azure.pricing.price_book import AzurePriceBook


def load_price_book(config_path: Path | None) -> AzurePriceBook:
    """The built-in book, with the user's own prices and models if there are any."""
    overridden = any(name.upper().startswith(("PTU_AGENT_PRICES", "PTU_AGENT_MODELS")) for name in os.environ)
    if config_path is None and not overridden:
        return AzurePriceBook(Catalogue())

    from ptu_agent.config.loading import load_settings  # pydantic takes longer to import than `size` does to run

    settings = load_settings(config_path)
    return AzurePriceBook(Catalogue(settings.models), settings.prices)
