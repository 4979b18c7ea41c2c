"""Describe the last frame of a recording, which usually differs from the Result's solution."""

import math
from typing import cast

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import depth_first_order

from hopsolve.core.frames import Recording
from hopsolve.problems.tsp import TSP
from hopsolve.reporting import format_objective

ACTIVE_OUTPUT = 0.5  # a neuron above this output is active


def describe_final_state(recording: Recording) -> str:
    """Return a phrase such as "ends in a tour of length 42"."""
    if recording.grids:
        active = recording.grids[-1] > ACTIVE_OUTPUT
        if (active.sum(axis=0) != 1).any() or (active.sum(axis=1) != 1).any():
            return "ends in an invalid state, not a permutation"
        if not recording.legs:
            return "ends in an assignment"
        order = active.nonzero()[1]
        edges = np.column_stack((order, np.roll(order, -1)))
        edges = edges[(edges < recording.problem.size).all(axis=1)]  # an open tour has a dummy city
    else:
        endpoints, outputs = recording.legs[-1]
        edges = endpoints[outputs > ACTIVE_OUTPUT]
    problem = cast(TSP, recording.problem)
    if problem.has_prizes and not len(edges):
        return "ends with no active edge"
    cost = compute_tour_cost(problem, edges)
    if cost == math.inf:
        return "ends in a state that is not a feasible tour"
    if problem.directed:
        return "ends in a tour"  # its length depends on the direction, which is not recorded
    return f"ends in a tour of {format_objective(problem, problem.sign * cost)}"


def compute_tour_cost(problem: TSP, edges: NDArray[np.int64]) -> float:
    """Return the cost of the tour with exactly these undirected `edges`, or inf if none has."""
    degrees = np.bincount(edges.ravel(), minlength=problem.size)
    cities = np.flatnonzero(degrees) if problem.has_prizes else np.arange(problem.size)
    if len(edges) != len(cities) - problem.open or degrees.max() > 2:
        return math.inf
    graph = coo_array((np.ones(len(edges)), tuple(edges.T)), (problem.size, problem.size))
    first_city = int(cities[degrees[cities].argmin()])
    order = depth_first_order(graph.tocsr(), first_city, directed=False, return_predecessors=False)
    if len(order) < len(cities):
        return math.inf
    return min(problem.compute_cost(order), problem.compute_cost(order[::-1]))
