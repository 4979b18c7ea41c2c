"""What a solve means on any executor. A thread pool is the executor in these tests."""

import pickle
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations, product
from threading import Event

import networkx as nx
import numpy as np
import pytest

import hopsolve as hs
from support import TEN_CITIES, TEN_CITIES_OPTIMUM, make_random_tsp, solve_held_karp, strip_timings

RNG = np.random.default_rng(0)
QUBO = hs.QUBO(RNG.integers(-9, 10, (8, 8)), labels=[*"abcdefgh"])
QAP = hs.QAP(*RNG.integers(0, 9, (2, 6, 6)), locations=[*"uvwxyz"])
MODEL = hs.QuadraticModel(
    {"a": 2, "b": 1, "c": -3}, {("b", "c"): 4}, {"one": hs.Constraint.one_hot(["a", "b"])}
)
BINARY = {
    "qubo": QUBO,
    "ising": hs.Ising(RNG.integers(-3, 4, 8), np.triu(RNG.integers(-3, 4, (8, 8)), 1)),
    "cut": hs.MaxCut.from_graph(nx.petersen_graph()),
    "model": MODEL,
}


@pytest.fixture
def solve():
    with ThreadPoolExecutor(2) as pool:
        yield lambda problem, **options: hs.solve(
            problem, executor=pool, **{"threads": 3, "seed": 1} | options
        )


def enumerate_costs(problem):
    return sorted(map(problem.compute_cost, product(problem.values, repeat=problem.size)))


@pytest.mark.parametrize("kind", BINARY)
def test_binary_problems_reach_their_optimum(solve, kind):
    problem = BINARY[kind]
    result = solve(problem, prove=True)
    assert (problem.sign * result.objective, result.status) == (
        enumerate_costs(problem)[0],
        "optimal",
    )
    assert result.labels == problem.to_labels(result.solution)
    assert result.energy["objective"] == problem.sign * result.network_objective
    assert not any(result.violations.values())


def test_assignments_and_tours_reach_their_optimum(solve):
    assert solve(QAP).objective == min(map(QAP.objective, permutations(range(6))))
    matrix = RNG.integers(1, 99, (11, 11))
    result = solve(hs.TSP.from_matrix(matrix), prove=True)
    assert (result.objective, result.bound) == (solve_held_karp(matrix),) * 2
    graph = solve(hs.TSP.from_graph(nx.path_graph("abcd")))
    assert (graph.objective, len(graph.walk)) == (6, 7)


@pytest.mark.parametrize(
    "problem",
    [make_random_tsp(1), make_random_tsp(3), hs.QUBO({}), hs.TSP.from_graph(nx.empty_graph(4))],
)
@pytest.mark.parametrize("limit", [{}, {"restarts": 5}, {"time_limit": 1000}])
def test_trivial_problems_match_local_solves(solve, problem, limit):
    distributed, local = solve(problem, **limit), hs.solve(problem, **limit)
    for field in ("objective", "status", "stopped_by"):
        assert getattr(distributed, field) == getattr(local, field)


@pytest.mark.parametrize("problem", [make_random_tsp(300), QUBO, QAP], ids=repr)
def test_restarts_add_up_and_a_seed_repeats_on_any_number_of_workers(solve, problem):
    result = solve(problem, restarts=7, polish=False)
    assert (result.restarts, result.stopped_by, result.threads) == (7, "restarts", 3)
    assert result.network_objective == result.objective
    with ThreadPoolExecutor(1) as one:
        again = hs.solve(problem, restarts=7, polish=False, seed=1, threads=3, executor=one)
    assert strip_timings(again) == strip_timings(result)


def test_advice_counts_the_restarts_of_all_tasks(solve):
    cities = hs.TSP.from_points(TEN_CITIES)
    result = solve(cities, network="hopfield-tank", restarts=40)
    assert result.objective == pytest.approx(TEN_CITIES_OPTIMUM)
    weak = solve(cities, network=hs.HopfieldTank(A=0, B=0, C=0, D=1), restarts=10)
    assert (weak.status, weak.valid_restarts, [*weak.energy]) == ("no_solution", 0, [*"ABCD"])
    assert "0 of 10" in weak.message
    loose = solve(MODEL, network=hs.SpinNetwork(weights={"one": 0}), restarts=9, polish=False)
    assert "in 9, 'one' was violated" in loose.message
    assert loose.violations == {"one": 1}


def test_samples_are_the_best_distinct_ones(solve):
    samples = solve(QUBO, samples=10).samples
    assert [sample.objective for sample in samples] == enumerate_costs(QUBO)[:10]
    assert len({tuple(sample.solution) for sample in samples}) == 10


def test_draws_keep_their_distribution(solve):
    network = hs.BoltzmannMachine(temperature=1, steps=10)
    draws = solve(hs.QUBO([[np.log(3)]]), network=network, samples=2000).samples
    counts = Counter(draw.solution[0] for draw in draws)
    assert (counts.total(), counts[1]) == (2000, pytest.approx(500, abs=80))


def test_a_warm_start_a_target_and_progress(solve):
    problem, seen = make_random_tsp(400), []
    first = solve(problem, restarts=3, progress=seen.append)
    assert [report.objective for report in seen] == [value for _, value in first.trace]
    assert {report.threads for report in seen} == {3}
    assert first.bound <= first.objective <= first.network_objective
    warm = solve(problem, warm_start=first.solution, target=first.objective)
    assert (warm.found_by, warm.stopped_by, warm.restarts) == ("warm_start", "target", 0)
    assert solve(problem, target=1.1 * first.objective, time_limit=1000).stopped_by == "target"


def test_a_time_limit_cancelling_and_ctrl_c_keep_the_best_so_far(solve):
    def interrupt_solve(_):
        raise KeyboardInterrupt

    problem, cancel = make_random_tsp(900), Event()
    results = [
        solve(problem, time_limit=0.001),
        solve(problem, time_limit=0.3),
        solve(problem, time_limit=1000, cancel=cancel, progress=lambda _: cancel.set()),
        solve(problem, time_limit=1000, progress=interrupt_solve),
    ]
    assert [result.stopped_by for result in results] == ["time_limit"] * 2 + ["cancelled"] * 2
    assert all(result.objective == problem.objective(result.solution) for result in results)


def test_baselines_run_afterwards(solve):
    result = solve(QUBO, compare=True)
    assert [(row.name, row.objective) for row in result.baselines] == [("cpsat", result.objective)]


def test_a_failing_executor_leaves_the_best_so_far():
    pool = ThreadPoolExecutor(1)
    with pytest.raises(hs.ClusterError, match="no more tasks") as failure:
        hs.solve(
            make_random_tsp(900), time_limit=1000, executor=pool, progress=lambda _: pool.shutdown()
        )
    assert len(failure.value.result.solution) == 900


@pytest.mark.parametrize("executor", [4, "", "127.0.0.1", "ws://127.0.0.1:1"])
def test_invalid_executor_is_rejected(executor):
    with pytest.raises(hs.InputError, match=r"^executor: "):
        hs.solve(QUBO, executor=executor)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "hopsolve.cluster.dask_cluster", raising=False)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(hs.InputError, match=r'pip install "\.\[cluster\]"'):
        hs.solve(QUBO, executor="127.0.0.1:1")


def test_no_label_or_constraint_name_reaches_a_worker():
    class RecordingExecutor(ThreadPoolExecutor):
        def submit(self, function, /, *arguments):
            payloads.append(pickle.dumps(arguments))
            return super().submit(function, *arguments)

    payloads = []
    problem = hs.builders.independent_set(nx.path_graph(["secret1", "secret2", "secret3"]))
    name = next(iter(hs.solve(problem, restarts=1).violations))
    assert "secret" in name
    with RecordingExecutor(1) as executor:
        network = hs.SpinNetwork(weights={name: 7})
        result = hs.solve(problem, network=network, restarts=4, executor=executor)
    assert payloads
    assert not any(b"secret" in payload for payload in payloads)
    assert result.network.weights[name] == 7
    assert result.energy[name] == 0
    assert result.objective == 2
