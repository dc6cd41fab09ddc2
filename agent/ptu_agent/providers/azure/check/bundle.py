"""The file for a bug report. It holds the fields named here and no others, and every name in it is an alias."""

import platform
import re
from importlib.metadata import version
from pathlib import Path

import msgspec

from ptu_agent import __version__
from ptu_agent.config.settings import Settings
from ptu_agent.errors import UserError
from ptu_agent.providers.azure.check.names import Aliases
from ptu_agent.providers.azure.check.observations import Observations
from ptu_agent.providers.azure.check.review import review
from ptu_domain.periods import to_datetime
from ptu_domain.resources import Deployment

_LIBRARIES = (
    "azure-core",
    "azure-identity",
    "azure-mgmt-cognitiveservices",
    "azure-mgmt-reservations",
    "azure-monitor-query",
    "azure-monitor-querymetrics",
)


def write_bundle(path: Path, seen: Observations, settings: Settings) -> None:
    names = Aliases(seen, settings)
    document = {
        "versions": {"ptu-agent": __version__, "python": platform.python_version()}
        | {n: version(n) for n in _LIBRARIES},
        "checked_at": to_datetime(seen.now_minute),
        "cloud": settings.azure.cloud,
        **msgspec.structs.asdict(review(seen, settings, names)),
        "deployments": [_deployment(each, settings, names) for each in seen.listed],
    }
    try:
        path.write_bytes(msgspec.json.format(msgspec.json.encode(document)) + b"\n")
    except OSError as error:
        raise UserError(f"Cannot write the bundle to {path}: {error.strerror}. Check --bundle.") from None


def _deployment(facts: Deployment, settings: Settings, names: Aliases) -> dict[str, object]:
    is_dated = re.fullmatch(r"\d{4}-\d\d-\d\d|\d{0,4}", facts.model_version)
    return {
        "name": names.deployment(facts),
        "subscription": names.subscription(facts.account.subscription_id),
        "location": names.word(facts.account.location),
        "account_kind": facts.account.kind,
        "sku": names.word(facts.sku),
        "state": names.word(facts.state),
        "units": facts.units,
        "publisher": names.publisher(facts.publisher),
        "model": names.model(facts.model),
        "model_version": facts.model_version if is_dated else names.private("version", facts.model_version),
        "spillover_target": facts.spillover_target and names.private("deployment", facts.spillover_target),
        "watched": settings.watches(facts),
    }
