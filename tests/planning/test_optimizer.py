import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ptu_agent.sizing.size_curve import size_curve, valid_sizes

DEMAND = st.one_of(st.sampled_from([0.0, 15.0, 20.0, math.nan]), st.floats(0.001, 300))
VALUE = st.one_of(st.floats(0, 100), st.just(math.nan))


@given(st.lists(st.tuples(DEMAND, VALUE), max_size=40), st.floats(0, 2))
def test_the_curve_equals_brute_force_at_every_size(intervals, price):
    sizes = valid_sizes(15, 5, 300)
    curve = size_curve(np.array([d for d, _ in intervals]), np.array([v for _, v in intervals]), sizes)

    known = [(d, v) for d, v in intervals if not math.isnan(d + v)]
    spilled = [sum(v if n == 0 else v * (d - n) / d if d > n else 0 for d, v in known) for n in sizes]
    costs = [n * price * len(known) + spill for n, spill in zip(sizes, spilled, strict=True)]
    assert curve.intervals == len(known)
    assert curve.spilled_value == pytest.approx(spilled, abs=1e-9)
    assert curve.served_unit_intervals == pytest.approx([sum(min(d, n) for d, _ in known) for n in sizes])
    assert curve.costs(price) == pytest.approx(costs, abs=1e-9)
    assert costs[curve.cheapest(price)] == pytest.approx(min(costs), abs=1e-9)


@pytest.mark.parametrize(
    ("minimum", "step", "peak", "sizes"),
    [
        (15, 5, 0, [0, 15]),
        (15, 5, 21, [0, 15, 20, 25]),
        (15, 5, 0.1 * 3 * 100, [0, 15, 20, 25, 30]),
        (25, 50, 60, [0, 25, 50, 100]),
    ],
)
def test_sizes_run_from_zero_to_the_first_that_holds_the_peak(minimum, step, peak, sizes):
    assert valid_sizes(minimum, step, peak).tolist() == sizes


def test_of_sizes_that_cost_the_same_the_smallest_wins():
    curve = size_curve(np.array([30.0]), np.array([3.0]), valid_sizes(15, 5, 30))

    assert curve.units[curve.cheapest(0.1)] == 0
