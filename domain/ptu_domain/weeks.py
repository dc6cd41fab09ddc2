"""ISO weeks, which run from Monday to Monday on a local clock."""

from datetime import date, datetime, time, timedelta
from typing import Self
from zoneinfo import ZoneInfo

from msgspec import Struct

from ptu_domain.periods import Period, to_datetime, to_minute

_YEARS = range(2000, 3000)


class Week(Struct, frozen=True, order=True):
    year: int
    number: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read an ISO 8601 week, such as 2026-W52, or a day in it. Raises ValueError for anything else."""
        day = date.fromisoformat(text.strip().upper())
        if day.year not in _YEARS:
            raise ValueError(f"{day.year} is too far from today")
        return cls.of(day)

    @classmethod
    def of(cls, day: date) -> Self:
        return cls(*day.isocalendar()[:2])

    @classmethod
    def containing(cls, minute: int, zone: ZoneInfo) -> Self:
        return cls.of(local_time(minute, zone).date())

    @classmethod
    def last_complete(cls, minute: int, zone: ZoneInfo) -> Self:
        return cls.containing(minute, zone).previous

    @property
    def monday(self) -> date:
        return date.fromisocalendar(self.year, self.number, 1)

    @property
    def sunday(self) -> date:
        return self.monday + timedelta(days=6)

    @property
    def previous(self) -> Self:
        return self.of(self.monday - timedelta(weeks=1))

    @property
    def next(self) -> Self:
        return self.of(self.monday + timedelta(weeks=1))

    def period(self, zone: ZoneInfo) -> Period:
        """Return the week's minutes in `zone`. It is 167 or 169 hours long if the clocks change during it."""
        return Period(midnight(self.monday, zone), midnight(self.next.monday, zone))

    def __str__(self) -> str:
        return f"{self.year}-W{self.number:02}"


def local_time(minute: int, zone: ZoneInfo) -> datetime:
    return to_datetime(minute).astimezone(zone)


def midnight(day: date, zone: ZoneInfo) -> int:
    return to_minute(datetime.combine(day, time(), zone))
