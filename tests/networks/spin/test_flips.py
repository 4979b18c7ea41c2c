import numpy as np
import pytest

import hopsolve as hs
from hopsolve.networks.spin import flips
from hopsolve.networks.spin.graph import SpinGraph
from hopsolve.networks.spin.penalties import create_penalties
from oracles import make_binary_case


def run_kernel(problem, solution, other=None):
    """Return the solution after descent, or after crossover with `other`, and the gain."""
    graph = SpinGraph(problem)
    penalties = create_penalties(graph, {})
    workspace = flips.create_workspace(graph.size, len(penalties.names))
    state = graph.to_state(np.array(solution))
    arguments = graph.couplings, penalties.bounds, state
    if other is None:
        gain = flips.run_descent(*arguments, workspace, 1e9, np.zeros(1, bool))
    else:
        parent = graph.to_state(np.array(other))
        gain = flips.apply_partition_crossover(*arguments, parent, workspace, np.zeros(1, bool))
    return graph.to_solution(state), gain


@pytest.mark.parametrize("kind", ["qubo", "ising", "model"])
@pytest.mark.parametrize("seed", range(5))
def test_descent_ends_in_a_feasible_local_minimum(kind, seed):
    case = make_binary_case(kind, seed, 6)
    problem = case.problem
    for start in list(case.scores)[::5]:
        solution, gain = run_kernel(problem, start)
        cost = problem.compute_cost(solution)
        assert problem.compute_cost(start) - cost == pytest.approx(gain, abs=1e-9)
        neighbours = [state for state in case.scores if (solution != state).sum() == 1]
        assert all(problem.compute_cost(state) >= cost - 1e-9 for state in neighbours)


def test_descent_swaps_within_a_one_hot_constraint():
    problem = hs.QuadraticModel({0: 5, 1: 3, 2: 1}, None, {"c": hs.Constraint.one_hot(range(3))})
    solution, gain = run_kernel(problem, [1, 0, 0])
    assert solution.tolist() == [0, 0, 1]
    assert gain == 4


def test_crossover_takes_the_better_parent_of_each_component():
    constraints = {"a": hs.Constraint.one_hot([0, 1]), "b": hs.Constraint.one_hot([2, 3])}
    problem = hs.QuadraticModel({0: 1, 1: 4, 2: 7, 3: 2}, None, constraints)
    solution, gain = run_kernel(problem, [1, 0, 1, 0], [0, 1, 0, 1])
    assert solution.tolist() == [1, 0, 0, 1]
    assert gain == 5
