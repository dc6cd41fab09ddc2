"""`ptu-agent export`."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ptu_agent.cli.options import ConfigOption, DemoOption, OutputOption
from ptu_agent.errors import UserError
from ptu_domain.periods import HOUR, Period, ceil_to, to_datetime

if TYPE_CHECKING:
    from ptu_agent.accounting.snapshot import Snapshot
    from ptu_agent.accounting.snapshot_builder import SnapshotBuilder

_MOST_MOMENTS = 20_000  # two years of hours

_UNTIL_HELP = (
    "How long ago it ends. A Prometheus that is given newer samples can lose its own last 3 hours, of every job: "
    "use 0h only for one that has not started yet."
)
_JOB_HELP = "The agent's `job` label. Needed only where one Prometheus scrapes the agents of several tenants."


def export(
    config: ConfigOption = None,
    demo: DemoOption = False,
    output: OutputOption = None,
    span: Annotated[str, typer.Option(metavar="DURATION", help="How long ago it begins.")] = "30d",
    until: Annotated[str, typer.Option(metavar="DURATION", help=_UNTIL_HELP)] = "3h",
    step: Annotated[str, typer.Option(metavar="DURATION", help="Time between samples.")] = "1h",
    job: Annotated[str, typer.Option(help=_JOB_HELP)] = "",
) -> None:
    """Write history for Prometheus to load.

    It is OpenMetrics, for `promtool tsdb create-blocks-from openmetrics`.
    """
    from ptu_agent.cli.startup import now_minute, reading
    from ptu_agent.runtime.snapshots import snapshot_builder
    from ptu_agent.views.metrics.openmetrics import render_history

    span_minutes, until_minutes = _minutes("--span", span), _minutes("--until", until)
    if (step_minutes := _minutes("--step", step)) < 1:
        raise UserError("--step: history is kept by the minute, so choose 1m or more.")
    if span_minutes <= until_minutes:
        raise UserError(f"--span ({span}) must reach further back than --until ({until}).")
    with reading(config, demo=demo) as (settings, history):
        now = now_minute()
        snapshots = snapshot_builder(history, settings, now)
        moments = _moments(Period(now - span_minutes, now - until_minutes), snapshots.extent, step_minutes)
        parts = render_history(_snapshots(snapshots, moments), settings, job)
        try:
            _write(parts, output)
        except BrokenPipeError:
            raise  # Typer ends quietly on this, as after `| head`
        except OSError as error:
            raise UserError(
                f"The export failed: {error.strerror}. It needs to write to {output or 'stdout'}, and to the "
                "temporary folder, which TMPDIR chooses."
            ) from error
    typer.echo(f"Exported {len(moments):,} moments, from {_time(moments[0])} to {_time(moments[-1])}.", err=True)


def _minutes(option: str, text: str) -> int:
    from ptu_agent.config.values import parse_duration

    try:
        return parse_duration(text).minutes
    except ValueError as error:
        raise UserError(f"{option}: {error}.") from error


def _moments(wanted: Period, held: Period, step_minutes: int) -> range:
    """On multiples of the step, so that a second export repeats the samples of the first."""
    first, last = wanted.clip(Period(held.start + HOUR, held.end))
    moments = range(ceil_to(first, step_minutes), last + 1, step_minutes)
    if not moments:
        state = f"History runs from {_time(held.start)} to {_time(held.end)}" if held.minutes else "History is empty"
        raise UserError(f"Nothing to export. {state}: let the agent backfill, or change --span, --until or --step.")
    if len(moments) > _MOST_MOMENTS:
        raise UserError(
            f"That is {len(moments):,} samples a series, and the limit is {_MOST_MOMENTS:,}. "
            "Choose a longer --step or a shorter --span."
        )
    return moments


def _snapshots(snapshots: "SnapshotBuilder", moments: range) -> Iterator["Snapshot"]:
    from rich.console import Console
    from rich.progress import Progress

    from ptu_agent.accounting.snapshot_builder import standard_windows

    console = Console(stderr=True)
    with Progress(console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal) as bar:
        for minute in bar.track(moments, description="Reading history"):
            # The totals of a window that begins before history would climb as it fills, and pass for a trend.
            windows = {name: p for name, p in standard_windows(minute).items() if p.start >= snapshots.extent.start}
            yield snapshots.snapshot(minute, windows, terms=False)


def _write(parts: Iterable[bytes], output: Path | None) -> None:
    """A file that is cut short lacks the closing `# EOF`, so promtool refuses it."""
    if output is None:
        sys.stdout.buffer.writelines(parts)
        sys.stdout.buffer.flush()
    else:
        with output.open("wb") as file:
            file.writelines(parts)


def _time(minute: int) -> str:
    return f"{to_datetime(minute):%Y-%m-%d %H:%M} UTC"
