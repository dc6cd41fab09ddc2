from datetime import date

import pytest

from ptu_agent.config.prices import ModelOverride, SizeOverride
from ptu_agent.errors import UserError
from ptu_agent.providers.azure.pricing.catalogue import Catalogue
from ptu_agent.views.text.numbers import count, money, percent, unit_price
from ptu_domain.models import SizeRule
from ptu_domain.offers import DeploymentType


def test_a_size_is_the_minimum_or_a_multiple_of_the_step():
    assert [SizeRule(15, 5).fit(raw) for raw in (0, 15, 15.01, 80.00000000000001)] == [15, 15, 20, 80]
    assert SizeRule(15, 5).sizes_up_to(3) == [15]
    assert SizeRule(15, 5).sizes_up_to(26) == [15, 20, 25, 30]
    assert SizeRule(25, 50).sizes_up_to(101) == [25, 50, 100, 150]


def test_names_match_in_any_case_but_a_fine_tuned_model_is_unknown():
    assert Catalogue().find("GPT-5.1").name == "gpt-5.1"
    assert Catalogue().find("gpt-4.1.ft-0a1b") is None


def test_retirement_depends_on_the_version():
    model = Catalogue().require("gpt-4o")
    dates = [model.retires_on(version) for version in ("2024-05-13", "2024-11-20", "", "2030-01-01")]
    assert dates == [date(2027, 1, 14), date(2027, 4, 14), date(2027, 4, 14), None]


def test_token_totals_of_an_image_model_are_not_turned_into_ptus():
    assert Catalogue().find("gpt-image-2").weights is None
    with pytest.raises(UserError, match="text and image tokens"):
        Catalogue().require("gpt-image-2")


def test_a_correction_keeps_what_it_does_not_name():
    override = ModelOverride(output_weight=8, sizes={"Regional": SizeOverride(15, 5)})
    model = Catalogue({"GPT-5.4-mini": override}).require("gpt-5.4-mini")
    assert (model.input_tpm_per_ptu, model.weights) == (7900, (1, 0, 1, 8))
    assert model.sizes == dict.fromkeys(DeploymentType, (15, 5))
    assert Catalogue().require("gpt-5.4-mini").weights.output == 6


def test_no_weight_of_a_new_model_is_guessed():
    with pytest.raises(UserError, match="also needs cache_read_weight, cache_write_weight"):
        Catalogue({"gpt-6-luna": ModelOverride(input_tpm_per_ptu=60_000, output_weight=5)})


def test_numbers_read_alike_everywhere_and_unknown_is_not_zero():
    assert [money(-1234.5, "USD"), money(-0.001, "USD"), money(5, "SEK")] == ["-$1,234.50", "$0.00", "SEK 5.00"]
    assert [unit_price(0.2, "USD"), unit_price(0.0275, "EUR")] == ["$0.20", "€0.0275"]
    assert [percent(2.6455), count(1234567.6)] == ["264.6%", "1,234,568"]
    assert {money(None, "USD"), percent(None), count(None), percent(float("nan"))} == {"unknown"}
