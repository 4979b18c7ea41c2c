import numpy as np
import pytest

from hopsolve.exact.tour.graph import build_graph
from hopsolve.exact.tour.inequalities import build_table, compute_coefficients, encode_inequality
from hopsolve.exact.tour.rows import sparsify_rows
from proof_helpers import (
    compute_expected_coefficient,
    draw_inequality,
    enumerate_tours,
    list_all_pairs,
    make_labels,
)

SIZE = 8
PAIRS = list_all_pairs(SIZE)
GRAPH = build_graph(PAIRS, SIZE)


@pytest.fixture(scope="module")
def definitions():
    rng = np.random.default_rng(0)
    return [draw_inequality(rng, SIZE) for _ in range(200)]


@pytest.fixture(scope="module")
def table(definitions):
    return build_table([encode_inequality(make_labels(SIZE, *one)) for one in definitions], SIZE)


def test_coefficients_match_the_definition(definitions, table):
    expected = [
        [compute_expected_coefficient(*one, a, b) for a, b in PAIRS.tolist()] for one in definitions
    ]
    assert compute_coefficients(table, GRAPH).tolist() == expected


def test_every_tour_satisfies_every_inequality(table):
    slacks = enumerate_tours(SIZE) @ compute_coefficients(table, GRAPH).T - table.rhs
    assert slacks.min() == 0


def test_sparsified_rows_have_the_same_slack_on_every_tour(table):
    dense = compute_coefficients(table, GRAPH)
    rows, multipliers = sparsify_rows(table, GRAPH)
    tours = enumerate_tours(SIZE)
    assert (rows @ tours.T + 2 * multipliers.sum(axis=1)[:, None] == dense @ tours.T).all()
    assert rows.nnz < np.count_nonzero(dense)


@pytest.mark.parametrize(
    ("handle", "dominoes"),
    [
        ([], []),
        (range(6), []),
        ([0, 1], [([0], [2]), ([1], [3])]),
        ([0], [([0], [])]),
        ([0], [([0, 1], [1, 2])]),
        ([0], [([0, 1, 2], [3, 4, 5])]),
    ],
    ids=["empty set", "all nodes", "even count", "empty side", "overlap", "no node left out"],
)
def test_invalid_labels_are_rejected(handle, dominoes):
    assert encode_inequality(make_labels(6, handle, dominoes)) is None
