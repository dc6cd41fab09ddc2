"""`ptu-agent plan`: every size and term on a traffic file."""

from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import typer

from ptu_agent.cli.options import ConfigOption
from ptu_agent.errors import UserError
from ptu_agent.traffic.options import DateOrder, DecimalMark, EmptyAs, ReadOptions, Role, TimeUnit


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    HTML = "html"


def _option(text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, case_sensitive=False, **settings)


def plan(
    file: Annotated[Path, typer.Argument(help="A table, a request log, az metrics JSON or an .xlsx; gzip too.")],
    model: Annotated[str, _option("The model's name, such as gpt-5.2.")],
    model_version: Annotated[str, _option("Where the price depends on it. Without it, the newest.")] = "",
    deployment_type: Annotated[str, _option("global, data-zone, regional, or Azure's SKU name.")] = "global",
    location: Annotated[str, _option("The Azure region. Without it, US prices apply.")] = "",
    peak_percentile: Annotated[
        float | None, _option("Allow only sizes that hold this percentile. 99 for a model without spillover.")
    ] = None,
    cache_rate: Annotated[float | None, _option("What if this share of input, from 0 to 1, is cached?")] = None,
    growth: Annotated[float, _option("What if traffic grows by this share? 0.25 is a quarter more.")] = 0,
    deferrable: Annotated[float, _option("What if this share of the work can wait for spare capacity?")] = 0,
    deadline_hours: Annotated[float, _option("How long deferrable work can wait.")] = 24,
    compare_model: Annotated[list[str] | None, _option("What if another model serves it? Repeatable.")] = None,
    since: Annotated[str | None, _option("Start here: 2026-11-30, or 7d into the file.", "--from")] = None,
    until: Annotated[str | None, _option("Stop before here, written like --from.")] = None,
    deployment: Annotated[list[str] | None, _option("Which deployment in the file, or all. Repeatable.")] = None,
    column: Annotated[list[str] | None, _option(f"ROLE=NAME, for {', '.join(Role)}. Repeatable.")] = None,
    sheet: Annotated[str | None, _option("The workbook's sheet.")] = None,
    time_zone: Annotated[str | None, _option("The zone of times that state none, if not UTC.")] = None,
    time_unit: Annotated[TimeUnit | None, _option("The unit of a time given as a number.")] = None,
    start: Annotated[str | None, _option("The date and time that offsets count from.")] = None,
    date_order: Annotated[DateOrder | None, _option("How to read 01/02/2026.")] = None,
    decimal: Annotated[DecimalMark | None, _option("The decimal mark, for numbers like 1.234.")] = None,
    interval: Annotated[int | None, _option("Sum rows into intervals of this many minutes.", min=1, max=10080)] = None,
    empty_as: Annotated[EmptyAs | None, _option("Count every empty interval as idle, or as unknown.")] = None,
    output_format: Annotated[Format, _option("For a terminal, a program or a browser.", "--format")] = Format.TEXT,
    output: Annotated[Path | None, _option("Write to this file in place of stdout.")] = None,
    config: ConfigOption = None,
) -> None:
    """Replay recorded traffic against every size and term, and find the cheapest."""
    from ptu_agent.analysis.planning.planner import make_plan
    from ptu_agent.analysis.planning.result import Question, WhatIf
    from ptu_agent.config.offline import load_price_book
    from ptu_agent.periods import to_minute
    from ptu_agent.pricing.names import parse_deployment_type, squeezed
    from ptu_agent.traffic.reader import read_traffic
    from ptu_agent.views.plan import plan_json, plan_text, reading_text

    _check_range("--cache-rate", cache_rate, 0, 1, "0.5 for half")
    _check_range("--deferrable", deferrable, 0, 1, "0.3 for 30%")
    _check_range("--growth", growth, -0.99, 9, "0.25 for 25% more")
    _check_range("--deadline-hours", deadline_hours, 0, 168, "24")
    _check_range("--peak-percentile", peak_percentile, 50, 100, "99")
    try:
        kind = parse_deployment_type(deployment_type)
    except ValueError as error:
        raise UserError(f"--deployment-type: {error}.") from error
    question = Question(
        model=model,
        model_version=model_version,
        deployment_type=kind,
        location=squeezed(location),
        what_if=WhatIf(cache_rate=cache_rate, growth=growth, deferrable=deferrable, deadline_hours=deadline_hours),
        other_models=tuple(compare_model or ()),
        peak_percentile=peak_percentile,
    )
    reading = ReadOptions(
        columns=dict(map(_column, column or ())),
        deployments=tuple(deployment or ()),
        sheet=sheet,
        zone=_zone(time_zone) if time_zone else None,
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
    for name in (model, *question.other_models):
        book.catalogue.require(name)  # a mistyped name should not wait for a large file

    traffic, remarks = read_traffic(file, reading)
    result = make_plan(traffic, question, book, to_minute(datetime.now(UTC)))
    if output_format is Format.JSON:
        typer.echo(reading_text(result, remarks), err=True)
        document = plan_json(result, remarks)
    elif output_format is Format.HTML:
        from ptu_agent.views.html.plan import render_plan

        document = render_plan(result, remarks)
    else:
        document = plan_text(result, remarks)
    _write(document, output, file)


def _check_range(option: str, value: float | None, lowest: float, highest: float, example: str) -> None:
    if value is not None and not lowest <= value <= highest:
        raise UserError(f"{option} is {value:g}: give a number from {lowest} to {highest}, such as {example}.")


def _column(text: str) -> tuple[Role, str]:
    role, equals, name = text.partition("=")
    if not equals or role not in tuple(Role):
        raise UserError(f"--column is {text!r}: write ROLE=NAME, where ROLE is one of {', '.join(Role)}.")
    return Role(role), name


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise UserError(f"--time-zone is {name!r}: give a name such as Europe/Berlin or America/New_York.") from None


def _write(document: str, output: Path | None, source: Path) -> None:
    if output is None:
        typer.echo(document)
        return
    try:
        if output.exists() and output.samefile(source):
            raise UserError(f"--output would overwrite the traffic in {source}. Name another file.")
        output.write_text(document + "\n", encoding="utf-8")
    except OSError as error:
        raise UserError(f"Cannot write {output}: {error.strerror}.") from None
