"""The user's own prices and models, as the config file states them.

These are plain dataclasses, which pydantic validates as part of the settings. So a command that is given no config does
not have to import pydantic.
"""

import math
import re
from dataclasses import dataclass, field
from datetime import date

from ptu_collectors.azure.skus import TERMS, parse_deployment_type, without_separators
from ptu_domain.offers import Term
from ptu_domain.prices import Tier


class _Section:
    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012 (pydantic's way to configure a plain dataclass)

    def _check_above_zero(self, *keys: str) -> None:
        for key in keys:
            if (value := getattr(self, key)) is not None and not 0 < value < math.inf:
                raise ValueError(f"{key} is {value:g}: give a number above 0")

    def _check_not_negative(self, *keys: str) -> None:
        for key in keys:
            if (value := getattr(self, key)) is not None and not 0 <= value < math.inf:
                raise ValueError(f"{key} is {value:g}: give 0 or more")

    def _set_normalized(self, key: str, value: object) -> None:
        """Replace a field's value with its normal form, although the dataclass is frozen."""
        object.__setattr__(self, key, value)


@dataclass(frozen=True)
class TokenOverride(_Section):
    """What a million tokens of one model cost."""

    model: str
    input: float
    output: float
    cached_input: float | None = None
    cache_write: float | None = None
    version: str | date = ""  # YAML reads 2024-11-20 as a date
    deployment_type: str = ""
    tier: Tier = Tier.STANDARD
    since: date | None = None

    def __post_init__(self) -> None:
        self._check_above_zero("input", "output", "cache_write")
        self._check_not_negative("cached_input")
        if self.cached_input is not None and self.cached_input > self.input:
            raise ValueError(f"cached_input is {self.cached_input:g}: it cannot be above input, {self.input:g}")
        self._set_normalized("model", self.model.strip().lower())
        self._set_normalized("version", str(self.version))
        if self.deployment_type:
            self._set_normalized("deployment_type", parse_deployment_type(self.deployment_type).value)


@dataclass(frozen=True)
class PtuOverride(_Section):
    """What one PTU costs for an hour, for a whole month and for a whole year."""

    deployment_type: str
    hourly: float | None = None
    monthly: float | None = None
    yearly: float | None = None
    location: str = ""
    since: date | None = None

    def __post_init__(self) -> None:
        self._check_above_zero("hourly", "monthly", "yearly")
        amounts = [amount for amount in (self.hourly, self.monthly, self.yearly) if amount is not None]
        if not amounts:
            raise ValueError("no price is given: add hourly, monthly or yearly")
        if amounts != sorted(set(amounts)):
            raise ValueError(
                f"the prices {amounts} do not rise with the term: give monthly and yearly for the whole term"
            )
        self._set_normalized("deployment_type", parse_deployment_type(self.deployment_type).value)
        self._set_normalized("location", without_separators(self.location))

    def amount(self, term: Term) -> float | None:
        return {Term.HOURLY: self.hourly, Term.MONTH: self.monthly, Term.YEAR: self.yearly}[term]


@dataclass(frozen=True)
class PriceOverrides(_Section):
    currency: str = "USD"
    usd_rate: float | None = None  # how much of `currency` one US dollar buys
    token_discount: float = 0
    ptu_discount: float = 0
    tokens: tuple[TokenOverride, ...] = ()
    ptus: tuple[PtuOverride, ...] = ()

    def __post_init__(self) -> None:
        if not re.fullmatch("[A-Za-z]{3}", self.currency):
            raise ValueError(f"currency is {self.currency!r}: give a three-letter code, such as EUR")
        self._set_normalized("currency", self.currency.upper())
        self._check_above_zero("usd_rate")
        if self.currency == "USD" and self.usd_rate not in {None, 1}:
            raise ValueError(f"usd_rate is {self.usd_rate:g} but currency is USD: set currency, or remove usd_rate")
        for key in ("token_discount", "ptu_discount"):
            if not 0 <= (discount := getattr(self, key)) < 1:
                raise ValueError(f"{key} is {discount:g}: give a fraction under 1, such as 0.15 for 15%")
        _check_distinct("tokens", [(p.model, p.version, p.deployment_type, p.tier, p.since) for p in self.tokens])
        _check_distinct(
            "ptus",
            [
                (price.deployment_type, price.location, term, price.since)
                for price in self.ptus
                for term in TERMS
                if price.amount(term)
            ],
        )


def _check_distinct(key: str, price_keys: list[tuple[object, ...]]) -> None:
    seen = set()
    for price_key in price_keys:
        if price_key in seen:
            name = " ".join(str(part) for part in price_key if part)
            raise ValueError(f"{key} has two prices for {name}: remove one, or give it a `since` date of its own")
        seen.add(price_key)


@dataclass(frozen=True)
class SizeOverride(_Section):
    minimum: int
    step: int

    def __post_init__(self) -> None:
        self._check_above_zero("minimum", "step")


@dataclass(frozen=True)
class ModelOverride(_Section):
    """A model that the catalogue lacks, or corrections to one that it has."""

    input_tpm_per_ptu: float | None = None
    output_weight: float | None = None
    cache_read_weight: float | None = None
    cache_write_weight: float | None = None
    sizes: dict[str, SizeOverride] = field(default_factory=dict)  # by deployment type
    target_tokens_per_second: float | None = None
    supports_spillover: bool | None = None
    charges_cache_writes: bool | None = None
    retires: date | None = None

    def __post_init__(self) -> None:
        self._check_above_zero("input_tpm_per_ptu", "output_weight", "cache_write_weight", "target_tokens_per_second")
        self._check_not_negative("cache_read_weight")
        self._set_normalized("sizes", {parse_deployment_type(kind).value: rule for kind, rule in self.sizes.items()})
