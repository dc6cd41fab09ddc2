"""Lays out plain text for the terminal.

Rich is not used, because importing it takes longer than `size` takes to run.
"""

from collections.abc import Iterable, Sequence


def printable(text: str) -> str:
    """Return the text with a space in place of each line break or control character that a terminal would act on."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> list[str]:
    """Return a table as indented lines. The first `text_columns` are left-aligned, and the rest right-aligned."""
    cells = [[*map(printable, row), *[""] * (len(header) - len(row))] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligns = ["<" if index < text_columns else ">" for index in range(len(header))]
    return [
        "".join(f"  {cell:{align}{width}}" for cell, align, width in zip(row, aligns, widths, strict=True)).rstrip()
        for row in cells
    ]


def join_paragraphs(sections: Iterable[Sequence[str]]) -> str:
    """Join the sections that have any lines, with a blank line between them."""
    return "\n\n".join("\n".join(map(printable, lines)) for lines in sections if lines)
