"""The models that Azure offers on PTUs: the built-in ones, with the user's additions and corrections."""

import difflib
from collections.abc import Mapping
from datetime import date
from functools import cache
from typing import Any

import msgspec
from msgspec import Struct

from ptu_agent.config.prices import ModelOverride
from ptu_agent.errors import UserError
from ptu_agent.providers.azure.pricing.datafiles import read_data_file
from ptu_domain.models import Model, SizeRule
from ptu_domain.offers import DeploymentType
from ptu_domain.tokens import ByCategory

_CAPACITY_KEYS = ("input_tpm_per_ptu", "cache_read_weight", "cache_write_weight", "output_weight")
_HOW_TO_ADD = f"under `models` in the config, with {', '.join(_CAPACITY_KEYS)} and sizes (see docs/prices.md)"


class _ModelsFile(Struct):
    as_of: date
    models: dict[str, dict[str, Any]]


@cache
def _built_in() -> tuple[date, tuple[Model, ...]]:
    data = read_data_file("models.toml", _ModelsFile)
    return data.as_of, tuple(msgspec.convert({"name": name} | facts, Model) for name, facts in data.models.items())


class Catalogue:
    def __init__(self, overrides: Mapping[str, ModelOverride] = {}) -> None:
        self.as_of, models = _built_in()
        self._models = {model.name.lower(): model for model in models}
        for name, override in overrides.items():
            # Until the config says otherwise, nothing may rely on spillover or on cache writes being plain input.
            model = self.find(name) or Model(name.strip(), supports_spillover=False, charges_cache_writes=True)
            self._models[model.name.lower()] = _corrected(model, override)

    @property
    def models(self) -> tuple[Model, ...]:
        return tuple(self._models.values())

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(model.name for model in self.models)

    def find(self, name: str) -> Model | None:
        return self._models.get(name.strip().lower())

    def suggestion(self, name: str) -> str:
        """A sentence naming the nearest model, with a space before it, or nothing."""
        nearest = difflib.get_close_matches(name.strip().lower(), self._models, n=1)
        return f" Did you mean {self._models[nearest[0]].name}?" if nearest else ""

    def require(self, name: str, *, images: bool = False) -> Model:
        """A model whose throughput, weights and sizes are all known. With `images`, an image model will do too."""
        model = self.find(name)
        if model is None:
            raise UserError(f"Unknown model {name!r}.{self.suggestion(name)} A new one can be added {_HOW_TO_ADD}.")
        if images and model.image_weights and model.input_tpm_per_ptu:
            return model
        if model.image_weights and not model.weights:
            raise UserError(
                f"{model.name} weighs text and image tokens differently, and token totals do not tell them apart. "
                "Use `ptu-agent size` with --image-input-tokens."
            )
        if not (model.input_tpm_per_ptu and model.weights and model.sizes):
            raise UserError(f"The PTU parameters of {model.name} are not known. Add them {_HOW_TO_ADD}.")
        return model


def _corrected(model: Model, override: ModelOverride) -> Model:
    stated = {
        key: value
        for key in ("target_tokens_per_second", "supports_spillover", "charges_cache_writes")
        if (value := getattr(override, key)) is not None
    }
    if override.retires:
        stated |= {"retires": override.retires, "retires_by_version": {}}
    sizes = {DeploymentType(kind): SizeRule(rule.minimum, rule.step) for kind, rule in override.sizes.items()}
    return msgspec.structs.replace(model, sizes=model.sizes | sizes, **stated, **_capacity(model, override))


def _capacity(model: Model, override: ModelOverride) -> dict[str, Any]:
    """Throughput and weights come whole or not at all: a default weight would be a guess."""
    stated = [getattr(override, key) for key in _CAPACITY_KEYS]
    if all(value is None for value in stated):
        return {}
    known = (model.input_tpm_per_ptu, *(model.weights[1:] if model.weights else (None, None, None)))
    values: list[Any] = [old if new is None else new for new, old in zip(stated, known, strict=True)]
    if missing := [key for key, value in zip(_CAPACITY_KEYS, values, strict=True) if value is None]:
        raise UserError(
            f"models.{model.name} also needs {', '.join(missing)}, which the catalogue does not have. "
            "Microsoft Learn's page on sizing provisioned throughput lists them."
        )
    return {"input_tpm_per_ptu": values[0], "weights": ByCategory(1.0, *values[1:])}
