"""The SQLite file: its format, and how it is opened."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from ptu_agent.errors import UserError

FILE_NAME = "history.sqlite"
FORMAT_VERSION = 1
_APPLICATION_ID = 0x50545541  # "PTUA"

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE deployments (
    id INTEGER PRIMARY KEY,
    spans BLOB NOT NULL,  -- JSON: what it was, and when
    progress BLOB NOT NULL  -- JSON: how much of it has been read
);
CREATE TABLE blocks (
    deployment_id INTEGER NOT NULL,
    length_minutes INTEGER NOT NULL,  -- a day, or an hour that overlays one
    start_minute INTEGER NOT NULL,
    sums BLOB NOT NULL,  -- ahead of the minutes, so that reading it skips their pages
    minutes BLOB NOT NULL,
    PRIMARY KEY (deployment_id, length_minutes, start_minute)
);
CREATE TABLE documents (key TEXT PRIMARY KEY, value BLOB NOT NULL);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class HistoryError(UserError):
    """History could not be read or written."""


class DamagedHistoryError(HistoryError):
    def __init__(self, path: Path, cause: object) -> None:
        self.path = path
        super().__init__(
            f"The history in {path} is damaged ({cause}). Start `ptu-agent run`, which salvages what can be read."
        )


class Database:
    """One connection, shared by every thread."""

    def __init__(self, path: Path, *, writable: bool) -> None:
        self.path = path
        self._lock = threading.RLock()
        with self._explained():
            uri = f"{path.absolute().as_uri()}?mode={'rwc' if writable else 'ro'}"
            self._connection = sqlite3.connect(uri, uri=True, check_same_thread=False, isolation_level=None, timeout=30)
            try:
                self._prepare(writable=writable)
            except BaseException:
                self._connection.close()
                raise

    def _prepare(self, *, writable: bool) -> None:
        [(application_id,)] = self.query("PRAGMA application_id")
        [(version,)] = self.query("PRAGMA user_version")
        is_new = not application_id and not version and not self.query("SELECT 1 FROM sqlite_master")
        if is_new and not writable:
            raise HistoryError(f"The history in {self.path} is empty. Start `ptu-agent run` first.")
        if not is_new and application_id != _APPLICATION_ID:
            raise HistoryError(f"{self.path} is not ptu-agent's history. Move it away, or choose another `data_dir`.")
        if version > FORMAT_VERSION:
            raise HistoryError(
                f"{self.path} is in format {version}, and this ptu-agent reads up to format {FORMAT_VERSION}. "
                "Upgrade ptu-agent, or choose another `data_dir`. The file has not been changed."
            )
        if writable:
            # WAL lets `status` and `report` read beside the agent. NORMAL loses nothing when the process is killed.
            self._connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 67108864;"
            )
            if is_new:
                self._connection.executescript(_SCHEMA)
        else:
            self._connection.execute("BEGIN")  # one consistent view, whatever the agent writes meanwhile

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        with self._lock, self._explained():
            return self._connection.execute(sql, parameters).fetchall()

    def reading(self) -> AbstractContextManager[object]:
        """Keeps this process's writes from landing between several queries."""
        return self._lock

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All or nothing. One inside another joins it."""
        with self._lock, self._explained():
            if self._connection.in_transaction:
                yield self._connection
                return
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield self._connection

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            name = getattr(error, "sqlite_errorname", "")
            if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                raise DamagedHistoryError(self.path, error) from error
            raise HistoryError(
                f"Cannot use the history in {self.path}: {error}. "
                "Check that `data_dir` is on a local disk with free space, and that this user may write to it."
            ) from error
