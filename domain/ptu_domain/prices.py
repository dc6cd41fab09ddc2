"""A price, and where it came from."""

from datetime import UTC, date, datetime, time
from enum import StrEnum
from typing import Literal

from msgspec import Struct

from ptu_domain.periods import to_minute
from ptu_domain.tokens import ByCategory

Origin = Literal["config", "retail", "built-in"]
_ORIGIN_NAMES = {"config": "your config", "retail": "Azure Retail Prices API", "built-in": "built-in price book"}


class Tier(StrEnum):
    STANDARD = "standard"
    PRIORITY = "priority"
    BATCH = "batch"


class PriceSource(Struct, frozen=True):
    origin: Origin
    as_of: date | None  # when the built-in book was compiled, or when any other price took effect
    note: str = ""

    def noting(self, note: str) -> "PriceSource":
        return PriceSource(self.origin, self.as_of, "; ".join(filter(None, (self.note, note))))

    def __str__(self) -> str:
        dated = _ORIGIN_NAMES[self.origin] + (f", {self.as_of}" if self.as_of else "")
        return f"{dated} ({self.note})" if self.note else dated


class TokenPrice(Struct, frozen=True):
    per_million: ByCategory[float]
    source: PriceSource


class PtuPrice(Struct, frozen=True):
    amount: float  # for one PTU: an hour of it, or a whole term
    source: PriceSource


def first_minute(since: date | None) -> int:
    """When a dated price begins. One with no date holds for all time."""
    return to_minute(datetime.combine(since, time(), UTC)) if since else 0


def scaled(prices: ByCategory[float], factor: float | ByCategory[float]) -> ByCategory[float]:
    factors = factor if isinstance(factor, tuple) else (factor,) * len(prices)
    # Rounded, so that 0.2 x 1.1 is the 0.22 that Azure lists and a new source does not look like a new price.
    return ByCategory(*(round(price * each, 10) for price, each in zip(prices, factors, strict=True)))
