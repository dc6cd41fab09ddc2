"""The advice, which the fleet's dashboard and each deployment's both list."""

from dataclasses import replace

from grafana_foundation_sdk.builders import table

from dashboards.generator.panels import DATE, MONEY, TEXT, Column, Label, grid
from dashboards.generator.queries import chosen, live, milliseconds
from ptu_agent.views.metrics.deployments import IDENTITY

_ITEM = ", ".join((*IDENTITY, "reservation_id", "action", "term", "summary"))


def _items(metric: str, *matchers: str) -> str:
    """From the replica that advised last: another may word the same advice differently, and it would count twice."""
    newest = f"topk(1, {live('ptu_advice_timestamp_seconds')})"
    return f"max by ({_ITEM}) ({live(metric, *matchers)}\nand on (instance) {newest})"


def savings(*matchers: str) -> str:
    return _items("ptu_advice_saving_per_month", chosen("currency"), *matchers)


def actions(id_: int, title: str, *matchers: str) -> table.Panel:
    optional = replace(TEXT, absent="–")
    return grid(
        id_,
        f"{title} (${{currency}})",
        "What to change, largest saving first. A saving under a reservation begins when that ends. "
        "The agent's own page gives the evidence for each.",
        [
            Label("Action", "summary", width=720),
            Column("Saving in 30 days", savings(*matchers), replace(MONEY, absent="–")),
            Column("From", milliseconds(_items("ptu_advice_start_timestamp_seconds", *matchers)), DATE),
            Label("Account", "account", optional),
            Label("Deployment", "deployment", optional),
        ],
        largest_first="Saving in 30 days",
        height=7,
    ).no_value("No advice at this time")
