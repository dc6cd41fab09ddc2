"""`ptu-agent status`: prints the verdicts and the top advice, from history."""

from typing import Annotated, Literal

import typer

from ptu_agent.cli.options import ConfigOption, DemoOption, TextOrJson, TextOrJsonOption, write_result


def status(
    config: ConfigOption = None,
    demo: DemoOption = False,
    window: Annotated[
        Literal["1h", "1d", "7d", "30d"], typer.Option(case_sensitive=False, help="How far back to look.")
    ] = "7d",
    everything: Annotated[bool, typer.Option("--all", help="List every deployment and action.")] = False,
    output_format: TextOrJsonOption = TextOrJson.TEXT,
) -> None:
    """Show verdicts and the top actions, from history."""
    from ptu_agent.cli.startup import now_minute, open_for_reading
    from ptu_agent.runtime.advice_job import with_current_advice
    from ptu_agent.runtime.snapshots import snapshot_builder
    from ptu_agent.views.terminal.status import status_json, status_text

    as_json = output_format is TextOrJson.JSON
    with open_for_reading(config, demo=demo) as (settings, history):
        snapshots = snapshot_builder(history, settings, now_minute(history))
        snapshot = with_current_advice(snapshots, snapshots.snapshot(term_to_date=as_json), history, settings)
    write_result(
        status_json(snapshot, snapshot.windows[window], settings.report.timezone)
        if as_json
        else status_text(snapshot, window, settings.report.timezone, everything=everything)
    )
