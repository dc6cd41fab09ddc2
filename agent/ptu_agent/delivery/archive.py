"""The reports of past weeks, as files named like 2026-W52.html."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ptu_agent.errors import UserError

# HTML comes last: a week counts as archived once it has that file, and by then it has the others.
EXTENSIONS = {"markdown": "md", "json": "json", "csv": "csv", "html": "html"}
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
        path = self._folder / f"{week}.{EXTENSIONS[format]}"
        return path if path.is_file() else None

    def write(self, week: str, texts: Mapping[str, str]) -> None:
        """`texts` has the report in every format."""
        with self._explained():
            self._folder.mkdir(mode=0o700, exist_ok=True)
            for name, extension in EXTENSIONS.items():
                self._replace(self._folder / f"{week}.{extension}", texts[name])

    def forget_before(self, oldest_week: str) -> None:
        with self._explained():
            for week in self.weeks():
                if week < oldest_week:
                    for extension in EXTENSIONS.values():
                        (self._folder / f"{week}.{extension}").unlink(missing_ok=True)

    def _replace(self, path: Path, text: str) -> None:
        """A reader, or a start after a power cut, finds the old file or the new one, and never part of either."""
        partial = self._folder / ".partial"  # only the agent writes here, and it holds the lock on `data_dir`
        with partial.open("wb") as file:
            file.write(text.encode())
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
