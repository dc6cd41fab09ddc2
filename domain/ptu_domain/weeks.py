"""ISO weeks, which run from Monday to Monday on a local clock."""

import re
from datetime import date, datetime, time, timedelta
from typing import Self
from zoneinfo import ZoneInfo

from msgspec import Struct

from ptu_agent.errors import UserError
from ptu_domain.periods import Period, to_datetime, to_minute

_YEAR = r"(?P<year>2\d{3})"
_SPELLINGS = (
    re.compile(rf"{_YEAR}[-_/., ]*(?:week|wk|[ck]?w)[-_. ]*(?P<number>\d\d?)"),
    re.compile(rf"(?:week|wk|[ck]?w)[-_. ]*(?P<number>\d\d?)(?:[-_/., ]+| of ){_YEAR}"),
    re.compile(rf"{_YEAR}[-_/. ](?P<number>1[3-9]|[2-9]\d)"),  # 2026-12 could be December
)
_DAY = re.compile(rf"{_YEAR}[-/.](\d\d?)[-/.](\d\d?)")


class Week(Struct, frozen=True, order=True):
    year: int
    number: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """2026-W52, 2026w52, week 52 2026, or any day in it, such as 2026-12-24."""
        plain = " ".join(text.lower().replace("–", "-").split())
        try:
            if day := _DAY.fullmatch(plain):
                return cls.of(date(*map(int, day.groups())))
            for spelling in _SPELLINGS:
                if found := spelling.fullmatch(plain):
                    return cls.of(date.fromisocalendar(int(found["year"]), int(found["number"]), 1))
        except ValueError:
            raise UserError(f"The calendar has no {text!r}. A year has 52 or 53 weeks: write 2026-W52.") from None
        raise UserError(f"{text!r} is not a week. Write it like 2026-W52, or give a day in it, like 2026-12-24.")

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
        """167 or 169 hours long where the clocks change."""
        return Period(midnight(self.monday, zone), midnight(self.next.monday, zone))

    def __str__(self) -> str:
        return f"{self.year}-W{self.number:02}"


def local_time(minute: int, zone: ZoneInfo) -> datetime:
    return to_datetime(minute).astimezone(zone)


def midnight(day: date, zone: ZoneInfo) -> int:
    return to_minute(datetime.combine(day, time(), zone))
