from math import nan

import numpy as np
import pytest

from ptu_agent.accounting.usage.token_categories import implied_cache_share
from ptu_domain.hourly_sums import Sum


def share(uncached, counted_minutes=60, busy_minutes=60, inputs=1000, outputs=200):
    hour = {
        Sum.INPUT_TOKENS: inputs,
        Sum.OUTPUT_TOKENS: outputs,
        Sum.UNCACHED_TOKENS: uncached,
        Sum.UNCACHED_COUNT_MINUTES: counted_minutes,
        Sum.TOKEN_MINUTES: busy_minutes,
    }
    return implied_cache_share({name: np.array([value], float) for name, value in hour.items()}).item()


@pytest.mark.parametrize(("uncached", "expected"), [(1200, 0), (950, 0.25), (200, 1)])
def test_the_cached_share_is_the_input_that_the_uncached_count_leaves_out(uncached, expected):
    assert share(uncached) == pytest.approx(expected)


@pytest.mark.parametrize(("uncached", "expected"), [(1300, 0), (150, 1)])
def test_counters_that_disagree_give_no_share_under_0_or_over_1(uncached, expected):
    assert share(uncached) == expected


def test_no_uncached_count_is_unknown_and_not_all_cached():
    assert np.isnan(share(0, counted_minutes=0))


@pytest.mark.parametrize(
    ("counted_minutes", "busy_minutes", "expected"), [(48, 60, 0.5), (47, 60, nan), (20, 60, nan), (20, 20, 0.5)]
)
def test_a_count_for_under_four_fifths_of_the_busy_minutes_is_unknown(counted_minutes, busy_minutes, expected):
    assert share(700, counted_minutes, busy_minutes) == pytest.approx(expected, nan_ok=True)
