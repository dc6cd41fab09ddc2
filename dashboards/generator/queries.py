"""PromQL that gives each figure once, however many pods, replicas or exports hold it."""

from collections.abc import Sequence

from ptu_agent.views.metrics.deployments import IDENTITY
from ptu_agent.views.metrics.openmetrics import EXPORTED_GROUPS, INSTANCE
from ptu_agent.views.metrics.page import GROUPS, label_names

_LABELS = {metric.name: label_names(group, metric) for group in GROUPS for metric in group.metrics}
_EXPORTED = {metric.name for group in EXPORTED_GROUPS for metric in group.metrics}


def chosen(label: str) -> str:
    """Matches the variable of that name. Grafana escapes it for a regex, and in a raw string it needs no more."""
    return f"{label}=~`${{{label}:regex}}`"


JOB = chosen("job")
JOB_OR_NONE = "job=~`${job:regex}|`"  # an export has no job unless it is given one
WINDOW = chosen("window")
HOUR, DAY = 'window="1h"', 'window="1d"'
THIS_DEPLOYMENT = ", ".join(map(chosen, IDENTITY))


def selector(metric: str, *matchers: str) -> str:
    return f"{metric}{{{', '.join(matchers)}}}"


def live(metric: str, *matchers: str) -> str:
    """A series for each replica."""
    return selector(metric, JOB, *matchers)


def figure(metric: str, *matchers: str, by: Sequence[str] = (), labels: Sequence[str] = (), at: str = "") -> str:
    """One series for each value of `by`, with any further `labels`, in the chosen currency.

    Scraped samples come first, and end as soon as they leave the page. Exported ones are an hour apart, which is more
    than Prometheus looks back, so each is held for an hour.
    """
    if "currency" in _LABELS[metric]:
        matchers = (*matchers, chosen("currency"))
    keep = f"max by ({', '.join((*by, *labels))}) " if by or labels else "max"
    if metric not in _EXPORTED:
        return f"{keep}({live(metric, *matchers)}{at})"
    scraped = live(metric, f'instance!="{INSTANCE}"', *matchers)
    exported = selector(metric, JOB_OR_NONE, f'instance="{INSTANCE}"', *matchers)
    return f"({keep}({scraped}{at})\nor on ({', '.join(by)}) {keep}(last_over_time({exported}[1h]{at})))"


def described(metric: str, *matchers: str, by: Sequence[str], labels: Sequence[str]) -> str:
    """One set of `labels` for each value of `by`, though two replicas may differ for a while after a change."""
    return f"topk by ({', '.join(by)}) (1, {figure(metric, *matchers, by=by, labels=labels)})"


def bounded(expression: str, is_lower_bound: str, on: Sequence[str] = ()) -> str:
    """Adds the label `bound`, for a legend to end with, where the cost behind a figure is only a lower bound."""
    flagged = f"{expression}\nand on ({', '.join(on)}) {is_lower_bound} == 1"
    return f'(label_replace({flagged}, "bound", ", lower bound", "", "")\nor ignoring (bound) {expression})'


def milliseconds(expression: str) -> str:
    """Grafana's dates count these."""
    return f"1000 * {expression}"
