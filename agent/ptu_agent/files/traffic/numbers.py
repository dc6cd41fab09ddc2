"""Converts columns of text to numbers, whichever marks they use for decimals and thousands."""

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

    def rows_needing_parsing(self, mark: DecimalMark | None = None) -> NDArray[np.intp]:
        """Return the rows that numpy cannot convert in bulk.

        It can convert those that hold only digits, with one decimal point if that is the mark.
        """
        digits = np.strings.replace(self.cells, ".", "", 1) if mark is DecimalMark.POINT else self.cells
        return np.flatnonzero(~np.strings.isdecimal(digits))


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _PATTERNS.values())


def find_decimal_mark(columns: list[TextColumn], comma_separated: bool) -> DecimalMark:
    """Return the file's decimal mark, from the first cell that can be read only one way, such as 1.234.567 or 0,5.

    Raise a `UserError` if there is no such cell and the mark makes a difference.
    """
    ambiguity_error = None
    for column in columns:
        for row in column.rows_needing_parsing():
            cell = column.cells[row]
            possible_marks = [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(cell)]
            if len(possible_marks) == 1:
                return possible_marks[0]
            # Where commas separate the fields, a comma inside a number is for thousands.
            if possible_marks and not ambiguity_error and ("." in cell or ("," in cell and not comma_separated)):
                ambiguity_error = column.error(
                    row, "may have decimals or thousands. Give --decimal point or --decimal comma."
                )
    if ambiguity_error:
        raise ambiguity_error
    return DecimalMark.POINT


def read_numbers(column: TextColumn, mark: DecimalMark) -> Floats:
    """Return the column's numbers, with NaN where a cell is blank or holds a marker such as "n/a"."""
    cells = column.cells.copy()
    for row in column.rows_needing_parsing(mark):
        cell = cells[row]
        if _PATTERNS[mark].fullmatch(cell):
            cells[row] = re.sub(f"[{_SPACERS}]", "", cell).translate(_TO_PLAIN[mark])
        elif _NO_VALUE.fullmatch(cell):
            cells[row] = "nan"
        else:
            raise column.error(row, f"is not a number with a decimal {mark}. Correct the cell, or leave it blank.")
    with np.errstate(over="ignore"):  # the callers refuse infinity with the other values that are too large
        return cells.astype(np.float64)
