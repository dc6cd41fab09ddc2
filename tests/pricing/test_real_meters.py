"""The matcher and the built-in book against public copies of the Retail Prices API, and against each other."""

import csv
import json
import random
import re
from datetime import UTC, datetime
from functools import cache

import pytest

from ptu_agent.providers.azure.pricing.catalogue import Catalogue
from ptu_agent.providers.azure.pricing.meter_names import MeterNames
from ptu_agent.providers.azure.pricing.meters import match_quotes
from ptu_agent.providers.azure.pricing.price_book import AzurePriceBook
from ptu_collectors.azure.prices import RetailRow
from ptu_collectors.azure.skus import TERMS
from ptu_domain.offers import DeploymentType, Term
from ptu_domain.periods import to_minute
from ptu_domain.prices import Tier
from tests.support.paths import shared_data

CATALOGUE = Catalogue()
AUGUST, NOVEMBER = "meters-2026-08-11-all-regions.json", "retail-rows-2025-11-30.ndjson"
SEPTEMBER = "retail-rows-2026-09-excerpt.ndjson"
TAKEN = {AUGUST: "2026-08-11", NOVEMBER: "2025-11-30", SEPTEMBER: "2026-09-02"}

# How each model's meters begin, read off the files. The matcher has no such list.
PREFIXES = {
    "gpt-5.6-luna": "5.6 luna shortco",
    "gpt-5.6-terra": "5.6 terra shortco",
    "gpt-5.6-sol": "5.6 sol shortco",
    "gpt-5.5": "5.5 shortco",
    "gpt-5.4": "5.4",
    "gpt-5.4-mini": "5.4 mini",
    "gpt-5.3-codex": "5.3 codex",
    "gpt-5.2": "(gpt )?5.2",
    "gpt-5.2-codex": "5.2 codex",
    "gpt-5.1": "(gpt )?5.1",
    "gpt-5.1-codex": "5.1 codex",
    "gpt-5": "(gpt )?5",
    "gpt-5-mini": "(gpt )?5 mini",
    "gpt-4.1": "(gpt )?4.1",
    "gpt-4.1-mini": "(gpt )?4.1 mini",
    "gpt-4.1-nano": "gpt 4.1 nano",
    "gpt-4o/2024-05-13": "gpt 4o 0513",
    "gpt-4o/2024-08-06": "gpt 4o 0806",
    "gpt-4o/2024-11-20": "gpt 4o 1120",
    "gpt-4o-mini": "gpt 4o mini ?0718",
    "o1": "o1( 1217)?",
    "o3": "o3 0416",
    "o3-mini": "o3 mini 0131",
    "o4-mini": "o4 mini 0416",
    "gpt-image-2": "image 2 (txt|img(?=.* opt ))",
    "llama-3.3-70b-instruct": "llama 3.3 70b",
    "deepseek-r1": "r1",
    "deepseek-v3-0324": "v3 0324",
}
ENDING = (
    r" (?P<a>batch|pp)? ?"
    r"((?P<read>(cached|cchd|cd) in\w+|inpt cchd)|(?P<write>cd wr)|(?P<plain>in\w+)|(?P<out>o\w*p\w*))"
    r"( std| (?P<b>pp))? ((?P<global>gl\w*)|(?P<data_zone>d\w*z\w*|data zone)|(?P<regional>r\w*l))( 1m)? tokens"
)


def taken(name):
    return to_minute(datetime.fromisoformat(TAKEN[name]).replace(tzinfo=UTC))


@cache
def rows_of(name):
    text = shared_data(f"prices/{name}").read_text()
    items = json.loads(text)["items"] if name == AUGUST else map(json.loads, text.splitlines())
    return [
        RetailRow(
            item["productName"],
            item["meterName"],
            location,
            item["retailPrice"],
            item["unitOfMeasure"],
            datetime.fromisoformat(item["effectiveStartDate"]),
            datetime.fromisoformat(item["effectiveEndDate"]) if item.get("effectiveEndDate") else None,
            item.get("type", "Consumption"),
            item.get("reservationTerm"),
        )
        for item in items
        for location in item.get("regions") or [item["armRegionName"]]
    ]


@cache
def quotes_of(name):
    return match_quotes(rows_of(name), CATALOGUE, taken(name))


@cache
def expected_meter(meter_name):
    for model, prefix in PREFIXES.items():
        if found := re.fullmatch(prefix + ENDING, meter_name.lower().replace("-", " ")):
            tier = {"batch": "batch", "pp": "priority", None: "standard"}[found["a"] or found["b"]]
            kind = next(kind for kind in ("global", "data_zone", "regional") if found[kind])
            return f"tokens/{model}/{kind}/{tier}", next(c for c in ("plain", "read", "write", "out") if found[c])
    return None


@pytest.mark.parametrize(("name", "at_least"), [(AUGUST, 2000), (NOVEMBER, 100)])
def test_every_token_meter_of_the_catalogue_is_found_and_nothing_else(name, at_least):
    prices = {}
    for row in sorted(rows_of(name), key=lambda row: row.effective_from):
        if meter := expected_meter(row.meter_name):
            per_million = row.price * {"1K": 1000, "1M": 1}[row.unit_of_measure]
            prices.setdefault(f"{row.location}/{meter[0]}", {})[meter[1]] = round(per_million, 8)
    expected = {
        key: (p["plain"], p.get("read", p["plain"]), p.get("write", p["plain"]), p["out"])
        for key, p in prices.items()
        if {"plain", "out"} <= set(p)
    }
    if name == NOVEMBER:  # this copy lacks the model's cached meter there, and a price is whole or absent
        del expected["swedencentral/tokens/o4-mini/global/standard"]
    assert len(expected) > at_least
    assert {quote.key: quote.amounts for quote in quotes_of(name) if "/tokens/" in quote.key} == expected


@pytest.mark.parametrize("name", TAKEN)
def test_the_order_of_real_rows_does_not_matter(name):
    rows = random.Random(1).sample(rows_of(name), len(rows_of(name)))
    assert match_quotes(rows, CATALOGUE, taken(name)) == quotes_of(name)


def test_every_reservation_row_and_the_hourly_meters_are_found():
    found = {quote.key: quote.amounts for quote in quotes_of(NOVEMBER)}
    assert sum(key.endswith(("/P1M", "/P1Y")) for key in found) == 120
    assert [found[f"swedencentral/ptu/regional/{term}"] for term in TERMS] == [(2.2,), (315,), (3204,)]
    assert {quote.key: quote.amounts for quote in quotes_of(AUGUST)}["japaneast/ptu/data_zone/hourly"] == (1.2,)
    assert {quote.key: quote.amounts for quote in quotes_of(SEPTEMBER)} == {
        "francecentral/ptu/regional/hourly": (2.54,),
        "polandcentral/ptu/data_zone/hourly": (1.2,),
        "spaincentral/ptu/regional/hourly": (2.36,),
        "switzerlandnorth/ptu/data_zone/hourly": (1.2,),
        "switzerlandnorth/ptu/regional/hourly": (2.36,),
    }


def test_flex_long_context_and_twelve_hour_meters_are_rejected_among_the_newest_names():
    names = MeterNames(CATALOGUE)
    with shared_data("prices/meter-names-2026-09-to-11-excerpt.csv").open() as file:
        found = {row["meterName"]: names.read(row["productName"], row["meterName"]) for row in csv.DictReader(file)}
    assert {name for name, meter in found.items() if meter} == {n for n in found if re.search("ShortCo.* Std ", n)}
    assert found["56 sol ShortCo Cd Wr Std Rg 1M Tokens"] == ("gpt-5.6-sol", "", "regional", "standard", "cache_write")
    assert found["6.1-sol ShortCo Opt Std DZ 1M Tokens"] == ("gpt-6.1-sol", "", "data_zone", "standard", "output")


@pytest.mark.parametrize("name", TAKEN)
def test_the_built_in_book_agrees_with_the_real_rows_wherever_it_has_a_price(name):
    book, compared, differing = AzurePriceBook(CATALOGUE), 0, []
    for quote in quotes_of(name):
        what, *parts = quote.subject.split("/")
        if what == "ptu":
            price = book.ptu(DeploymentType(parts[0]), quote.location, Term(parts[1]), taken(name))
            listed = price and (price.amount,)
        else:
            model, *version, kind, tier = parts
            # The API was still giving the launch prices of gpt-5.6 ten days after they were cut.
            at = quote.effective_minute if model.startswith("gpt-5.6") else taken(name)
            price = book.tokens(model, "".join(version), DeploymentType(kind), quote.location, at, Tier(tier))
            listed = price and price.per_million
        if listed:
            compared += 1
            if listed != pytest.approx(quote.amounts, rel=0.03):  # Azure rounds its prices per thousand
                differing.append((quote.key, tuple(listed), quote.amounts))
    assert differing == []
    assert compared > 0.8 * len(quotes_of(name))
