"""Prices for the commands that work without Azure."""

import os
from pathlib import Path

from ptu_agent.pricing.book import PriceBook
from ptu_agent.pricing.catalogue import Catalogue


def load_price_book(config_path: Path | None) -> PriceBook:
    """The built-in book, with the user's own prices and models if there are any."""
    overridden = any(name.upper().startswith(("PTU_AGENT_PRICES", "PTU_AGENT_MODELS")) for name in os.environ)
    if config_path is None and not overridden:
        return PriceBook(Catalogue())

    from ptu_agent.config.loading import load_settings  # pydantic takes longer to import than `size` does to run

    settings = load_settings(config_path)
    return PriceBook(Catalogue(settings.models), settings.prices)
