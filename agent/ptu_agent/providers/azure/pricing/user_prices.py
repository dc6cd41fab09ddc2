"""Looks up the prices that the user gives in the config."""

from ptu_agent.config.prices import PriceOverrides, TokenOverride
from ptu_agent.errors import UserError
from ptu_agent.providers.azure.pricing.builtin import built_in_prices
from ptu_agent.providers.azure.pricing.catalogue import Catalogue
from ptu_domain.offers import DeploymentType, Term
from ptu_domain.periods import FOREVER
from ptu_domain.prices import PriceSource, PtuPrice, Tier, TokenPrice, first_minute
from ptu_domain.tokens import ByCategory


class UserPrices:
    """The user's prices. If several entries apply, the most specific one wins, and then the latest."""

    def __init__(self, overrides: PriceOverrides, catalogue: Catalogue) -> None:
        self._tokens = [(entry, _with_cache_prices(entry, catalogue)) for entry in overrides.tokens]
        self._tokens.sort(key=lambda pair: _precedence(pair[0]), reverse=True)
        self._ptus = sorted(
            overrides.ptus, key=lambda entry: (bool(entry.location), first_minute(entry.since)), reverse=True
        )

    def tokens(
        self, model: str, version: str, deployment_type: DeploymentType, at_minute: int, tier: Tier
    ) -> TokenPrice | None:
        for entry, price in self._tokens:
            applies = (
                entry.version in {"", version} and entry.deployment_type in {"", deployment_type} and entry.tier == tier
            )
            if entry.model == model and applies and first_minute(entry.since) <= at_minute:
                return price
        return None

    def ptu(self, deployment_type: DeploymentType, location: str, term: Term, at_minute: int) -> PtuPrice | None:
        for entry in self._ptus:
            applies = entry.deployment_type == deployment_type and entry.location in {"", location}
            if applies and first_minute(entry.since) <= at_minute and (amount := entry.amount(term)):
                return PtuPrice(amount, PriceSource("config", entry.since))
        return None


def _precedence(entry: TokenOverride) -> tuple[bool, bool, int]:
    return bool(entry.version), bool(entry.deployment_type), first_minute(entry.since)


def _with_cache_prices(entry: TokenOverride, catalogue: Catalogue) -> TokenPrice:
    """Return the entry's price, with any missing cache prices filled in.

    A missing cache price gets the same ratio to the input price as it has in the built-in list prices.
    """
    model = catalogue.find(entry.model)
    version = model.priced_version(str(entry.version)) if model else ""
    built_in = built_in_prices().global_tokens(entry.model, version, entry.tier, FOREVER)
    read, write, source = entry.cached_input, entry.cache_write, PriceSource("config", entry.since)
    if write is None and model and not model.charges_cache_writes:
        write = entry.input
    if built_in and None in {read, write}:
        read = entry.input * built_in.cache_read / built_in.plain_input if read is None else read
        write = entry.input * built_in.cache_write / built_in.plain_input if write is None else write
        source = source.with_note("cache prices not given follow your input price, as they do at list")
    if read is None or write is None:
        missing = " and ".join(key for key, value in (("cached_input", read), ("cache_write", write)) if value is None)
        raise UserError(
            f"prices.tokens: {entry.model} has no built-in price to complete yours from."
            f"{'' if model else catalogue.suggestion(entry.model)} Add {missing}; "
            "where there is no separate charge, repeat the input price."
        )
    return TokenPrice(ByCategory(entry.input, read, write, entry.output), source)
