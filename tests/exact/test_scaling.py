from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hopsolve.exact.scaling import CostScaling

INTEGERS = st.lists(st.integers(-(2**62), 2**62), min_size=4, max_size=4)
FLOATS = st.lists(st.floats(-1e15, 1e15, width=64, allow_subnormal=False), min_size=4, max_size=4)


@given(INTEGERS | FLOATS)
def test_scaled_costs_bound_the_exact_length(values):
    is_integral = isinstance(values[0], int)
    scaling = CostScaling(np.array(values), 3, is_integral)
    length = sum(map(Fraction, values[:3]))
    cost = int(scaling.costs[:3].sum())
    assert 0 <= length * scaling.scale - scaling.offset - cost < 3
