"""Candidate arcs of a directed tour, from its assignment relaxation.

In an asymmetric matrix many cities share the same few nearest neighbours, so reduced costs rank
arcs better than distances do.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from hopsolve.jit.types import Ints
from hopsolve.tours.distances import Distances

ARCS_PER_CITY = 3  # incoming, and as many outgoing
MAX_DUAL_PASSES = 20
TIE_BREAK_NOISE = 1e-9  # relative to the median reduced cost


def list_assignment_pairs(distances: Distances) -> Ints:
    """Return the optimal assignment's arcs and the next best by reduced cost, as node pairs."""
    costs = distances.table.copy()
    np.fill_diagonal(costs, distances.forbidden_length)
    cities, successors = linear_sum_assignment(costs)
    costs -= costs[cities, successors, None]
    duals = np.zeros(len(costs))
    for _ in range(MAX_DUAL_PASSES):  # Bellman-Ford, towards the assignment's dual variables
        previous_duals = duals
        duals = (costs + duals[successors, None]).min(axis=0)
        if (duals == previous_duals).all():
            break
    costs += duals[successors, None] - duals
    # In a sparse matrix the median is a big-M entry, and noise of that scale would reorder arcs.
    second_lowest_cost = np.median(np.partition(costs[:64], 1)[:, 1])
    noise_scale = min(np.median(costs[0]) or 1, 1e6 * max(second_lowest_cost, 0) or 1e6)
    noise = np.random.default_rng(0).random(costs.shape, np.float32)
    costs += noise * TIE_BREAK_NOISE * noise_scale
    arc_lists = [np.column_stack((cities, successors))]
    for _ in range(ARCS_PER_CITY):
        arc_lists.append(np.column_stack((cities, costs.argmin(axis=1))))
        arc_lists.append(np.column_stack((costs.argmin(axis=0), cities)))
        costs[*np.concatenate(arc_lists[-2:]).T] = np.inf
    arcs = np.concatenate(arc_lists)
    is_allowed = distances.table[*arcs.T] < distances.forbidden_length
    return (2 * arcs[is_allowed & (arcs[:, 0] != arcs[:, 1])] + (1, 0)).astype(np.int32)
