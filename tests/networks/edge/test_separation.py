from itertools import combinations, permutations

import numpy as np
import pytest

from hopsolve.jit.decorators import kernel
from hopsolve.networks.edge import constants
from hopsolve.networks.edge.separation import remove_inactive_cuts, separate_cuts
from hopsolve.networks.edge.state import create_network_state
from hopsolve.networks.edge.subgraph import build_adjacency

SIZE = 6
PAIRS = list(combinations(range(SIZE), 2))
TRIANGLES = [(0, 1), (0, 2), (1, 2), (3, 4), (3, 5), (4, 5)]
TWO_SUBTOURS = dict.fromkeys(TRIANGLES, 1)
# It satisfies every subtour constraint, and violates the blossom with three teeth.
PRISM = dict.fromkeys(TRIANGLES, 0.5) | dict.fromkeys([(0, 3), (1, 4), (2, 5)], 1)


def to_incidence_vector(tour):
    edges = set(map(frozenset, zip(tour, np.roll(tour, 1), strict=True)))
    return np.array([frozenset(pair) in edges for pair in PAIRS], float)


TOURS = np.array([to_incidence_vector((0, *rest)) for rest in permutations(range(1, SIZE))])


@kernel
def run_separation(state, local_index, is_blossom, idle_rounds):
    build_adjacency(state.counts, state.window, local_index)
    outputs = state.neurons.mean_output
    separate_cuts(state.counts, state.window, outputs, state.duals, state.forest, is_blossom)
    for _ in range(idle_rounds):
        remove_inactive_cuts(state.counts, state.duals)


def list_cuts(outputs, is_blossom, idle_rounds=0, required=range(SIZE)):
    """Return (coefficients, rhs) per cut, after separating twice to expose duplicates.

    Outputs beyond those of PAIRS are the cities' skip neurons.
    """
    state = create_network_state(SIZE, len(outputs))
    state.counts.cities = state.counts.constraints = SIZE
    state.counts.edges = len(outputs)
    edges = PAIRS + [(city, city) for city in range(SIZE)]
    state.window.tail[:], state.window.head[:] = np.transpose(edges[: len(outputs)])
    optional = np.delete(np.arange(SIZE), required)
    state.window.skip_edge[optional] = len(PAIRS) + optional
    state.counts.optional_cities = len(optional)
    state.neurons.mean_output[:] = outputs
    state.duals.city_weight[:] = 1
    for rounds in (0, idle_rounds):
        run_separation(state, np.zeros(SIZE, np.int32), is_blossom, rounds)
    duals = state.duals
    return [
        (np.bincount(duals.edge[entries], duals.sign[entries], len(outputs)), duals.rhs[row])
        for row in range(SIZE, state.counts.constraints)
        for entries in [slice(*duals.row_start[row : row + 2])]
    ]


def to_outputs(values):
    return np.array([values.get(pair, 0) for pair in PAIRS])


@pytest.mark.parametrize(("values", "is_blossom"), [(TWO_SUBTOURS, False), (PRISM, True)])
def test_cut_separates_the_point_from_all_tours(values, is_blossom):
    outputs = to_outputs(values)
    [(coefficients, rhs)] = list_cuts(outputs, is_blossom)
    assert coefficients @ outputs < rhs
    assert (TOURS @ coefficients).min() == rhs


@pytest.mark.parametrize("is_blossom", [False, True])
def test_convex_combinations_of_tours_yield_no_cut(is_blossom):
    rng = np.random.default_rng(0)
    for _ in range(100):
        assert not list_cuts(rng.dirichlet(np.ones(3)) @ rng.choice(TOURS, 3), is_blossom)


def test_idle_cut_is_removed():
    outputs = to_outputs(TWO_SUBTOURS)
    assert list_cuts(outputs, False, constants.MAX_IDLE_ROUNDS - 1)
    assert not list_cuts(outputs, False, constants.MAX_IDLE_ROUNDS)


@pytest.mark.parametrize("required", [[0], [0, 4]])
@pytest.mark.parametrize("is_blossom", [False, True])
def test_cuts_with_skip_neurons_hold_for_every_route(required, is_blossom):
    routes = np.array(
        [
            [*to_incidence_vector(route), *(city not in route for city in range(SIZE))]
            for count in range(2, SIZE)
            for rest in permutations(range(1, SIZE), count)
            if set(required) <= set(route := (0, *rest))
        ]
    )
    rng = np.random.default_rng(0)
    cut_count = 0
    for _ in range(100):
        weight = rng.uniform(0.7, 1)
        subtours = np.append(to_outputs(PRISM if is_blossom else TWO_SUBTOURS), np.zeros(SIZE))
        point = weight * subtours + (1 - weight) * rng.choice(routes)
        for coefficients, rhs in list_cuts(point, is_blossom, required=required):
            assert coefficients @ point < rhs <= (routes @ coefficients).min() + 1e-6
            cut_count += 1
    assert cut_count > 5
