import numpy as np
import pytest
from hypothesis import given

from hopsolve.networks.permutation.reduction import Reduction
from oracles import qap_cases


@given(qap_cases)
def test_the_reduction_keeps_the_order_of_all_costs(case):
    reduction = Reduction(case.problem)
    reduced = np.array(
        [reduction.compute_cost(reduction.to_permutation(np.array(p))) for p in case.scores]
    )
    expected = case.problem.sign * np.array([*case.scores.values()], float)
    reduced -= reduced.min()
    expected -= expected.min()
    if expected.any():
        assert reduced / reduced.max() == pytest.approx(expected / expected.max(), abs=1e-9)
