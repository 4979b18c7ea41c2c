import math
import time
from itertools import permutations

import networkx as nx
import numpy as np
import pytest

import hopsolve as hs
from hopsolve.baselines import cpsat
from hopsolve.baselines.protocol import Limits
from hopsolve.engine.tour_proof import ProofRunner
from support import (
    get_optimum,
    make_random_tsp,
    needs_data,
    read_tsplib,
    solve_held_karp,
    strip_timings,
)
from tour_helpers import make_matrix_tsp, make_random_matrix, make_sparse_mask

# So few rounds that the incumbent is often suboptimal.
WEAK_SEARCH = {"network": hs.EdgeNetwork(rounds=1, window=20), "restarts": 1, "polish": False}


def make_tsp_from_edges(graph):
    return hs.TSP.from_matrix(nx.to_numpy_array(graph, nonedge=np.inf))


@pytest.mark.parametrize("directed", [False, True])
def test_proof_finds_the_held_karp_optimum(directed):
    sources = set()
    for seed in range(6):
        matrix = make_random_matrix(13, seed, directed=directed)
        network = hs.HopfieldTank(steps=30)
        result = hs.solve(make_matrix_tsp(matrix), network=network, restarts=1, prove=True, seed=1)
        assert result.status == "optimal"
        assert result.objective == result.bound == solve_held_karp(matrix)
        sources.add(result.found_by)
    assert "proof" in sources


@pytest.mark.parametrize("dtype", [np.int64, np.float64, np.float32])
@pytest.mark.parametrize("big_m", [10**6, 10**11, 10**15])
@pytest.mark.parametrize(("big_m_fraction", "shift"), [(0.2, 0), (0.8, 0), (0.5, 10**12)])
def test_proof_closes_across_magnitudes(dtype, big_m, big_m_fraction, shift):
    tours = np.array([(0, *rest) for rest in permutations(range(1, 7))])
    for seed in range(4):
        rng = np.random.default_rng(seed)
        matrix = rng.uniform(1, 100, (7, 7)) + shift
        matrix += big_m * (rng.random((7, 7)) < big_m_fraction)
        matrix = (matrix if seed % 2 else np.triu(matrix) + np.triu(matrix, 1).T).astype(dtype)
        add = sum if dtype == np.int64 else math.fsum
        optimum = min(map(add, matrix[tours, np.roll(tours, -1, axis=1)].tolist()))
        problem = make_matrix_tsp(matrix, directed=bool(seed % 2))
        unproven = hs.solve(problem, seed=1, **WEAK_SEARCH)
        assert 0 <= unproven.bound <= optimum + 1e-5
        result = hs.solve(problem, prove=True, seed=1, **WEAK_SEARCH)
        assert result.status == "optimal"
        assert abs(result.objective - optimum) <= 1e-5


def test_proof_closes_when_one_city_has_only_big_m_arcs():
    matrix = make_random_matrix(60, 1, directed=True).astype(float)
    matrix[~make_sparse_mask(60, 0.1, 1, directed=True)] = np.inf
    matrix[5] = 1
    expected = hs.solve(make_matrix_tsp(matrix), prove=True, seed=1, threads=1).objective - 1
    matrix[5] = np.inf
    problem = make_matrix_tsp(np.nan_to_num(matrix, posinf=1e15).astype(np.int64))
    result = hs.solve(problem, prove=True, seed=1, threads=1)
    assert result.status == "optimal"
    assert result.objective == 10**15 + expected


@needs_data
@pytest.mark.parametrize("name", ["att48", "eil76", "kroA100"])
def test_proof_covers_edges_beyond_the_candidates(name):
    network = hs.HopfieldTank()
    result = hs.solve(read_tsplib(name), network=network, restarts=1, prove=True, seed=1)
    assert result.status == "optimal"
    assert result.objective == result.bound == get_optimum(name)
    assert result.found_by == "proof"
    assert result.network_objective > result.objective


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    "route",
    [
        {},
        {"open": True},
        {"start": 3, "end": 8},
        {"fixed_edges": [(0, 9), (9, 4), (20, 21)], "forbidden_edges": [(4, 5), (6, 7)]},
    ],
    ids=["closed", "open", "ends", "fixed and forbidden"],
)
def test_proof_agrees_with_cp_sat(directed, route):
    rng = np.random.default_rng(2)
    points = rng.integers(1000, size=(30, 2))
    matrix = np.abs(points[:, None] - points).sum(axis=2)
    if directed:
        matrix += rng.integers(100, size=matrix.shape)
    problem = make_matrix_tsp(matrix, **route)
    limits = Limits(deadline=time.perf_counter() + 100, threads=1, seed=1)
    solution, bound = cpsat.solve(problem, limits)
    network = hs.HopfieldTank(steps=30)
    result = hs.solve(problem, network=network, restarts=1, polish=False, prove=True, seed=1)
    assert result.status == "optimal"
    assert result.found_by == "proof"
    assert result.objective == bound == problem.objective(solution)


@pytest.mark.parametrize(("shift", "big_m"), [(10**15, 0), (0, 10**14), (10**12, 10**14)])
def test_proof_of_80_cities_is_unaffected_by_shift_and_big_m(shift, big_m):
    matrix = make_random_matrix(80, 1)
    is_long = make_random_matrix(80, 2) > 50  # so many that every tour needs some
    moderate = hs.solve(make_matrix_tsp(matrix + min(big_m, 10**5) * is_long), prove=True, seed=1)
    long_count, remainder = divmod(moderate.objective, 10**5)
    problem = make_matrix_tsp(matrix + shift + big_m * is_long)
    result = hs.solve(problem, prove=True, seed=1, **WEAK_SEARCH)
    assert bool(long_count) == bool(big_m)
    assert result.status == "optimal"
    assert result.objective == 80 * shift + long_count * big_m + remainder


def test_proof_beside_the_network_is_reproducible(monkeypatch):
    monkeypatch.setattr("hopsolve.engine.tour_proof.FIRST_STEPS", 1)
    run_step = ProofRunner.run_step
    network_work = set()

    def record_work(runner):
        network_work.add(runner.tracker.search.work)
        return run_step(runner)

    monkeypatch.setattr(ProofRunner, "run_step", record_work)
    problem = make_random_tsp(150, seed=3)
    first, second = (hs.solve(problem, prove=True, seed=1, threads=2) for _ in range(2))
    assert first.status == "optimal"
    assert len(network_work) > 1
    assert strip_timings(first) == strip_timings(second)


@pytest.mark.parametrize("cause", ["time_limit", "cancel", "ctrl_c"])
def test_interrupted_proof_reports_its_bound(monkeypatch, cause):
    problem = make_random_tsp(150, seed=3)
    optimum = hs.solve(problem, prove=True, seed=1, **WEAK_SEARCH).objective
    run_step = ProofRunner.run_step
    start_bounds = []

    def interrupt_once_bound_rises(runner):
        tracker = runner.tracker
        start_bounds.append(tracker.bound)
        if tracker.bound > start_bounds[0]:
            if cause == "ctrl_c":
                raise KeyboardInterrupt
            if cause == "cancel":
                tracker.context.cancel.set()
            else:
                tracker.context.deadline = 0
        return run_step(runner)

    monkeypatch.setattr(ProofRunner, "run_step", interrupt_once_bound_rises)
    result = hs.solve(problem, prove=True, seed=1, **WEAK_SEARCH)
    assert result.status == "feasible"
    assert result.stopped_by == ("time_limit" if cause == "time_limit" else "cancelled")
    assert start_bounds[0] < result.bound < optimum


def test_proof_gives_the_only_tour_when_hopfield_tank_finds_none():
    order = [0, 5, 2, 7, 4, 1, 6, 3]
    problem = make_random_tsp(8, fixed_edges=np.c_[order[:-1], order[1:]])
    result = hs.solve(problem, network=hs.HopfieldTank(A=0), restarts=1, prove=True, seed=1)
    assert result.valid_restarts == 0
    assert result.status == "optimal"
    assert result.solution == [0, *order[:0:-1]]


@pytest.mark.parametrize(
    ("graph", "reason"),
    [
        (nx.path_graph(6), "city 0 has too few allowed edges"),
        (nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3)), "from city 0 to city 3"),
        (nx.complete_bipartite_graph(7, 8), "proven"),
        (nx.petersen_graph(), "proven"),
        (nx.tutte_graph(), "proven"),
    ],
    ids=["path", "disconnected", "bipartite", "petersen", "tutte"],
)
def test_non_hamiltonian_graph_is_infeasible(graph, reason):
    result = hs.solve(make_tsp_from_edges(graph), seed=1)
    assert result.status == "infeasible"
    assert result.solution is None
    assert result.bound is None
    assert reason in result.message


def test_hamiltonian_cycle_of_sparse_graph_is_found():
    graph = nx.random_regular_graph(3, 120, seed=1)
    result = hs.solve(make_tsp_from_edges(graph), seed=1)
    assert result.objective == 120
    assert nx.is_path(graph, [list(graph)[city] for city in [*result.solution, 0]])
