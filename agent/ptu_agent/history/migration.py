"""Brings a history that an earlier release wrote up to the current format.

The old file is never rewritten. The new one is built beside it and takes its name in one step, so a kill or a full
disk at any point leaves either the old history or the new one, whole.
"""

import filecmp
import logging
import shutil
import sqlite3
import time
from contextlib import closing
from itertools import chain, count
from pathlib import Path

from ptu_agent.history import format_1
from ptu_agent.history.errors import HistoryError, explaining_sqlite_errors
from ptu_agent.history.replacement import keep_as, new_history, replace_history
from ptu_agent.history.schema import FORMAT_VERSION, insert, stored_format

_SPARE_BYTES = 2**20
_MAX_WAIT_FOR_READERS_SECONDS = 30

logger = logging.getLogger(__name__)


def migrate(path: Path) -> None:
    """Migrate the history if it is in an older format. The caller must hold `sole_writer`."""
    if not path.exists():
        return
    new = path.with_name(f"{path.name}.migrating")
    try:
        with explaining_sqlite_errors(path), closing(sqlite3.connect(path, isolation_level=None, timeout=30)) as source:
            if stored_format(source, path) != 1:
                return
            _close_write_ahead_log(source, path)
            new.unlink(missing_ok=True)
            backup = _back_up_and_copy(source, path, new)
        replace_history(path, new)
    except OSError as error:
        raise HistoryError(
            f"Cannot migrate the history in {path}: {error.strerror}. No data has been lost. "
            "Check that `data_dir` is on a local disk with free space, and start the agent again."
        ) from error
    logger.info("The history is migrated. Delete %s once you no longer need to go back.", backup)


def _back_up_and_copy(source: sqlite3.Connection, path: Path, new: Path) -> Path:
    """Build the migrated history in `new`, and return where the old one is kept."""
    backup = _backup_path(path)
    keep_as(path, backup)
    try:
        _require_room(path)
        logger.info("Migrating the history to format %d. The old file is kept as %s.", FORMAT_VERSION, backup)
        with new_history(new) as target:
            _copy(source, target, path)
    except BaseException:
        backup.unlink()  # The history itself is unchanged, and a copy of it would only take room.
        raise
    return backup


def _backup_path(path: Path) -> Path:
    """Return a name that no earlier backup has. That of an unfinished migration of this file is reused."""
    first = path.with_name(f"{path.name}.format-1")
    names = chain([first], (first.with_name(f"{first.name}.{number}") for number in count(2)))
    return next(name for name in names if not name.exists() or filecmp.cmp(name, path))


def _close_write_ahead_log(source: sqlite3.Connection, path: Path) -> None:
    """Fold the log into the file, so that the backup is whole and the new file does not inherit the old one's log.

    That takes the file for this process alone, and SQLite does not wait for it.
    """
    for _ in range(_MAX_WAIT_FOR_READERS_SECONDS):
        try:
            source.execute("PRAGMA journal_mode = DELETE")
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise
            time.sleep(1)
        else:
            return
    raise HistoryError(
        f"Cannot migrate the history in {path} while another program has it open. "
        "Wait for any `status`, `report` or `export` to finish, and start the agent again."
    )


def _require_room(path: Path) -> None:
    needed, free = path.stat().st_size + _SPARE_BYTES, shutil.disk_usage(path.parent).free
    if free < needed:
        raise HistoryError(
            f"Migrating the history in {path} needs {needed / 1e6:,.0f} MB of free space for a second copy, and there "
            f"is {free / 1e6:,.0f} MB. No data has been lost. Make room, and start the agent again."
        )


def _copy(source: sqlite3.Connection, target: sqlite3.Connection, path: Path) -> None:
    insert(target, "layouts", (format_1.LAYOUT.id, *format_1.LAYOUT))
    for table in ("deployments", "documents"):
        for row in format_1.converted_rows(source, path, table):
            insert(target, table, row)
    [(total,)] = source.execute("SELECT count(*) FROM blocks")
    for done, row in enumerate(format_1.converted_rows(source, path, "blocks"), 1):
        insert(target, "blocks", row)
        if done * 10 // total > (done - 1) * 10 // total:
            logger.info("Migration is at %d%%.", done * 100 // total)
