"""Renders the report as GitHub-flavoured Markdown, which is also readable as plain text."""

import re

from ptu_agent.accounting.report.content import Report
from ptu_agent.views.report.outline import Item, ReportTable, sections, title
from ptu_agent.views.text import phrases
from ptu_agent.views.text.layout import printable

# Match only what Markdown would treat as markup, so that $1,200 and team_a stay as they are.
_MARKUP = re.compile(
    r"[\\`*\[\]<>|~]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # emphasis, which never starts inside a word
    r"|&(?=#?\w+;)"  # an entity
    r"|\$(?![0-9])"  # mathematics
    r"|:(?=//)|(?<=www)\."  # a bare link
    r"|^[#+-](?![0-9$€£])|^[0-9]+(?=[.)] )[.)]",  # a heading or a list at the start of a list item
    re.IGNORECASE,
)
_MENTION = re.compile(r"(?<![A-Za-z0-9])@")
# An invisible character that breaks up a mention. A backslash would not, because mentions are found after backslashes
# are removed.
_WORD_JOINER = "\u2060"


def render_markdown(report: Report) -> str:
    blocks = [[f"# {title(report)}"], [phrases.span(report.overview.period, report.zone)]]
    blocks += [[escaped(text)] for text in (phrases.revision(report), phrases.headline(report)) if text]
    for section in sections(report):
        blocks += [
            [f"## {section.title}"],
            [line for item in section.items for line in _item(item)],
            _table(section.table) if section.table else [],
            [escaped(section.note)] if section.note else [],
        ]
    return "\n\n".join("\n".join(lines) for lines in blocks if lines) + "\n"


def escaped(text: str) -> str:
    """Return the text with its markup escaped and its mentions broken up, so that it displays literally."""
    literal = _MARKUP.sub(lambda match: f"{match[0][:-1]}\\{match[0][-1]}", printable(text).strip())
    return _MENTION.sub(f"@{_WORD_JOINER}", literal)


def _item(item: Item) -> list[str]:
    return [f"- {escaped(item.text)}", *(f"  - {escaped(detail)}" for detail in item.details)]


def _table(table: ReportTable) -> list[str]:
    header, *rows = cells = [[escaped(cell) for cell in row] for row in (table.header, *table.rows)]
    # The width is capped, so that one very long name does not widen every other row.
    widths = [min(48, max(3, *map(len, column))) for column in zip(*cells, strict=True)]
    aligns = ["<" if index < table.text_columns else ">" for index in range(len(header))]
    rule = ["-" * (width - 1) + ("-" if align == "<" else ":") for width, align in zip(widths, aligns, strict=True)]
    padded = (
        [f"{cell:{align}{width}}" for cell, align, width in zip(row, aligns, widths, strict=True)]
        for row in (header, rule, *rows)
    )
    return [f"| {' | '.join(row)} |" for row in padded]
