"""Limits on the size of a traffic file.

Each is well above any real export, and is checked before the work that it limits.
"""

from ptu_agent.errors import UserError
from ptu_domain.periods import DAY

MAX_BYTES = 256 * 2**20  # on disk, and again once unpacked
MAX_LINES = 5_000_000
MAX_LINE_CHARACTERS = 100_000
MAX_SHEET_CELLS = 10_000_000
MAX_JSON_OBJECTS = 3_000_000
MAX_SPAN_DAYS = 800
MAX_TOKENS = 1e15  # in one cell
MAX_ROWS_ABOVE_HEADER = 100


def check_size(size_bytes: int) -> None:
    if size_bytes > MAX_BYTES:
        raise too_large(f"{MAX_BYTES // 2**20} MiB, packed or unpacked")


def check_span(seconds: float) -> None:
    if seconds > MAX_SPAN_DAYS * DAY * 60:
        raise UserError(
            f"The times span more than {MAX_SPAN_DAYS} days. Look for a mistyped date or a wrong --time-unit, "
            "or export a shorter period."
        )


def too_large(limit: str) -> UserError:
    return UserError(f"The file is over the limit of {limit}. Sum it per minute first, or export less.")
