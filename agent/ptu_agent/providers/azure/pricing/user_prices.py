"""Choosing among the prices that the user states."""

from ptu_agent.config.prices import PriceOverrides, TokenOverride
from ptu_agent.errors import UserError
from ptu_agent.providers.azure.pricing.builtin import built_in_prices
from ptu_agent.providers.azure.pricing.catalogue import Catalogue
from ptu_domain.offers import DeploymentType, Term
from ptu_domain.periods import FOREVER
from ptu_domain.prices import PriceSource, PtuPrice, Tier, TokenPrice, first_minute
from ptu_domain.tokens import ByCategory


class UserPrices:
    """Of the entries that apply, the most specific wins, and of those the latest."""

    def __init__(self, overrides: PriceOverrides, catalogue: Catalogue) -> None:
        self._tokens = [(entry, _completed(entry, catalogue)) for entry in overrides.tokens]
        self._tokens.sort(key=lambda pair: _rank(pair[0]), reverse=True)
        self._ptus = sorted(overrides.ptus, key=lambda p: (bool(p.location), first_minute(p.since)), reverse=True)
        dates = [entry.since for entry in overrides.tokens] + [entry.since for entry in overrides.ptus]
        self.change_minutes = {first_minute(since) for since in dates if since}

    def tokens(self, model: str, version: str, kind: DeploymentType, at_minute: int, tier: Tier) -> TokenPrice | None:
        for entry, price in self._tokens:
            applies = entry.version in {"", version} and entry.deployment_type in {"", kind} and entry.tier == tier
            if entry.model == model and applies and first_minute(entry.since) <= at_minute:
                return price
        return None

    def ptu(self, kind: DeploymentType, location: str, term: Term, at_minute: int) -> PtuPrice | None:
        for entry in self._ptus:
            applies = entry.deployment_type == kind and entry.location in {"", location}
            if applies and first_minute(entry.since) <= at_minute and (amount := entry.amount(term)):
                return PtuPrice(amount, PriceSource("config", entry.since))
        return None


def _rank(entry: TokenOverride) -> tuple[bool, bool, int]:
    return bool(entry.version), bool(entry.deployment_type), first_minute(entry.since)


def _completed(entry: TokenOverride, catalogue: Catalogue) -> TokenPrice:
    """A cache price that is left out keeps the proportion to input that it has at list."""
    model = catalogue.find(entry.model)
    version = model.priced_version(str(entry.version)) if model else ""
    listed = built_in_prices().global_tokens(entry.model, version, entry.tier, FOREVER)
    read, write, source = entry.cached_input, entry.cache_write, PriceSource("config", entry.since)
    if write is None and model and not model.charges_cache_writes:
        write = entry.input
    if listed and None in {read, write}:
        read = entry.input * listed.cache_read / listed.plain_input if read is None else read
        write = entry.input * listed.cache_write / listed.plain_input if write is None else write
        source = source.noting("cache prices not given follow your input price, as they do at list")
    if read is None or write is None:
        missing = " and ".join(key for key, value in (("cached_input", read), ("cache_write", write)) if value is None)
        raise UserError(
            f"prices.tokens: {entry.model} has no built-in price to complete yours from."
            f"{'' if model else catalogue.suggestion(entry.model)} Add {missing}; "
            "where there is no separate charge, repeat the input price."
        )
    return TokenPrice(ByCategory(entry.input, read, write, entry.output), source)
