"""The report as GitHub-flavoured Markdown, which also reads well as it is."""

import re

from ptu_agent.accounting.report.content import Report
from ptu_agent.views.report.outline import Item, ReportTable, sections, title
from ptu_agent.views.text import phrases
from ptu_agent.views.text.layout import plain

# Only what could act, so that $1,200 and team_a stay as they are.
_ACTIVE = re.compile(
    r"[\\`*\[\]<>|~]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # emphasis, which never starts inside a word
    r"|&(?=#?\w+;)"  # an entity
    r"|\$(?![0-9])"  # mathematics
    r"|:(?=//)|(?<=www)\."  # a bare link
    r"|^[#+-](?![0-9$€£])|^[0-9]+(?=[.)] )[.)]",  # a heading or a list, inside an item of ours
    re.IGNORECASE,
)
_MENTION = re.compile(r"(?<![A-Za-z0-9])@")
_WORD_JOINER = "\u2060"  # invisible. Mentions are found after backslashes are removed, so those do not stop one


def render_markdown(report: Report) -> str:
    blocks = [[f"# {title(report)}"], [phrases.span(report.overview.period, report.zone)]]
    blocks.append([escaped(phrases.headline(report))])
    for section in sections(report):
        blocks += [
            [f"## {section.title}"],
            [line for item in section.items for line in _item(item)],
            _table(section.table) if section.table else [],
            [escaped(section.note)] if section.note else [],
        ]
    return "\n\n".join("\n".join(lines) for lines in blocks if lines) + "\n"


def escaped(text: str) -> str:
    inert = _ACTIVE.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", plain(text).strip())
    return _MENTION.sub(f"@{_WORD_JOINER}", inert)


def _item(item: Item) -> list[str]:
    return [f"- {escaped(item.text)}", *(f"  - {escaped(detail)}" for detail in item.details)]


def _table(table: ReportTable) -> list[str]:
    header, *rows = cells = [[escaped(cell) for cell in row] for row in (table.header, *table.rows)]
    # One very long name does not widen every other row.
    widths = [min(48, max(3, *map(len, column))) for column in zip(*cells, strict=True)]
    aligns = ["<" if index < table.text_columns else ">" for index in range(len(header))]
    rule = ["-" * (width - 1) + ("-" if align == "<" else ":") for width, align in zip(widths, aligns, strict=True)]
    padded = (
        [f"{cell:{align}{width}}" for cell, align, width in zip(row, aligns, widths, strict=True)]
        for row in (header, rule, *rows)
    )
    return [f"| {' | '.join(row)} |" for row in padded]
