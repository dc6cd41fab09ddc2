"""The table of advice, which both the fleet and the deployment dashboards show."""

from dataclasses import replace

from grafana_foundation_sdk.builders import table

from dashboards.generator.panels import DATE, MONEY, TEXT, Column, Label, grid
from dashboards.generator.queries import milliseconds, per_replica, variable_matcher
from ptu_agent.views.metrics.deployments import IDENTITY

_ITEM_LABELS = ", ".join((*IDENTITY, "reservation_id", "action", "term", "summary"))


def _latest_advice(metric: str, *matchers: str) -> str:
    """Return the query for a metric of advice, from only the replica that worked its advice out last.

    Another replica may word the same advice differently, and it would then be counted twice.
    """
    newest = f"topk(1, {per_replica('ptu_advice_timestamp_seconds')})"
    return f"max by ({_ITEM_LABELS}) ({per_replica(metric, *matchers)}\nand on (instance) {newest})"


def savings(*matchers: str) -> str:
    return _latest_advice("ptu_advice_saving_per_month", variable_matcher("currency"), *matchers)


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
            Column("From", milliseconds(_latest_advice("ptu_advice_start_timestamp_seconds", *matchers)), DATE),
            Label("Account", "account", optional),
            Label("Deployment", "deployment", optional),
        ],
        largest_first="Saving in 30 days",
        height=7,
    ).no_value("No advice at this time")
