"""Reads a table's rows as times and token counts, skipping its totals, notes and empty rows."""

import re
from collections.abc import Iterator
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptu_agent.errors import UserError
from ptu_agent.files.traffic import limits
from ptu_agent.files.traffic.columns import HeaderColumns, simplify_name
from ptu_agent.files.traffic.numbers import TextColumn, find_decimal_mark, is_number, read_numbers
from ptu_agent.files.traffic.options import DecimalMark, ReadOptions, Role
from ptu_agent.files.traffic.series import Counts, ReadingNotes, cache_exceeds_input, choose_deployments
from ptu_agent.files.traffic.tables import Table
from ptu_agent.files.traffic.times import Times, read_times

_TOKEN_ROLES = (Role.INPUT, Role.CACHED, Role.CACHE_WRITE, Role.OUTPUT)
_SUMMARY = re.compile(r"(?:grand |sub-?)?(?:totals?|sum|summe|gesamt|average|mean|avg|min|max)\b", re.IGNORECASE)
_SUBTOTAL_LABELS = frozenset(
    spell(label) for label in ("total", "subtotal", "grand total") for spell in (str.lower, str.title, str.upper)
)
_DATE_WITH_NAME = re.compile(
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun).*\d", re.IGNORECASE
)
_SCALED_UNIT = re.compile(r"thousand|million|000s|^\W*[km]\b|per |/ ?(?:s|min)", re.IGNORECASE)
# Rows are converted in chunks, because Python's strings take several times the memory of numpy's.
_CHUNK_ROWS = 20_000


class TrafficRows(NamedTuple):
    times: Times
    counts: Counts  # NaN where a cell is blank
    lines: NDArray[np.int64]
    fingerprints: NDArray[np.int64]  # equal for rows that are equal in every cell
    has_request_counts: bool  # if so, each row is an interval and not a single request


def read_rows(table: Table, options: ReadOptions, notes: ReadingNotes) -> TrafficRows:
    layout = table.layout
    meanings = ", ".join(f"{role} = {layout.name(role)!r}" for role in layout.positions)
    unused = f" Not used: {', '.join(map(repr, layout.unused[:30]))}." if layout.unused else ""
    notes.understood.append(f"Columns: {meanings}.{unused}")

    columns, fingerprints = _read_columns(table, notes)
    if Role.DEPLOYMENT in columns or options.deployments:
        kept = _rows_of_deployments(columns.get(Role.DEPLOYMENT), options, notes)
        columns = {role: TextColumn(name, cells[kept], lines[kept]) for role, (name, cells, lines) in columns.items()}
        fingerprints = fingerprints[kept]

    time = columns[Role.TIME]
    tokens = {role: columns[role] for role in _TOKEN_ROLES if role in columns}
    numeric = [*tokens.values(), *([time] if is_number(time.cells[0]) else [])]
    mark = options.decimal_mark or find_decimal_mark(numeric, table.comma_separated)
    has_request_counts = any(re.search("requests|requestcount|calls", simplify_name(name)) for name in layout.unused)
    times = read_times(time, mark, options, notes)
    return TrafficRows(times, _read_counts(tokens, mark, notes), time.lines, fingerprints, has_request_counts)


def _read_columns(table: Table, notes: ReadingNotes) -> tuple[dict[Role, TextColumn], NDArray[np.int64]]:
    rows = _data_rows(table, notes)
    texts, numbers = [], []
    while chunk := list(islice(rows, _CHUNK_ROWS)):
        lines, fingerprints, cells = zip(*chunk, strict=True)
        texts.append(np.strings.strip(np.array(cells, np.dtypes.StringDType())))
        numbers.append(np.array([lines, fingerprints], np.int64))
    if not texts:
        raise UserError("There is a header but no rows of traffic under it, totals aside. Export it again.")
    text, (all_lines, all_fingerprints) = np.concatenate(texts), np.concatenate(numbers, axis=1)
    roles = enumerate(table.layout.positions)
    return {
        role: TextColumn(table.layout.name(role), text[:, position], all_lines) for position, role in roles
    }, all_fingerprints


def _data_rows(table: Table, notes: ReadingNotes) -> Iterator[tuple[int, int, tuple[str, ...]]]:
    """Yield the line number, the fingerprint and the wanted cells of each row of traffic."""
    layout, skipped = table.layout, []
    width, time_position, clock_position = len(layout.header), layout.positions[Role.TIME], layout.clock_position
    pick = itemgetter(*layout.positions.values())
    for line, cells in table.rows:
        if len(cells) < width:
            if not cells:
                continue
            cells.extend([""] * (width - len(cells)))
        # A subtotal row has a time, so only its label tells it from traffic.
        is_subtotal = not _SUBTOTAL_LABELS.isdisjoint(cells)
        if is_subtotal or (not cells[time_position][:1].isdigit() and _is_note(line, cells, layout)):
            if "".join(cells).strip():
                skipped.append(line)
            continue
        if len(cells) > width and "".join(cells[width:]).strip():
            raise UserError(
                f"Line {line} has more cells than the header's {width}. "
                "Name every column, and put quotes round numbers that hold the separator."
            )
        if clock_position is not None:
            clock = cells[clock_position].strip()
            cells[time_position] = f"{cells[time_position].strip()} {clock}{':00' if clock.isdigit() else ''}"
        yield line, hash(tuple(cells)), pick(cells)
    if skipped:
        notes.understood.append(f"Skipped as totals or notes: line {', '.join(map(str, skipped[:10]))}.")


def _is_note(line: int, cells: list[str], layout: HeaderColumns) -> bool:
    """Return whether a row is empty, a total, a remark or a repeat of the header."""
    time = cells[layout.positions[Role.TIME]].strip()
    if _DATE_WITH_NAME.match(time) or is_number(time):
        return False
    if any(_SUMMARY.match(cell.strip()) for cell in cells):
        return True
    names = [cell.strip() for cell in cells[: len(layout.header)]]
    if layout.name(Role.INPUT) in names and names != layout.header:
        raise UserError(f"Line {line} starts a second table with other columns. Keep one table in the file.")
    tokens = [cells[layout.positions[role]].strip() for role in _TOKEN_ROLES if role in layout.positions]
    if any(is_number(cell) for cell in tokens):
        return False
    if scaled := next(filter(_SCALED_UNIT.search, tokens), None):
        raise UserError(f"Line {line} gives the unit {scaled[:60]!r}. Convert the columns to plain counts of tokens.")
    return True


def _rows_of_deployments(column: TextColumn | None, options: ReadOptions, notes: ReadingNotes) -> NDArray[np.bool_]:
    if column is None:
        raise UserError("There is no column of deployments to choose from. Name it with --column deployment=NAME.")
    names = [name.lower() for name in column.cells.tolist()]
    chosen = choose_deployments(set(names), options.deployments, notes)
    return np.array([name in chosen for name in names])


def _read_counts(columns: dict[Role, TextColumn], mark: DecimalMark, notes: ReadingNotes) -> Counts:
    counts = {}
    for role, column in columns.items():
        values = read_numbers(column, mark)
        if (impossible := (values < 0) | (values > limits.MAX_TOKENS)).any():
            raise column.error(impossible.argmax(), "cannot be a count of tokens. Correct the cell, or leave it blank.")
        if not np.isnan(values).all():
            counts[role] = values
        elif role in (Role.INPUT, Role.OUTPUT):
            raise UserError(f"The column {column.name!r} has no values. Name another with --column {role}=NAME.")
        else:
            notes.warnings.append(f"The column {column.name!r} has no values, and is not used.")
    if (excess := cache_exceeds_input(counts)).any():
        raise columns[Role.INPUT].error(
            excess.argmax(),
            "is less than that row's cached tokens. Input must include cache reads and writes: add them.",
        )
    return counts
