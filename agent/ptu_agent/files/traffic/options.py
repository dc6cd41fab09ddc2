"""The user's options for reading a traffic file.

They are separate from the reader, so that the command line can define its options without importing numpy.
"""

from enum import StrEnum
from zoneinfo import ZoneInfo

from msgspec import Struct


class Role(StrEnum):
    """What a column holds. The values are the canonical column names."""

    TIME = "timestamp"
    INPUT = "input_tokens"
    CACHED = "cached_tokens"
    CACHE_WRITE = "cache_write_tokens"
    OUTPUT = "output_tokens"
    DEPLOYMENT = "deployment"


class TimeUnit(StrEnum):
    MILLISECONDS = "ms"
    SECONDS = "s"
    MINUTES = "min"
    HOURS = "h"
    DAYS = "d"


class DateOrder(StrEnum):
    DAY_FIRST = "dmy"
    MONTH_FIRST = "mdy"


class DecimalMark(StrEnum):
    POINT = "point"
    COMMA = "comma"


class EmptyAs(StrEnum):
    IDLE = "idle"  # missing intervals and blank cells mean no traffic
    UNKNOWN = "unknown"  # even an interval of zeros is a gap


class ReadOptions(Struct, frozen=True, kw_only=True):
    """How to read a file.

    An option that is `None` is inferred from the file, and it is an error if that is ambiguous.
    """

    columns: dict[Role, str] = {}  # an empty name means that the file has no such column
    deployments: tuple[str, ...] = ()
    sheet: str | None = None
    zone: ZoneInfo | None = None
    time_unit: TimeUnit | None = None
    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None
    interval_minutes: int | None = None
    empty_as: EmptyAs | None = None
    start: str | None = None  # the date and time of offset zero
    since: str | None = None  # a date and time, or a distance from the first interval, such as 7d
    until: str | None = None
