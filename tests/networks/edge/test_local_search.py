from itertools import combinations

import numpy as np
import pytest

import hopsolve as hs
from hopsolve.networks.edge.local_search import TourLocalSearch
from support import compute_tour_length, make_random_tsp
from tour_helpers import make_matrix_tsp, make_random_matrix, open_instance


def polish_tour(problem, tour):
    with open_instance(problem) as instance:
        return TourLocalSearch(instance).polish_solution(np.asarray(tour)).tolist()


@pytest.mark.parametrize("seed", range(8))
def test_result_is_two_optimal_where_candidates_are_complete(seed):
    matrix = make_random_matrix(5, seed)
    tour = polish_tour(make_matrix_tsp(matrix), range(5))
    neighbours = [tour[:i] + tour[i:j][::-1] + tour[j:] for i, j in combinations(range(6), 2)]
    best_length = min(compute_tour_length(matrix, other) for other in neighbours)
    assert compute_tour_length(matrix, tour) == best_length


@pytest.mark.parametrize("seed", range(4))
def test_points_in_convex_position_are_sorted(seed):
    angles = np.linspace(0, 6, 40)
    problem = hs.TSP.from_points(np.c_[np.cos(angles), np.sin(angles)])
    assert polish_tour(problem, np.random.default_rng(seed).permutation(40)) == list(range(40))


@pytest.mark.parametrize("directed", [False, True])
def test_route_conditions_are_kept(directed):
    matrix = make_random_matrix(30, 0, directed=directed)
    route = {"start": 0, "end": 29, "fixed_edges": [(4, 5), (5, 6)], "forbidden_edges": [(3, 9)]}
    tour = polish_tour(make_matrix_tsp(matrix, **route), range(30))
    initial_length = compute_tour_length(matrix, range(30), directed=directed, **route)
    assert compute_tour_length(matrix, tour, directed=directed, **route) < initial_length / 2


def test_optimal_tour_is_unchanged():
    problem = make_random_tsp(50)
    optimal = hs.solve(problem, prove=True, seed=1).solution
    assert polish_tour(problem, optimal) == optimal
