"""Shows the first backfill's progress: as a bar on a terminal, and otherwise as a log line at every 25%."""

import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ptu_agent.ingest.backfill import Backfill

logger = logging.getLogger(__name__)


@contextmanager
def backfill_progress(backfill: Backfill) -> Iterator[None]:
    """Show the backfill's progress from a background thread while the `with` block runs."""
    done = threading.Event()
    thread = threading.Thread(target=_show_progress, args=(backfill, done), name="progress", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _show_progress(backfill: Backfill, done: threading.Event) -> None:
    def ratios() -> Iterator[float]:
        while (ratio := backfill.progress_ratio) != 1 and not done.wait(0.2):
            if ratio is not None:
                yield ratio

    if next(ratios(), None) is None:
        return
    if sys.stderr.isatty():
        _draw_bar(ratios())
    else:
        _log_quarters(ratios())
    if backfill.progress_ratio == 1:
        logger.info("Backfill is complete.")


def _draw_bar(ratios: Iterator[float]) -> None:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Backfilling, newest first", total=1)
        for ratio in ratios:
            bar.update(task, completed=ratio)


def _log_quarters(ratios: Iterator[float]) -> None:
    logged_quarters = 0
    for ratio in ratios:
        if int(ratio * 4) > logged_quarters:
            logged_quarters = int(ratio * 4)
            logger.info("Backfill is at %d%%.", ratio * 100)
