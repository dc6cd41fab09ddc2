"""The ways in which using the history can fail. Each message names the remedy."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from ptu_agent.errors import UserError


class HistoryError(UserError):
    """History could not be read or written."""


class DamagedHistoryError(HistoryError):
    def __init__(self, path: Path, cause: object) -> None:
        self.path = path
        super().__init__(
            f"The history in {path} is damaged ({cause}). Start `ptu-agent run`, which salvages what can be read."
        )


class AlreadyRunningError(HistoryError):
    """Another agent holds the `data_dir`."""


class FormatMismatchError(HistoryError):
    """The file is intact, but another version wrote something that this one cannot read. It is never salvaged."""

    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(
            f"The history in {path} holds a record that this version of ptu-agent cannot read ({cause}). "
            "Use the version that wrote it or a later one, or choose another `data_dir`. Nothing has been removed."
        )


class ChecksumError(ValueError):
    """Stored bytes are not the ones that were written."""


@contextmanager
def explaining_sqlite_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise DamagedHistoryError(path, error) from error
        if name == "SQLITE_READONLY_ROLLBACK":
            raise HistoryError(
                f"A write to the history in {path} was cut short. Start `ptu-agent run`, which undoes it."
            ) from error
        raise HistoryError(
            f"Cannot use the history in {path}: {error}. "
            "Check that `data_dir` is on a local disk with free space, and that this user may write to it."
        ) from error


@contextmanager
def explaining_record_errors(path: Path) -> Iterator[None]:
    """A record with the right checksum is as it was written, so failing to read it is not damage."""
    try:
        yield
    except ChecksumError as error:
        raise DamagedHistoryError(path, error) from error
    except msgspec.DecodeError as error:
        raise FormatMismatchError(path, error) from error
