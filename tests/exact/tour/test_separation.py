import networkx as nx
import numpy as np
import pytest

from hopsolve.exact.tour.combs import separate_combs
from hopsolve.exact.tour.graph import build_support, shrink_support
from hopsolve.exact.tour.inequalities import HANDLE, build_table, compute_violations
from hopsolve.exact.tour.separation import Separator, encode_rows
from hopsolve.exact.tour.subtours import separate_subtours
from hopsolve.exact.tour.tightening import tighten_labels
from hopsolve.tours.components import label_components
from proof_helpers import NOT_STOPPED, make_labels


def make_support(matrix):
    pairs = np.argwhere(np.triu(matrix)).astype(np.int32)
    return build_support(pairs, matrix[*pairs.T], len(matrix))


def average_cycles(size, weighted_cycles):
    matrix = np.zeros((size, size))
    for weight, cycle in weighted_cycles:
        matrix[cycle, np.roll(cycle, 1)] += weight
    return matrix + matrix.T


def draw_cycle_mixture(rng, size, split_probability):
    """Average similar tours, some of them split in two, so that all degrees are 2."""
    cycles = []
    for weight in rng.dirichlet(np.ones(4)):
        order = np.arange(size)
        for start, end in np.sort(rng.integers(size, size=(2, 2))):
            order[start:end] = order[start:end][::-1]
        is_split = rng.random() < split_probability
        parts = np.split(order, [rng.integers(3, size - 3)]) if is_split else [order]
        cycles += [(weight, part) for part in parts]
    return average_cycles(size, cycles)


def make_blossom_point(tooth_count):
    """Two odd cycles at ½, joined by edges at 1. Its blossom is violated by 1."""
    ring = np.arange(tooth_count)
    matrix = average_cycles(2 * tooth_count, [(0.5, ring), (0.5, tooth_count + ring)])
    matrix[ring, tooth_count + ring] = matrix[tooth_count + ring, ring] = 1
    return matrix


def compute_cut_violations(cuts, support):
    return compute_violations(build_table(cuts, support.size), support.graph, support.values)


def test_subtour_separation_agrees_with_the_minimum_cut():
    rng = np.random.default_rng(0)
    outcomes = set()
    for _ in range(150):
        matrix = draw_cycle_mixture(rng, 24, split_probability=0.3)
        graph = nx.from_numpy_array(matrix)
        min_cut = nx.stoer_wagner(graph)[0] if nx.is_connected(graph) else 0
        shrunk = shrink_support(make_support(matrix))
        component = label_components(shrunk.pairs, shrunk.size)
        sides = separate_subtours(shrunk, component, NOT_STOPPED)[:, shrunk.group] == HANDLE
        assert all(matrix[side][:, ~side].sum() < 2 for side in sides)
        assert bool(len(sides)) == (min_cut < 2 - 1e-4)
        outcomes.add(bool(len(sides)))
    assert outcomes == {False, True}


def test_no_cut_is_found_within_the_convex_hull_of_tours():
    rng = np.random.default_rng(0)
    separator = Separator(30, NOT_STOPPED)
    for _ in range(40):
        support = make_support(draw_cycle_mixture(rng, 30, split_probability=0))
        assert separator.find_violated(support, []) == []


@pytest.mark.parametrize("tooth_count", [3, 5, 9])
def test_blossom_is_found(tooth_count):
    support = make_support(make_blossom_point(tooth_count))
    labels = separate_combs(support, np.random.default_rng(0), NOT_STOPPED)
    assert compute_cut_violations(encode_rows(labels, support), support).max() == 1


def test_comb_with_large_teeth_is_found():
    # Each node of the blossom point becomes two, which share its edges equally.
    matrix = np.kron(make_blossom_point(3), np.full((2, 2), 0.25))
    matrix += np.kron(np.eye(6), 1 - np.eye(2))
    support = make_support(matrix)
    assert shrink_support(support).size == 12
    cuts = Separator(12, NOT_STOPPED).find_violated(support, [])
    violations = compute_cut_violations(cuts, support)
    assert violations.min() > 0
    assert violations.max() == 1
    assert cuts[violations.argmax()].rhs == 10


def test_tightening_repairs_a_wrong_handle():
    support = make_support(make_blossom_point(5))
    teeth = [([node], [5 + node]) for node in range(5)]
    labels = make_labels(10, range(4), teeth)[None]
    assert compute_cut_violations(encode_rows(labels, support), support) <= 0
    assert tighten_labels(support, labels) == [1]
    assert compute_cut_violations(encode_rows(labels, support), support) == [1]


def test_pool_returns_a_cut_that_was_binding():
    support = make_support(make_blossom_point(3))
    [cut] = encode_rows(
        make_labels(6, [0, 1, 2], [([0], [3]), ([1], [4]), ([2], [5])])[None], support
    )
    separator = Separator(6, np.ones(1, np.bool_))  # the stop flag disables the heuristics
    assert separator.find_violated(support, []) == []
    separator.add_to_pool([cut])
    assert separator.find_violated(support, []) == [cut]
