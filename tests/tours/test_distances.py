import numba
import numpy as np
import pytest

import hopsolve as hs
from hopsolve.tours.distances import fill_distances
from tour_helpers import make_matrix_tsp, make_random_matrix, open_instance

POINTS = np.random.default_rng(0).uniform(-80, 80, (30, 2))
METRICS = ("euclidean", "EUC_2D", "CEIL_2D", "ATT", "MAN_2D", "MAX_2D", "GEO")
PROBLEMS = {metric: hs.TSP.from_points(POINTS, metric=metric) for metric in METRICS} | {
    "open": hs.TSP.from_points(POINTS, open=True),
    "forbidden": hs.TSP.from_points(POINTS, forbidden_edges=[(0, 1)]),
    "matrix": make_matrix_tsp(make_random_matrix(30, 0)),
}


@numba.njit
def compute_first_row(distances, nodes):
    lengths = np.empty(len(nodes))
    fill_distances(distances, 0, nodes, lengths)
    return lengths


@pytest.mark.parametrize("name", PROBLEMS)
def test_filled_row_has_the_problems_distances(name):
    with open_instance(PROBLEMS[name]) as instance:
        nodes = np.arange(instance.size - 1, 0, -1, dtype=np.int32)
        expected = instance.get_edge_lengths(np.column_stack((np.zeros_like(nodes), nodes)))
        if name == "forbidden":
            expected[-1] = instance.distances.forbidden_length
        np.testing.assert_array_equal(compute_first_row(instance.distances, nodes), expected)
