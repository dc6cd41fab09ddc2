"""Which weekly reports a channel has been sent."""

from msgspec import Struct

from ptu_domain.weeks import Week


class SentWeeks(Struct, frozen=True):
    first_week: Week  # the first week whose report was due after the channel was added
    weeks: frozenset[Week] = frozenset()
