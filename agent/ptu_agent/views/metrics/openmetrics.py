"""Renders past snapshots as OpenMetrics, for `promtool tsdb create-blocks-from openmetrics`.

Snapshots come one moment at a time, and the format wants one series at a time. So the values wait in a temporary file,
and only the series' names stay in memory.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from math import isnan
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from ptu_agent.accounting.snapshot import Snapshot
from ptu_agent.config.settings import Settings
from ptu_agent.views.metrics.page import GROUPS, families, label_text

INSTANCE = "export"  # the `instance` label, by which the dashboards tell these samples from scraped ones

# Beside the windows' figures, history holds only these for the past. Anything else would be today's fact, backdated.
_HELD = {
    "ptu_deployment_info",
    "ptu_deployment_units",
    "ptu_deployment_reserved_units",
    "ptu_deployment_hourly_units",
    "ptu_deployment_cost_per_day",
    "ptu_deployment_premium_per_day",
    "ptu_reservation_info",
    "ptu_reservation_units",
    "ptu_reservation_unused_units",
    "ptu_reservation_unused_cost_per_day",
    "ptu_reservations_known",
}
EXPORTED_GROUPS = tuple(
    replace(group, metrics=metrics)
    for group in GROUPS
    if (metrics := tuple(metric for metric in group.metrics if "window" in group.labels or metric.name in _HELD))
)

_VALUES_IN_MEMORY = 2**20
_VALUE_BYTES = 8


class _Family:
    """One metric's values, as a row in the spool for each moment and a column for each series. NaN is absent."""

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool
        self._columns: dict[str, int] = defaultdict(count().__next__)
        self._rows: list[tuple[int, int]] = []  # offset and width: series that appear later are beyond a row's end

    def add_row(self, lines: Sequence[str]) -> None:
        samples = [line.rpartition(" ") for line in lines]
        columns = [self._columns[series] for series, _, _ in samples]
        row = np.full(len(self._columns), np.nan)
        row[columns] = [float(value) for _, _, value in samples]
        self._rows.append((self._spool.tell(), len(row)))
        self._spool.write(row.tobytes())

    def series(self) -> Iterator[tuple[str, list[float]]]:
        names, batch = list(self._columns), max(1, _VALUES_IN_MEMORY // len(self._rows))
        for first in range(0, len(names), batch):
            chosen = names[first : first + batch]
            values = np.full((len(chosen), len(self._rows)), np.nan)
            for moment, (offset, width) in enumerate(self._rows):
                if (held := min(len(chosen), width - first)) > 0:
                    self._spool.seek(offset + first * _VALUE_BYTES)
                    values[:held, moment] = np.frombuffer(self._spool.read(held * _VALUE_BYTES))
            yield from zip(chosen, map(np.ndarray.tolist, values), strict=True)


def render_history(snapshots: Iterable[Snapshot], settings: Settings, job: str = "") -> Iterator[bytes]:
    """`snapshots` come oldest first. Each one's samples bear the time at which its windows end."""
    target = label_text({"instance": INSTANCE, "job": job})
    with TemporaryFile() as spool:
        spooled: dict[str, _Family] = defaultdict(lambda: _Family(spool))
        endings = []
        for snapshot in snapshots:
            endings.append(f" {snapshot.settled_minute * 60}\n")
            for metric, lines in families(snapshot, settings, EXPORTED_GROUPS):
                spooled[metric.name].add_row(lines)
        for metric in (metric for group in EXPORTED_GROUPS for metric in group.metrics if metric.name in spooled):
            yield f"# HELP {metric.name} {metric.help}\n# TYPE {metric.name} {metric.kind}\n".encode()
            for series, values in spooled[metric.name].series():
                name = f"{series[:-1]},{target}}}" if series.endswith("}") else f"{series}{{{target}}}"
                samples = zip(values, endings, strict=True)
                text = "".join([f"{name} {value:.15g}{ending}" for value, ending in samples if not isnan(value)])
                yield text.encode(errors="replace")
    yield b"# EOF\n"
