"""Encodes a series' `data` array as JSON, without building an object for each point."""

from functools import lru_cache

import msgspec
import numpy as np

from ptu_simulator.profiles import Floats, Integers


def encode_points(start: int, step: int, columns: dict[str, Floats | Integers], keep_nulls: bool) -> msgspec.Raw:
    """Return the points as encoded JSON. `columns` holds each aggregation's values, with NaN where there is none."""
    table = np.column_stack(list(columns.values()))
    numbers = msgspec.json.encode(table.ravel().tolist())
    body = _template(start, step, len(table), tuple(columns)) % tuple(numbers[1:-1].split(b","))
    if not keep_nulls and b"null" in numbers:
        for aggregation in columns:
            body = body.replace(f',"{aggregation}":null'.encode(), b"")
    return msgspec.Raw(body)


@lru_cache(maxsize=16)
def _template(start: int, step: int, count: int, aggregations: tuple[str, ...]) -> bytes:
    stamps = np.datetime_as_string((start + step * np.arange(count)).astype("datetime64[m]"), unit="s")
    slots = "".join(f',"{aggregation}":%b' for aggregation in aggregations)
    return ("[" + ",".join(f'{{"timeStamp":"{stamp}Z"{slots}}}' for stamp in stamps.tolist()) + "]").encode()
