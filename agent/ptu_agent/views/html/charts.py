"""Lays out each kind of chart for the templates, with the values that the script shows on hover."""

import math
import re
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
from msgspec import Struct

from ptu_agent.accounting.report.charts import LoadChart
from ptu_agent.accounting.report.cost_curves import CostCurve
from ptu_agent.views.html.drawing import HEIGHT, Scale, Tick, bands, cells_by_shade, steps, time_ticks
from ptu_agent.views.text.numbers import count, money
from ptu_domain.arrays import Floats

SHADE_FLOORS = (0.005, 0.2, 0.4, 0.6, 0.8, 0.95)  # of utilization, for each shade after the blank one
_HIGHEST_BREAK_EVEN = 1.5  # a higher line would flatten the load, so the legend alone states it
_DEAREST_SHOWN = 1.3  # times pay-as-you-go, or times today's cost
_MOST_SIZES = 40
_WIDTH = 400


class Marker(Struct, frozen=True):
    kind: str
    x_percent: float
    y_percent: float


class Plot(Struct, frozen=True):
    width: float
    paths: dict[str, str]  # by CSS class, the bottom layer first
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    values: str  # JSON
    markers: list[Marker] = []
    height: int = HEIGHT


def load_plot(load: LoadChart, zone: ZoneInfo, *, dated: bool = True) -> Plot | None:
    if np.isnan(load.peak_units).all():
        return None
    lines = {"capacity": load.capacity_units}
    if load.break_even_ratio is not None and load.break_even_ratio <= _HIGHEST_BREAK_EVEN:
        lines["even"] = load.capacity_units * load.break_even_ratio
    scale = Scale.holding(0, float(np.nanmax([load.peak_units, *lines.values()])))
    known, times = ~np.isnan(load.peak_units), time_ticks(load.period, zone, dated=dated)
    width = round(load.period.minutes / load.step_minutes, 2)
    paths = {
        "known": "" if known.all() else bands(known.tolist()),  # hides the hatching that marks the gaps
        "peak": steps(scale.levels(load.peak_units), filled=True),
        "mean": steps(scale.levels(load.mean_units), filled=True),
        "times": "".join(f"M{round(width * tick.percent / 100, 1):g} 0V{HEIGHT}" for tick in times),
    } | {name: steps(scale.levels(units), filled=False) for name, units in lines.items()}
    decimals = 1 if scale.high <= 50 else 0
    capacity = _listed(load.capacity_units, 0)
    values = {
        "start": load.period.start,
        "step": load.step_minutes,
        "dated": dated,
        "mean": _listed(load.mean_units, decimals),
        "peak": _listed(load.peak_units, decimals),
        "capacity": capacity if len(set(capacity)) > 1 else capacity[:1],
    }
    return Plot(
        width=width,
        paths={name: path for name, path in paths.items() if path},
        x_ticks=times,
        y_ticks=scale.ticks(count, from_top=True),
        values=_json(values),
    )


def heat_plot(utilization: Floats) -> Plot | None:
    if np.isnan(utilization).all():
        return None
    shades = np.where(np.isnan(utilization), -1, np.digitize(utilization, SHADE_FLOORS))
    paths = {"none" if shade < 0 else f"s{shade}": path for shade, path in cells_by_shade(shades.tolist()).items()}
    return Plot(24, paths, [], [], _json(_listed(100 * utilization.ravel(), 0)), height=7)


def curve_plot(curve: CostCurve, currency: str) -> Plot:
    """Sizes far dearer than any that matter are cut off, as they would flatten the rest."""
    costs, units, first = np.array([line.costs for line in curve.lines]), curve.units, curve.lines[0]
    marked = {"today": (curve.today, first)} if curve.today is not None else {}
    marked |= {f"best line{n}": (line.best, line) for n, line in enumerate(curve.lines)}
    ceiling = _DEAREST_SHOWN * max(costs[0, 0], *(line.costs[at] for at, line in marked.values()))
    needed = [at for at, _ in marked.values()]
    last = min(max(*needed, np.flatnonzero(costs.min(axis=0) <= ceiling)[-1]) + 1, len(units) - 1)
    shown = np.union1d(np.linspace(0, last, _MOST_SIZES).round().astype(int), [1, *needed])
    x = Scale.holding(0, units[last], parts=6)._replace(high=int(units[last]))
    y = Scale.holding(costs[:, shown].min(), min(ceiling, costs[:, shown].max()))
    across = [round(_WIDTH * size / x.high) for size in units[shown].tolist()]
    paths = {"payg": f"M0 {y.levels(costs[0, :1])[0]}H{_WIDTH}"}
    for n, line in enumerate(costs[:, shown]):
        paths[f"line{n}"] = "M" + " ".join(f"{at} {level}" for at, level in zip(across, y.levels(line), strict=True))
    values = {"units": units[shown].tolist(), "costs": costs[:, shown].round().astype(int).tolist()}
    return Plot(
        width=_WIDTH,
        paths=paths,
        x_ticks=[tick for tick in x.ticks(count, from_top=False) if tick.percent <= 100],
        y_ticks=y.ticks(lambda amount: money(amount, currency, 0).split()[-1], from_top=True),
        values=_json(values),
        markers=[
            Marker(kind, x.percent(units[at]), round(100 - y.percent(line.costs[at]), 1))
            for kind, (at, line) in marked.items()
        ],
    )


def _listed(values: Floats, decimals: int) -> list[float | None]:
    return [None if math.isnan(value) else round(value, decimals or None) for value in values.tolist()]


def _json(values: object) -> str:
    return re.sub(r"\.0\b", "", msgspec.json.encode(values).decode())
