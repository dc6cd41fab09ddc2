"""Array types, and arithmetic in which NaN stands for unknown."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


def ratio_or_zero(top: Floats, bottom: Floats) -> Floats:
    """0 where `bottom` is: for shares of an amount that is itself 0 there."""
    result: Floats = np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom != 0)
    return result


def multiply_nonzero(amount: Floats, rate: Floats | float) -> Floats:
    """None of something comes to 0 even at an unknown rate. Any of it comes to unknown."""
    return np.where(amount == 0, 0.0, amount * rate)
