"""Small facts, each kept whole as JSON under a key."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec

from ptu_agent.history.database import DamagedHistoryError, Database

T = TypeVar("T")


@dataclass(frozen=True)
class Document(Generic[T]):
    """A kind of document. Some kinds have one, others one for each `part`: a subscription, say, or a day."""

    name: str
    shape: type[T]
    default: T
    is_held: bool = True  # in memory once decoded; not for a kind with a part for every day


class DocumentStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._decoded: dict[str, tuple[bytes, Any]] = {}

    def get(self, kind: Document[T], part: object = "") -> T:
        key = f"{kind.name}/{part}"
        rows = self._database.query("SELECT value FROM documents WHERE key = ?", (key,))
        return self._decode(kind, key, rows[0][0]) if rows else kind.default

    def parts(self, kind: Document[T]) -> dict[str, T]:
        rows = self._database.query("SELECT key, value FROM documents WHERE key GLOB ?", (f"{kind.name}/*",))
        return {key.partition("/")[2]: self._decode(kind, key, value) for key, value in rows}

    def put(self, kind: Document[T], value: T, part: object = "") -> None:
        with self._database.transaction() as connection:
            row = (f"{kind.name}/{part}", msgspec.json.encode(value))
            connection.execute("INSERT OR REPLACE INTO documents VALUES (?, ?)", row)

    def update(self, kind: Document[T], change: Callable[[T], T], part: object = "") -> None:
        with self._database.transaction():
            self.put(kind, change(self.get(kind, part)), part)

    def forget(self, kind: Document[T], before_minute: int) -> None:
        """For a kind whose parts are minutes."""
        with self._database.transaction() as connection:
            connection.execute(
                "DELETE FROM documents WHERE key GLOB ? AND CAST(substr(key, ?) AS INTEGER) < ?",
                (f"{kind.name}/*", len(kind.name) + 2, before_minute),
            )

    def _decode(self, kind: Document[T], key: str, encoded: bytes) -> T:
        """The same object for as long as the document is the same, which makes comparing it cheap."""
        held = self._decoded.get(key)
        if held is None or held[0] != encoded:
            try:
                held = (encoded, msgspec.json.decode(encoded, type=kind.shape))
            except (ValueError, TypeError, msgspec.DecodeError) as error:
                raise DamagedHistoryError(self._database.path, error) from error
            if kind.is_held:
                self._decoded[key] = held
        value: T = held[1]
        return value
