"""Reads traffic from a file of any supported format. The format is detected from the content, never from the name."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Callable
from pathlib import Path

from ptu_agent.errors import UserError
from ptu_agent.files.traffic import limits
from ptu_agent.files.traffic.grid import to_traffic
from ptu_agent.files.traffic.options import ReadOptions
from ptu_agent.files.traffic.rows import read_rows
from ptu_agent.files.traffic.selection import select_traffic
from ptu_agent.files.traffic.series import ReadingNotes
from ptu_agent.files.traffic.tables import open_text_table, open_workbook_table
from ptu_domain.traffic import RecordedTraffic

_GZIP_MAGIC = b"\x1f\x8b"
_ZIP_MAGIC = b"PK\x03\x04"

JsonReader = Callable[[str, ReadOptions, ReadingNotes], RecordedTraffic]  # for a provider's own export of its metrics


def read_traffic(path: Path, options: ReadOptions, read_json: JsonReader) -> tuple[RecordedTraffic, ReadingNotes]:
    notes = ReadingNotes()
    try:
        traffic = select_traffic(_parse(_load(path), options, notes, read_json), options)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    return traffic, notes


def _load(path: Path) -> bytes:
    """Return the file's content, decompressed if it is gzip."""
    try:
        limits.check_size(path.stat().st_size)
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
            content = io.BytesIO()
            while chunk := stream.read(2**20):
                content.write(chunk)
                limits.check_size(content.tell())
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"The gzip data is damaged or cut short ({error}). Copy or export it again.") from None
    except OSError as error:
        raise UserError(f"Cannot read it: {error.strerror}.") from None
    return content.getvalue()


def _parse(content: bytes, options: ReadOptions, notes: ReadingNotes, read_json: JsonReader) -> RecordedTraffic:
    if content.startswith(_ZIP_MAGIC):
        table = open_workbook_table(content, options, notes)
    else:
        # Bytes that cannot be decoded are replaced. That is harmless in a title, and in a number it causes an error
        # later.
        text = io.TextIOWrapper(io.BytesIO(content), _encoding(content), errors="replace")
        opening = text.read(1000).lstrip()
        text.seek(0)
        if not opening:
            raise UserError("The file is empty. Export it again.")
        if re.search(r"^\[?\s*\{", opening, re.MULTILINE):
            return read_json(text.read(), options, notes)
        if max(content.count(b"\n"), content.count(b"\r")) > limits.MAX_LINES:
            raise limits.too_large(f"{limits.MAX_LINES:,} lines")
        table = open_text_table(text, options)
    return to_traffic(read_rows(table, options, notes), options, notes)


def _encoding(content: bytes) -> str:
    """Return UTF-16 if there is a byte-order mark for it, as PowerShell and Excel write, and otherwise UTF-8."""
    return "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
