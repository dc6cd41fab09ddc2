"""Columns of text as numbers, whichever marks they use for decimals and thousands."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptu_agent.errors import UserError
from ptu_agent.files.traffic.options import DecimalMark
from ptu_domain.arrays import Floats

_NO_VALUE = re.compile(r"|-+|–|—|nan?|n/a|null|none|#[a-z/0]+[!?]?", re.IGNORECASE)
_SPACERS = r"\s'’"


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}{_SPACERS}]\d{{2,3}})*[{thousands}{_SPACERS}]\d{{3}}"
    return re.compile(rf"[+-]?(?:(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?")


_PATTERNS = {DecimalMark.POINT: _number_pattern(".", ","), DecimalMark.COMMA: _number_pattern(",", ".")}
_TO_PLAIN = {DecimalMark.POINT: str.maketrans({",": ""}), DecimalMark.COMMA: str.maketrans({".": "", ",": "."})}


class TextColumn(NamedTuple):
    name: str
    cells: NDArray[Any]  # text
    lines: NDArray[np.int64]

    def error(self, row: int | np.integer[Any], problem: str) -> UserError:
        return UserError(f"Line {self.lines[row]}, column {self.name!r}: {self.cells[row][:60]!r} {problem}")

    def unplain_rows(self, mark: DecimalMark | None = None) -> NDArray[np.intp]:
        """The rows that hold more than digits, and a decimal point if that is the mark. The rest convert in bulk."""
        digits = np.strings.replace(self.cells, ".", "", 1) if mark is DecimalMark.POINT else self.cells
        return np.flatnonzero(~np.strings.isdecimal(digits))


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _PATTERNS.values())


def find_decimal_mark(columns: list[TextColumn], comma_separated: bool) -> DecimalMark:
    """One cell that can be read only one way, such as 1.234.567 or 0,5, settles it for the file."""
    doubt = None
    for column in columns:
        for row in column.unplain_rows():
            cell = column.cells[row]
            fits = [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(cell)]
            if len(fits) == 1:
                return fits[0]
            # Where commas separate the fields, a comma inside a number is for thousands.
            if fits and not doubt and ("." in cell or ("," in cell and not comma_separated)):
                doubt = column.error(row, "may have decimals or thousands. Give --decimal point or --decimal comma.")
    if doubt:
        raise doubt
    return DecimalMark.POINT


def read_numbers(column: TextColumn, mark: DecimalMark) -> Floats:
    """NaN where a cell is blank or says that it has no value."""
    cells = column.cells.copy()
    for row in column.unplain_rows(mark):
        cell = cells[row]
        if _PATTERNS[mark].fullmatch(cell):
            cells[row] = re.sub(f"[{_SPACERS}]", "", cell).translate(_TO_PLAIN[mark])
        elif _NO_VALUE.fullmatch(cell):
            cells[row] = "nan"
        else:
            raise column.error(row, f"is not a number with a decimal {mark}. Correct the cell, or leave it blank.")
    with np.errstate(over="ignore"):  # the callers refuse infinity with the other values that are too large
        return cells.astype(np.float64)
