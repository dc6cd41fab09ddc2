"""Normalizes locations, resource ids and times, which Azure's APIs write in several forms."""

from datetime import UTC, datetime
from typing import TypeVar

from ptu_domain.resources import Account

T = TypeVar("T")


def location_name(location: str) -> str:
    return location.replace(" ", "").lower()


def resource_id(account: Account) -> str:
    return (
        f"/subscriptions/{account.subscription_id}/resourcegroups/{account.resource_group}"
        f"/providers/microsoft.cognitiveservices/accounts/{account.name}"
    )


def id_part(full_id: str, kind: str) -> str:
    """Return the name that follows `kind` in a resource id, in lower case, or "" if there is none."""
    parts = full_id.lower().strip("/").split("/")
    return dict(zip(parts[::2], parts[1::2], strict=False)).get(kind, "")


def parse_time(value: datetime | str) -> datetime:
    """Return the time in UTC. Azure's times are in UTC even when they have no offset."""
    parsed = datetime.fromisoformat(value) if isinstance(value, str) else value
    return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def parse_optional_time(value: datetime | str | None) -> datetime | None:
    """Return the time in UTC, or None if it is missing. .NET services write "no date" as year 1."""
    return parse_time(value) if value and not str(value).startswith("0001") else None


def required(value: T | None) -> T:
    """Return the value, or raise ValueError if it is None. The SDKs make even essential fields optional."""
    if value is None:
        raise ValueError("a required field is missing")
    return value
