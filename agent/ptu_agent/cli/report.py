"""`ptu-agent report`: builds a week's report from history, and prints, saves or sends it."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ptu_agent.cli.options import ConfigOption, DemoOption, OutputOption, format_from_suffix, write_result
from ptu_agent.errors import UserError
from ptu_domain.weeks import Week

if TYPE_CHECKING:
    from ptu_agent.config.report import ReportSettings
    from ptu_agent.delivery.channels import Channel
    from ptu_agent.delivery.message import Message


def report(
    output_format: Annotated[
        Literal["html", "markdown", "json", "csv"] | None,
        typer.Option("--format", case_sensitive=False, help="By default from --output's extension, else markdown."),
    ] = None,
    output: OutputOption = None,
    week: Annotated[str | None, typer.Option(help="Such as 2026-W52, or a day in it. By default last week.")] = None,
    send: Annotated[bool, typer.Option("--send", help="Send it now to every channel under `report`.")] = False,
    demo: DemoOption = False,
    config: ConfigOption = None,
) -> None:
    """Build a week's report from history."""
    from ptu_agent.cli.startup import now_minute, open_for_reading
    from ptu_agent.runtime.reports import build_report
    from ptu_agent.views.report.formats import RENDERERS, message_of

    if send and demo:
        raise UserError(
            "The demo's figures are made up, so they are never sent. "
            "Leave out --demo to send your own, or write the demo's to a file with --output report.html."
        )
    requested_week = None if week is None else _parse_week(week)
    format_name = output_format or format_from_suffix(output) or "markdown"
    with open_for_reading(config, demo=demo) as (settings, history):
        channels = _require_channels(settings.report) if send else []
        now = now_minute(history)
        report_week = requested_week or Week.last_complete(
            now - settings.polling.settle.minutes, settings.report.timezone
        )
        weekly_report = build_report(history, settings, report_week, now, charts=send or format_name == "html")
    if output or output_format or not send:
        write_result(RENDERERS[format_name](weekly_report), output)
    if send:
        _send(message_of(weekly_report), channels)


def _parse_week(text: str) -> Week:
    try:
        return Week.parse(text)
    except ValueError:
        raise UserError(
            f"{text!r} is not a week of the calendar. Write it like 2026-W52, or give a day in it, like 2026-12-24."
        ) from None


def _require_channels(settings: "ReportSettings") -> list["Channel"]:
    from ptu_agent.delivery.channels import open_channels

    if not settings.has_channels:
        raise UserError("There is nowhere to send it. Set `email`, `slack`, `teams` or `webhook` under `report`.")
    return open_channels(settings)


def _send(message: "Message", channels: list["Channel"]) -> None:
    """Try every channel, then raise one error that lists all the failures."""
    failures = []
    for channel in channels:
        try:
            channel.send(message)
        except UserError as error:
            failures.append(str(error))
        else:
            typer.echo(f"Sent the report for {message.week} by {channel.name}.", err=True)
    if failures:
        raise UserError("\n".join(failures))
