"""Copies all that can be read from a damaged history into a new one. The damaged file is kept."""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from zstandard import ZstdError

from ptu_agent.history.codec import unpack
from ptu_agent.history.database import FILE_NAME, Database, HistoryError
from ptu_agent.history.deployments import DeploymentStore, ReadProgress
from ptu_agent.history.kinds import COLLECTED
from ptu_agent.history.spans import Spans
from ptu_domain.hourly_sums import Sum, known_periods
from ptu_domain.minutes import Column
from ptu_domain.periods import DAY, HOUR, Period, merged

_UNREADABLE = (ZstdError, ValueError, TypeError, KeyError, msgspec.DecodeError)
_HIGHEST_ROW = 2**40


def salvage(data_dir: Path) -> Path:
    """For the holder of `sole_writer`. Returns where the damaged file now is."""
    path, fresh = data_dir / FILE_NAME, data_dir / f"{FILE_NAME}.salvaged"
    kept = data_dir / f"{FILE_NAME}.damaged-{datetime.now(UTC):%Y%m%dT%H%M%S%fZ}"
    _remove(fresh)
    try:
        with closing(sqlite3.connect(path)) as source, closing(Database(fresh, writable=True)) as target:
            source.execute("PRAGMA writable_schema = ON")  # lets SQLite read a file that has been cut short
            source.execute("SELECT * FROM blocks LIMIT 0")
            _copy(source, target)
        os.link(path, kept)  # at no moment is there no history, which a restart would take for a first start
        for suffix in ("-wal", "-shm"):
            with suppress(FileNotFoundError):
                Path(f"{path}{suffix}").rename(f"{kept}{suffix}")
        fresh.replace(path)
    except (sqlite3.Error, OSError, HistoryError) as error:
        _remove(fresh)
        raise HistoryError(
            f"The history in {path} is damaged, could not be salvaged ({error}), and has been left as it is. "
            "Restore it from a backup, or move it away to start again from Azure's last 93 days."
        ) from error
    return kept


def _remove(path: Path) -> None:
    for file in path.parent.glob(f"{path.name}*"):
        file.unlink()


def _copy(source: sqlite3.Connection, target: Database) -> None:
    held: dict[int, list[Period]] = defaultdict(list)
    with target.transaction() as connection:
        for _, id_, spans, progress in _readable_rows(source, "deployments"):
            with suppress(*_UNREADABLE):
                if msgspec.json.decode(spans, type=Spans) and msgspec.json.decode(progress, type=ReadProgress):
                    connection.execute("INSERT OR REPLACE INTO deployments VALUES (?, ?, ?)", (id_, spans, progress))
                    held[id_] = []
        for _, key, value in _readable_rows(source, "documents"):
            with suppress(*_UNREADABLE):
                kind = COLLECTED.get(str(key).partition("/")[0])
                msgspec.json.decode(value, type=kind.shape if kind else Any)
                connection.execute("INSERT OR REPLACE INTO documents VALUES (?, ?)", (key, value))
    for _, *row in _readable_rows(source, "blocks"):
        id_, length, start, sums, packed = row
        # A block whose deployment is lost would be taken for that of the next one to get its id.
        if id_ in held and length in (HOUR, DAY):
            with suppress(*_UNREADABLE):
                unpack([sums], len(Sum), length // HOUR, slice(0, 1))
                known = known_periods(unpack([packed], len(Column), length, slice(0, length))[:, 0], start)
                target.query("INSERT OR REPLACE INTO blocks VALUES (?, ?, ?, ?, ?)", row)
                held[id_] += known
    DeploymentStore(target).advance(
        {id_: partial(ReadProgress.within, kept=merged(periods)) for id_, periods in held.items()}
    )


def _readable_rows(source: sqlite3.Connection, table: str) -> Iterator[tuple[Any, ...]]:
    """Each with its rowid first. Past damage it leaps ahead until a row reads, then works back for those it leapt."""

    def first(where: str, rowid: int) -> Any:
        return source.execute(f"SELECT rowid, * FROM {table} WHERE rowid {where} LIMIT 1", (rowid,)).fetchone()

    last, leap = 0, 0
    while last + leap < _HIGHEST_ROW:
        try:
            row = first("> ? ORDER BY rowid", last + leap)
        except sqlite3.DatabaseError:
            leap += 1 + leap // 8
            continue
        if leap:
            with suppress(sqlite3.DatabaseError):
                before = last + leap + 1
                while (skipped := first("< ? ORDER BY rowid DESC", before)) and last < skipped[0] < before:
                    yield skipped
                    before = skipped[0]
        if row is None:
            return
        yield row
        last, leap = max(row[0], last + leap + 1), 0
