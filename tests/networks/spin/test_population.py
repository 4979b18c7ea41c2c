import numpy as np
import pytest

import hopsolve as hs
from hopsolve.networks.spin.graph import SpinGraph
from hopsolve.networks.spin.population import Population

SIZE = 70  # more than one word


def create_state(on_count):
    return (np.arange(SIZE) < on_count).astype(np.uint8)


def create_population(costs_by_on_count, *, field):
    graph = SpinGraph(hs.Ising([field] * SIZE, None))
    population = Population(graph, len(costs_by_on_count))
    for on_count, cost in costs_by_on_count.items():
        population.insert_state(create_state(on_count), cost, 0)
    return population


def list_members(population):
    return {int(population.get_state(i).sum()): population.costs[i] for i in population.members}


@pytest.mark.parametrize(
    ("on_count", "cost", "expected"),
    [
        (3, 0, {3: 0, 30: 5}),
        (3, 2, {0: 1, 30: 5}),
        (15, 2, {0: 1, 15: 2}),
        (15, 6, {0: 1, 30: 5}),
    ],
)
def test_child_competes_with_a_near_member_or_else_the_worst(on_count, cost, expected):
    population = create_population({0: 1, 30: 5}, field=1)
    population.insert_state(create_state(on_count), cost, radius=4)
    assert list_members(population) == expected


@pytest.mark.parametrize(("field", "expected"), [(0, {69: 0, 30: 5}), (1, {0: 1, 69: 0})])
def test_complement_is_the_same_state_only_without_fields(field, expected):
    population = create_population({0: 1, 30: 5}, field=field)
    population.insert_state(create_state(69), 0, radius=4)
    assert list_members(population) == expected


@pytest.mark.parametrize(
    ("field", "expected"),
    [(1, [1] * 5 + [0] * 55 + [-1] * 10), (0, [0] * 5 + [-1] * 55 + [0] * 10)],
)
def test_mean_of_a_pair_is_zero_where_the_aligned_members_differ(field, expected):
    population = create_population({5: 1, 60: 2}, field=field)
    assert population.average_pairs(np.array([[0, 1]])).tolist() == [expected]
