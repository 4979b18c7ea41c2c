import tracemalloc
from itertools import count

import networkx as nx
import numpy as np
import pytest

import hopsolve as hs
from hopsolve.core.context import SolveContext
from hopsolve.engine.recording import record_first_restart
from hopsolve.engine.warmup import WarmupContext
from hopsolve.networks.edge import constants
from hopsolve.networks.edge.search import EdgeSearch
from hopsolve.tours.exchange import create_tour, list_edges
from support import DATA, get_optimum, make_random_tsp, needs_data, read_tsplib
from tour_helpers import make_matrix_tsp, open_instance


@needs_data
@pytest.mark.parametrize(
    "name",
    ["kroA100", "si175", "brg180", "ts225", "a280", "att532", "ali535", "p654", "pr1002", "rl1304"],
)
def test_unpolished_tour_and_bound_are_near_tsplib_optimum(name):
    result = hs.solve(read_tsplib(name), polish=False, restarts=20, seed=1, threads=2)
    assert 0.95 * get_optimum(name) < result.bound <= get_optimum(name) <= result.objective
    assert result.objective <= 1.003 * get_optimum(name)


@needs_data
@pytest.mark.parametrize("name", ["br17", "ry48p", "ftv70", "rbg358"])
def test_asymmetric_tsplib(name):
    problem = hs.read(DATA / "atsp" / f"{name}.atsp")
    result = hs.solve(problem, restarts=60, seed=1, threads=2)
    assert result.bound <= get_optimum(name) <= result.objective <= 1.002 * get_optimum(name)


def test_points_are_never_expanded_into_a_matrix():
    problem = make_random_tsp(40_000)
    tracemalloc.start()
    result = hs.solve(problem, target=0.74 * 200, threads=1, seed=1, polish=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.stopped_by == "target"
    assert peak < problem.size**2 / 2  # half a byte per pair


def test_forbidden_edges_between_points_need_no_matrix(monkeypatch):
    monkeypatch.delattr(hs.TSP, "distance_matrix")
    chain = np.column_stack((np.arange(4999), np.arange(1, 5000)))
    assert hs.solve(make_random_tsp(5000, forbidden_edges=chain), target=55, seed=1).objective <= 55


def test_tiled_restart_matches_untiled_quality(monkeypatch):
    untiled = hs.solve(make_random_tsp(2000), restarts=2, seed=1, polish=False)
    monkeypatch.setattr(constants, "MAX_ANNEAL_CITIES", 450)
    tiled = hs.solve(make_random_tsp(2000), restarts=2, seed=1, polish=False)
    assert tiled.trace[0][1] > untiled.trace[0][1]
    assert tiled.energy["length"] == pytest.approx(untiled.energy["length"], rel=0.1)
    assert tiled.objective < 1.01 * untiled.objective


@pytest.mark.parametrize(
    "route",
    [
        {"open": True},
        {"start": 5, "open": True},
        {"end": 9},
        {"start": 5, "end": 9},
        {"start": 5, "fixed_edges": [(0, 1), (1, 2), (30, 200)]},
    ],
)
def test_routes_on_triangulated_points_have_a_small_gap(route):
    result = hs.solve(make_random_tsp(400, **route), seed=1)
    assert route.get("start") in (None, result.solution[0])
    assert route.get("end") in (None, result.solution[-1])
    assert result.gap < 0.012


def test_forbidding_every_edge_of_the_best_tour():
    tour = hs.solve(make_random_tsp(300), seed=1).solution
    edges = np.column_stack((tour, np.roll(tour, 1)))
    result = hs.solve(make_random_tsp(300, forbidden_edges=edges), seed=1)
    used = np.column_stack((result.solution, np.roll(result.solution, 1)))
    assert not set(map(frozenset, edges.tolist())) & set(map(frozenset, used.tolist()))
    assert result.gap < 0.02


@pytest.mark.parametrize(
    "problem",
    [
        hs.TSP.from_points(np.random.default_rng(0).random((500, 3))),
        hs.TSP.from_latlon(np.random.default_rng(0).uniform((-90, -180), (90, 180), (500, 2))),
        hs.TSP.from_points(np.random.default_rng(0).random((500, 2)) * 1e4, metric="MAN_2D"),
        hs.TSP.from_matrix(np.random.default_rng(0).random((300, 300))),
    ],
    ids=["space", "globe", "manhattan", "asymmetric"],
)
def test_other_geometries_have_a_small_gap(problem):
    assert hs.solve(problem, seed=1).gap < 0.01


def test_constant_shift_keeps_tour_quality():
    matrix = (make_random_tsp(150).distance_matrix() * 1000).astype(np.int64)
    unshifted, shifted = (
        hs.solve(hs.TSP.from_matrix(matrix + shift), seed=1, polish=False) for shift in (0, 10**12)
    )
    assert shifted.objective - 150 * 10**12 <= 1.002 * unshifted.objective


@pytest.mark.parametrize("route", [{"start": 3, "open": True}, {"open": True}, {}])
def test_tiny_degenerate_problem_stalls_after_few_restarts(route):
    problem = hs.TSP.from_points([(4, 0), (2, 0), (2, 0), (8, 0)], **route)
    result = hs.solve(problem, seed=1, threads=1)
    assert result.objective == (6 if route else 12)
    assert result.restarts < 30


def test_tiny_time_limit_allows_one_anneal_and_polish(monkeypatch):
    """The clock advances by 1 ms per reading, so the outcome does not depend on the machine."""
    ticks = count()
    monkeypatch.setattr(SolveContext, "elapsed_seconds", property(lambda _: next(ticks) / 1000))
    monkeypatch.setattr(SolveContext, "map_tasks", WarmupContext.map_tasks)
    problem = make_random_tsp(40)
    optimum = hs.solve(problem, prove=True, seed=1).objective
    ticks = count()
    result = hs.solve(problem, time_limit=1e-4, seed=1, threads=1)
    assert result.restarts == 1
    assert result.objective <= 1.02 * optimum


def test_only_possible_tour_is_credited_to_the_construction():
    result = hs.solve(make_random_tsp(3), seed=1)
    assert result.status == "optimal"
    assert result.found_by == "construction"
    assert result.network_objective is None


@pytest.mark.parametrize(("has_warm_start", "expected"), [(False, ["construction"]), (True, [])])
def test_tour_is_not_credited_to_an_anneal_that_never_ran(has_warm_start, expected):
    with open_instance(make_random_tsp(50)) as instance:
        search = EdgeSearch(instance, hs.EdgeNetwork(), instance.context)
        if has_warm_start:
            search.set_warm_start(np.arange(50))
        assert instance.candidates is not None
        instance.context.stop_flag[0] = True
        assert list(next(search.run_chunks())) == expected


def test_anneal_that_reproduces_the_construction_is_credited():
    angles = np.linspace(0, 6, 20)
    result = hs.solve(hs.TSP.from_points(np.c_[np.cos(angles), np.sin(angles)]), restarts=1, seed=1)
    assert result.found_by == "network"
    assert result.valid_restarts == 1
    expected = {"length": result.objective, "degree": 0, "cuts": 0}
    assert result.energy == pytest.approx(expected, abs=1e-4)


def test_energy_is_that_of_the_state_before_repair():
    network = hs.EdgeNetwork(rounds=4)
    result = hs.solve(make_random_tsp(300), network=network, restarts=1, seed=1, threads=1)
    recorded = record_first_restart(result).energy
    assert result.valid_restarts == 0
    assert result.energy == pytest.approx({term: recorded[term][-1] for term in result.energy})
    assert result.energy["length"] != pytest.approx(result.network_objective)
    assert result.energy["degree"] != 0
    assert result.energy["cuts"] != 0


@pytest.mark.parametrize("directed", [False, True])
def test_state_with_a_forbidden_edge_is_not_valid(directed):
    """A path has no tour, and its only cycle of candidate edges closes it with a forbidden one."""
    matrix = nx.to_numpy_array(nx.path_graph(6), nonedge=np.inf)
    problem = make_matrix_tsp(matrix, directed=directed)
    with open_instance(problem, restarts=1) as instance:
        search = EdgeSearch(instance, hs.EdgeNetwork(rounds=500), instance.context)
        next(search.run_chunks())
    assert search.restarts == 1
    assert search.get_energy_terms(None)["length"] == pytest.approx(5)
    assert search.valid_restarts == 0


@pytest.mark.parametrize(
    ("parent_orders", "expected_counts"),
    [
        ([[7, 6, 5, 4, 3, 2, 1, 0]], [1] * 8),
        ([[0, 1, 5, 4, 3, 2, 6, 7]], [0, 1, 1, 0, 0, 1, 1, 0]),
        ([[0, 1, 5, 4, 3, 2, 6, 7], [0, 1, 4, 3, 2, 5, 6, 7]], [0, 4, 4, 0, 1, 4, 1, 0]),
    ],
    ids=["no difference", "one parent", "two parents"],
)
def test_window_centres_are_where_parents_differ(parent_orders, expected_counts):
    with open_instance(make_random_tsp(8)) as instance:
        search = EdgeSearch(instance, hs.EdgeNetwork(), instance.context)
        search.set_warm_start(instance.to_solution(np.arange(8)))
    parents = [create_tour(np.array(order, np.int32)) for order in parent_orders]
    centres = search.list_disputed_nodes(parents)
    assert np.bincount(centres, minlength=8).tolist() == expected_counts


@needs_data
def test_large_restart_has_no_edge_across_the_instance():
    """Decoding must repair degrees along alternating paths, however far apart the ends are."""
    with open_instance(read_tsplib("usa13509")) as instance:
        search = EdgeSearch(instance, hs.EdgeNetwork(), instance.context)
        next(search.run_chunks())
        lengths = instance.get_edge_lengths(list_edges(search.incumbent.tour.order))
    assert lengths.max() < 0.002 * get_optimum("usa13509")
