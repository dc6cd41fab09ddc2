"""From a file of any supported kind to traffic. The content decides the kind; the name plays no part."""

import gzip
import io
import json
import re
import zlib
from pathlib import Path

from ptu_agent.errors import UserError
from ptu_agent.files.traffic import limits
from ptu_agent.files.traffic.grid import to_traffic
from ptu_agent.files.traffic.options import ReadOptions
from ptu_agent.files.traffic.records import read_records
from ptu_agent.files.traffic.selection import select
from ptu_agent.files.traffic.series import RecordedTraffic, Remarks
from ptu_agent.files.traffic.tables import open_text_table, open_workbook_table
from ptu_agent.providers.azure.metrics_export.traffic import read_azure_json

_GZIP = b"\x1f\x8b"
_ZIP = b"PK\x03\x04"


def read_traffic(path: Path, options: ReadOptions) -> tuple[RecordedTraffic, Remarks]:
    remarks = Remarks()
    try:
        traffic = select(_parse(_load(path), options, remarks), options)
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


def _parse(content: bytes, options: ReadOptions, remarks: Remarks) -> RecordedTraffic:
    if content.startswith(_ZIP):
        table = open_workbook_table(content, options, remarks)
    else:
        # PowerShell redirects as UTF-16. A stray byte in a title does no harm, and one in a number is an error later.
        text = io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content), errors="replace")
        opening = text.read(1000).lstrip()
        text.seek(0)
        if not opening:
            raise UserError("The file is empty. Export it again.")
        if re.search(r"^\[?\s*\{", opening, re.MULTILINE):
            return read_azure_json(text.read(), options, remarks)
        if max(content.count(b"\n"), content.count(b"\r")) > limits.MAX_LINES:
            raise limits.too_large(f"{limits.MAX_LINES:,} lines")
        table = open_text_table(text, options)
    return to_traffic(read_records(table, options, remarks), options, remarks)
