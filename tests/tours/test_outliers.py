import numpy as np
import pytest

import hopsolve as hs
from hopsolve.tours.outliers import find_big_m_edges
from tour_helpers import make_matrix_tsp, make_random_matrix, make_sparse_mask


@pytest.mark.parametrize("shift", [0, 1e12])
def test_big_m_edges_are_flagged_unless_they_connect_components(shift):
    pairs = np.array([(0, 1), (1, 2), (2, 3), (0, 2), (3, 4)], np.int32)
    lengths = shift + np.array([3, 5, 8, 1e6, 1e6])
    assert find_big_m_edges(pairs, lengths, 5).tolist() == [False, False, False, True, False]


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("big_m", [999_999, 1e9, 1e15, 1e99])
def test_big_m_for_missing_arcs_matches_inf(big_m, directed):
    matrix = make_random_matrix(200, 1, directed=directed)
    is_present = make_sparse_mask(200, 0.02, 1, directed=directed)
    expected, result = (
        hs.solve(make_matrix_tsp(np.where(is_present, matrix, fill)), restarts=6, seed=1, threads=1)
        for fill in (np.inf, big_m)
    )
    assert result.network_objective <= 1.001 * expected.network_objective
    assert 0.99 * expected.objective <= result.bound <= expected.objective


def solve_limit_problem(points, directions):
    """Return the optimal total of the paths through clusters that are infinitely far apart.

    A path's ends then cost their projections on the directions to the neighbouring clusters.
    """
    total = 0
    for cluster, (incoming, outgoing) in zip(points, directions, strict=True):
        size = len(cluster)
        matrix = np.zeros((size + 2, size + 2))
        matrix[:size, :size] = np.linalg.norm(cluster[:, None] - cluster, axis=2)
        matrix[size, :size] = matrix[:size, size] = 2 + cluster @ incoming
        matrix[-1, :size] = matrix[:size, -1] = 2 - cluster @ outgoing
        problem = make_matrix_tsp(matrix, fixed_edges=[(size, size + 1)])
        result = hs.solve(problem, prove=True, seed=1, threads=1)
        assert result.status == "optimal"
        total += result.objective - 4
    return total


def test_far_outlier_costs_at_most_a_thousandth():
    points = np.random.default_rng(0).random((120, 2))
    expected = solve_limit_problem([points], [np.array([(-1, 0), (1, 0)])])
    problem = hs.TSP.from_points(np.vstack((points.repeat(2, axis=0), [1e6, 0.5])))
    result = hs.solve(problem, seed=1, threads=2)
    assert result.network_objective - 2e6 == pytest.approx(expected, rel=1e-3)


def test_far_clusters_cost_at_most_a_thousandth():
    points = np.random.default_rng(0).random((10, 40, 2))
    angles = 2 * np.pi * np.arange(10) / 10
    centres = 1e7 * np.c_[np.cos(angles), np.sin(angles)]
    steps = np.roll(centres, -1, axis=0) - centres
    gaps = np.linalg.norm(steps, axis=1, keepdims=True)
    outgoing = steps / gaps
    expected = solve_limit_problem(points, zip(np.roll(outgoing, 1, axis=0), outgoing, strict=True))
    problem = hs.TSP.from_points((points + centres[:, None]).reshape(-1, 2))
    result = hs.solve(problem, seed=1, threads=2)
    assert result.network_objective - gaps.sum() == pytest.approx(expected, rel=1e-3)
