"""What every solve promises, checked against exhaustive search."""

import math

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

import hopsolve as hs
from support import compute_tour_length, enumerate_best_length, make_random_tsp, solve_held_karp


@st.composite
def draw_route(draw):
    """A small matrix, and any mix of conditions on its tour."""
    size, directed = draw(st.integers(1, 7)), draw(st.booleans())
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    low, high = draw(st.sampled_from([(0, 2), (0, 100), (-50, 50), (10**12, 10**12 + 100)]))
    matrix = rng.integers(low, high, (size, size)) * draw(st.sampled_from([1, 1, 0.125]))
    if draw(st.booleans()) and draw(st.booleans()):
        matrix = np.where(rng.random((size, size)) < 0.4, np.inf, matrix)
    matrix = matrix if directed else np.triu(matrix) + np.triu(matrix, 1).T
    city = st.integers(0, size - 1)
    edges = st.lists(st.tuples(city, city), max_size=3).map(
        lambda edges: [(a, b) for a, b in edges if a != b]
    )
    conditions = {
        "start": city,
        "end": city,
        "open": st.booleans(),
        "fixed_edges": edges,
        "forbidden_edges": edges,
    }
    return matrix.tolist(), draw(
        st.fixed_dictionaries({"directed": st.just(directed)}, optional=conditions)
    )


def build_problem(matrix, route):
    try:
        return hs.TSP.from_matrix(matrix, missing=math.inf, **route)
    except hs.InputError:
        looped = route.get("open") and route.get("start") == route.get("end") is not None
        assert looped or enumerate_best_length(matrix, **route) == math.inf
        assume(False)


@settings(max_examples=400)
@given(draw_route(), st.booleans())
@example(([[0, 1], [1, 0]], {"directed": False, "forbidden_edges": [(0, 1)]}), False)
def test_the_edge_network_matches_brute_force(case, prove):
    matrix, route = case
    best, result = (
        enumerate_best_length(matrix, **route),
        hs.solve(build_problem(*case), seed=1, restarts=8, prove=prove),
    )
    if best == math.inf:
        assert (result.status, result.solution, result.objective) == ("infeasible", None, None)
        assert "no tour" in result.message
        return
    assert sorted(result.solution) == list(range(len(matrix)))
    assert result.objective == compute_tour_length(matrix, result.solution, **route) == best
    assert route.get("start") in (None, result.solution[0])
    assert result.bound <= best
    assert result.status == "optimal" or not prove


@settings(max_examples=60)
@given(draw_route())
def test_hopfield_tank_reports_only_valid_tours(case):
    matrix, route = case
    result = hs.solve(build_problem(*case), network="hopfield-tank", seed=1, restarts=4)
    if result.solution is None:
        assert result.message
        assert result.valid_restarts == 0
    else:
        assert result.objective == compute_tour_length(matrix, result.solution, **route) < math.inf


@pytest.mark.parametrize("seed", range(12))
def test_bound_and_proof_agree_with_dynamic_programming(seed):
    rng = np.random.default_rng(seed)
    matrix = [make_random_tsp(13, seed).distance_matrix(), rng.integers(0, 1000, (13, 13))][
        seed % 2
    ]
    matrix = np.minimum(matrix, matrix.T) if seed % 4 == 1 else matrix
    problem, best = hs.TSP.from_matrix(matrix), solve_held_karp(matrix)
    assert hs.solve(problem, seed=1, restarts=1).bound <= best + 1e-12
    # One round is too few to find the optimum, so the proof has to.
    one_round = hs.EdgeNetwork(rounds=1, window=13)
    proven = hs.solve(problem, network=one_round, restarts=1, seed=1, polish=False, prove=True)
    assert (proven.status, proven.objective) == ("optimal", pytest.approx(best))


def make_line(size):
    return np.column_stack((np.random.default_rng(0).permutation(size), np.zeros(size)))


def make_circle(size):
    angles = np.random.default_rng(0).permutation(size) * 2 * np.pi / size
    return np.column_stack((np.cos(angles), np.sin(angles)))


def compute_perimeter(size):
    return 2 * size * math.sin(math.pi / size)


@pytest.mark.parametrize("size", [30, 300])  # scanned, and triangulated
@pytest.mark.parametrize(
    ("build", "best"),
    [
        (lambda n: hs.TSP.from_points(np.ones((n, 2))), lambda n: 0),
        (lambda n: hs.TSP.from_points(make_line(n)), lambda n: 2 * (n - 1)),
        (lambda n: hs.TSP.from_points(make_line(n), open=True), lambda n: n - 1),
        (lambda n: hs.TSP.from_points(make_line(n)[:, [0, 0, 0]]), lambda n: 2 * (n - 1) * 3**0.5),
        (
            lambda n: hs.TSP.from_points(make_circle(n) * 1e-9),
            lambda n: compute_perimeter(n) * 1e-9,
        ),
        (
            lambda n: hs.TSP.from_points(make_circle(n) * 1e60),
            lambda n: compute_perimeter(n) * 1e60,
        ),
        (lambda n: hs.TSP.from_points(make_circle(n) + 1e7), compute_perimeter),
        (
            lambda n: hs.TSP.from_points(make_circle(10).repeat(n // 10, axis=0)),
            lambda n: compute_perimeter(10),
        ),
        (lambda n: hs.TSP.from_matrix(np.full((n, n), 7)), lambda n: 7 * n),
        (
            lambda n: hs.TSP.from_latlon((make_line(n) * 360 / n - (180, 0))[:, ::-1]),
            lambda n: 2 * math.pi * 6_371_008.8,
        ),
    ],
)
def test_degenerate_inputs_reach_their_known_optimum(build, best, size):
    result = hs.solve(build(size), seed=1)
    assert sorted(result.solution) == list(range(size))
    assert result.objective == pytest.approx(best(size), rel=1e-6, abs=0)


@pytest.mark.parametrize("network", ["edge", "hopfield-tank"])
@pytest.mark.parametrize("size", [1, 2, 3])
def test_one_two_and_three_cities(network, size):
    result = hs.solve(hs.TSP.from_points([(0, 0), (3, 0), (0, 4)][:size]), network=network)
    assert (result.solution, result.objective) == (list(range(size)), [0, 6, 12][size - 1])
    assert result.status == "optimal"
