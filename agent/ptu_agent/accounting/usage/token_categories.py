"""Puts counted tokens into the four categories that capacity and prices go by."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptu_domain.arrays import Floats, ratio
from ptu_domain.hourly_sums import Sum
from ptu_domain.tokens import ByCategory

# Azure's counters may land a minute apart, so a few minutes without active tokens are normal. More are a gap.
_LEAST_ACTIVE_SHARE = 0.8


class CacheShares(NamedTuple):
    """Of the input tokens in each hour."""

    read: Floats
    write: Floats
    assumed: NDArray[np.bool_]


def cache_shares(sums: Floats, assumed_share: Floats | float) -> CacheShares:
    inputs, active = sums[Sum.INPUT_TOKENS], sums[Sum.ACTIVE_TOKENS]
    counted = sums[Sum.CACHE_READ_TOKENS] > 0
    # Active tokens are the total less the cached. Missing beside traffic, they mean unknown and not all cached.
    derivable = (active > 0) & (sums[Sum.ACTIVE_MINUTES] >= _LEAST_ACTIVE_SHARE * sums[Sum.TOKEN_MINUTES])
    cached = np.where(counted, sums[Sum.CACHE_READ_TOKENS], inputs + sums[Sum.OUTPUT_TOKENS] - active)
    assumed = ~(counted | derivable)
    read = np.where(assumed, assumed_share, np.clip(ratio(cached, inputs), 0, 1))
    return CacheShares(read, np.minimum(ratio(sums[Sum.CACHE_WRITE_TOKENS], inputs), 1 - read), assumed)


def categorized(inputs: Floats, outputs: Floats, shares: CacheShares) -> ByCategory[Floats]:
    read, write = inputs * shares.read, inputs * shares.write
    return ByCategory(inputs - read - write, read, write, outputs)


def weighed(tokens: ByCategory[Floats], rates: Floats) -> Floats:
    """The sum of each category times its rate, where `rates` differ from row to row and may be unknown."""
    total = sum(count * rate for count, rate in zip(tokens, rates, strict=True))
    return np.where(sum(tokens) == 0, 0.0, total)
