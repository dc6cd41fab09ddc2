"""Formats dates for people, who read all of them in the zone that `report.timezone` names."""

from zoneinfo import ZoneInfo

from ptu_domain.weeks import local_time

DEFAULT_ZONE = ZoneInfo("UTC")


def day(minute: int, zone: ZoneInfo) -> str:
    return f"{local_time(minute, zone):%Y-%m-%d}"


def moment(minute: int, zone: ZoneInfo) -> str:
    return f"{local_time(minute, zone):%Y-%m-%d %H:%M %Z}"
