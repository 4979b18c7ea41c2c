import math
import re

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

import hopsolve as hs
from support import enumerate_best_length, make_random_tsp

SQUARE = [(0, 0), (0, 1), (1, 1), (1, 0)]
QUARTER_CIRCLE = math.pi / 2 * 6_371_008.8


def test_points_are_never_rounded():
    assert hs.TSP.from_points(np.array(SQUARE) / 10).objective([0, 1, 2, 3]) == pytest.approx(0.4)


def test_integer_lengths_are_exact_beyond_int64():
    matrix = np.full((4, 4), 2**62 + 1)
    assert hs.TSP.from_matrix(matrix).objective([0, 1, 2, 3]) == 2**64 + 4


def test_a_problem_keeps_its_own_copy():
    matrix = np.ones((3, 3))
    problem = hs.TSP.from_matrix(matrix)
    matrix[:] = 7
    assert problem.objective([0, 1, 2]) == 3
    with pytest.raises(ValueError, match="read-only"):
        problem.matrix[0, 1] = 5


def test_rounding_noise_does_not_make_a_matrix_directed():
    matrix = make_random_tsp(200).distance_matrix()
    assert not hs.TSP.from_matrix(matrix + np.triu(matrix) * 1e-15).directed
    matrix[170, 30] *= 1.0001
    assert hs.TSP.from_matrix(matrix).directed


@pytest.mark.parametrize(
    ("a", "b", "metres"),
    [
        ((0, 0), (90, 0), QUARTER_CIRCLE),
        ((90, 10), (90, -170), 0),
        ((0, 179.5), (0, -179.5), QUARTER_CIRCLE / 90),
        ((30, 20), (-30, -160), 2 * QUARTER_CIRCLE),
        ((45, 7), (45 + 9e-7, 7), QUARTER_CIRCLE * 1e-8),
    ],
)
def test_great_circle_metres(a, b, metres):
    assert hs.TSP.from_latlon([a, b]).compute_distances(0, 1) == pytest.approx(
        metres, rel=1e-6, abs=1e-6
    )


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: hs.TSP.from_points([]), "no cities"),
        (lambda: hs.TSP.from_points([(0, 0), (1, math.nan)]), "city 1 has the coordinate nan"),
        (lambda: hs.TSP.from_points([(0, 0), (1,)]), "rows differ in length"),
        (lambda: hs.TSP.from_points([("a", "b")]), "only numbers"),
        (lambda: hs.TSP.from_matrix([[0, 1], [None, 0]]), "the entry [1, 0] is None"),
        (lambda: hs.TSP.from_points([1, 2, 3]), "one row of coordinates"),
        (lambda: hs.TSP.from_points(SQUARE, metric="taxi"), "metric: 'taxi' is not one of"),
        (lambda: hs.TSP.from_latlon([(148.2, 10)]), "latitude 148.2"),
        (lambda: hs.TSP.from_matrix(np.ones((2, 3))), "must be square"),
        (lambda: hs.TSP.from_matrix([[0, math.nan], [1, 0]]), "from city 0 to 1 is nan"),
        (lambda: hs.TSP.from_matrix([[0, 1], [-math.inf, 0]]), "from city 1 to 0 is -inf"),
        (lambda: hs.TSP.from_points(SQUARE, labels="abc"), "3 labels for 4 cities"),
        (lambda: hs.TSP.from_points(SQUARE, labels="abca"), "'a' names two cities"),
        (lambda: make_random_tsp(4, start=4), "start: there is no city 4"),
        (lambda: make_random_tsp(4, start=1, end=1, open=True), "cannot end where it starts"),
        (lambda: make_random_tsp(4, fixed_edges=[(1, 1)]), "not a pair of different cities"),
        (lambda: make_random_tsp(4, fixed_edges=[(0, 1), (0, 2), (0, 3)]), "city 0 has more fixed"),
        (lambda: make_random_tsp(4, fixed_edges=[(0, 1), (1, 2), (2, 0)]), "loop through city 0"),
        (lambda: make_random_tsp(4, fixed_edges=[(0, 1)], start=0, end=1), "loop through city 0"),
        (lambda: make_random_tsp(4).objective([0, 1, 1, 2]), "visits city 1 twice"),
        (lambda: make_random_tsp(4).objective([0, 1, 2]), "has 3 cities"),
        (lambda: hs.TSP.from_graph(nx.Graph([(0, 1, {"weight": -1})])), "(0, 1) has the weight -1"),
        (lambda: hs.TSP.from_graph(nx.Graph([(0, 1, {"weight": 2}), (1, 2)])), "has no 'weight'"),
        (lambda: hs.TSP.from_graph(nx.path_graph(3), weight="km"), "no edge has the attribute"),
        (lambda: hs.TSP.from_graph(np.ones((3, 3))), "networkx graph or a scipy sparse"),
    ],
)
def test_invalid_input_error_names_the_value(build, message):
    with pytest.raises(hs.InputError, match=re.escape(message)):
        build()


@pytest.mark.parametrize("directed", [False, True])
def test_graph_distances_and_walk_agree_with_networkx(directed):
    rng = np.random.default_rng(3)
    graph = nx.grid_2d_graph(5, 6).to_directed() if directed else nx.grid_2d_graph(5, 6)
    for edge in graph.edges:
        graph.edges[edge]["km"] = int(rng.integers(0, 9))
    stops = list(graph)[::3]
    problem = hs.TSP.from_graph(graph, weight="km", stops=stops, start=stops[2])
    lengths = dict(nx.all_pairs_dijkstra_path_length(graph, weight="km"))
    assert problem.matrix.tolist() == [[lengths[a][b] for b in stops] for a in stops]
    result = hs.solve(problem, seed=1)
    assert result.walk[0] == result.walk[-1] == result.labels[0] == stops[2]
    assert set(result.walk) >= set(stops)
    assert nx.path_weight(graph, result.walk, "km") == result.objective


def test_shortest_parallel_edge_is_used():
    graph = nx.MultiGraph([(0, 1, {"weight": 5}), (0, 1, {"weight": 2})])
    assert hs.TSP.from_graph(graph).objective([0, 1]) == 4


@pytest.mark.parametrize("part", [sparse.triu, sparse.csr_array])
def test_a_sparse_matrix_is_a_graph(part):
    problem = hs.TSP.from_graph(part(nx.to_scipy_sparse_array(nx.star_graph(4))))
    assert not problem.directed
    assert hs.solve(problem).objective == 8


def test_asymmetric_sparse_matrix_is_directed():
    ring = nx.to_scipy_sparse_array(nx.cycle_graph(5, nx.DiGraph))
    assert hs.solve(hs.TSP.from_graph(ring)).walk == [0, 1, 2, 3, 4, 0]


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_networkx_method_returns_a_cycle(kind):
    graph = nx.relabel_nodes(nx.cycle_graph(9, kind), str)
    cycle = nx.approximation.traveling_salesman_problem(graph, method=hs.tsp_method, seed=1)
    assert len(cycle) == 10
    assert set(cycle) == set(graph)
    assert nx.is_path(graph, cycle)


def test_objective_takes_the_keyword_of_every_problem():
    assert hs.TSP.from_points(SQUARE).objective(solution=[0, 1, 2, 3]) == 4


@pytest.mark.parametrize("keep_triangle", [np.triu, np.tril])
@pytest.mark.parametrize("size", [2, 7])
def test_empty_triangle_mirrors_the_other(keep_triangle, size):
    matrix = make_random_tsp(size).distance_matrix()
    triangle = keep_triangle(matrix)
    assert (hs.TSP.from_matrix(triangle).matrix == matrix).all()
    assert (hs.TSP.from_matrix(triangle, directed=True).matrix == triangle).all()


@pytest.mark.parametrize("sentinel", [-1, -9999, 0, math.nan])
def test_sentinel_requires_the_missing_keyword(sentinel):
    graph = nx.cycle_graph(6)
    nx.set_edge_attributes(graph, {edge: 10 + sum(edge) for edge in graph.edges}, "weight")
    matrix = nx.to_numpy_array(graph, nonedge=sentinel)
    with pytest.raises(hs.InputError, match=r"from city 0 to 2 is .*missing="):
        hs.TSP.from_matrix(matrix)
    assert enumerate_best_length(hs.TSP.from_matrix(matrix, missing=sentinel).matrix) == 90


def test_meaningful_zero_and_negative_distances_need_no_keyword():
    duplicates = hs.TSP.from_points([(0, 0), (3, 4), (9, 1)] * 2).distance_matrix()
    dummy_city = np.pad(make_random_tsp(4).distance_matrix(), (0, 1))
    for matrix in (duplicates, dummy_city, make_random_tsp(9).distance_matrix() - 0.5):
        assert hs.TSP.from_matrix(matrix).matrix[0, -1] == matrix[0, -1]


def test_nan_triangle_mirrors_the_other():
    matrix = make_random_tsp(5).distance_matrix()
    assert (hs.TSP.from_matrix(np.where(np.triu(matrix), matrix, np.nan)).matrix == matrix).all()


def test_masked_entry_is_a_missing_edge():
    assert hs.TSP.from_matrix(np.ma.masked_equal([[0, 7], [2, 0]], 7)).matrix[0, 1] == np.inf


@pytest.mark.parametrize("size", [10, 600])
def test_float32_rounding_does_not_make_a_matrix_directed(size):
    points = np.random.default_rng(0).random((size, 2), np.float32)
    norms = (points**2).sum(axis=1)
    matrix = np.sqrt(np.maximum(norms[:, None] - 2 * points @ points.T + norms, 0))
    assert (matrix != matrix.T).any()
    assert not hs.TSP.from_matrix(matrix).directed
    matrix[7, 3] *= 1.001
    assert hs.TSP.from_matrix(matrix).directed


def test_graph_with_another_numeric_attribute_requires_the_weight_keyword():
    graph = nx.Graph([(0, 1, {"length": 5, "name": "High St"})])
    for build_problem in (hs.TSP.from_graph, hs.MaxCut.from_graph):
        with pytest.raises(hs.InputError, match=r"edges have 'length'. Pass weight='length'"):
            build_problem(graph)
    assert hs.TSP.from_graph(graph, weight="length").objective([0, 1]) == 10
    assert hs.TSP.from_graph(graph, weight=None).objective([0, 1]) == 2
    assert hs.TSP.from_graph(nx.Graph([(0, 1, {"name": "High St"})])).objective([0, 1]) == 2
