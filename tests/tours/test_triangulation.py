from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from scipy.spatial import Delaunay, KDTree

import hopsolve as hs
from hopsolve.tours import triangulation
from support import make_random_tsp
from tour_helpers import open_instance

STEPS = np.linspace(0, 1, 5000)
ZEROS = np.zeros(5000)
SKEW_LINES = np.vstack(
    (np.c_[STEPS, ZEROS, ZEROS][::2], np.c_[ZEROS + 0.5, STEPS - 0.5, ZEROS + 1][::2])
)
DEGENERATE_POINTS = {
    "helix": np.c_[np.cos(20 * STEPS), np.sin(20 * STEPS), STEPS],
    "skew lines": SKEW_LINES,
    "moment curve": np.c_[STEPS, STEPS**2, STEPS**3],
    "line": np.c_[STEPS, STEPS, STEPS],
    "duplicates": np.random.default_rng(0).integers(2, size=(5000, 3)).astype(float),
}


def list_edges(points):
    with open_instance(make_random_tsp(4)) as instance:
        pairs = triangulation.list_delaunay_pairs(points, instance.context)
    return set(map(frozenset, pairs.tolist()))


def list_reference_edges(points):
    simplices = Delaunay(points).simplices.tolist()
    return {frozenset(side) for simplex in simplices for side in combinations(simplex, 2)}


@pytest.mark.parametrize("dimensions", [2, 3])
def test_tiling_loses_no_delaunay_edge(dimensions, monkeypatch):
    monkeypatch.setitem(triangulation.MAX_TILE_POINTS, dimensions, 200)
    rng = np.random.default_rng(0)
    points = rng.random((10, dimensions)).repeat(150, axis=0)
    points += rng.normal(0, 0.03, points.shape)
    edges = list_edges(points)
    expected = list_reference_edges(points)
    assert len(expected - edges) <= 2  # jitter may flip a nearly cocircular pair
    assert len(edges) < 1.3 * len(expected)


def test_joining_tiles_level_by_level_loses_no_delaunay_edge(monkeypatch):
    monkeypatch.setitem(triangulation.MAX_TILE_POINTS, 2, 200)
    monkeypatch.setitem(triangulation.MAX_BOUNDARY_POINTS, 2, 10)
    monkeypatch.setitem(triangulation.BOUNDARY_FRACTION, 2, 1)
    points = np.random.default_rng(0).random((6401, 2))
    edges = list_edges(points)
    expected = list_reference_edges(points)
    assert len(expected - edges) <= 2
    assert len(edges) < 1.1 * len(expected)


@pytest.mark.parametrize("distance", [1e4, 1e6, 1e12])
def test_far_outlier_loses_no_delaunay_edge(distance):
    points = np.random.default_rng(0).random((1000, 2))
    edges = list_edges(np.vstack((points, [distance, 0])))
    hull_size = len(Delaunay(points).convex_hull)  # the outlier replaces some edges near the hull
    assert len(list_reference_edges(points) - edges) <= hull_size


@pytest.mark.parametrize("name", DEGENERATE_POINTS)
def test_qhull_output_stays_linear_on_degenerate_points(name, monkeypatch):
    points = DEGENERATE_POINTS[name]
    simplex_counts = []

    def count_simplices(*arguments, **keywords):
        delaunay = Delaunay(*arguments, **keywords)
        simplex_counts.append(len(delaunay.simplices))
        return delaunay

    monkeypatch.setattr(triangulation, "Delaunay", count_simplices)
    graph = nx.Graph(map(tuple, list_edges(points)))
    assert max(simplex_counts) < 10 * len(points)  # two skew lines have 6 million
    assert len(graph) == len(points)
    if name != "duplicates":
        nearest = KDTree(points).query(points, 3)[1]
        assert all(graph.has_edge(a, b) or graph.has_edge(a, c) for a, b, c in nearest.tolist())


def test_skew_lines_are_traversed_end_to_end():
    result = hs.solve(hs.TSP.from_points(SKEW_LINES), restarts=1, target=4.5, seed=1, threads=1)
    assert result.objective <= 2 + 2 * 1.5**0.5 + 1e-3
