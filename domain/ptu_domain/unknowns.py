"""Arithmetic on figures in which None stands for unknown."""

from math import isnan


def nan_to_none(value: float) -> float | None:
    return None if isnan(value) else value


def quotient(numerator: float | None, denominator: float | None) -> float | None:
    return nan_to_none(numerator / denominator) if numerator is not None and denominator else None


def difference(amount: float | None, other: float | None) -> float | None:
    return None if amount is None or other is None else amount - other
