"""The reports of past weeks, as files named like 2026-W52.html."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from ptu_agent.delivery.message import CoverNote, Message
from ptu_agent.errors import UserError

# HTML comes last: a week counts as archived once it has that file, and by then it has the others.
EXTENSIONS = {"markdown": "md", "json": "json", "csv": "csv", "html": "html"}
_COVER = "cover.json"
_WEEK = re.compile(r"[0-9]{4}-W[0-9]{2}")


class Archive:
    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "reports"

    def weeks(self) -> list[str]:
        """Newest first."""
        return sorted((path.stem for path in self._folder.glob("*.html") if _WEEK.fullmatch(path.stem)), reverse=True)

    def path(self, week: str, format: str) -> Path | None:  # noqa: A002 - the word that the command line uses
        """None where there is no such report. Both arguments may come straight from a URL."""
        if not _WEEK.fullmatch(week) or format not in EXTENSIONS:
            return None
        path = self._file(week, EXTENSIONS[format])
        return path if path.is_file() else None

    def write(self, message: Message) -> None:
        with self._explained():
            self._folder.mkdir(mode=0o700, exist_ok=True)
            self._replace(self._file(message.week, _COVER), msgspec.json.encode(message.cover_note))
            for name, extension in EXTENSIONS.items():
                self._replace(self._file(message.week, extension), message.texts[name].encode())

    def read(self, week: str) -> Message:
        try:
            cover_note = msgspec.json.decode(self._file(week, _COVER).read_bytes(), type=CoverNote)
            texts = {name: self._file(week, extension).read_bytes().decode() for name, extension in EXTENSIONS.items()}
        except (OSError, ValueError, msgspec.DecodeError):
            raise UserError(
                f"Cannot read the report for {week}. Delete {self._file(week, 'html')} to have it written again."
            ) from None
        return Message(week, cover_note, texts)

    def forget_before(self, oldest_week: str) -> None:
        with self._explained():
            for week in self.weeks():
                if week < oldest_week:
                    for extension in (_COVER, *EXTENSIONS.values()):
                        self._file(week, extension).unlink(missing_ok=True)

    def _file(self, week: str, extension: str) -> Path:
        return self._folder / f"{week}.{extension}"

    def _replace(self, path: Path, content: bytes) -> None:
        """A reader, or a start after a power cut, finds the old file or the new one, and never part of either."""
        partial = self._folder / ".partial"  # only the agent writes here, and it holds the lock on `data_dir`
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UserError(
                f"Cannot write to {self._folder}: {error.strerror}. Check its free space and its owner."
            ) from None
