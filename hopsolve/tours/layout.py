"""Order a problem's nodes in space, and list the pairs of near ones, without an n × n table."""

import numpy as np
lazy from scipy.spatial import KDTree

from hopsolve.core.context import SolveContext
from hopsolve.jit.types import Doubles, Ints
from hopsolve.problems.metrics import is_vector_formula
from hopsolve.problems.tsp import TSP
from hopsolve.tours.construction import sort_along_hilbert_curve
lazy from hopsolve.tours.neighbours import list_neighbour_pairs, sort_along_tree
lazy from hopsolve.tours.triangulation import list_delaunay_pairs

STROKE_NEIGHBOUR_COUNT = 5
QUERY_BATCH_POINTS = 20_000


def sort_nodes(problem: TSP, points: Doubles, context: SolveContext) -> Ints:
    """Return a spatial order of the nodes, in which a stroke's two endpoints stay a pair."""
    formula = problem.geometry[0]
    if is_vector_formula(formula):
        return sort_along_tree(formula, points, context)
    if not problem.has_endpoint_nodes:
        return sort_along_hilbert_curve(points)
    strokes = sort_along_hilbert_curve((points[::2] + points[1::2]) / 2)
    return np.column_stack((2 * strokes, 2 * strokes + 1)).ravel()


def list_near_pairs(problem: TSP, points: Doubles, context: SolveContext) -> Ints:
    """Return candidate pairs of nodes. They are incomplete if the solve is stopped."""
    formula = problem.geometry[0]
    if is_vector_formula(formula):
        return list_neighbour_pairs(formula, points, context)
    pairs = list_delaunay_pairs(points, context)
    if not problem.has_endpoint_nodes:
        return pairs
    if problem.directed:
        pairs = pairs[(pairs[:, 0] ^ pairs[:, 1]) & 1 == 1]
        pairs = np.concatenate((pairs, *list_start_end_pairs(points, context)))
    return pairs[pairs[:, 0] ^ pairs[:, 1] != 1]


def list_start_end_pairs(points: Doubles, context: SolveContext) -> list[Ints]:
    """Pair each start with its nearest ends, and each end with its nearest starts."""
    trees = context.map_tasks(KDTree, [points[::2], points[1::2]])

    def query_batch(first_node: int) -> Ints:
        if context.stop_flag[0]:
            return np.empty((0, 2), np.int32)
        nodes = np.arange(first_node, min(first_node + QUERY_BATCH_POINTS, len(points)), 2)
        parity = 1 - first_node % 2
        others = 2 * trees[parity].query(points[nodes], STROKE_NEIGHBOUR_COUNT)[1] + parity
        pairs = np.column_stack((nodes.repeat(STROKE_NEIGHBOUR_COUNT), others.ravel()))
        return pairs.astype(np.int32)

    starts = range(0, len(points), QUERY_BATCH_POINTS)
    return context.map_tasks(query_batch, [start + parity for start in starts for parity in (0, 1)])
