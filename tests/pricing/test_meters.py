import random
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ptu_agent.config.prices import ModelOverride
from ptu_agent.providers.azure.pricing.catalogue import Catalogue
from ptu_agent.providers.azure.pricing.meter_names import MeterNames
from ptu_agent.providers.azure.pricing.meters import match_quotes
from ptu_agent.providers.azure.pricing.price_book import AzurePriceBook
from ptu_collectors.azure.prices import RetailRow
from ptu_domain.offers import DeploymentType
from ptu_domain.periods import to_minute

CATALOGUE = Catalogue()
NAMES = MeterNames(CATALOGUE)
GPT_5_4 = "tokens/gpt-5.4/global/standard"


def day(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


NOW = to_minute(day("2027-01-02"))


def row(name, price, unit="1M", start="2026-03-01", product="Azure OpenAI GPT5", location="eastus2", **fields):
    return RetailRow(product, name, location, price, unit, day(start), **fields)


def meters(stem, plain, cached, output, kind="Gl"):
    prices = {"inp": plain, "cd inp": cached, "opt": output}
    return [row(f"{stem} {category} {kind} 1M Tokens", price) for category, price in prices.items()]


def amounts(rows, catalogue=CATALOGUE):
    return {quote.subject: quote.amounts for quote in match_quotes(rows, catalogue, NOW)}


BASE = meters("5.4", 2.5, 0.25, 15)
INPUT = "5.4 inp Gl 1M Tokens"


@pytest.mark.parametrize("seed", range(5))
def test_look_alike_meters_keep_apart_in_any_order(seed):
    rows = [
        *BASE,
        *meters("5.4 mini", 0.75, 0.075, 4.5),
        *meters("5.4 Batch", 1.25, 0.13, 7.5),
        *meters("5.4 pp", 5, 0.5, 30),
        *meters("5.4 longco", 5, 0.5, 22.5),
        *meters("54 Flex", 1.25, 0.13, 7.5),
        *meters("5.4 pro", 20, 2, 120),
        row("5.4 inp Data Zone Tokens", 0.00275, "1K"),
        row("5.4 cached Inp DZone Tokens", 0.000275, "1K"),
        row("5.4-Outp-dz Tokens", 0.0165, "1K"),
    ]
    random.Random(seed).shuffle(rows)
    assert amounts(rows) == {
        GPT_5_4: (2.5, 0.25, 2.5, 15),
        "tokens/gpt-5.4-mini/global/standard": (0.75, 0.075, 0.75, 4.5),
        "tokens/gpt-5.4/global/batch": (1.25, 0.13, 1.25, 7.5),
        "tokens/gpt-5.4/global/priority": (5, 0.5, 5, 30),
        "tokens/gpt-5.4/data_zone/standard": (2.75, 0.275, 2.75, 16.5),
    }


@pytest.mark.parametrize(
    "stray",
    [
        row(INPUT, 2, start="2027-02-01"),
        row(INPUT, 2, start="2026-06-01", effective_until=day("2026-12-31")),
        row(INPUT, 2, start="2026-01-01"),
        row(INPUT, 0.01),
        row(INPUT, 0.01, start="2026-09-01"),
        row(INPUT, 0),
        row(INPUT, float("nan")),
        row(INPUT, 0.002, unit="1K"),
        row("5.4 inp Gl Tokens", 2, unit="1K"),
        row(INPUT, 2, unit="1/Hour"),
        row(INPUT, 2, tier_minimum_units=1000),
        row(INPUT, 2, price_type="DevTestConsumption"),
        row(INPUT, 2, product="Azure Fireworks Models"),
        row(INPUT, 2.5),
    ],
)
def test_a_row_that_is_not_the_current_price_changes_nothing(stray):
    assert amounts([*BASE, stray]) == amounts([stray, *BASE]) == {GPT_5_4: (2.5, 0.25, 2.5, 15)}


def test_of_two_rows_in_force_the_later_wins_and_dates_the_quote():
    [quote] = match_quotes([row(INPUT, 2, start="2026-09-01"), *BASE], CATALOGUE, NOW)
    assert (quote.amounts, quote.effective_minute) == ((2, 0.25, 2, 15), to_minute(day("2026-09-01")))


def test_rows_that_contradict_each_other_leave_the_model_unpriced():
    book = AzurePriceBook(CATALOGUE, quotes=match_quotes([*BASE, row(INPUT, 3)], CATALOGUE, NOW))
    assert book.tokens("gpt-5.4", "", DeploymentType.GLOBAL, "eastus2", NOW) is None


def test_a_missing_meter_is_not_filled_in():
    assert amounts([BASE[0], BASE[2]]) == {}
    assert amounts(meters("5.6 luna ShortCo Std", 0.2, 0.02, 1.2)) == {}


def test_one_cent_is_believed_only_where_it_is_the_known_price():
    def luna(stem, *prices):
        return [*meters(stem, *prices), row(f"{stem} Cd Wr Gl 1M Tokens", prices[0] * 1.25)]

    assert list(amounts(luna("6-luna ShortCo", 0.1, 0.01, 0.5)).values()) == [(0.1, 0.01, 0.125, 0.5)]
    assert amounts(luna("56luna ShCo", 0.2, 0.01, 1.2)) == {}


def test_a_model_from_the_config_is_matched_by_its_name():
    catalogue = Catalogue({"gpt-5.4-nano": ModelOverride(charges_cache_writes=False)})
    assert amounts(meters("5.4 nano", 0.2, 0.02, 1.25), catalogue) == {
        "tokens/gpt-5.4-nano/global/standard": (0.2, 0.02, 0.2, 1.25)
    }


def test_reservations_are_priced_for_the_whole_term_and_legacy_meters_are_ignored():
    name, product = "Provisioned Managed Global Unit", "Azure AI Foundry Provisioned Throughput Reservation"
    rows = [
        row(name, 1, "1/Hour", product="Azure OpenAI"),
        row(name, 1.25, "1/Hour", product="Azure Llama Models"),
        row(name, 260, "1/Hour", product=product, price_type="Reservation", reservation_term="1 Month"),
        row(name, 2652, "1/Hour", product=product, price_type="Reservation", reservation_term="1 Year"),
        row(name, 7000, "1/Hour", product=product, price_type="Reservation", reservation_term="3 Years"),
        row("Provisioned Throughput Units", 312, "1/Month", product="Azure OpenAI"),
    ]
    assert amounts(rows) == {"ptu/global/hourly": (1,), "ptu/global/P1M": (260,), "ptu/global/P1Y": (2652,)}


WORDS = ["5.4", "5", "gpt", "mini", "o3", "inp", "opt", "cd", "wr", "Gl", "Dz", "pp", "Batch", "1M", "Tokens", "-", "."]


@given(
    st.lists(st.sampled_from(WORDS) | st.text(max_size=6), max_size=9), st.floats(), st.sampled_from(["1K", "1M", ""])
)
def test_no_single_row_crashes_the_matcher_or_makes_a_token_price(words, price, unit):
    assert amounts([row(" ".join(words), price, unit), row(" ".join([*words, "Tokens"]), 0, unit)]) == {}


@given(st.permutations(["5.4", "cd", "inp", "Batch", "Dz"]), st.sampled_from([" ", "-", "  "]), st.booleans())
def test_word_order_separators_and_case_do_not_matter(words, separator, shout):
    name = separator.join(words) + " Tokens"
    meter = NAMES.read("Azure OpenAI", name.upper() if shout else name)
    assert meter == ("gpt-5.4", "", "data_zone", "batch", "cache_read")


@given(st.text("abcdefghijklmnopqrstuvwxyz0123456789", min_size=1, max_size=8), st.integers(0, 3))
def test_a_word_that_is_not_understood_rejects_the_meter(word, position):
    words = ["4.1 nano", "inp", "Gl"]
    words.insert(position, f"x{word}")
    assert NAMES.read("Azure OpenAI", " ".join([*words, "Tokens"])) is None
