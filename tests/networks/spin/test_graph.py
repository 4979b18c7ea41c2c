import numpy as np
import pytest
from scipy import sparse

import hopsolve as hs
from hopsolve.networks.spin import graph
from hopsolve.networks.spin.graph import SpinGraph

SIDE = 300
SIZE = SIDE**2


def create_problem(first, second):
    rng = np.random.default_rng(0)
    values = rng.integers(1, 9, len(first)) * rng.choice([-1, 1], len(first))
    pairs = np.sort([first, second], axis=0)
    return hs.Ising(None, sparse.coo_array((values, pairs), (SIZE, SIZE)))


def create_lattice(variables):
    grid = variables.reshape(SIDE, SIDE)
    return create_problem(np.append(grid[1:], grid[:, 1:]), np.append(grid[:-1], grid[:, :-1]))


@pytest.mark.parametrize("variables", [np.arange(SIZE), np.random.default_rng(0).permutation(SIZE)])
def test_large_lattice_gets_a_local_order_with_the_same_couplings(variables):
    problem = create_lattice(variables)
    spin_graph = SpinGraph(problem)
    starts, neighbours, values, _ = spin_graph.couplings
    rows = np.arange(SIZE).repeat(np.diff(starts))
    assert spin_graph.is_local
    assert abs(rows - neighbours).max() < 2 << graph.TILE_BITS
    pairs = spin_graph.variables[rows], spin_graph.variables[neighbours]
    upper = problem.form.couplings
    assert (sparse.csr_array((values, pairs)) != upper + upper.T).nnz == 0


def test_coarse_outputs_of_a_large_random_graph_anneal_as_well_as_exact_ones(monkeypatch):
    rng = np.random.default_rng(1)
    first = rng.integers(SIZE, size=4 * SIZE)
    problem = create_problem(first, (first + rng.integers(1, SIZE, len(first))) % SIZE)
    options = {"network": hs.SpinNetwork(steps=20), "restarts": 16, "seed": 1, "polish": False}
    assert not SpinGraph(problem).is_local
    coarse = hs.solve(problem, **options)
    monkeypatch.setattr(graph, "MAX_UNTILED_SIZE", SIZE)
    exact = hs.solve(problem, **options)
    assert coarse.solution != exact.solution
    assert coarse.objective == pytest.approx(exact.objective, rel=0.002)
