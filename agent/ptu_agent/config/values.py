"""The value types that settings are made of, such as durations, ratios, dates and secrets, and their parsers."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from dateutil.parser import parse as parse_date
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, model_validator

from ptu_agent.errors import UserError

_UNIT_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3_600),
    **dict.fromkeys(("d", "day", "days"), 86_400),
    **dict.fromkeys(("w", "week", "weeks"), 604_800),
}
_DURATION_PART = re.compile(r"\s*([0-9]{1,9}(?:\.[0-9]{1,9})?)\s*([a-z]{1,7})")


class Section(BaseModel):
    """A group of keys. An unknown key is an error, because a typo would otherwise leave a default in force."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, validate_default=True
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, value: Any) -> Any:
        """Drop keys whose value is null. YAML reads `azure:` as null when every line below it is commented out."""
        if isinstance(value, dict):
            return {key: item for key, item in value.items() if item is not None or key not in cls.model_fields}
        return value


class Duration(NamedTuple):
    seconds: float

    @property
    def minutes(self) -> int:
        return int(self.seconds // 60)


def parse_duration(value: object) -> Duration:
    if isinstance(value, Duration):
        return value
    text = str(value).strip().lower()
    parts = _DURATION_PART.findall(text) if len(text) <= 64 else []
    if not parts or _DURATION_PART.sub("", text) or any(unit not in _UNIT_SECONDS for _, unit in parts):
        raise ValueError("write a number and a unit, such as 90s, 5m, 12h or 30d")
    return Duration(sum(float(number) * _UNIT_SECONDS[unit] for number, unit in parts))


def between(shortest: str, longest: str) -> BeforeValidator:
    """Return a validator that parses a duration and requires it to be in this range."""

    def parse(value: object) -> Duration:
        duration = parse_duration(value)
        if not parse_duration(shortest) <= duration <= parse_duration(longest):
            raise ValueError(f"choose a duration from {shortest} to {longest}")
        return duration

    return BeforeValidator(parse)


def parse_ratio(value: Any) -> Any:
    """Convert a percentage such as `20%` to 0.2. Return any other value unchanged."""
    if isinstance(value, str) and value.strip().endswith("%"):
        try:
            return float(value.strip().removesuffix("%")) / 100
        except ValueError:
            raise ValueError("write a ratio such as 0.2, or a percentage such as 20%") from None
    return value


def read_secret(key: str, value: SecretStr | None, path: Path | None) -> str | None:
    """Return the secret from the file at `path`, or else from `value`, or None if neither is set.

    `key` names the setting in errors. An empty secret is an error, so that it can never turn protection off.
    """
    try:
        if path:
            secret = path.read_text(encoding="utf-8-sig")
        elif value is not None:
            secret = value.get_secret_value()
        else:
            return None
    except (OSError, UnicodeError):
        raise UserError(
            f"Cannot read {key}_file, {path}. Check that it is a text file that this user may read."
        ) from None
    if not secret.strip():
        raise UserError(f"{key} is empty. Give it a value, or remove it.")
    return secret.strip()


def _split_commas(value: Any) -> Any:
    return [item for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def normalize_date(text: str) -> str:
    """Rewrite a date such as `31 Jan 2027` or `2027/01/31` as 2027-01-31.

    Text that is ambiguous, or only part of a date, is returned unchanged. To detect that, it is parsed twice, with
    different defaults and different day-month orders, and the two results must agree.
    """
    year_first = bool(re.match("[0-9]{4}[^0-9]", text))
    try:
        readings = {
            parse_date(text, default=default, dayfirst=day_first and not year_first)
            for default, day_first in ((datetime(2001, 1, 1), False), (datetime(2002, 2, 2), True))  # noqa: DTZ001
        }
    except (ValueError, OverflowError):
        return text
    is_unambiguous = len(readings) == 1 and re.search("[0-9]{4}", text) and not text.isdigit()
    return readings.pop().isoformat().removesuffix("T00:00:00") if is_unambiguous else text


def _refuse_numeric_date(value: Any) -> Any:
    """Refuse a date such as 20270131, which pydantic would read as seconds since 1970."""
    if str(value).replace(".", "", 1).isdigit():
        raise ValueError("write the date year first and with dashes, such as 2027-01-31")
    return value


def _in_utc_unless_stated(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


Ratio = Annotated[float, BeforeValidator(parse_ratio), Field(ge=0, le=1)]
Name = Annotated[str, AfterValidator(lambda name: name.strip().lower())]
NameList = Annotated[tuple[Name, ...], BeforeValidator(_split_commas)]
Moment = Annotated[datetime, BeforeValidator(_refuse_numeric_date), AfterValidator(_in_utc_unless_stated)]
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
