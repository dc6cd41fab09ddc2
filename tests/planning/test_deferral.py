import math
from collections import deque

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ptu_agent.sizing.deferral import deferred_curve

INTERVALS = st.lists(
    st.tuples(st.one_of(st.integers(0, 60).map(float), st.just(math.nan)), st.floats(0.1, 3)), min_size=1, max_size=25
)


def queue_by_hand(intervals, units, share, wait):
    """The work served and the value spilled, job by job."""
    queue, served, spilled = deque(), 0, 0
    for now, (demand, price) in enumerate(intervals):
        spare = 0
        if not math.isnan(demand):
            urgent = demand * (1 - share)
            served, spilled = served + min(urgent, units), spilled + max(0, urgent - units) * price
            spare = max(0, units - urgent)
            queue.append([now, demand * share, price])
        for job in queue:
            done = min(job[1], spare)
            job[1], spare, served = job[1] - done, spare - done, served + done
        while queue and queue[0][0] + wait <= now:
            _, left, job_price = queue.popleft()
            spilled += left * job_price
    return served, spilled + sum(left * price for _, left, price in queue)


@given(INTERVALS, st.sampled_from([0.1, 0.5, 1]), st.integers(1, 30))
def test_the_deferred_curve_equals_a_queue_worked_job_by_job(intervals, share, wait):
    demand, prices = np.array(intervals).T
    sizes = np.array([0, 15, 20, 40, 60])

    curve = deferred_curve(demand, demand * prices, sizes, share, wait)

    served, spilled = zip(*(queue_by_hand(intervals, units, share, wait) for units in sizes), strict=True)
    assert curve.served_unit_intervals == pytest.approx(served, abs=1e-9)
    assert curve.spilled_value == pytest.approx(spilled, abs=1e-9)
