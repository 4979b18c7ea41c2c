from itertools import combinations, permutations

import numpy as np
import pytest
from scipy.optimize import linprog

import hopsolve as hs
from hopsolve.networks.edge.bound import NO_CITIES, NO_PAIRS, LowerBoundSolver
from support import make_random_tsp, solve_held_karp
from tour_helpers import make_matrix_tsp, make_random_matrix, open_instance, to_edge_set


def run_all_stages(solver):
    return [solver.run_stage(None) for _ in solver.remaining_stages.copy()]


def solve_subtour_lp(matrix):
    size = len(matrix)
    pairs = np.array(list(combinations(range(size), 2)))
    subsets = [subset for k in range(2, size // 2 + 1) for subset in combinations(range(size), k)]
    cuts = [-1.0 * (np.isin(pairs, subset).sum(axis=1) == 1) for subset in subsets]
    degrees = [(pairs == city).any(axis=1) for city in range(size)]
    return linprog(matrix[*pairs.T], cuts, [-2] * len(cuts), degrees, [2] * size, (0, 1)).fun


@pytest.mark.parametrize("seed", range(6))
def test_bound_lies_between_subtour_lp_and_optimum(seed):
    problem = make_random_tsp(11, seed)
    with open_instance(problem) as instance:
        bound = max(run_all_stages(LowerBoundSolver(instance)))
    matrix = problem.distance_matrix()
    assert 0.995 * solve_subtour_lp(matrix) <= bound <= solve_held_karp(matrix)


@pytest.mark.parametrize("seed", range(4))
def test_pricing_matches_dense_lagrangian(seed):
    """Random duals on the cuts of a real relaxation, priced over all pairs by the definition."""
    problem = make_random_tsp(70, seed)
    rng = np.random.default_rng(seed)
    with open_instance(problem) as instance:
        solver = LowerBoundSolver(instance)
        solver.run_stage(None)
        workspace, graph = solver.relaxation
        state = workspace.state
        values = state.duals.value[: state.counts.constraints]
        values[:] = rng.uniform(0.01, 1, len(values))
        cuts = list(solver.iterate_active_cuts())
        bound = solver.run_kernel(NO_CITIES, 0, 0.0, NO_PAIRS).bound
    cities = state.window.city
    duals = graph.unit * values.astype(np.float64)
    degree_duals = graph.offset.copy()
    degree_duals[cities] += duals[:70]
    fields = degree_duals[:, None] + degree_duals - problem.distance_matrix()
    expected = 2 * degree_duals.sum()
    assert cuts
    for cut, dual in zip(cuts, duals[70:], strict=True):
        signs = 1.0 * (cut.is_inside[:, None] != cut.is_inside)
        signs[*cut.teeth.T] = signs[*cut.teeth.T[::-1]] = -1
        fields += dual * signs
        expected += dual * cut.rhs
    expected -= np.triu(fields, 1).clip(0).sum()
    assert expected - 1e-7 < bound <= expected

    fields = fields[np.ix_(cities, cities)]
    np.fill_diagonal(fields, -np.inf)
    tails, heads = state.window.tail[: state.counts.edges], state.window.head[: state.counts.edges]
    fields[tails, heads] = fields[heads, tails] = -np.inf
    is_improving = fields.max(axis=1) > 0
    assert is_improving.any()
    assert (state.pricing.best_neighbour == fields.argmax(axis=1))[is_improving].all()


@pytest.mark.parametrize("seed", range(4))
def test_reduced_cost_fixing_keeps_every_short_tour(seed):
    matrix = make_random_matrix(8, seed)
    max_length = solve_held_karp(matrix) + 100
    with open_instance(make_matrix_tsp(matrix)) as instance:
        solver = LowerBoundSolver(instance)
        run_all_stages(solver)
        edges = set(map(frozenset, solver.list_unfixed_edges(max_length, 100).tolist()))
    tours = np.array([(0, *rest) for rest in permutations(range(1, 8))])
    lengths = matrix[tours, np.roll(tours, 1, axis=1)].sum(axis=1)
    assert all(to_edge_set(tour) <= edges for tour in tours[lengths <= max_length])
    assert len(edges) < 28


@pytest.mark.parametrize("seed", range(12))
def test_bound_is_nonnegative_for_nonnegative_distances(seed):
    rng = np.random.default_rng(seed)
    matrix = make_random_matrix(12, seed, directed=seed % 2) * 10 ** (seed % 3 * 3)
    is_free = rng.random((12, 12)) < 0.25
    matrix[is_free | is_free.T] = 0
    with open_instance(make_matrix_tsp(matrix)) as instance:
        bounds = run_all_stages(LowerBoundSolver(instance))
    assert min(bounds) >= 0
    assert max(bounds) <= solve_held_karp(matrix)


def test_negative_distances_keep_a_negative_bound():
    matrix = make_random_matrix(10, 0) - 2000
    assert hs.solve(make_matrix_tsp(matrix), seed=1).bound <= solve_held_karp(matrix)
