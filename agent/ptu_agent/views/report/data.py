"""The report as JSON and as CSV, with the names that `status --format json` uses."""

import csv
import io
import re

import msgspec
from msgspec.structs import asdict

from ptu_agent.accounting.report.content import LAST_WEEK, THIS_WEEK, Report
from ptu_agent.views.rows import Row, deployment_row, iso_time, window_document
from ptu_agent.views.text import phrases
from ptu_agent.views.text.layout import printable

# Text that a spreadsheet would run as a formula. It can also start after a semicolon, where spreadsheets in much of
# Europe begin a new cell.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@＝＋－＠])")


def render_json(report: Report) -> str:
    overview, windows = report.overview, report.snapshot.windows
    document = {
        **_week_fields(report),
        "timezone": report.zone.key,
        "made_at": iso_time(report.made_minute),
        "headline": phrases.headline(report),
        "change": report.change,
        # This is given only if the weeks can be compared. A week that history holds in part would look cheap.
        "previous_fleet": windows[LAST_WEEK].fleet if report.change else None,
        **window_document(report.snapshot, windows[THIS_WEEK]),
        "start": iso_time(overview.period.start),
        "owners": [{"owner": row.owner, **asdict(row.totals)} for row in overview.owners],
        "savings_basis": phrases.SAVINGS_BASIS,
        "caveats": [phrases.caveat(caveat) for caveat in overview.caveats],
        "prices": {
            "tokens": [
                asdict(used) | {"price": used.price.per_million._asdict(), "source": used.price.source}
                for used in overview.prices.tokens
            ],
            "ptus": [
                asdict(used) | {"price": used.price.amount, "source": used.price.source}
                for used in overview.prices.ptus
            ],
        },
    }
    return msgspec.json.format(msgspec.json.encode(document)).decode() + "\n"


def render_csv(report: Report) -> str:
    """Return the report as CSV.

    There is a row for each deployment, and one for each reservation's undeployed PTUs, so that the `bill` column adds
    up to the whole bill.
    """
    overview = report.overview
    rows = [{"kind": "deployment", **deployment_row(row)} for row in (*overview.deployments, *overview.standard)]
    rows += [
        {"kind": "undeployed", "reservation_id": row.reservation.id, "reservation": row.reservation.name}
        | dict.fromkeys(("bill", "cost", "loss"), row.cost)
        for row in overview.undeployed
    ]
    week = _week_fields(report)
    columns = dict.fromkeys([*week, "kind", *(name for row in rows for name in row), "reservation_id", "reservation"])
    text = io.StringIO()
    writer = csv.DictWriter(text, list(columns), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in (week | row).items()} for row in rows)
    return text.getvalue()


def _week_fields(report: Report) -> Row:
    period = report.overview.period
    return {
        "week": str(report.week),
        "start": iso_time(period.start),
        "end": iso_time(period.end),
        "partial": report.is_partial,
        "currency": report.currency,
    }


def _cell(value: object) -> object:
    """Return a value as it is written to CSV. Text that looks like a formula gets a leading apostrophe."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:z.6f}".rstrip("0").removesuffix(".")
    if isinstance(value, str):
        return _FORMULA.sub(r"\1'", printable(value))
    return value
