"""What the commands that use settings do first."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ptu_agent.config.loading import load_settings
from ptu_agent.config.settings import Settings

if TYPE_CHECKING:
    from ptu_agent.history.store import History


class _Stderr(logging.Handler):
    """Finds stderr anew for each line, so that lines appear above a progress bar, which replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        sys.stderr.write(self.format(record) + "\n")


def start(config: Path | None) -> Settings:
    # Libraries stay at errors whatever the level: their debug lines hold URLs and headers.
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.ERROR, handlers=[_Stderr()])
    logging.getLogger("ptu_agent").setLevel(logging.WARNING)
    settings = load_settings(config)
    logging.getLogger("ptu_agent").setLevel(settings.log_level.upper())
    return settings


def now_minute() -> int:
    return int(time.time() // 60)


@contextmanager
def reading(config: Path | None, *, demo: bool) -> Iterator[tuple[Settings, "History"]]:
    """The history, beside any agent that is running on it."""
    from ptu_agent.history.store import open_history

    settings = start(config)
    if demo:
        from ptu_agent.cli.running import ensure_demo_history
        from ptu_agent.runtime.demo import demo_settings

        settings = demo_settings(settings)
        ensure_demo_history(settings)
    with open_history(settings.data_dir, writable=False) as history:
        yield settings, history
