"""The kinds of value that settings are made of."""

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
    """A group of keys. A key that is not known is an error, since a typo would otherwise leave a default in force."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, validate_default=True
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, given: Any) -> Any:
        """`azure:` with every line below it commented out reads as null."""
        if isinstance(given, dict):
            return {key: value for key, value in given.items() if value is not None or key not in cls.model_fields}
        return given


class Duration(NamedTuple):
    seconds: float

    @property
    def minutes(self) -> int:
        return int(self.seconds // 60)


def parse_duration(given: object) -> Duration:
    if isinstance(given, Duration):
        return given
    text = str(given).strip().lower()
    parts = _DURATION_PART.findall(text) if len(text) <= 64 else []
    if not parts or _DURATION_PART.sub("", text) or any(unit not in _UNIT_SECONDS for _, unit in parts):
        raise ValueError("write a number and a unit, such as 90s, 5m, 12h or 30d")
    return Duration(sum(float(number) * _UNIT_SECONDS[unit] for number, unit in parts))


def between(shortest: str, longest: str) -> BeforeValidator:
    def parse(given: object) -> Duration:
        duration = parse_duration(given)
        if not parse_duration(shortest) <= duration <= parse_duration(longest):
            raise ValueError(f"choose a duration from {shortest} to {longest}")
        return duration

    return BeforeValidator(parse)


def parse_ratio(given: Any) -> Any:
    """`20%` is 0.2."""
    if isinstance(given, str) and given.strip().endswith("%"):
        try:
            return float(given.strip().removesuffix("%")) / 100
        except ValueError:
            raise ValueError("write a ratio such as 0.2, or a percentage such as 20%") from None
    return given


def read_secret(key: str, given: SecretStr | None, path: Path | None) -> str | None:
    """From `key`, or from the file that `key`_file names. An empty one is an error, and never means no protection."""
    try:
        secret = (
            path.read_text(encoding="utf-8-sig") if path else given.get_secret_value() if given is not None else None
        )
    except (OSError, UnicodeError):
        raise UserError(
            f"Cannot read {key}_file, {path}. Check that it is a text file that this user may read."
        ) from None
    if secret is not None and not secret.strip():
        raise UserError(f"{key} is empty. Give it a value, or remove it.")
    return secret and secret.strip()


def _split_commas(given: Any) -> Any:
    return [item for item in given.split(",") if item.strip()] if isinstance(given, str) else given


def respelled_date(text: str) -> str:
    """`31 Jan 2027` or `2027/01/31` as 2027-01-31. One that could be two dates, or is only part of one, is left."""
    year_first = bool(re.match("[0-9]{4}[^0-9]", text))
    try:
        readings = {
            parse_date(text, default=default, dayfirst=day_first and not year_first)
            for default, day_first in ((datetime(2001, 1, 1), False), (datetime(2002, 2, 2), True))  # noqa: DTZ001
        }
    except (ValueError, OverflowError):
        return text
    is_clear = len(readings) == 1 and re.search("[0-9]{4}", text) and not text.isdigit()
    return readings.pop().isoformat().removesuffix("T00:00:00") if is_clear else text


def _not_a_number(given: Any) -> Any:
    """20270131 would be read as seconds since 1970."""
    if str(given).replace(".", "", 1).isdigit():
        raise ValueError("write the date year first and with dashes, such as 2027-01-31")
    return given


def _in_utc_unless_stated(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


Ratio = Annotated[float, BeforeValidator(parse_ratio), Field(ge=0, le=1)]
Name = Annotated[str, AfterValidator(lambda name: name.strip().lower())]
NameList = Annotated[tuple[Name, ...], BeforeValidator(_split_commas)]
Moment = Annotated[datetime, BeforeValidator(_not_a_number), AfterValidator(_in_utc_unless_stated)]
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
