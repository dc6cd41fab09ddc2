"""Reading a token meter's name, such as `5.6 luna ShortCo Cd Wr Std DZ 1M Tokens`.

Azure abbreviates freely and orders the words as it likes. Once the known words are taken out, what is left must be
the whole name of a model. So long context, Flex, fine-tuning, audio and every variant yet to be invented are rejected
without being listed.
"""

import re
from collections import defaultdict
from typing import NamedTuple

from ptu_agent.providers.azure.pricing.catalogue import Catalogue
from ptu_domain.models import Model
from ptu_domain.offers import DeploymentType
from ptu_domain.prices import Tier

_SPELLINGS = {
    "input": "inp inpt input in",
    "output": "outp outpt output out opt",
    "cached": "cached cchd ccchd cd",
    "write": "wr",
    "text": "txt",
    "image": "img",
    "short": "shortco shco",
    DeploymentType.GLOBAL: "gl glbl global",
    DeploymentType.DATA_ZONE: "dz dzone datazone",
    DeploymentType.REGIONAL: "rg regnl rgnl regional",
    Tier.STANDARD: "std",
    Tier.PRIORITY: "pp",
    Tier.BATCH: "batch",
}
_MEANINGS = {word: meaning for meaning, words in _SPELLINGS.items() for word in words.split()}
_TEXT_CATEGORIES = {
    ("input",): "plain_input",
    ("cached", "input"): "cache_read",
    ("cached", "write"): "cache_write",
    ("output",): "output",
}
_IMAGE_CATEGORIES = {
    ("input", "text"): "plain_input",
    ("cached", "input", "text"): "cache_read",
    ("image", "output"): "output",
}
_OTHER_FAMILIES = ("llama", "deepseek")


class TokenMeter(NamedTuple):
    model: str
    version: str  # empty unless the model's price depends on it
    deployment_type: DeploymentType
    tier: Tier
    category: str  # a field of ByCategory


class MeterNames:
    def __init__(self, catalogue: Catalogue) -> None:
        self._models: dict[str, list[tuple[Model, str]]] = defaultdict(list)
        for model in catalogue.models:
            stem = _stem(model.name.lower().removeprefix("deepseek").removesuffix("instruct"))
            if len(model.versions) <= 1:
                self._models[stem].append((model, ""))
            for version in model.versions:  # meters write 2024-11-20 as 1120
                self._models[stem + _stem(version[5:])].append((model, model.priced_version(version)))

    def read(self, product_name: str, meter_name: str) -> TokenMeter | None:
        words = _words(meter_name)
        candidates = self._models.get(_stem("".join(word for word in words if word not in _MEANINGS)), [])
        if len(candidates) != 1 or _family(candidates[0][0]) not in product_name.lower():
            return None
        model, version = candidates[0]
        meanings = [_MEANINGS[word] for word in words if word in _MEANINGS]
        kinds = [meaning for meaning in meanings if isinstance(meaning, DeploymentType)]
        tiers = [meaning for meaning in meanings if isinstance(meaning, Tier)] or [Tier.STANDARD]
        rest = tuple(sorted(meaning for meaning in meanings if meaning not in {*kinds, *tiers, "short"}))
        category = (_IMAGE_CATEGORIES if model.image_weights else _TEXT_CATEGORIES).get(rest)
        if len(kinds) != 1 or len(tiers) != 1 or category is None:
            return None
        return TokenMeter(model.name.lower(), version, kinds[0], tiers[0], category)


def _words(meter_name: str) -> list[str]:
    name, endings = re.subn(r"(\b1[mk] )?\btokens$", "", " ".join(meter_name.lower().replace("-", " ").split()))
    return name.replace("data zone", "datazone").replace("batchoutp", "batch outp").split() if endings else []


def _stem(name: str) -> str:
    """Newer meters drop the dots and spaces: gpt-5.6-luna is also `56luna`."""
    return re.sub(r"[\s.-]", "", name).removeprefix("gpt")


def _family(model: Model) -> str:
    """A word of the product's name. Other publishers number their models too."""
    return next((family for family in _OTHER_FAMILIES if model.name.lower().startswith(family)), "openai")
