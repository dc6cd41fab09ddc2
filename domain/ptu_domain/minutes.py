"""One-minute metrics as facts. Apart from `facts` so that offline commands need not import numpy."""

from enum import IntEnum, StrEnum

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from ptu_collectors.errors import CollectError
from ptu_domain.resources import Account


class Column(IntEnum):
    """The rows of a block of minutes. History stores them by position: add new ones at the end."""

    INPUT_TOKENS = 0  # cache reads and writes included, whatever the publisher's habit
    OUTPUT_TOKENS = 1  # reasoning included
    ACTIVE_TOKENS = 2  # input and output less cache reads; provisioned deployments only
    CACHE_READ_TOKENS = 3
    CACHE_WRITE_TOKENS = 4
    UTILIZATION_PERCENT = 5  # the minute's average; may pass 100
    PEAK_UTILIZATION_PERCENT = 6
    REQUESTS = 7  # of every status
    THROTTLED_REQUESTS = 8  # 429
    FAILED_REQUESTS = 9  # 5xx
    SPILLED_IN_REQUESTS = 10  # answered 2xx here after a provisioned deployment passed them on
    SUCCEEDED_REQUESTS = 11  # 2xx, spilled ones included
    FIRST_RESPONSE_MS = 12
    TOKENS_PER_SECOND = 13  # the speed of one response


class Family(StrEnum):
    """Azure counts the same traffic under two sets of metric names."""

    MODELS = "models"
    OPENAI = "openai"


class AccountMinutes(Struct, frozen=True):
    """An account's minutes over one stretch of time.

    Each block is float64, shaped (columns, minutes), with NaN for unknown. Token and request counts are 0 where a
    query succeeded and showed no traffic. Active tokens, cache counts, utilization and latency are NaN wherever Azure
    gave no value: what that means depends on the traffic, and is for the analysis to say.
    """

    account: Account
    start_minute: int  # since the Unix epoch
    end_minute: int  # exclusive
    blocks: dict[str, NDArray[np.float64]]  # for each deployment asked for
    families: dict[str, Family] = {}  # whose token counts were taken, for the deployments that had any
    complete: bool = True  # False where some columns are unknown for now, and worth asking for again
    points: int = 0  # received, used or not
    duplicate_series: int = 0  # dropped as a second spelling of one deployment


class AccountFailure(Struct, frozen=True):
    """None of the minutes asked for are known."""

    account: Account
    error: CollectError


Result = AccountMinutes | AccountFailure
