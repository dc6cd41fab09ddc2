"""How a metric is declared."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from ptu_agent.accounting.snapshot import Snapshot
from ptu_agent.config.settings import Settings

S = TypeVar("S")

Labels = Mapping[str, str]
Value = float | None  # None leaves the series off the page: unknown is never zero


@dataclass(frozen=True)
class By(Generic[S]):
    """A series for each value of one more label."""

    label: str
    values: Mapping[str, Callable[[S], Value]]


@dataclass(frozen=True)
class Metric(Generic[S]):
    name: str
    help: str
    value: Callable[[S], Value] | By[S]
    money: bool = False  # it carries `currency`
    kind: Literal["gauge", "counter"] = "gauge"


@dataclass(frozen=True)
class Group(Generic[S]):
    """Metrics about one kind of subject, which share their labels."""

    section: str
    labels: tuple[str, ...]
    subjects: Callable[[Snapshot, Settings], Iterable[tuple[Labels, S]]]
    metrics: tuple[Metric[S], ...]


def timestamp(minute: int | None) -> Value:
    return None if minute is None else minute * 60


def seconds(hours: Value) -> Value:
    return None if hours is None else hours * 3600
