"""Passes the provider's time, through history, to a process that has not heard from the provider itself."""

from functools import cache
from pathlib import Path

from ptu_collectors.clock import ProviderClock
from ptu_domain.health import ClockReading

_MAX_DRIFT_SECONDS = 60
_MAX_RUNNING_AGE_SECONDS = 300  # A running agent stores a reading about once a minute.


def take_reading(clock: ProviderClock) -> ClockReading:
    return ClockReading(clock(), clock.host(), clock.monotonic(), _boot_id())


def estimate_seconds(reading: ClockReading | None, host_seconds: float, monotonic_seconds: float) -> float:
    """Return the provider's time as well as it can be told from an earlier reading and the host's two clocks.

    The monotonic clock carries the reading forward if the reading is recent, or if the host's clock agrees on how much
    time has passed. Otherwise the host has been restarted, paused or corrected since, and its old skew says nothing.
    """
    if reading is None:
        return host_seconds
    elapsed_seconds = monotonic_seconds - reading.monotonic_seconds
    is_recent = bool(reading.boot_id) and reading.boot_id == _boot_id() and elapsed_seconds < _MAX_RUNNING_AGE_SECONDS
    clocks_agree = abs(host_seconds - reading.host_seconds - elapsed_seconds) < _MAX_DRIFT_SECONDS
    if elapsed_seconds >= 0 and (is_recent or clocks_agree):
        return reading.provider_seconds + elapsed_seconds
    return max(host_seconds, reading.provider_seconds)


@cache
def _boot_id() -> str:
    """Return a name for this run of the operating system, or an empty one on systems other than Linux."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return ""
