from threading import Event

import numpy as np
import pytest

import hopsolve as hs
from hopsolve.core.context import SolveContext
from hopsolve.core.options import Options, resolve_options
from hopsolve.networks.spin.solution_pool import SolutionPool
from oracles import make_binary_case

PROBLEM = hs.QUBO(np.diag([1, 2, 4]))


def fill_pool(problem, solutions, capacity, is_distinct=True):
    pool = SolutionPool(problem, capacity, is_distinct=is_distinct)
    for solution in solutions:
        pool.add_solution(np.array(solution), problem.compute_cost(solution))
    return pool


def list_costs(pool):
    return [pool.problem.compute_cost(solution) for solution in pool.get_solutions()]


@pytest.mark.parametrize(("is_distinct", "expected"), [(True, [1, 2, 4]), (False, [7, 1, 1])])
def test_pool_keeps_best_distinct_solutions_or_first_draws(is_distinct, expected):
    solutions = [[1, 1, 1], [1, 0, 0], [1, 0, 0], [0, 0, 1], [0, 1, 0]]
    assert list_costs(fill_pool(PROBLEM, solutions, 3, is_distinct)) == expected


@pytest.mark.parametrize(
    ("constraints", "expected"),
    [({}, [0, 1, 2, 3]), ({"c": hs.Constraint(range(3), "==", 2)}, [3, 5, 6])],
)
def test_exploration_adds_the_best_feasible_neighbours(constraints, expected):
    problem = hs.QuadraticModel({0: 1, 1: 2, 2: 4}, None, constraints)
    pool = fill_pool(problem, [[0, 1, 1]], 4)
    with SolveContext(resolve_options(Options(), problem), Event(), 3) as context:
        assert problem.compute_cost(pool.explore_neighbours(context)) == expected[0]
        assert pool.explore_neighbours(context) is None
    assert list_costs(pool) == expected


@pytest.mark.parametrize("seed", range(10))
def test_exploration_of_a_large_model_reaches_all_solutions_within_two_flips(seed):
    problem, scores = make_binary_case("model", seed, 11)
    pool = fill_pool(problem, list(scores)[:1], len(scores))
    assert not pool.is_enumerable
    with SolveContext(resolve_options(Options(), problem), Event(), 11) as context:
        pool.explore_neighbours(context)
    pooled = np.reshape(pool.get_solutions(), (-1, 11))
    expected = {state for state in scores if ((pooled != state).sum(axis=1) <= 2).any()}
    assert set(map(tuple, pooled)) == expected
