"""One spelling for what Azure writes in several."""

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
    """The name that follows `kind` in a resource id, or "" if there is none."""
    parts = full_id.lower().strip("/").split("/")
    return dict(zip(parts[::2], parts[1::2], strict=False)).get(kind, "")


def parse_time(value: datetime | str) -> datetime:
    """Azure's times are UTC, whether or not they say so."""
    parsed = datetime.fromisoformat(value) if isinstance(value, str) else value
    return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def parse_optional_time(value: datetime | str | None) -> datetime | None:
    """Year 1 is how .NET services write "no date"."""
    return parse_time(value) if value and not str(value).startswith("0001") else None


def required(value: T | None) -> T:
    """The SDKs make every field optional, even those without which a record means nothing."""
    if value is None:
        raise ValueError("a required field is missing")
    return value
