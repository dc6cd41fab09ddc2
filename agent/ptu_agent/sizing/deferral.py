"""The size curve when part of the work may wait for spare capacity.

The queue is first in, first out, and knows nothing of the future. Urgent work goes first; queued work takes what is
left; and work that reaches its deadline, or the end of the traffic, spills. So none is lost and none runs early.
"""

import numpy as np

from ptu_agent.sizing.problems import CannotSizeError, Obstacle
from ptu_agent.sizing.size_curve import SizeCurve, size_curve
from ptu_domain.arrays import Floats, Ints

MAX_INTERVALS_TIMES_SIZES = 1_000_000_000
_CHUNK_CELLS = 250_000


def deferred_curve(demand_units: Floats, value: Floats, sizes: Ints, share: float, wait_intervals: int) -> SizeCurve:
    if len(demand_units) * len(sizes) > MAX_INTERVALS_TIMES_SIZES:
        raise CannotSizeError(Obstacle.TOO_MUCH_TO_QUEUE, intervals=len(demand_units), sizes=len(sizes))
    urgent = size_curve(demand_units * (1 - share), value * (1 - share), sizes)
    urgent_units = np.nan_to_num(demand_units * (1 - share), nan=np.inf)  # a gap has no capacity to spare
    demand = np.nan_to_num(demand_units)
    value_per_unit = np.divide(np.nan_to_num(value), demand, out=np.zeros_like(demand), where=demand > 0)
    missed_units, missed_value = _missed(demand * share, value_per_unit, urgent_units, sizes, wait_intervals)

    spilled = np.where(sizes == 0, np.nansum(value), urgent.spilled_value + missed_value)
    served = urgent.served_unit_intervals + demand.sum() * share - missed_units
    return SizeCurve(sizes, spilled, served, urgent.intervals)


def _missed(queued: Floats, value_per_unit: Floats, urgent: Floats, sizes: Ints, wait: int) -> tuple[Floats, Floats]:
    """For each size, the queued work that finds no room in time, and its value."""
    # Running totals: by the end of interval t, all that arrived up to t - wait must have left the queue.
    arrived = np.cumsum(queued)
    wait = min(wait, len(queued))
    arrived, urgent = np.pad(arrived, (0, wait), "edge"), np.pad(urgent, (0, wait), constant_values=np.inf)
    due, due_value_per_unit = np.pad(arrived, (wait, 0)), np.pad(value_per_unit, (wait, 0))

    cleared, missed_units, missed_value = np.zeros((3, len(sizes)))
    rows = max(1, _CHUNK_CELLS // len(sizes))
    for start in range(0, len(arrived), rows):
        span = slice(start, min(start + rows, len(arrived)))
        progress = np.maximum(sizes - urgent[span, None], 0)  # spare capacity, and then how far it clears the queue
        for row, ceiling, floor in zip(progress, arrived[span], due[span], strict=True):
            np.minimum(cleared + row, ceiling, out=row)
            cleared = np.maximum(row, floor)
        late = np.maximum(due[span, None] - progress, 0)
        missed_units += late.sum(axis=0)
        missed_value += due_value_per_unit[span] @ late
    return missed_units, missed_value
