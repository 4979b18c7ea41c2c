import numpy as np
import pytest

from hopsolve.jit.decorators import kernel
from hopsolve.networks.edge.optional.limit import (
    ascend_dual,
    compute_merit,
    create_limit,
    get_effective_dual,
)


@kernel
def evaluate_limit(limit, length, step_size):
    ascend_dual(limit, length, step_size)
    return compute_merit(limit, length, 0.0), get_effective_dual(limit, length)


def make_limit(max_length=100):
    limit = create_limit()
    limit.max_length, limit.dual, limit.softness = max_length, 3, 20
    return limit


@pytest.mark.parametrize("max_length", [100, np.inf])
@pytest.mark.parametrize("length", [5.0, 81.0, 90.0, 100.0, 170.0])
def test_effective_dual_is_the_slope_of_the_merit(max_length, length):
    limit = make_limit(max_length)
    lower, upper = (evaluate_limit(limit, length + step, 0.0)[0] for step in (-1e-3, 1e-3))
    assert (lower - upper) / 2e-3 == pytest.approx(evaluate_limit(limit, length, 0.0)[1])


@pytest.mark.parametrize(("length", "expected_sign"), [(90.0, -1), (100.0, 0), (1e30, 1)])
def test_dual_rises_only_above_the_limit(length, expected_sign):
    limit = make_limit()
    evaluate_limit(limit, length, 0.5)
    assert np.sign(limit.dual - 3) == expected_sign
    assert limit.dual < 30
