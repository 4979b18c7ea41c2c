from itertools import product

import networkx as nx
import numpy as np
import pytest

import hopsolve as hs
from hopsolve.common.interruption import Interrupted
from hopsolve.networks.spin.graph import SpinGraph
from hopsolve.networks.spin.reduction import contract_parents, reduce_exactly

RUNNING = np.zeros(1, bool)


def create_problem(seed, size, edge_count):
    """Return an Ising model whose seed also chooses fields or none, and integers or floats."""
    rng = np.random.default_rng(seed)
    couplings = np.zeros((size, size))
    first, second = np.sort(nx.gnm_random_graph(size, edge_count, seed).edges).T
    values = (
        rng.normal(size=edge_count + size)
        if seed % 2
        else rng.choice([-2, -1, 1], edge_count + size)
    )
    couplings[first, second] = values[size:]
    fields = values[:size] * (rng.random(size) < seed % 3 / 2)
    return hs.Ising(fields, couplings, offset=seed)


def list_states(size):
    return np.array([*product((0, 1), repeat=size)], np.uint8).reshape(2**size, size)


def compute_costs(graph, states):
    """Evaluate the problem's own coefficients, without any kernel."""
    form = graph.problem.form
    spins = 2.0 * graph.to_bits(np.array(states)) - 1
    return (
        form.offset + spins @ form.linear + (spins @ form.couplings.toarray() * spins).sum(axis=1)
    )


def expand_all_states(graph, reduction):
    """Return the costs of all expanded states, after checking that expansion preserves each."""
    states = list_states(reduction.graph.size)
    costs = compute_costs(graph, [reduction.expand_state(state) for state in states])
    assert costs == pytest.approx(compute_costs(reduction.graph, states))
    return costs


@pytest.mark.parametrize("edge_count", [8, 18, 28])
def test_exact_reduction_keeps_the_optimum(edge_count):
    sizes = []
    for seed in range(24):
        graph = SpinGraph(create_problem(seed, 12, edge_count))
        reduction = reduce_exactly(graph, RUNNING)
        optimum = compute_costs(graph, list_states(12)).min()
        assert expand_all_states(graph, reduction).min() == pytest.approx(optimum)
        sizes.append(reduction.graph.size)
    assert min(sizes) < 12
    assert max(sizes) > 0 or edge_count == 8


@pytest.mark.parametrize("parent_count", [1, 2, 3, 5])
def test_contraction_keeps_the_best_state_that_splits_no_shared_coupling(parent_count):
    for seed in range(18):
        graph = SpinGraph(create_problem(seed, 12, 34))
        parents = np.random.default_rng(seed).integers(2, size=(parent_count, 12), dtype=np.uint8)
        states = list_states(12)
        first, second = graph.problem.form.couplings.nonzero()
        parent_bits = graph.to_bits(parents)
        parent_cuts = parent_bits[:, first] != parent_bits[:, second]
        is_shared = (parent_cuts == parent_cuts[0]).all(axis=0)
        bits = graph.to_bits(states)
        cuts = bits[:, first] != bits[:, second]
        is_allowed = (cuts == parent_cuts[0])[:, is_shared].all(axis=1)
        costs = expand_all_states(graph, contract_parents(graph, list(parents), RUNNING))
        assert costs.min() == pytest.approx(compute_costs(graph, states[is_allowed]).min())


def test_projected_state_expands_to_one_that_is_no_worse():
    for seed in range(12):
        graph = SpinGraph(create_problem(seed, 60, 130))
        state = np.random.default_rng(seed).integers(2, size=60, dtype=np.uint8)
        reduction = reduce_exactly(graph, RUNNING)
        projected = reduction.project_state(state)
        expanded = reduction.expand_state(projected)
        assert (reduction.project_state(expanded) == projected).all()
        assert 0 < len(projected) < 60
        assert compute_costs(graph, [expanded]) < compute_costs(graph, [state])


def test_odd_cycle_is_eliminated_entirely():
    graph = SpinGraph(hs.MaxCut(nx.cycle_graph(1001)))
    reduction = reduce_exactly(graph, RUNNING)
    assert reduction.graph.size == 0
    solution = graph.to_solution(reduction.expand_state(np.zeros(0, np.uint8)))
    assert graph.problem.objective(solution) == -reduction.graph.offset == 1000


def test_stop_flag_interrupts_a_reduction():
    with pytest.raises(Interrupted):
        reduce_exactly(SpinGraph(create_problem(0, 12, 18)), np.ones(1, bool))
