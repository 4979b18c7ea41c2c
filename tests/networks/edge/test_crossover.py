from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

import hopsolve as hs
from hopsolve.networks.edge import constants
from hopsolve.networks.edge.crossover import CycleCrossover
from hopsolve.tours.exchange import ExchangeList, create_tour
from support import make_random_tsp
from tour_helpers import make_matrix_tsp, open_instance, to_edge_set

UNLIMITED_WORK = 1e12
# Each of these splits the tour 0, 1, ..., 15 in two. Together they are a double bridge.
GAINING_CYCLE = [(0, 1, 0, 9), (8, 9, 1, 8)]
CROSSING_CYCLE = [(4, 5, 4, 13), (12, 13, 5, 12)]
NESTED_CYCLE = [(2, 3, 2, 7), (6, 7, 3, 6)]  # inside one subtour of GAINING_CYCLE


def create_crossover(problem):
    with open_instance(problem) as instance:
        return CycleCrossover(instance.distances, instance.size)


def list_cycles(crossover):
    cycles = crossover.pool.cycles
    return [cycles.rows[start:end] for start, end in pairwise(cycles.start[: cycles.size[0] + 1])]


def to_pairs(edges):
    return set(map(frozenset, np.reshape(edges, (-1, 2)).tolist()))


def to_exchange_list(exchange):
    arrays = exchange, [0, len(exchange)], [1]
    return ExchangeList(*(np.array(values, np.int32) for values in arrays))


def create_bridge_crossover(cycles, gains):
    """Pool `cycles` on 16 cities, at distances that give them `gains`."""
    matrix = np.full((16, 16), 100)
    for ((_, _, a, b), _), gain in zip(cycles, gains, strict=True):
        matrix[a, b] = matrix[b, a] = 100 - gain
    crossover = create_crossover(make_matrix_tsp(matrix))
    for cycle in cycles:
        crossover.add_samples(to_exchange_list(cycle))
    return crossover


@pytest.mark.parametrize("seed", range(10))
def test_difference_splits_into_cycles_that_keep_every_degree(seed):
    rng = np.random.default_rng(seed)
    matrix = np.triu(rng.integers(1000, 1010, (30, 30)), 1)
    matrix += matrix.T
    crossover = create_crossover(make_matrix_tsp(matrix))
    tour, other = (create_tour(rng.permutation(30).astype(np.int32)) for _ in range(2))
    crossover.add_difference(tour, other)
    difference = to_edge_set(tour.order) ^ to_edge_set(other.order)
    removed, added = Counter(), Counter()
    for cycle, gain in zip(list_cycles(crossover), crossover.pool.gain, strict=False):
        assert sorted(cycle[:, :2].ravel()) == sorted(cycle[:, 2:].ravel())
        expected_gain = matrix[*cycle[:, :2].T].sum() - matrix[*cycle[:, 2:].T].sum()
        assert gain == pytest.approx(expected_gain, abs=1e-6)
        removed.update(to_pairs(cycle[:, :2]))
        added.update(to_pairs(cycle[:, 2:]))
    assert removed == added == Counter(difference)  # once in each direction


def test_cycle_is_pooled_once():
    crossover = create_bridge_crossover([GAINING_CYCLE], [5])
    crossover.add_samples(to_exchange_list(GAINING_CYCLE[::-1]))
    assert len(list_cycles(crossover)) == 1


@pytest.mark.parametrize(
    ("second_cycle", "second_gain", "is_applied"),
    [(CROSSING_CYCLE, -4, True), (CROSSING_CYCLE, -5, False), (NESTED_CYCLE, 3, False)],
    ids=["net gain", "no net gain", "subtours"],
)
def test_cycles_of_different_samples_are_applied_together(second_cycle, second_gain, is_applied):
    cycles = np.array([GAINING_CYCLE, second_cycle])
    crossover = create_bridge_crossover(cycles, [5, second_gain])
    tour = create_tour(np.arange(16, dtype=np.int32))
    expected = to_edge_set(tour.order) ^ (to_pairs(cycles) if is_applied else set())
    assert crossover.improve_tour(tour, UNLIMITED_WORK).improvement_count == is_applied
    assert to_edge_set(tour.order) == expected


def test_search_stops_at_its_work_budget():
    crossover = create_bridge_crossover([GAINING_CYCLE, CROSSING_CYCLE], [5, 5])
    assert crossover.improve_tour(create_tour(np.arange(16, dtype=np.int32)), 0)[0] == 0


@pytest.mark.parametrize("rows_per_city", [2, 40], ids=["overflowing pool", "large pool"])
def test_offspring_is_shorter_and_has_only_its_parents_edges(monkeypatch, rows_per_city):
    monkeypatch.setattr(constants, "POOL_ROWS_PER_CITY", rows_per_city)
    problem = make_random_tsp(200)
    network = hs.EdgeNetwork(window=200, noise=0.5)
    options = {"network": network, "restarts": 1, "threads": 1, "polish": False}
    orders = [hs.solve(problem, seed=seed, **options).solution for seed in range(12)]
    crossover = create_crossover(problem)
    tour = create_tour(np.array(orders[0], np.int32))
    lengths = [problem.objective(tour.order)]
    for order in orders[1:]:
        crossover.add_difference(tour, create_tour(np.array(order, np.int32)))
        improvement_count = crossover.improve_tour(tour, UNLIMITED_WORK).improvement_count
        assert sorted(tour.order) == list(range(200))
        lengths.append(problem.objective(tour.order))
        assert lengths[-1] < lengths[-2] if improvement_count else lengths[-1] == lengths[-2]
    assert to_edge_set(tour.order) <= set().union(*map(to_edge_set, orders))
    assert lengths[-1] < min(map(problem.objective, orders))
