"""What each deployment was at each time, and which of its minutes have been read."""

from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from ptu_domain.periods import FOREVER, Period, merged
from ptu_domain.resources import Deployment


class SpanBasis(StrEnum):
    OBSERVED = "observed"
    ASSUMED = "assumed"  # it existed, and its size and model may have been others
    INFERRED = "inferred"  # its size was worked out from its tokens and its reported utilization
    START_UNKNOWN = "start_unknown"  # the provider gave no creation time
    END_UNKNOWN = "end_unknown"  # it was deleted at some point in here


class Span(Struct, frozen=True):
    """A stretch over which a deployment had one size, type and model."""

    period: Period
    facts: Deployment
    basis: SpanBasis = SpanBasis.OBSERVED
    billed: bool = True

    @property
    def is_open(self) -> bool:
        return self.period.end == FOREVER


Spans = tuple[Span, ...]


class DatedTags(Struct, frozen=True):
    since_minute: int  # 0 for the first tags seen, which stand for all earlier time
    tags: dict[str, str]


class ReadProgress(Struct, frozen=True):
    listed_minute: int = 0  # when a listing last held it
    polled_minute: int = 0  # when its newest minutes were last read
    read: tuple[Period, ...] = ()
    final: tuple[Period, ...] = ()  # read when hours old, and not expected to change
    confirmed: tuple[Period, ...] = ()  # read when a day old, and never asked for again
    family: str | None = None  # see `AccountMinutes.families`

    @property
    def newest_minute(self) -> int | None:
        return self.read[-1].end if self.read else None

    def within(self, kept: Sequence[Period]) -> "ReadProgress":
        """What history no longer holds counts as unread, so that a backfill that wants it asks for it again."""

        def clipped(periods: tuple[Period, ...]) -> tuple[Period, ...]:
            return tuple(merged(period.clip(one) for period in periods for one in kept))

        return replace(self, read=clipped(self.read), final=clipped(self.final), confirmed=clipped(self.confirmed))

    def added_to(self, earlier: "ReadProgress") -> "ReadProgress":
        return ReadProgress(
            max(self.listed_minute, earlier.listed_minute),
            max(self.polled_minute, earlier.polled_minute),
            tuple(merged(self.read + earlier.read)),
            tuple(merged(self.final + earlier.final)),
            tuple(merged(self.confirmed + earlier.confirmed)),
            self.family or earlier.family,
        )


class DeploymentHistory(Struct, frozen=True):
    """One name in one account. A deployment that is deleted and made again keeps its record, as it does its metrics."""

    id: int
    spans: Spans
    progress: ReadProgress
    tag_history: tuple[DatedTags, ...] = ()  # oldest first

    @property
    def facts(self) -> Deployment:
        return self.spans[-1].facts

    @property
    def exists(self) -> bool:
        return self.spans[-1].is_open
