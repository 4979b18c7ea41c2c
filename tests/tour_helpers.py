"""Instances and contexts for tests of the tour solver's components."""

import math
from contextlib import contextmanager
from threading import Event

import numpy as np

import hopsolve as hs
from hopsolve.core.context import SolveContext
from hopsolve.core.options import Options, resolve_options
from hopsolve.tours.instance import get_tour_instance


@contextmanager
def open_instance(problem, **options):
    options = resolve_options(Options(**{"seed": 1, "threads": 1} | options), problem)
    with SolveContext(options, Event(), problem.size) as context:
        yield get_tour_instance(problem, context)


def to_edge_set(order):
    return set(map(frozenset, zip(order, np.roll(order, 1), strict=True)))


def make_matrix_tsp(matrix, **route):
    """Return the problem with every entry meant as written."""
    return hs.TSP.from_matrix(matrix, missing=math.inf, **route)


def make_random_matrix(size, seed, *, directed=False):
    matrix = np.random.default_rng(seed).integers(1, 1000, (size, size))
    return matrix if directed else np.triu(matrix) + np.triu(matrix, 1).T


def make_sparse_mask(size, density, seed, *, directed):
    """Return which arcs exist. They include a Hamiltonian cycle."""
    rng = np.random.default_rng(seed)
    is_present = rng.random((size, size)) < density
    cycle = rng.permutation(size)
    is_present[cycle, np.roll(cycle, 1)] = True
    return is_present if directed else is_present | is_present.T
