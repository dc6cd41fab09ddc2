"""The user's own prices and models, as the config file states them.

Plain dataclasses, which the settings validate, so that a command given no config need not import pydantic.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class PriceOverrides:
    currency: str = "USD"


@dataclass(frozen=True)
class ModelOverride:
    input_tpm_per_ptu: float | None = field(default=None)
