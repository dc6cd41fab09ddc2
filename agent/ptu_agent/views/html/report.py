"""Renders the weekly report as one self-contained HTML file."""

from ptu_agent.accounting.report.content import Report
from ptu_agent.views.html.engine import render


def render_report(report: Report) -> str:
    return render(
        "report.html",
        report=report,
        snapshot=report.snapshot,
        overview=report.overview,
        currency=report.currency,
        zone=report.zone,
        link=lambda id_: f"#d{id_}" if id_ in report.charts else None,
    )
