"""From rows of the Retail Prices API to quotes. A row that cannot be placed for certain is left out."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from ptu_agent.providers.azure.pricing.builtin import built_in_prices, in_public_cloud
from ptu_agent.providers.azure.pricing.catalogue import Catalogue
from ptu_agent.providers.azure.pricing.meter_names import MeterNames, TokenMeter
from ptu_agent.providers.azure.pricing.quotes import ptu_subject, token_subject
from ptu_collectors.azure.prices import RetailRow
from ptu_domain.offers import DeploymentType, Term
from ptu_domain.periods import to_minute
from ptu_domain.prices import Quote, Tier
from ptu_domain.tokens import ByCategory

_UNITS_PER_MILLION = {"1K": 1000, "1M": 1}
_PTU_METERS = {
    "provisioned managed global unit": DeploymentType.GLOBAL,
    "provisioned managed data zone unit": DeploymentType.DATA_ZONE,
    "provisioned managed regional unit": DeploymentType.REGIONAL,
}
_RESERVATION_TERMS = {"1 Month": Term.MONTH, "1 Year": Term.YEAR}
_PLACEHOLDER = 0.01  # Azure has published rows at this price beside the real ones
_PLAUSIBLE_FACTOR = 10  # the steepest real cut so far was fivefold; a wrong unit is a thousandfold


class _Offer(NamedTuple):
    start_minute: int
    amount: float


class _Priced(NamedTuple):
    location: str
    model: str
    version: str
    deployment_type: DeploymentType
    tier: Tier


def match_quotes(rows: Iterable[RetailRow], catalogue: Catalogue, now_minute: int) -> list[Quote]:
    """The prices in force now, for the catalogue's models and for PTUs. The order of the rows does not matter."""
    current = [row for row in rows if _in_force(row, now_minute)]
    quotes = [*_token_quotes(current, catalogue, now_minute), *_ptu_quotes(current, now_minute)]
    return sorted(quotes, key=lambda quote: quote.key)


def _in_force(row: RetailRow, now_minute: int) -> bool:
    ended = row.effective_until is not None and to_minute(row.effective_until) <= now_minute
    begun = to_minute(row.effective_from) <= now_minute
    return begun and not ended and row.tier_minimum_units == 0 and 0 < row.price < math.inf


def _token_quotes(rows: list[RetailRow], catalogue: Catalogue, now_minute: int) -> Iterator[Quote]:
    read = cache(MeterNames(catalogue).read)  # each name comes once for every region
    offers: dict[_Priced, dict[str, list[_Offer]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        meter = read(row.product_name, row.meter_name)
        if meter and (amount := _per_million(row, meter, now_minute)):
            priced = _Priced(row.location, meter.model, meter.version, meter.deployment_type, meter.tier)
            offers[priced][meter.category].append(_Offer(to_minute(row.effective_from), amount))

    for priced, by_category in offers.items():
        for category in _charged_as_input(priced, catalogue, now_minute):
            if "plain_input" in by_category:
                by_category.setdefault(category, by_category["plain_input"])
        if len(by_category) == len(ByCategory._fields):
            subject = token_subject(priced.model, priced.version, priced.deployment_type, priced.tier)
            yield _quote(priced.location, subject, [by_category[category] for category in ByCategory._fields])


def _per_million(row: RetailRow, meter: TokenMeter, now_minute: int) -> float | None:
    """The row's price, if its unit is clear and the built-in book makes it believable."""
    named_units = set(re.findall(r"\b1[KM]\b", row.meter_name.upper()))
    unit = row.unit_of_measure
    if row.price_type != "Consumption" or unit not in _UNITS_PER_MILLION or named_units - {unit}:
        return None
    amount = round(row.price * _UNITS_PER_MILLION[unit], 10)
    listed = built_in_prices().global_tokens(meter.model, meter.version, meter.tier, now_minute)
    if row.price == _PLACEHOLDER:
        return amount if listed and math.isclose(amount, getattr(listed, meter.category)) else None
    listed = listed or built_in_prices().global_tokens(meter.model, meter.version, Tier.STANDARD, now_minute)
    return amount if listed is None or _plausible(amount, getattr(listed, meter.category)) else None


def _charged_as_input(priced: _Priced, catalogue: Catalogue, now_minute: int) -> Iterator[str]:
    """The categories known to have no meter of their own. Any other that lacks one leaves the price incomplete."""
    model = catalogue.find(priced.model)
    if model and not model.charges_cache_writes:
        yield "cache_write"
    listed = built_in_prices().global_tokens(priced.model, priced.version, priced.tier, now_minute)
    if listed and listed.cache_read == listed.plain_input:
        yield "cache_read"


def _ptu_quotes(rows: list[RetailRow], now_minute: int) -> Iterator[Quote]:
    offers: dict[tuple[str, str], list[_Offer]] = defaultdict(list)
    spares: dict[tuple[str, str], list[_Offer]] = defaultdict(list)
    for row in rows:
        kind, term = _PTU_METERS.get(row.meter_name.lower()), _term(row)
        if kind is None or term is None:
            continue
        listed = built_in_prices().ptu(DeploymentType.GLOBAL, "", term, now_minute)
        if listed is None or not _plausible(row.price, listed.amount):
            continue
        key, offer = (row.location, ptu_subject(kind, term)), _Offer(to_minute(row.effective_from), row.price)
        if re.search("openai|provisioned throughput reservation", row.product_name.lower()):
            offers[key].append(offer)
        elif re.search("llama|deepseek|grok", row.product_name.lower()) and in_public_cloud(row.location):
            spares[key].append(offer)  # these products repeat the hourly meter, at the same price
    for (location, subject), candidates in (spares | offers).items():
        yield _quote(location, subject, [candidates])


def _term(row: RetailRow) -> Term | None:
    if row.price_type == "Reservation":  # its unit says an hour, but its price is for the whole term
        return _RESERVATION_TERMS.get(row.reservation_term or "")
    return Term.HOURLY if row.price_type == "Consumption" and row.unit_of_measure in {"1/Hour", "1 Hour"} else None


def _plausible(amount: float, listed: float) -> bool:
    return listed / _PLAUSIBLE_FACTOR <= amount <= listed * _PLAUSIBLE_FACTOR


def _quote(location: str, subject: str, parts: list[list[_Offer]]) -> Quote:
    """The latest offer for each part of a price. Two that start together and differ leave it unpriced."""
    latest = [max(offers) for offers in parts]
    contradicted = any(
        offer.start_minute == chosen.start_minute and offer.amount != chosen.amount
        for offers, chosen in zip(parts, latest, strict=True)
        for offer in offers
    )
    amounts = () if contradicted else tuple(offer.amount for offer in latest)
    return Quote(location, subject, max(latest).start_minute, amounts)
