"""The documents that the collectors leave in history."""

from typing import Any, Generic, TypeVar

from msgspec import Struct

from ptu_agent.history.documents import Document
from ptu_agent.history.reservations import ReservationHistory
from ptu_agent.providers.azure.pricing.quotes import Quote
from ptu_domain.health import Health
from ptu_domain.periods import Period
from ptu_domain.resources import AvailableCapacity, DeletedAccount, LoggedUsage, Quota, Retirement

T = TypeVar("T")


class Listing(Struct, Generic[T], frozen=True):
    """What a collector last returned, and when."""

    minute: int = 0
    items: tuple[T, ...] = ()


# From the oldest minute that any backfill has aimed for to the newest that a poll has asked for, answered or not.
EXTENT = Document("extent", Period, Period(0, 0))
# For each subscription in view, when all its deployments were last listed: 0 if they never have been.
SUBSCRIPTIONS: Document[dict[str, int]] = Document("subscriptions", dict[str, int], {})
RESERVATIONS = Document("reservations", ReservationHistory, ReservationHistory())

# By location.
QUOTES = Document("quotes", Listing[Quote], Listing[Quote]())
RETIREMENTS = Document("retirements", Listing[Retirement], Listing[Retirement]())

# By subscription.
QUOTA = Document("quota", Listing[Quota], Listing[Quota]())
CAPACITY = Document("capacity", Listing[AvailableCapacity], Listing[AvailableCapacity]())
DELETED_ACCOUNTS = Document("deleted_accounts", Listing[DeletedAccount], Listing[DeletedAccount]())

# By the day's first minute.
DAILY_USAGE = Document("daily_usage", Listing[LoggedUsage], Listing[LoggedUsage](), is_held=False)

RECENT_USAGE = Document("recent_usage", Listing[LoggedUsage], Listing[LoggedUsage]())  # the last 24 hours

HEALTH = Document("health", Health, Health())

_ALL: tuple[Document[Any], ...] = (
    EXTENT, SUBSCRIPTIONS, RESERVATIONS, QUOTES, RETIREMENTS, QUOTA, CAPACITY, DELETED_ACCOUNTS, DAILY_USAGE,
    RECENT_USAGE, HEALTH,
)  # fmt: skip
COLLECTED = {kind.name: kind for kind in _ALL}
