"""The moment at which most tests run, and the subscriptions that they use."""

from datetime import UTC, datetime

SUBSCRIPTION = "00000000-0000-4000-8000-000000000001"
OTHER_SUBSCRIPTION = "00000000-0000-4000-8000-000000000002"
# Five minutes past midnight, so that the windows end on Thursday 2027-01-14 at 00:00 exactly.
END = int(datetime(2027, 1, 14, tzinfo=UTC).timestamp() // 60)
NOW = END + 5
