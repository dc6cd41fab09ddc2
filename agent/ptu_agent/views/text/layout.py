"""Lays out plain text for the terminal.

Rich is not used, because importing it takes longer than `size` takes to run.
"""

from collections.abc import Iterable, Sequence


def plain(text: str) -> str:
    """On one line, and with no control character that a terminal would act on."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> list[str]:
    """Return a table as indented lines. The first `text_columns` are left-aligned, and the rest right-aligned."""
    cells = [[*map(plain, row), *[""] * (len(header) - len(row))] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligns = ["<" if index < text_columns else ">" for index in range(len(header))]
    return [
        "".join(f"  {cell:{align}{width}}" for cell, align, width in zip(row, aligns, widths, strict=True)).rstrip()
        for row in cells
    ]


def paragraphs(sections: Iterable[Sequence[str]]) -> str:
    """Those that have any lines, with a blank line between."""
    return "\n\n".join("\n".join(map(plain, lines)) for lines in sections if lines)
