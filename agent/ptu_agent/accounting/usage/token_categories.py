"""Splits token counts into the four categories that capacity and prices depend on.

Input counts include cached tokens, so the split needs the share of input that was read from the cache. That comes from
a count of cache reads, or else from a count of uncached tokens, or else it is assumed.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptu_domain.arrays import Floats, ratio_or_zero
from ptu_domain.hourly_sums import Sum
from ptu_domain.tokens import ByCategory

# A request's counters may land a minute apart, so a few minutes with tokens and no uncached count are normal. If the
# count is there for less than this share of them, it has a gap.
_MIN_COUNTED_SHARE = 0.8


class CacheShares(NamedTuple):
    """The shares of input that were read from the cache and written to it, and where the read share is assumed."""

    read: Floats
    write: Floats
    assumed: NDArray[np.bool_]


def implied_cache_share(sums: Mapping[Sum, Floats] | Floats) -> Floats:
    """Return the share of input that was cached, derived from the count of uncached tokens, or NaN if that is missing.

    `sums` must be over an hour or more. Traffic with no uncached count is unknown, and must not be read as all cached.
    """
    inputs, uncached = sums[Sum.INPUT_TOKENS], sums[Sum.UNCACHED_TOKENS]
    is_counted = (uncached > 0) & (sums[Sum.UNCACHED_COUNT_MINUTES] >= _MIN_COUNTED_SHARE * sums[Sum.TOKEN_MINUTES])
    return np.where(
        is_counted, np.clip(ratio_or_zero(inputs + sums[Sum.OUTPUT_TOKENS] - uncached, inputs), 0, 1), np.nan
    )


def cache_shares(sums: Floats, assumed_share: Floats | float) -> CacheShares:
    """Return each hour's cache shares, from its cache reads, or else its uncached tokens, or else `assumed_share`."""
    inputs, reads = sums[Sum.INPUT_TOKENS], sums[Sum.CACHE_READ_TOKENS]
    measured = np.where(reads > 0, np.minimum(ratio_or_zero(reads, inputs), 1), implied_cache_share(sums))
    assumed = np.isnan(measured)
    read = np.where(assumed, assumed_share, measured)
    return CacheShares(read, np.minimum(ratio_or_zero(sums[Sum.CACHE_WRITE_TOKENS], inputs), 1 - read), assumed)


def by_token_category(inputs: Floats, outputs: Floats, shares: CacheShares) -> ByCategory[Floats]:
    read, write = inputs * shares.read, inputs * shares.write
    return ByCategory(inputs - read - write, read, write, outputs)


def weighted_sum(tokens: ByCategory[Floats], rates: Floats) -> Floats:
    """Return the sum of each category's tokens times its rate. With no tokens it is 0, even if the rates are NaN."""
    total = sum(count * rate for count, rate in zip(tokens, rates, strict=True))
    return np.where(sum(tokens) == 0, 0.0, total)
