import tracemalloc

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

import hopsolve as hs
from hopsolve.networks.spin import graph
from hopsolve.networks.spin.rescaling import create_rescaler
from oracles import make_binary_case
from support import DATA, get_optimum, needs_data


@pytest.mark.parametrize("size", [64, 77])
@pytest.mark.parametrize("network", [hs.SpinNetwork, hs.BoltzmannMachine])
def test_the_dense_path_agrees_with_the_sparse_one(network, size, monkeypatch):
    rng = np.random.default_rng(size)
    problem = hs.Ising(rng.normal(size=size), np.triu(rng.normal(size=(size, size)), 1))
    assert graph.SpinGraph(problem).is_dense
    dense = hs.solve(problem, network=network(), restarts=32, seed=1, polish=False)
    monkeypatch.setattr(graph, "MIN_DENSE_SIZE", 10**9)
    assert hs.solve(problem, network=network(), restarts=32, seed=1).solution == dense.solution


def test_a_planted_ground_state_is_found_without_polish():
    rng = np.random.default_rng(0)
    size = 2000
    planted = rng.choice([-1, 1], size)
    a, b = np.array(nx.random_regular_graph(6, size, 0).edges).T
    weights = rng.integers(1, 5, len(a))
    problem = hs.Ising(
        None,
        sparse.coo_array((-weights * planted[a] * planted[b], np.sort((a, b), 0)), (size,) * 2),
    )
    result = hs.solve(problem, seed=1, polish=False)
    assert result.objective == -weights.sum()
    assert result.status == "optimal"


def test_crossover_improves_a_lattice_and_is_reported_as_polish():
    lattice = nx.grid_2d_graph(60, 60, periodic=True)
    rng = np.random.default_rng(0)
    problem = hs.MaxCut({edge: int(rng.choice([-1, 1])) for edge in lattice.edges})
    options = {"network": hs.SpinNetwork(steps=30), "restarts": 32, "seed": 1, "threads": 2}
    polished = hs.solve(problem, **options)
    unpolished = hs.solve(problem, polish=False, **options)
    assert polished.found_by == "polish"
    assert polished.objective > polished.network_objective == unpolished.objective


def test_a_warm_start_initializes_the_network():
    problem = hs.MaxCut(nx.gnm_random_graph(800, 4000, 0))
    incumbent = hs.solve(problem, seed=1)
    network = hs.SpinNetwork(steps=4)
    start = np.array(incumbent.solution) ^ (np.arange(800) % 10 == 0)
    cold = hs.solve(problem, network=network, restarts=16, polish=False, seed=1)
    warm = hs.solve(problem, network=network, restarts=16, polish=False, seed=1, warm_start=start)
    assert warm.objective > cold.objective > problem.objective(start)


def test_memory_is_linear_in_the_couplings():
    rng = np.random.default_rng(0)
    size = 50_000
    q = sparse.coo_array((rng.normal(size=5 * size), rng.integers(size, size=(2, 5 * size))))
    tracemalloc.start()
    hs.solve(hs.QUBO(q), network=hs.SpinNetwork(steps=5), restarts=32, threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1500 * size


@pytest.mark.parametrize("network", ["spin", "boltzmann"])
def test_large_field_does_not_mask_small_ones(network):
    case = make_binary_case("ising", 4, 9)
    h = [*case.problem.form.linear, -(10**12), 0]
    J = sparse.block_diag((case.problem.form.couplings, [[0, 10**12], [0, 0]]))
    result = hs.solve(hs.Ising(h, J), network=network, seed=1)
    assert result.objective == min(case.scores.values()) - 3 - 2 * 10**12


@needs_data
@pytest.mark.parametrize("name", ["bqp50-1", "bqp250-1", "be100.1", "gka1b", "gka5e"])
def test_biq_mac_optima_are_reached(name):
    assert hs.solve(hs.read(DATA / "qubo" / f"{name}.sparse"), seed=1).objective == get_optimum(
        name
    )


@needs_data
@pytest.mark.parametrize("name", ["G1", "G14", "G32"])
def test_gset_cuts_are_within_one_percent_without_polish(name):
    result = hs.solve(hs.read(DATA / "gset" / f"{name}.txt"), seed=1, polish=False, restarts=32)
    assert 0.99 * get_optimum(name) < result.objective <= get_optimum(name)


def make_forbidden_pairs_qubo(big_m):
    rng = np.random.default_rng(0)
    q = np.triu(rng.integers(-100, 100, (80, 80)))
    return hs.QUBO(np.where(np.triu(rng.random(q.shape) < 0.02, 1), big_m, q))


def make_one_hot_qubo(big_m):
    q = np.triu(np.random.default_rng(0).integers(0, 20, (60, 60)))
    group = 2 * np.triu(np.ones((5, 5), int), 1) - np.eye(5, dtype=int)
    return hs.QUBO(q + big_m * np.kron(np.eye(12, dtype=int), group))


def make_graph_weights(big_m):
    """Return weights in which 20 edges without a common node are `big_m`."""
    rng = np.random.default_rng(0)
    weights = {edge: int(rng.integers(1, 10)) for edge in nx.gnm_random_graph(120, 500, 0).edges}
    return weights | {(node, node + 1): big_m for node in range(0, 40, 2)}


def make_forced_cut(big_m):
    return hs.MaxCut(make_graph_weights(big_m))


def make_locked_ising(big_m):
    return hs.Ising(None, make_graph_weights(-big_m))


@pytest.mark.parametrize("big_m", [10**6, 10**10, 10**15])
@pytest.mark.parametrize(
    ("make_problem", "sufficient_weight"),
    [
        (make_forbidden_pairs_qubo, 1000),
        (make_one_hot_qubo, 200),
        (make_forced_cut, 40),
        (make_locked_ising, 40),
    ],
)
def test_big_m_terms_cost_no_quality(make_problem, sufficient_weight, big_m):
    reference = make_problem(sufficient_weight)
    options = {"seed": 1, "restarts": 256, "threads": 1}
    expected = hs.solve(reference, **options).solution
    problem = make_problem(big_m)
    solution = hs.solve(problem, **options).solution
    assert problem.compute_cost(solution) <= problem.compute_cost(expected)


def test_big_terms_that_are_the_objective_are_not_traded_for_small_ones():
    edges = list(nx.gnm_random_graph(100, 400, 0).edges)
    expected = hs.solve(hs.MaxCut(dict.fromkeys(edges, 1)), seed=1, threads=1).objective
    tie_breakers = np.random.default_rng(0).integers(0, 100, len(edges))
    problem = hs.MaxCut(dict(zip(edges, (10**9 + tie_breakers).tolist(), strict=True)))
    assert hs.solve(problem, seed=1, threads=1).objective // 10**9 == expected


def test_integer_model_takes_warm_start_with_samples():
    problem = hs.builders.knapsack([3, 4, 5], [1, 2, 3], 4)
    result = hs.solve(problem, warm_start=[1, 0, 0], samples=3, seed=1)
    assert [sample.objective for sample in result.samples] == [8, 7, 5]


def test_inactive_big_m_coefficient_does_not_hide_the_solution():
    limit = hs.Constraint({"a": 1, "b": 1, "z": -1e12}, "<=", 1.5)
    problem = hs.QuadraticModel({"a": 5, "b": 5, "z": -100}, None, {"c": limit}, sense="maximize")
    assert hs.solve(problem, network="spin", seed=1).objective == 5


def make_subset_sum():
    """Return a feasible model that a one-step anneal does not satisfy."""
    values = np.random.default_rng(0).integers(10**5, 10**6, 16).tolist()
    total = hs.Constraint(dict(enumerate(values)), "==", sum(values[::2]))
    return hs.QuadraticModel(dict.fromkeys(range(16), 1), None, {"total": total})


def test_samples_include_the_solution_of_the_proof():
    network = hs.SpinNetwork(steps=1)
    result = hs.solve(make_subset_sum(), network=network, restarts=1, samples=3, prove=True, seed=1)
    assert result.found_by == "proof"
    assert result.samples[0].solution == result.solution
    assert "may still exist" not in result.message


@pytest.mark.parametrize(("weight", "is_too_low"), [(1e-12, True), (1e6, False)])
def test_advice_raises_only_weights_below_the_derived_one(weight, is_too_low):
    network = hs.SpinNetwork(steps=1, weights={"total": weight})
    result = hs.solve(make_subset_sum(), network=network, restarts=4, seed=1)
    assert result.valid_restarts == 0
    assert ("raise its weight" in result.message) == is_too_low
    assert "A solution may still exist" in result.message


def test_tiny_perturbation_leaves_a_real_valued_objective_unscaled():
    rng = np.random.default_rng(0)
    q = np.where(rng.random((40, 40)) < 0.3, rng.normal(size=(40, 40)), 1e-9 * rng.random((40, 40)))
    assert create_rescaler(hs.QUBO(q)) is None
