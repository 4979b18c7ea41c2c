import numpy as np
import pytest

import hopsolve as hs
from hopsolve.engine.cost_range import estimate_cost_range

POINTS = np.random.default_rng(0).random((200, 2))


@pytest.fixture(scope="module")
def result():
    return hs.solve(hs.TSP.from_points(POINTS), restarts=1, seed=0)


def test_the_range_of_an_ordinary_tour_is_near_its_length(result):
    cost_range = estimate_cost_range(result.problem, np.array(result.solution))
    assert 0.5 < cost_range / result.objective < 2


def test_the_range_of_a_tour_ignores_a_shift_and_an_outlier(result):
    solution = np.array(result.solution)
    expected = estimate_cost_range(result.problem, solution)
    shifted = hs.TSP.from_matrix(result.problem.distance_matrix() + 1e6)
    assert estimate_cost_range(shifted, solution) == pytest.approx(expected)
    with_outlier = hs.TSP.from_points(np.vstack(([1e9, 0], POINTS[1:])))
    assert estimate_cost_range(with_outlier, solution) == pytest.approx(expected, rel=0.05)


def test_the_range_of_a_qubo_ignores_one_huge_term():
    matrix = np.triu(np.random.default_rng(0).integers(-50, 50, (30, 30)))
    expected = estimate_cost_range(hs.QUBO(matrix), np.zeros(30))
    matrix[0, 0] = -(10**12)
    assert estimate_cost_range(hs.QUBO(matrix), np.zeros(30)) == pytest.approx(expected, rel=0.1)
