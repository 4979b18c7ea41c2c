import math

import numpy as np
import pytest

from hopsolve.problems.summation import BATCH_TERMS, sum_accurately, sum_exactly


@pytest.mark.parametrize("exponent_range", [0, 5, 40, 300])
@pytest.mark.parametrize("lower", [0, -1])
def test_a_long_exact_sum_is_correctly_rounded(exponent_range, lower):
    rng = np.random.default_rng(exponent_range)
    size = 2 * BATCH_TERMS + 7
    terms = rng.uniform(lower, 1, size) * 10 ** rng.uniform(-exponent_range, exponent_range, size)
    assert sum_exactly(terms) == math.fsum(terms)
    assert sum_exactly(np.concatenate((terms, [1e-310], -terms[::-1]))) == 1e-310


def test_a_long_sum_with_an_infinite_term_is_infinite():
    assert sum_exactly(np.append(np.ones(BATCH_TERMS), np.inf)) == math.inf


def test_an_accurate_sum_detects_cancellation_between_arrays():
    big = np.full(BATCH_TERMS + 1, 1e15)
    assert sum_accurately(big, np.full(10, 0.25), -big) == 2.5
