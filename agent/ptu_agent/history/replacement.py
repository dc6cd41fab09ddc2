"""Replaces the history file with one built beside it, so that there is a whole history at every moment."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ptu_agent.history.schema import create_tables


@contextmanager
def new_history(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield an empty history to fill. If the block ends without an error, the file is whole and on the disk."""
    path.unlink(missing_ok=True)  # a process that was killed may have left one
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as connection:
            connection.execute("PRAGMA journal_mode = OFF")  # an unfinished file is thrown away, never rolled back
            create_tables(connection)
            connection.execute("BEGIN")
            yield connection
            connection.execute("COMMIT")
        _sync(path)
    except BaseException:
        path.unlink(missing_ok=True)
        raise


def keep_as(path: Path, kept: Path) -> None:
    """Give the file a second name, under which it outlasts its replacement. A hard link takes no room."""
    kept.unlink(missing_ok=True)
    try:
        os.link(path, kept)
    except OSError:  # some volumes have no hard links, and their history must still be upgraded
        partial = path.with_name(f"{path.name}.copying")
        try:
            _sync(shutil.copyfile(path, partial))
            partial.replace(kept)
        finally:
            partial.unlink(missing_ok=True)
    _sync(path.parent)


def replace_history(path: Path, new: Path) -> None:
    new.replace(path)
    _sync(path.parent)


def _sync(path: Path) -> None:
    if os.name == "posix" or path.is_file():  # Windows cannot open a folder
        descriptor = os.open(path, os.O_RDWR if path.is_file() else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
