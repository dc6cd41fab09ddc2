"""One account's series by metric and deployment, decoded on demand, with each entity counted once."""

from collections.abc import Callable

import numpy as np
from msgspec import Raw
from numpy.typing import NDArray

from ptu_collectors.azure.metrics.points import UNUSABLE, MinuteRange, Values, as_counts, as_readings, decode
from ptu_collectors.azure.metrics.replies import Answer

Rest = tuple[str, ...]  # the dimension values after the deployment's name
_TOTAL = ("total",)
_WAYS_TO_MERGE: tuple[Callable[..., Values], ...] = (np.sum, np.max, np.min)


class SeriesLookup:
    """Azure can report one deployment under two spellings, whose points may be copies or may be parts."""

    def __init__(self, answer: Answer, window: MinuteRange, read_unsplit: Callable[[str], Values | None]) -> None:
        self.answer = answer
        self.window = window
        self.duplicate_series = 0
        self.undecided = False  # whether two spellings disagreed and the unsplit total did not settle it
        self._read_unsplit = read_unsplit
        self._ways: dict[str, list[NDArray[np.bool_]]] = {}
        self._index: dict[str, dict[str, dict[Rest, list[Raw]]]] = {}

    def deployments(self, metric: str) -> dict[str, dict[Rest, list[Raw]]]:
        index = self._index.get(metric)
        if index is None:
            index = self._index[metric] = {}
            for series in self.answer.series.get(metric, ()):
                name, *rest = map(str.lower, series.dimensions)
                index.setdefault(name, {}).setdefault(tuple(rest), []).append(series.data)
        return index

    def totals(self, metric: str, deployment: str, rest: Rest = ()) -> Values | None:
        """As decoded, so not yet counts or readings. None if there is no such series."""
        spellings = self.deployments(metric).get(deployment, {}).get(rest)
        if spellings is None:
            return None
        if len(spellings) == 1:
            return decode(spellings[0], _TOTAL, self.window)[0]
        self.duplicate_series += len(spellings) - 1
        parts = self._distinct(spellings)
        return parts[0] if len(parts) == 1 else self._reconcile(metric, parts)

    def readings(self, metric: str, deployment: str, fields: tuple[str, ...]) -> list[Values] | None:
        """Averages cannot be added or checked against a total, so a minute with two different ones is unknown."""
        spellings = self.deployments(metric).get(deployment, {}).get(())
        if spellings is None:
            return None
        if len(spellings) == 1:
            return [as_readings(values) for values in decode(spellings[0], fields, self.window)]
        self.duplicate_series += len(spellings) - 1
        stacked = as_readings(np.array([decode(data, fields, self.window) for data in spellings]))
        highest = np.fmax.reduce(stacked)
        return list(np.where(highest == np.fmin.reduce(stacked), highest, np.nan))

    def _distinct(self, spellings: list[Raw]) -> list[Values]:
        decoded = (decode(data, _TOTAL, self.window)[0] for data in spellings)
        return list({as_counts(values.copy()).tobytes(): values for values in decoded}.values())

    def _reconcile(self, metric: str, parts: list[Values]) -> Values:
        """Minute by minute, merge in the way that makes all the metric's series add up to its unsplit total."""
        stacked = np.array(parts)
        silent = np.isnan(stacked).all(axis=0)
        as_counts(stacked)
        merged = np.full(self.window.minutes, UNUSABLE)
        for way, fits in zip(_WAYS_TO_MERGE, self._fitting_ways(metric), strict=True):
            merged = np.where(fits, way(stacked, axis=0), merged)
        merged[stacked.sum(axis=0) == 0] = 0
        merged[silent] = np.nan
        self.undecided |= bool((merged < 0).any())
        return merged

    def _fitting_ways(self, metric: str) -> list[NDArray[np.bool_]]:
        if metric not in self._ways:
            unsplit = self._read_unsplit(metric)
            entities = [
                as_counts(np.array(self._distinct(spellings)))
                for by_rest in self.deployments(metric).values()
                for spellings in by_rest.values()
            ]
            sums = [sum(way(parts, axis=0) for parts in entities) for way in _WAYS_TO_MERGE]
            self._ways[metric] = [np.isclose(each, np.nan if unsplit is None else unsplit, rtol=1e-9) for each in sums]
        return self._ways[metric]
