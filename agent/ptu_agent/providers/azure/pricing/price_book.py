"""What tokens and PTUs cost at a given minute: the user's own price, else Azure's quote, else the built-in one."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cache

from ptu_agent.config.prices import PriceOverrides
from ptu_agent.providers.azure.offers import azure_offers
from ptu_agent.providers.azure.pricing.builtin import built_in_prices, in_public_cloud
from ptu_agent.providers.azure.pricing.catalogue import Catalogue
from ptu_agent.providers.azure.pricing.quotes import ptu_subject, token_subject
from ptu_agent.providers.azure.pricing.user_prices import UserPrices
from ptu_domain.models import Model
from ptu_domain.offers import TYPE_NAMES, DeploymentType, Offer, Term
from ptu_domain.periods import to_datetime
from ptu_domain.prices import PriceSource, PtuPrice, Quote, Tier, TokenPrice, scaled
from ptu_domain.tokens import ByCategory

_US_LOCATION = "eastus2"
_NO_OVERRIDES = PriceOverrides()


class AzurePriceBook:
    """Every answer is in `currency`, and None means unpriced. An empty `location` stands for the US."""

    def __init__(
        self,
        catalogue: Catalogue,
        overrides: PriceOverrides = _NO_OVERRIDES,
        quotes: Sequence[Quote] = (),
        *,
        global_crosses_regions: bool = True,
    ) -> None:
        self.catalogue = catalogue
        self.currency = overrides.currency
        self._offers = azure_offers(global_crosses_regions=global_crosses_regions)
        self._overrides = overrides
        self._own = UserPrices(overrides, catalogue)
        self._built_in = built_in_prices()
        self._quotes: dict[str, list[Quote]] = {}  # by subject, newest first
        for quote in sorted(quotes, key=lambda quote: (quote.effective_minute, quote.location), reverse=True):
            self._quotes.setdefault(quote.subject, []).append(quote)
        quoted = {quote.effective_minute for quote in quotes}
        self.change_minutes = tuple(sorted(self._own.change_minutes | self._built_in.change_minutes | quoted))
        self._tokens = cache(self._look_up_tokens)
        self._ptu = cache(self._look_up_ptu)

    def model(self, name: str) -> Model | None:
        return self.catalogue.find(name)

    def offer(self, deployment_type: DeploymentType, model: str) -> Offer:
        return self._offers[deployment_type]

    def tokens(
        self,
        model: str,
        version: str,
        deployment_type: DeploymentType,
        location: str,
        at_minute: int,
        tier: Tier = Tier.STANDARD,
    ) -> TokenPrice | None:
        """The pay-as-you-go price. An image model's list price does not apply to totals that mix text and images."""
        price = self._tokens(model, version, deployment_type, location, self._last_change(at_minute), tier)
        known = self.catalogue.find(model)
        return None if price and known and known.image_weights and price.source.origin != "config" else price

    def image_tokens(
        self, model: str, deployment_type: DeploymentType, location: str, at_minute: int
    ) -> TokenPrice | None:
        """An image model's price for text input and image output."""
        return self._tokens(model, "", deployment_type, location, self._last_change(at_minute), Tier.STANDARD)

    def ptu(
        self, deployment_type: DeploymentType, location: str, term: Term, at_minute: int, model: str = ""
    ) -> PtuPrice | None:
        """A PTU costs the same for every model."""
        return self._ptu(deployment_type, location, term, self._last_change(at_minute))

    def _last_change(self, at_minute: int) -> int:
        """The minutes between two changes share an answer, and so a place in the cache."""
        position = bisect_right(self.change_minutes, at_minute)
        return self.change_minutes[position - 1] if position else 0

    def _look_up_tokens(
        self, name: str, version: str, kind: DeploymentType, location: str, at_minute: int, tier: Tier
    ) -> TokenPrice | None:
        name, model = name.strip().lower(), self.catalogue.find(name)
        priced_version = model.priced_version(version) if model else ""
        for meter in self._meters(name, priced_version, kind, location or _US_LOCATION, tier):
            note = "" if meter is kind else f"{TYPE_NAMES[meter]} price, for want of a {TYPE_NAMES[kind]} one"
            if own := self._own.tokens(name, version or priced_version, meter, at_minute, tier):
                return TokenPrice(own.per_million, own.source.noting(note))
            if quote := self._quote(token_subject(name, priced_version, meter, tier), meter, location, at_minute):
                if not quote.amounts:
                    return None
                price: TokenPrice | None = TokenPrice(ByCategory(*quote.amounts), _source(quote))
            else:
                price = self._built_in.tokens(name, priced_version, meter, location or _US_LOCATION, at_minute, tier)
            if price:
                source = price.source.noting(note).noting(_place_note(meter, location))
                source = source.noting(f"version {priced_version}" if priced_version and not version else "")
                terms = self._on_own_terms(source, self._overrides.token_discount)
                return TokenPrice(scaled(price.per_million, terms[0]), terms[1]) if terms else None
        return None

    def _meters(self, name: str, version: str, kind: DeploymentType, location: str, tier: Tier) -> list[DeploymentType]:
        """Most models have no Regional Standard meter. The nearest type that can be bought then stands in."""
        placed = location in self._built_in.locations
        if kind is DeploymentType.REGIONAL and placed and not self._built_in.has_regional_meter(name, version, tier):
            return [kind, DeploymentType.DATA_ZONE, DeploymentType.GLOBAL]
        return [kind]

    def _look_up_ptu(self, kind: DeploymentType, location: str, term: Term, at_minute: int) -> PtuPrice | None:
        if own := self._own.ptu(kind, location, term, at_minute):
            return own
        if quote := self._quote(ptu_subject(kind, term), kind, location, at_minute):
            price = PtuPrice(quote.amounts[0], _source(quote)) if quote.amounts else None
        else:
            price = self._built_in.ptu(kind, location or _US_LOCATION, term, at_minute)
        if price is None:
            return None
        terms = self._on_own_terms(price.source.noting(_place_note(kind, location)), self._overrides.ptu_discount)
        return PtuPrice(price.amount * terms[0], terms[1]) if terms else None

    def _quote(self, subject: str, kind: DeploymentType, location: str, at_minute: int) -> Quote | None:
        location = location or _US_LOCATION
        begun = [quote for quote in self._quotes.get(subject, ()) if quote.effective_minute <= at_minute]
        usable = [quote for quote in begun if quote.location == location]
        if not usable and kind is DeploymentType.GLOBAL and in_public_cloud(location):
            # Some regions have no Global row of their own, and the price is the same in all.
            usable = [quote for quote in begun if quote.amounts and in_public_cloud(quote.location)]
        return usable[0] if usable else None

    def _on_own_terms(self, source: PriceSource, discount: float) -> tuple[float, PriceSource] | None:
        """The factor from a list price to what the user pays, and the source that says so."""
        if discount:
            source = source.noting(f"less your {discount * 100:g}% discount")
        if self.currency == "USD":
            return 1 - discount, source
        if rate := self._overrides.usd_rate:
            return (1 - discount) * rate, source.noting(f"at {rate:g} {self.currency} to the US dollar")
        return None


def _source(quote: Quote) -> PriceSource:
    return PriceSource("retail", to_datetime(quote.effective_minute).date())


def _place_note(kind: DeploymentType, location: str) -> str:
    return "" if location or kind is DeploymentType.GLOBAL else "US price, as no location was given"
