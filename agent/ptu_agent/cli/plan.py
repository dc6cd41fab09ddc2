"""`ptu-agent plan`: prices every size and term against the traffic in a file."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

import typer

from ptu_agent.cli.options import (
    ConfigOption,
    DeploymentTypeOption,
    LocationOption,
    ModelOption,
    OutputOption,
    check_range,
    check_share,
    format_from_suffix,
    write_result,
)
from ptu_agent.errors import UserError
from ptu_agent.files.traffic.options import DateOrder, DecimalMark, EmptyAs, ReadOptions, Role, TimeUnit


def _option(help_text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=help_text, case_sensitive=False, **settings)


def plan(
    file: Annotated[Path, typer.Argument(help="A table, a request log, az metrics JSON or an .xlsx; gzip too.")],
    model: ModelOption,
    model_version: Annotated[str, _option("Where the price depends on it. Without it, the newest.")] = "",
    deployment_type: DeploymentTypeOption = "global",
    location: LocationOption = "",
    peak_percentile: Annotated[
        float | None, _option("Allow only sizes that hold this percentile. 99 for a model without spillover.")
    ] = None,
    cache_rate: Annotated[float | None, _option("What if this share of input, from 0 to 1, is cached?")] = None,
    growth: Annotated[float, _option("What if traffic grows by this share? 0.25 is a quarter more.")] = 0,
    deferrable: Annotated[float, _option("What if this share of the work can wait for spare capacity?")] = 0,
    deadline_hours: Annotated[float, _option("How long deferrable work can wait.")] = 24,
    compare_model: Annotated[
        list[str] | None, _option("What if another model serves it? Repeatable.", metavar="NAME")
    ] = None,
    since: Annotated[str | None, _option("Start here: 2026-11-30, or 7d into the file.", "--from")] = None,
    until: Annotated[str | None, _option("Stop before here, written like --from.")] = None,
    deployment: Annotated[
        list[str] | None, _option("Which deployment in the file, or all. Repeatable.", metavar="NAME")
    ] = None,
    column: Annotated[
        list[str] | None, _option(f"The column for {', '.join(Role)}. Repeatable.", metavar="ROLE=NAME")
    ] = None,
    sheet: Annotated[str | None, _option("The workbook's sheet.")] = None,
    time_zone: Annotated[str | None, _option("The zone of times that state none, if not UTC.")] = None,
    time_unit: Annotated[TimeUnit | None, _option("The unit of a time given as a number.")] = None,
    start: Annotated[str | None, _option("The date and time that offsets count from.")] = None,
    date_order: Annotated[DateOrder | None, _option("How to read 01/02/2026.")] = None,
    decimal: Annotated[DecimalMark | None, _option("The decimal mark, for numbers like 1.234.")] = None,
    interval: Annotated[int | None, _option("Sum rows into intervals of this many minutes.", min=1, max=10080)] = None,
    empty_as: Annotated[EmptyAs | None, _option("Count every empty interval as idle, or as unknown.")] = None,
    output_format: Annotated[
        Literal["text", "json", "html"] | None, _option("By default from --output's extension, else text.", "--format")
    ] = None,
    output: OutputOption = None,
    config: ConfigOption = None,
) -> None:
    """Find the cheapest size and term for recorded traffic."""
    from ptu_agent.cli.offline import load_price_book, market_of, obstacles_as_user_errors, parse_product
    from ptu_agent.files.traffic.reader import read_traffic
    from ptu_agent.providers.azure.metrics_export.traffic import read_azure_json
    from ptu_agent.sizing.plan import PlanRequest, WhatIf
    from ptu_agent.sizing.planner import make_plan
    from ptu_agent.views.terminal.plan import plan_json, plan_text, reading_text
    from ptu_domain.periods import to_minute

    check_share("--cache-rate", cache_rate)
    check_share("--deferrable", deferrable)
    check_range("--growth", growth, -0.99, 9, "0.25 for 25% more")
    check_range("--deadline-hours", deadline_hours, 0, 168, "24")
    check_range("--peak-percentile", peak_percentile, 50, 100, "99")
    _refuse_to_overwrite(output, file)
    request = PlanRequest(
        product=parse_product(model, model_version, deployment_type, location),
        what_if=WhatIf(cache_rate=cache_rate, growth=growth, deferrable=deferrable, deadline_hours=deadline_hours),
        other_models=tuple(compare_model or ()),
        peak_percentile=peak_percentile,
    )
    read_options = ReadOptions(
        columns=dict(map(_parse_column, column or ())),
        deployments=tuple(deployment or ()),
        sheet=sheet,
        zone=_parse_zone(time_zone) if time_zone else None,
        time_unit=time_unit,
        date_order=date_order,
        decimal_mark=decimal,
        interval_minutes=interval,
        empty_as=empty_as,
        start=start,
        since=since,
        until=until,
    )
    book = load_price_book(config)
    for name in (model, *request.other_models):
        book.catalogue.require(name)  # report a mistyped name before spending time on a large file

    traffic, notes = read_traffic(file, read_options, read_azure_json)
    with obstacles_as_user_errors():
        result = make_plan(traffic, request, market_of(book), to_minute(datetime.now(UTC)))
    format_name = output_format or format_from_suffix(output)
    if format_name == "json":
        typer.echo(reading_text(result, notes), err=True)
        document = plan_json(result, notes)
    elif format_name == "html":
        from ptu_agent.config.loading import load_settings
        from ptu_agent.views.html.plan import render_plan

        document = render_plan(result, notes, load_settings(config).report.timezone)
    else:
        document = plan_text(result, notes)
    write_result(document, output)


def _refuse_to_overwrite(output: Path | None, source: Path) -> None:
    with suppress(OSError):  # if either file is missing, the later read or write reports it
        if output and output.samefile(source):
            raise UserError(f"--output would overwrite the traffic in {source}. Name another file.")


def _parse_column(text: str) -> tuple[Role, str]:
    role, equals, name = text.partition("=")
    if not equals or role not in tuple(Role):
        raise UserError(f"--column is {text!r}: write ROLE=NAME, where ROLE is one of {', '.join(Role)}.")
    return Role(role), name


def _parse_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise UserError(f"--time-zone is {name!r}: give a name such as Europe/Berlin or America/New_York.") from None
