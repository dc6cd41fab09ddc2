"""Works out the size curve when part of the work may wait for spare capacity.

The queue is first in, first out, and knows nothing of the future. Urgent work is served first, and queued work takes
the capacity that is left. Work that reaches its deadline, or the end of the traffic, spills. So no work is lost, and
none runs before it arrives.
"""

import numpy as np

from ptu_agent.sizing.problems import CannotSizeError, Obstacle
from ptu_agent.sizing.size_curve import SizeCurve, size_curve
from ptu_domain.arrays import Floats, Ints

MAX_INTERVALS_TIMES_SIZES = 1_000_000_000
_CHUNK_CELLS = 250_000  # intervals times sizes that are held in memory at once


def deferred_curve(demand_units: Floats, value: Floats, sizes: Ints, share: float, wait_intervals: int) -> SizeCurve:
    """Return the size curve when `share` of each interval's work may wait for up to `wait_intervals`."""
    if len(demand_units) * len(sizes) > MAX_INTERVALS_TIMES_SIZES:
        raise CannotSizeError(Obstacle.TOO_MUCH_TO_QUEUE, intervals=len(demand_units), sizes=len(sizes))
    urgent = size_curve(demand_units * (1 - share), value * (1 - share), sizes)
    urgent_units = np.nan_to_num(demand_units * (1 - share), nan=np.inf)  # a gap has no capacity to spare
    demand = np.nan_to_num(demand_units)
    value_per_unit = np.divide(np.nan_to_num(value), demand, out=np.zeros_like(demand), where=demand > 0)
    missed_units, missed_value = _missed_deadlines(demand * share, value_per_unit, urgent_units, sizes, wait_intervals)

    spilled = np.where(sizes == 0, np.nansum(value), urgent.spilled_value + missed_value)
    served = urgent.served_unit_intervals + demand.sum() * share - missed_units
    return SizeCurve(sizes, spilled, served, urgent.intervals)


def _missed_deadlines(
    queued: Floats, value_per_unit: Floats, urgent: Floats, sizes: Ints, wait_intervals: int
) -> tuple[Floats, Floats]:
    """Return, for each size, the queued work that is not served by its deadline, and the value of that work."""
    # Running totals: by the end of interval t, all that arrived up to t - wait_intervals must have left the queue.
    arrived = np.cumsum(queued)
    wait_intervals = min(wait_intervals, len(queued))
    arrived = np.pad(arrived, (0, wait_intervals), "edge")
    urgent = np.pad(urgent, (0, wait_intervals), constant_values=np.inf)
    due, due_value_per_unit = np.pad(arrived, (wait_intervals, 0)), np.pad(value_per_unit, (wait_intervals, 0))

    cleared, missed_units, missed_value = np.zeros((3, len(sizes)))
    chunk_intervals = max(1, _CHUNK_CELLS // len(sizes))
    for start in range(0, len(arrived), chunk_intervals):
        chunk = slice(start, min(start + chunk_intervals, len(arrived)))
        # Each row starts as an interval's spare capacity. The loop overwrites it with the running total of work that
        # has left the queue by then, not counting the work that spills in that interval.
        progress = np.maximum(sizes - urgent[chunk, None], 0)
        for row, arrived_total, due_total in zip(progress, arrived[chunk], due[chunk], strict=True):
            np.minimum(cleared + row, arrived_total, out=row)
            cleared = np.maximum(row, due_total)
        late = np.maximum(due[chunk, None] - progress, 0)
        missed_units += late.sum(axis=0)
        missed_value += due_value_per_unit[chunk] @ late
    return missed_units, missed_value
