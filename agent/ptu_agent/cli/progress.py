"""Shows how far the first backfill has got: as a bar on a terminal, and as a line for each quarter elsewhere."""

import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ptu_agent.ingest.backfill import Backfill

logger = logging.getLogger(__name__)


@contextmanager
def backfill_progress(backfill: Backfill) -> Iterator[None]:
    done = threading.Event()
    thread = threading.Thread(target=_follow, args=(backfill, done), name="progress", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _follow(backfill: Backfill, done: threading.Event) -> None:
    def ratios() -> Iterator[float]:
        while (ratio := backfill.ratio) != 1 and not done.wait(0.2):
            if ratio is not None:
                yield ratio

    if next(ratios(), None) is None:
        return
    (_draw if sys.stderr.isatty() else _log)(ratios())
    if backfill.ratio == 1:
        logger.info("Backfill is complete.")


def _draw(ratios: Iterator[float]) -> None:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Backfilling, newest first", total=1)
        for ratio in ratios:
            bar.update(task, completed=ratio)


def _log(ratios: Iterator[float]) -> None:
    quarters = 0
    for ratio in ratios:
        if int(ratio * 4) > quarters:
            quarters = int(ratio * 4)
            logger.info("Backfill is at %d%%.", ratio * 100)
