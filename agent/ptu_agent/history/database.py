"""The connection to the history file."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from ptu_agent.history import format_1
from ptu_agent.history.errors import HistoryError, explaining_sqlite_errors
from ptu_agent.history.layouts import CURRENT_LAYOUT
from ptu_agent.history.schema import create_tables, stored_format


class Database:
    """One connection, shared by every thread."""

    def __init__(self, path: Path, *, writable: bool) -> None:
        self.path = path
        self._lock = threading.RLock()
        with explaining_sqlite_errors(self.path):
            uri = f"{path.absolute().as_uri()}?mode={'rwc' if writable else 'ro'}"
            self._connection = sqlite3.connect(uri, uri=True, check_same_thread=False, isolation_level=None, timeout=30)
            try:
                (self._prepare_to_write if writable else self._prepare_to_read)()
            except BaseException:
                self._connection.close()
                raise

    def _prepare_to_write(self) -> None:
        is_new = stored_format(self._connection, self.path) is None
        # WAL lets `status` and `report` read beside the agent. NORMAL loses nothing when the process is killed.
        self._connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 67108864;"
        )
        if is_new:
            create_tables(self._connection)
        self._connection.execute("INSERT OR IGNORE INTO layouts VALUES (?, ?, ?)", (CURRENT_LAYOUT.id, *CURRENT_LAYOUT))

    def _prepare_to_read(self) -> None:
        self._connection.execute("PRAGMA temp_store = MEMORY")
        self._connection.execute("BEGIN")  # one consistent view, whatever the agent writes meanwhile
        version = stored_format(self._connection, self.path)
        if version is None:
            raise HistoryError(f"The history in {self.path} is empty. Start `ptu-agent run` first.")
        if version == 1:
            format_1.present_as_current(self._connection, self.path)

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        with self._lock, explaining_sqlite_errors(self.path):
            return self._connection.execute(sql, parameters).fetchall()

    def reading(self) -> AbstractContextManager[object]:
        """Return a lock that keeps this process's writes from landing between several queries."""
        return self._lock

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Commit all of the block's writes or none. A transaction opened inside another becomes part of it."""
        with self._lock, explaining_sqlite_errors(self.path):
            if self._connection.in_transaction:
                yield self._connection
                return
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield self._connection

    def close(self) -> None:
        with self._lock:
            self._connection.close()
