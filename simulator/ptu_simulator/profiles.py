"""Profiles of the traffic that callers send.

Each is a pure function of the absolute minute, so nothing is stored, and the same query always gets the same reply.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ptu_simulator.times import DAY, FOREVER, HOUR

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]

# Traffic is an integer array with these four rows and a column for each minute. Input includes cached tokens.
Traffic = Integers
REQUESTS, INPUT, CACHED, OUTPUT = range(4)


def no_traffic(minutes: int) -> Traffic:
    return np.zeros((4, minutes), np.int64)


class Profile(Protocol):
    def demand(self, start: int, end: int) -> Traffic:
        """Return what callers ask for in each minute of [start, end)."""
        ...


@dataclass(frozen=True)
class Idle:
    def demand(self, start: int, end: int) -> Traffic:
        return no_traffic(end - start)


@dataclass(frozen=True)
class Call:
    """The size of one request."""

    input_tokens: int = 1200
    output_tokens: int = 200
    cache_rate: float = 0.0


@dataclass(frozen=True)
class _Calls(ABC):
    """Requests of one size, at a rate that follows `level`."""

    requests_per_minute: float
    call: Call = field(default_factory=Call)

    @abstractmethod
    def level(self, minutes: Integers) -> Floats:
        """Return the multiple of `requests_per_minute` in each minute."""

    def demand(self, start: int, end: int) -> Traffic:
        rate = self.requests_per_minute * self.level(np.arange(start, end))
        call = self.call
        per_request = np.array([1, call.input_tokens, call.input_tokens * call.cache_rate, call.output_tokens])
        traffic: Traffic = np.rint(per_request[:, None] * rate).astype(np.int64)
        traffic[:, traffic[REQUESTS] == 0] = 0
        return traffic


@dataclass(frozen=True)
class Constant(_Calls):
    def level(self, minutes: Integers) -> Floats:
        return np.ones(len(minutes))


@dataclass(frozen=True)
class OfficeHours(_Calls):
    """The full rate on weekdays between two UTC hours, and nothing otherwise."""

    opens_hour: int = 8
    closes_hour: int = 18
    noise: float = 0.0
    lunch_dip: float = 0.0
    seed: int = 0

    def level(self, minutes: Integers) -> Floats:
        hours = minutes % DAY / HOUR
        is_weekday = (minutes // DAY + 3) % 7 < 5  # the epoch fell on a Thursday
        is_open = is_weekday & (hours >= self.opens_hour) & (hours < self.closes_hour)
        lunch = 1 - self.lunch_dip * np.exp(-((hours - (self.opens_hour + self.closes_hour) / 2) ** 2))
        return np.where(is_open, lunch * _jitter(minutes, self.noise, self.seed), 0.0)


@dataclass(frozen=True)
class Diurnal(_Calls):
    """A daily wave of ±`swing` around the rate, with ±`noise` and ten-minute bursts."""

    swing: float = 0.4
    peak_hour: int = 14
    noise: float = 0.1
    bursts_per_day: float = 0.0
    burst_factor: float = 1.6
    seed: int = 0

    def level(self, minutes: Integers) -> Floats:
        wave: Floats = 1 + self.swing * np.cos((minutes - self.peak_hour * HOUR) % DAY * (2 * np.pi / DAY))
        is_burst = _uniform(minutes // 10, self.seed + 2) < self.bursts_per_day * 10 / DAY
        return np.where(is_burst, self.burst_factor * wave, wave) * _jitter(minutes, self.noise, self.seed)


@dataclass(frozen=True)
class During:
    """Another profile's traffic in [start, end), and none outside it."""

    profile: Profile
    start: int = 0
    end: int = FOREVER

    def demand(self, start: int, end: int) -> Traffic:
        minutes = np.arange(start, end)
        return np.where((minutes >= self.start) & (minutes < self.end), self.profile.demand(start, end), 0)


class Combined:
    """The sum of several profiles."""

    def __init__(self, *profiles: Profile) -> None:
        self.profiles = profiles

    def demand(self, start: int, end: int) -> Traffic:
        return sum((profile.demand(start, end) for profile in self.profiles), no_traffic(end - start))


class Replay:
    """Explicit whole tokens for each minute from `start`. Without `requests`, a minute with tokens has one."""

    def __init__(
        self,
        start: int,
        input_tokens: ArrayLike,
        output_tokens: ArrayLike = 0,
        cached_tokens: ArrayLike = 0,
        requests: ArrayLike | None = None,
    ) -> None:
        if requests is None:
            requests = np.add(input_tokens, output_tokens) > 0
        rows = np.array(np.broadcast_arrays(requests, input_tokens, cached_tokens, output_tokens))
        self._start = start
        self._traffic = rows.astype(np.int64)
        if (self._traffic != rows).any() or (rows < 0).any() or (rows[CACHED] > rows[INPUT]).any():
            raise ValueError("Replay needs whole, non-negative counts, with cached tokens included in the input.")

    def demand(self, start: int, end: int) -> Traffic:
        traffic = no_traffic(end - start)
        first, last = max(start, self._start), min(end, self._start + self._traffic.shape[1])
        if first < last:
            traffic[:, first - start : last - start] = self._traffic[:, first - self._start : last - self._start]
        return traffic


def _jitter(minutes: Integers, noise: float, seed: int) -> Floats:
    """Return factors within 1 ± noise. Half the noise varies by minute and half by hour, so hourly means vary too."""
    return 1 + noise * (_uniform(minutes, seed) + _uniform(minutes // HOUR, seed + 1) - 1)


def _uniform(counters: Integers, seed: int) -> Floats:
    """Hash each counter onto [0, 1). A random generator's values would depend on where the query starts."""
    bits = counters.astype(np.uint64) + np.uint64(seed * 0x9E3779B97F4A7C15 % 2**64)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(multiplier)
    return (bits >> np.uint64(11)).astype(np.float64) / 2.0**53
