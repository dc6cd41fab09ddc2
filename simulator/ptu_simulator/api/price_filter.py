"""The OData subset that the Retail Prices API accepts in `$filter`. Values are case-sensitive."""

import operator
import re
from collections import deque
from collections.abc import Callable, Collection

from ptu_simulator.api.protocol import AzureError, Json, bad_request

Predicate = Callable[[Json], bool]
_OPERATORS: dict[str, Callable[[str, str], bool]] = {"eq": operator.eq, "ne": operator.ne}
_FUNCTIONS: dict[str, Callable[[str, str], bool]] = {
    "contains": operator.contains,
    "startswith": str.startswith,
    "endswith": str.endswith,
}
_FIELDS = (
    "armRegionName",
    "armSkuName",
    "location",
    "meterId",
    "meterName",
    "productId",
    "productName",
    "serviceFamily",
    "serviceId",
    "serviceName",
    "skuId",
    "skuName",
)
_ROW_KEYS = {name.lower(): name for name in _FIELDS} | {"pricetype": "type"}


def parse_filter(text: str) -> Predicate:
    words = deque(re.findall(r"'(?:[^']|'')*'|\w+|\S", text))
    if not words:
        return lambda _: True
    predicate = _any_of(words)
    if words:
        raise _invalid()
    return predicate


def _any_of(words: deque[str]) -> Predicate:
    options = _joined(words, "or", _all_of)
    return lambda row: any(option(row) for option in options)


def _all_of(words: deque[str]) -> Predicate:
    conditions = _joined(words, "and", _condition)
    return lambda row: all(condition(row) for condition in conditions)


def _joined(words: deque[str], joiner: str, parse: Callable[[deque[str]], Predicate]) -> list[Predicate]:
    parts = [parse(words)]
    while words and words[0].lower() == joiner:
        words.popleft()
        parts.append(parse(words))
    return parts


def _condition(words: deque[str]) -> Predicate:
    first = _take(words, {"(", *_FUNCTIONS, *_ROW_KEYS})
    if first == "(":
        inner = _any_of(words)
        _take(words, {")"})
        return inner
    if first in _FUNCTIONS:
        _take(words, {"("})
        test, name = _FUNCTIONS[first], _take(words, _ROW_KEYS)
        _take(words, {","})
        value = _literal(words)
        _take(words, {")"})
    else:
        test, name, value = _OPERATORS[_take(words, _OPERATORS)], first, _literal(words)
    return lambda row: test(row[_ROW_KEYS[name]], value)


def _take(words: deque[str], allowed: Collection[str]) -> str:
    if not words or words[0].lower() not in allowed:
        raise _invalid()
    return words.popleft().lower()


def _literal(words: deque[str]) -> str:
    if not words or not re.fullmatch(r"'.*'", words[0]):
        raise _invalid()
    return words.popleft()[1:-1].replace("''", "'")


def _invalid() -> AzureError:
    return bad_request("Invalid OData parameters supplied")
