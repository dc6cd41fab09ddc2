"""The reports of past weeks, stored as files with names like 2026-W52.html."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from ptu_agent.delivery.message import CoverNote, Message
from ptu_agent.delivery.safe_writing import write_safely
from ptu_agent.errors import UserError

EXTENSIONS = {"markdown": "md", "json": "json", "csv": "csv", "html": "html"}
_COVER_NOTE_EXTENSION = "cover.json"
_WEEK = re.compile(r"[0-9]{4}-W[0-9]{2}")


class Archive:
    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "reports"

    def weeks(self) -> list[str]:
        """Return the names of the archived weeks, newest first."""
        return sorted((path.stem for path in self._folder.glob("*.html") if _WEEK.fullmatch(path.stem)), reverse=True)

    def path(self, week: str, format: str) -> Path | None:  # noqa: A002 - the word that the command line uses
        """Return the report's file, or None if there is none. Both arguments may come unchecked from a URL."""
        if not _WEEK.fullmatch(week) or format not in EXTENSIONS:
            return None
        path = self._file(week, EXTENSIONS[format])
        return path if path.is_file() else None

    def write(self, message: Message) -> None:
        """Write a week's files, in an order that leaves a sign if that is cut short, so that it is done again.

        A week counts as archived once it has its HTML file, and its JSON file tells whether it needs revising.
        """
        last_format = "json" if self.path(message.week, "html") else "html"
        with self._write_errors_as_user_errors():
            self._folder.mkdir(mode=0o700, exist_ok=True)
            if message.cover_note.is_revised:
                self._keep_original(message.week)
            write_safely(self._file(message.week, _COVER_NOTE_EXTENSION), [msgspec.json.encode(message.cover_note)])
            for name in sorted(EXTENSIONS, key=lambda name: name == last_format):
                write_safely(self._file(message.week, EXTENSIONS[name]), [message.texts[name].encode()])

    def is_revised(self, week: str) -> bool:
        try:
            return self._cover_note(week).is_revised
        except (OSError, ValueError, msgspec.DecodeError):
            return False

    def read(self, week: str) -> Message:
        try:
            cover_note = self._cover_note(week)
            texts = {name: self._file(week, extension).read_bytes().decode() for name, extension in EXTENSIONS.items()}
        except (OSError, ValueError, msgspec.DecodeError):
            raise UserError(
                f"Cannot read the report for {week}. Delete {self._file(week, 'html')} to have it written again."
            ) from None
        return Message(week, cover_note, texts)

    def delete_before(self, oldest_week: str) -> None:
        self._delete(lambda week: week < oldest_week)

    def delete_from(self, first_week: str) -> None:
        self._delete(lambda week: week >= first_week)

    def _delete(self, is_unwanted: Callable[[str], bool]) -> None:
        with self._write_errors_as_user_errors():
            for path in self._folder.glob("*"):
                if (week := _WEEK.match(path.name)) and is_unwanted(week[0]):
                    path.unlink()

    def _keep_original(self, week: str) -> None:
        """Copy the report as it was first written, since that is what its recipients have."""
        for name, extension in EXTENSIONS.items():
            original = self._file(week, f"original.{extension}")
            if (path := self.path(week, name)) and not original.exists():
                write_safely(original, [path.read_bytes()])

    def _cover_note(self, week: str) -> CoverNote:
        return msgspec.json.decode(self._file(week, _COVER_NOTE_EXTENSION).read_bytes(), type=CoverNote)

    def _file(self, week: str, extension: str) -> Path:
        return self._folder / f"{week}.{extension}"

    @contextmanager
    def _write_errors_as_user_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UserError(
                f"Cannot write to {self._folder}: {error.strerror}. Check its free space and its owner."
            ) from None
