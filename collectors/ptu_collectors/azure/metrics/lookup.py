"""Looks up an account's series by metric and deployment, and decodes them on demand.

Azure can report one deployment as several series whose names differ only in case. Such duplicates may repeat the same
traffic, or may each hold a part of it. Identical ones count once. Those that differ are merged minute by minute, by
their sum, maximum or minimum: whichever makes the metric's series add up to the account's unsplit total.
"""

from collections.abc import Callable

import numpy as np
from msgspec import Raw
from numpy.typing import NDArray

from ptu_collectors.azure.metrics.points import UNUSABLE, MinuteRange, Values, as_counts, as_readings, decode
from ptu_collectors.azure.metrics.replies import Answer

OtherDimensions = tuple[str, ...]  # the dimension values after the deployment's name
_TOTAL_FIELD = ("total",)
_MERGE_FUNCTIONS: tuple[Callable[..., Values], ...] = (np.sum, np.max, np.min)


class SeriesLookup:
    """Gives the values of each deployment's series, with duplicate series counted once."""

    def __init__(self, answer: Answer, minute_range: MinuteRange, read_unsplit: Callable[[str], Values | None]) -> None:
        self.answer = answer
        self.minute_range = minute_range
        self.duplicate_series = 0
        # This becomes True if duplicates differ and no way of merging them matches the unsplit total.
        self.has_unresolved_duplicates = False
        self._read_unsplit = read_unsplit
        self._merge_matches: dict[str, list[NDArray[np.bool_]]] = {}
        self._index: dict[str, dict[str, dict[OtherDimensions, list[Raw]]]] = {}

    def deployments(self, metric: str) -> dict[str, dict[OtherDimensions, list[Raw]]]:
        """Return a metric's undecoded series, by deployment name and then by the other dimensions, in lower case."""
        index = self._index.get(metric)
        if index is None:
            index = self._index[metric] = {}
            for series in self.answer.series.get(metric, ()):
                name, *other_dimensions = map(str.lower, series.dimensions)
                index.setdefault(name, {}).setdefault(tuple(other_dimensions), []).append(series.data)
        return index

    def totals(self, metric: str, deployment: str, other_dimensions: OtherDimensions = ()) -> Values | None:
        """Return a deployment's totals by minute, or None if it has no such series.

        The caller must still pass the values through `as_counts` or `as_readings`.
        """
        series = self.deployments(metric).get(deployment, {}).get(other_dimensions)
        if series is None:
            return None
        if len(series) == 1:
            return decode(series[0], _TOTAL_FIELD, self.minute_range)[0]
        self.duplicate_series += len(series) - 1
        parts = self._decode_distinct(series)
        return parts[0] if len(parts) == 1 else self._merge_duplicates(metric, parts)

    def readings(self, metric: str, deployment: str, fields: tuple[str, ...]) -> list[Values] | None:
        """Return a deployment's readings by minute for each field, or None if it has no such series.

        Averages cannot be added or checked against a total, so a minute is unknown if duplicates disagree on it.
        """
        series = self.deployments(metric).get(deployment, {}).get(())
        if series is None:
            return None
        if len(series) == 1:
            return [as_readings(values) for values in decode(series[0], fields, self.minute_range)]
        self.duplicate_series += len(series) - 1
        stacked = as_readings(np.array([decode(data, fields, self.minute_range) for data in series]))
        highest = np.fmax.reduce(stacked)
        return list(np.where(highest == np.fmin.reduce(stacked), highest, np.nan))

    def _decode_distinct(self, duplicates: list[Raw]) -> list[Values]:
        decoded = (decode(data, _TOTAL_FIELD, self.minute_range)[0] for data in duplicates)
        return list({as_counts(values.copy()).tobytes(): values for values in decoded}.values())

    def _merge_duplicates(self, metric: str, parts: list[Values]) -> Values:
        """Merge each minute with the function that matches the unsplit total. If none does, it is UNUSABLE."""
        stacked = np.array(parts)
        no_value = np.isnan(stacked).all(axis=0)
        as_counts(stacked)
        merged = np.full(self.minute_range.minutes, UNUSABLE)
        for merge, matches in zip(_MERGE_FUNCTIONS, self._matches_with_unsplit(metric), strict=True):
            merged = np.where(matches, merge(stacked, axis=0), merged)
        merged[stacked.sum(axis=0) == 0] = 0
        merged[no_value] = np.nan
        self.has_unresolved_duplicates |= bool((merged < 0).any())
        return merged

    def _matches_with_unsplit(self, metric: str) -> list[NDArray[np.bool_]]:
        """Return, for each merge function, the minutes in which the merged series add up to the unsplit total."""
        if metric not in self._merge_matches:
            unsplit = self._read_unsplit(metric)
            series_groups = [
                as_counts(np.array(self._decode_distinct(duplicates)))
                for by_dimensions in self.deployments(metric).values()
                for duplicates in by_dimensions.values()
            ]
            sums = [sum(merge(parts, axis=0) for parts in series_groups) for merge in _MERGE_FUNCTIONS]
            self._merge_matches[metric] = [
                np.isclose(merged_total, np.nan if unsplit is None else unsplit, rtol=1e-9) for merged_total in sums
            ]
        return self._merge_matches[metric]
