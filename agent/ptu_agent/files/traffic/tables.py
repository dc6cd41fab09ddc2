"""Finds the table in a text file or a workbook, skipping any title rows above its header."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple, TextIO

from ptu_agent.errors import UserError
from ptu_agent.files.traffic import limits
from ptu_agent.files.traffic.columns import REQUIRED_ROLES, HeaderColumns, count_required_columns, read_header
from ptu_agent.files.traffic.options import ReadOptions
from ptu_agent.files.traffic.series import ReadingNotes

Rows = Iterator[tuple[int, list[str]]]  # each with its line number

_SEPARATORS = ",;\t|"
_MAX_HEADER_CELLS = 1000
_ROW_REFERENCE = re.compile(rb"""r(?<=\sr)\s*=\s*["'][A-Za-z]{0,9}(\d{1,12})""")  # as in <c r="B12">
_COLUMN_REFERENCE = re.compile(rb"""r(?<=\sr)\s*=\s*["']([A-Za-z]{1,9})\d""")


class Table(NamedTuple):
    layout: HeaderColumns
    rows: Rows
    comma_separated: bool = False


def open_text_table(text: TextIO, options: ReadOptions) -> Table:
    lines = _limited_lines(text)
    top_lines = list(islice(lines, limits.MAX_ROWS_ABOVE_HEADER))
    candidates = [
        (position, separator)
        for position, line in enumerate(top_lines)
        for separator in _SEPARATORS
        if separator in line
    ]
    headers = [
        next(csv.reader([top_lines[position]], delimiter=separator, skipinitialspace=True))
        for position, separator in candidates
    ]
    if not headers:
        raise UserError(
            "No columns were found. Separate them with commas, semicolons or tabs, save a workbook as .xlsx, "
            "and run `az monitor metrics list` with -o json."
        )
    best, _ = _likeliest_header(headers, options)
    position, separator = candidates[best]
    rows = _parse_csv(chain(top_lines[position + 1 :], lines), separator, lines_above=position + 1)
    return Table(read_header(headers[best], options.columns), rows, separator == ",")


def _likeliest_header(rows: list[list[str]], options: ReadOptions) -> tuple[int, int]:
    """Return the position of the row that names the most required columns, and how many it names."""
    scores = []
    for cells in rows:
        scores.append(count_required_columns(cells[:_MAX_HEADER_CELLS], options.columns))
        if scores[-1] == len(REQUIRED_ROLES):
            break
    return scores.index(max(scores)), max(scores)


def _limited_lines(text: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(partial(text.readline, limits.MAX_LINE_CHARACTERS + 1), ""), start=1):
        if len(line) > limits.MAX_LINE_CHARACTERS:
            raise UserError(
                f"Line {number} is over the limit of {limits.MAX_LINE_CHARACTERS:,} characters. "
                "Export the times and token counts without the prompts."
            )
        yield line


def _parse_csv(lines: Iterator[str], separator: str, lines_above: int) -> Rows:
    # Strict, because a quote left open would otherwise swallow the rest of the file.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = lines_above
    try:
        for cells in reader:
            number = lines_above + reader.line_num
            yield number, cells
    except csv.Error as error:
        raise UserError(f"Line {number + 1}: {error}. Look for a stray quote mark.") from None


def open_workbook_table(content: bytes, options: ReadOptions, notes: ReadingNotes) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    sheets: dict[str, tuple[int, list[str], Rows]] = {}
    try:
        _check_workbook_size(content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if options.sheet not in (None, *book.sheet_names):
            raise UserError(f"There is no sheet {options.sheet!r}. Give --sheet one of {book.sheet_names}.")
        for name in [options.sheet] if options.sheet else book.sheet_names:
            values = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            rows: Rows = enumerate((list(map(_as_text, row)) for row in values), start=1)
            if top_rows := list(islice(rows, limits.MAX_ROWS_ABOVE_HEADER)):
                position, score = _likeliest_header([cells for _, cells in top_rows], options)
                sheets[name] = score, top_rows[position][1], chain(top_rows[position + 1 :], rows)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise UserError(f"This is not a readable workbook ({error}). Save it again as .xlsx or CSV.") from None
    except BaseException as error:
        # The parser's Rust code raises PanicException, which cannot be imported, so it is matched by name.
        if type(error).__name__ != "PanicException":
            raise
        raise UserError(f"A cell cannot be read ({error}). Save the sheet as CSV to find it.") from None

    if not sheets:
        raise UserError("The workbook is empty. Export it again.")
    if len(complete := [name for name in sheets if sheets[name][0] == len(REQUIRED_ROLES)]) > 1:
        raise UserError(f"Several sheets hold traffic: {complete}. Choose one with --sheet NAME.")
    name = max(sheets, key=lambda name: sheets[name][0])
    _, header, rows = sheets[name]
    notes.understood.append(f"Sheet {name!r}.")
    return Table(read_header(header, options.columns), rows)


def _check_workbook_size(content: bytes) -> None:
    """Raise a `UserError` if the workbook is too large to load.

    A sheet is loaded as a full rectangle, so one cell in a far corner takes as much memory as a full sheet.
    """
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        limits.check_size(sum(member.file_size for member in archive.infolist()))
        if "xl/workbook.xml" not in archive.namelist():
            raise UserError("This archive is not an .xlsx workbook. Unpack it, or save it as .xlsx or CSV.")
        cells = 0
        for member in archive.infolist():
            with archive.open(member) as part:
                xml = part.read(member.file_size + 1)
            height = max((int(row) for row in set(_ROW_REFERENCE.findall(xml))), default=0)
            width = max(map(_column_number, set(_COLUMN_REFERENCE.findall(xml))), default=0)
            cells += height * width
    if cells > limits.MAX_SHEET_CELLS:
        raise limits.too_large(f"{limits.MAX_SHEET_CELLS:,} cells, empty ones included")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters.upper())))


def _as_text(value: object) -> str:
    if isinstance(value, float):
        # Ten decimals, because a number with exactly three, such as 1.234, could be read as thousands.
        return f"{value:.0f}" if value.is_integer() else f"{value:.10f}"
    return str(value)
