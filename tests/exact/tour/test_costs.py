from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hopsolve.exact.tour.costs import TOTAL_BITS, TourCosts
from proof_helpers import enumerate_tours, list_all_pairs

PAIRS = list_all_pairs(5)
BIG_M = st.builds(lambda count, rest: count * 10**15 + rest, st.integers(-1, 2), st.integers(-9, 9))
ENTRIES = (st.integers(-(2**62), 2**62), st.floats(-1e300, 1e300), BIG_M, BIG_M.map(float))


@given(st.one_of(st.lists(one, min_size=10, max_size=10) for one in ENTRIES), st.integers(0, 2))
def test_costs_bound_the_exact_length_of_every_tour(lengths, fixed_count):
    costs = TourCosts(PAIRS, np.array(lengths), fixed_count, 5)
    assert costs.values.min() >= 0
    for tour in enumerate_tours(5):
        if tour[:fixed_count].all():
            length = sum(Fraction(lengths[edge]) for edge in np.flatnonzero(tour))
            cost = int(tour @ costs.values)
            assert cost < 2**TOTAL_BITS
            assert costs.to_length_bound(cost) <= length
            assert cost <= costs.to_max_cost(length + Fraction(1, 2**1100))
            assert costs.to_length_bound(costs.to_max_cost(length) + 1) >= length


@pytest.mark.parametrize("shift", [0, 10**17])
def test_shift_and_big_m_cost_no_precision(shift):
    rng = np.random.default_rng(0)
    lengths = shift + rng.integers(100, size=10) + 10**17 * (np.arange(10) % 2)
    costs = TourCosts(PAIRS, lengths, 0, 5)
    assert costs.scale > 2**30
    for tour in enumerate_tours(5):
        assert costs.to_length_bound(int(tour @ costs.values)) == tour @ lengths
