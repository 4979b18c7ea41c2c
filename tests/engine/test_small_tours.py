"""The fast path for small tours, against exact oracles and the general search's set-up."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest

import hopsolve as hs
from hopsolve.core.context import SolveContext
from hopsolve.core.options import Options, resolve_options
from hopsolve.networks.edge.graph import build_graph
from hopsolve.networks.edge.small_search import SmallTourSearch
from hopsolve.problems.circuit import Circuit
from hopsolve.problems.metrics import METRICS
from hopsolve.tours.instance import get_tour_instance
from support import enumerate_best_length, make_random_tsp, solve_held_karp

ROUTES = [
    {},
    {"open": True},
    {"start": 2, "end": 5},
    {"fixed_edges": [(0, 4), (4, 6)]},
    {"forbidden_edges": [(0, 1), (2, 3), (1, 5)]},
]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("is_directed", [False, True])
def test_routes_against_enumeration(route, is_directed):
    for seed in range(3):
        matrix = np.random.default_rng(seed).integers(1, 100, (7, 7))
        matrix = matrix if is_directed else matrix + matrix.T
        problem = hs.TSP.from_matrix(matrix, **route)
        optimum = enumerate_best_length(matrix, directed=is_directed, **route)
        result = hs.solve(problem, seed=seed)
        assert result.objective == optimum
        assert result.bound <= optimum
        fast = hs.solve(problem, seed=seed, effort="fast")
        assert optimum <= fast.objective == problem.objective(fast.solution) < np.inf


def create_metric_tour(metric, seed):
    rng = np.random.default_rng(seed)
    start = [None, 0, 5][seed % 3]
    if metric in ("integers", "large integers", "floats"):
        matrix = rng.integers(-50, 2**52 if metric == "large integers" else 100, (9, 9))
        matrix = matrix + matrix.T
        matrix = matrix / 7 if metric == "floats" else matrix
        return hs.TSP.from_matrix(matrix, start=start, missing=np.inf)
    dimensions = 3 if metric.endswith("3D") else 6 if metric == "cosine" else 2
    return hs.TSP.from_points(80 * rng.random((9, dimensions)), metric=metric, start=start)


@pytest.mark.parametrize("metric", [*METRICS, "integers", "large integers", "floats"])
def test_a_batch_reports_canonical_tours_with_the_problems_own_objective(metric):
    problems = [create_metric_tour(metric, seed) for seed in range(12)]
    results = hs.solve_batch(problems, effort="fast", seed=0)
    for problem, result in zip(problems, results, strict=True):
        expected_objective = problem.objective(result.solution)
        assert result.objective == expected_objective
        assert type(result.objective) is type(expected_objective)
        assert result.solution == problem.canonicalize_solution(result.solution).tolist()
        assert result.solution == hs.solve(problem, effort="fast", seed=0).solution


def test_the_network_alone_is_near_the_optimum():
    problems = [make_random_tsp(11, seed) for seed in range(20)]
    optima = np.array([solve_held_karp(problem.distance_matrix()) for problem in problems])
    results = hs.solve_batch(problems, effort="fast", polish=False, seed=0)
    assert {result.found_by for result in results} == {"network"}
    assert np.mean([result.objective for result in results] / optima) < 1.005


@pytest.mark.parametrize("route", ROUTES[:3])
def test_the_energy_of_a_converged_state_is_its_tour_length(route):
    result = hs.solve(make_random_tsp(12, **route), effort="fast", polish=False, seed=0)
    assert result.valid_restarts == result.restarts == 1
    assert result.energy["length"] == pytest.approx(result.objective, rel=1e-3)


def test_the_graph_equals_that_of_the_general_search():
    problem = make_random_tsp(40)
    with SolveContext(resolve_options(Options(), problem), Event(), 40) as context:
        instance = get_tour_instance(problem, context)
        expected = build_graph(instance.distances, instance.candidates)
        graph = SmallTourSearch(Circuit(problem), context).graph
    assert graph.neighbour[: len(expected.neighbour)].tolist() == expected.neighbour.tolist()
    assert graph.unit == pytest.approx(expected.unit)
    assert graph.offset == pytest.approx(expected.offset)
    assert graph.scale == pytest.approx(expected.scale)


def test_a_far_outlier_does_not_cost_the_optimum():
    points = np.random.default_rng(0).integers(1000, size=(13, 2))
    points[3] = 10**8
    problem = hs.TSP.from_points(points, metric="EUC_2D")
    assert hs.solve(problem, seed=0).objective == solve_held_karp(problem.distance_matrix())


def test_a_progress_callback_may_solve_another_tour():
    problem = make_random_tsp(12)
    result = hs.solve(problem, seed=0, progress=lambda _: hs.solve(make_random_tsp(12, 1)))
    assert result.objective == pytest.approx(solve_held_karp(problem.distance_matrix()))
    assert result.bound <= result.objective


def test_threads_do_not_share_a_workspace():
    def get_solutions(_):
        return [result.solution for result in hs.solve_batch(problems, effort="fast", seed=0)]

    problems = [make_random_tsp(35, seed) for seed in range(20)]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(get_solutions, range(3))) == [get_solutions(0)] * 3
