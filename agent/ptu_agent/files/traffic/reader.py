"""From a file of any supported kind to traffic. The content decides the kind; the name plays no part."""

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
from ptu_agent.files.traffic.records import read_records
from ptu_agent.files.traffic.selection import select
from ptu_agent.files.traffic.series import Remarks
from ptu_agent.files.traffic.tables import open_text_table, open_workbook_table
from ptu_domain.traffic import RecordedTraffic

_GZIP = b"\x1f\x8b"
_ZIP = b"PK\x03\x04"

JsonReader = Callable[[str, ReadOptions, Remarks], RecordedTraffic]  # for a provider's own export of its metrics


def read_traffic(path: Path, options: ReadOptions, read_json: JsonReader) -> tuple[RecordedTraffic, Remarks]:
    remarks = Remarks()
    try:
        traffic = select(_parse(_load(path), options, remarks, read_json), options)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    return traffic, remarks


def _load(path: Path) -> bytes:
    try:
        limits.check_size(path.stat().st_size)
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file
            content = io.BytesIO()
            while chunk := stream.read(2**20):
                content.write(chunk)
                limits.check_size(content.tell())
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"The gzip data is damaged or cut short ({error}). Copy or export it again.") from None
    except OSError as error:
        raise UserError(f"Cannot read it: {error.strerror}.") from None
    return content.getvalue()


def _parse(content: bytes, options: ReadOptions, remarks: Remarks, read_json: JsonReader) -> RecordedTraffic:
    if content.startswith(_ZIP):
        table = open_workbook_table(content, options, remarks)
    else:
        # A stray byte in a title does no harm, and one in a number is an error later.
        text = io.TextIOWrapper(io.BytesIO(content), _encoding(content), errors="replace")
        opening = text.read(1000).lstrip()
        text.seek(0)
        if not opening:
            raise UserError("The file is empty. Export it again.")
        if re.search(r"^\[?\s*\{", opening, re.MULTILINE):
            return read_json(text.read(), options, remarks)
        if max(content.count(b"\n"), content.count(b"\r")) > limits.MAX_LINES:
            raise limits.too_large(f"{limits.MAX_LINES:,} lines")
        table = open_text_table(text, options)
    return to_traffic(read_records(table, options, remarks), options, remarks)


def _encoding(content: bytes) -> str:
    """PowerShell and Excel write UTF-16, and both mark it with a byte-order mark."""
    return "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
