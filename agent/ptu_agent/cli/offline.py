"""Helpers for `size` and `plan`, the two commands that work without access to a cloud."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ptu_agent.errors import UserError
from ptu_agent.providers.azure.pricing.catalogue import Catalogue
from ptu_agent.providers.azure.pricing.price_book import AzurePriceBook
from ptu_agent.sizing.problems import CannotSizeError
from ptu_agent.views.text.sizing import obstacle_text
from ptu_collectors.azure.skus import PROVIDER, parse_deployment_type, without_separators
from ptu_domain.market import Market
from ptu_domain.offers import Product


def load_price_book(config_path: Path | None) -> AzurePriceBook:
    """Return the built-in book, with the user's own prices and models if there are any."""
    has_environment_overrides = any(
        name.upper().startswith(("PTU_AGENT_PRICES", "PTU_AGENT_MODELS")) for name in os.environ
    )
    if config_path is None and not has_environment_overrides:
        return AzurePriceBook(Catalogue())
    from ptu_agent.config.loading import load_settings  # pydantic takes longer to import than `size` does to run

    settings = load_settings(config_path)
    return AzurePriceBook(Catalogue(settings.models), settings.prices)


def market_of(book: AzurePriceBook) -> Market:
    return Market({PROVIDER: book}, book.currency)


def parse_product(model: str, model_version: str, deployment_type: str, location: str) -> Product:
    """Return the product that the command's options name."""
    try:
        return Product(
            PROVIDER, parse_deployment_type(deployment_type), without_separators(location), model, model_version
        )
    except ValueError as error:
        raise UserError(f"--deployment-type: {error}.") from error


@contextmanager
def obstacles_as_user_errors() -> Iterator[None]:
    """Turn a `CannotSizeError` into a `UserError` that says why no size can be worked out."""
    try:
        yield
    except CannotSizeError as error:
        raise UserError(obstacle_text(error)) from None
