"""Arithmetic on figures in which None stands for unknown."""

from math import isnan


def nan_to_none(value: float) -> float | None:
    return None if isnan(value) else value


def quotient(top: float | None, bottom: float | None) -> float | None:
    return nan_to_none(top / bottom) if top is not None and bottom else None


def difference(amount: float | None, other: float | None) -> float | None:
    return None if amount is None or other is None else amount - other
