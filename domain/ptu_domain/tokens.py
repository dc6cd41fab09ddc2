"""The four categories of token. Each token is in exactly one, for capacity and for price alike."""

from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")


class ByCategory(NamedTuple, Generic[T]):
    """Token counts, their capacity weights or their prices: numbers, or arrays of them."""

    plain_input: T
    cache_read: T
    cache_write: T
    output: T
