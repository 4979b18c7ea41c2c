"""Oracles for tests of the tours' branch and cut, written from the definitions."""

from functools import cache
from itertools import combinations, permutations

import numpy as np

from hopsolve.exact.tour.inequalities import HANDLE, MAX_DOMINOES

NOT_STOPPED = np.zeros(1, np.bool_)


def list_all_pairs(size):
    return np.array(list(combinations(range(size), 2)), np.int32)


@cache
def enumerate_tours(size):
    """Return the (tours, pairs) 0/1 matrix of all tours, over `list_all_pairs`."""
    orders = np.array([(0, *rest) for rest in permutations(range(1, size)) if rest[0] < rest[-1]])
    used = np.zeros((len(orders), size, size), np.int64)
    used[np.arange(len(orders))[:, None], orders, np.roll(orders, 1, axis=1)] = 1
    a, b = list_all_pairs(size).T
    return used[:, a, b] + used[:, b, a]


def make_labels(size, handle, dominoes):
    labels = np.zeros(size, np.int64)
    labels[list(handle)] = HANDLE
    for index, (first, second) in enumerate(dominoes):
        labels[list(first)] |= 1 << index
        labels[list(second)] |= 1 << MAX_DOMINOES + index
    return labels


def draw_inequality(rng, size):
    """Return a random handle and 0, 1, 3 or 5 dominoes, which may overlap."""
    handle = set(rng.permutation(size)[: rng.integers(1, size)].tolist())
    dominoes = []
    for _ in range(rng.choice([0, 1, 3, 5])):
        nodes = rng.permutation(size).tolist()
        middle, end = np.sort(rng.choice(np.arange(1, size), 2, replace=False))
        dominoes.append((set(nodes[:middle]), set(nodes[middle:end])))
    return handle, dominoes


def compute_expected_coefficient(handle, dominoes, a, b):
    boundary_count = sum((a in one | two) != (b in one | two) for one, two in dominoes)
    between_count = sum(bool({a, b} & one and {a, b} & two) for one, two in dominoes)
    is_odd = (between_count + ((a in handle) != (b in handle))) % 2
    return boundary_count + between_count + is_odd
