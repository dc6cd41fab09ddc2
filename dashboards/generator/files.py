"""Builds the dashboards' JSON files, which are committed."""

import json

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from dashboards.generator.deployment import deployment
from dashboards.generator.fleet import fleet
from dashboards.generator.health import health
from dashboards.generator.reservations import reservations


def files() -> dict[str, str]:
    """Return the text of each file, by file name."""
    boards = (fleet, deployment, reservations, health)
    return {f"{board.__name__}.json": json.dumps(board().build(), cls=JSONEncoder, indent=2) + "\n" for board in boards}
