from threading import Event

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import hopsolve as hs
from hopsolve.core.context import SolveContext
from hopsolve.core.options import Options, resolve_options
from hopsolve.tours.components import label_components
from hopsolve.tours.neighbours import list_neighbour_pairs


def list_pairs(points, metric, threads):
    problem = hs.TSP.from_points(points, metric=metric)
    options = resolve_options(Options(threads=threads), problem)
    with SolveContext(options, Event(), problem.size) as context:
        return list_neighbour_pairs(*problem.geometry, context)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "cosine"])
def test_pairs_have_the_nearest_neighbours_and_connect_clusters(metric):
    rng = np.random.default_rng(0)
    points = 9 * rng.normal(size=(4, 16)).repeat(500, axis=0) + rng.normal(size=(2000, 16))
    points = rng.permutation(points)
    pairs = list_pairs(points, metric, threads=1)
    matrix = cdist(points, points, metric.replace("manhattan", "cityblock"))
    np.fill_diagonal(matrix, np.inf)
    nearest_count = len({*map(tuple, pairs.tolist())} & {*enumerate(matrix.argmin(axis=1))})
    assert nearest_count > 0.95 * len(points)
    assert not label_components(pairs, len(points)).any()
    np.testing.assert_array_equal(list_pairs(points, metric, threads=3), pairs)
