"""fast-tsp: local search on a dense matrix of 16-bit costs, on all the threads allowed."""

import fast_tsp
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from hopsolve.baselines.costs import build_heuristic_costs
from hopsolve.baselines.protocol import BaselineOutput, Limits, solve_as_circuit
from hopsolve.problems.circuit import Circuit

MAX_COST = 2**16 - 1
BLOCK_ROWS = 32


def build_cost_matrix(circuit: Circuit) -> NDArray[np.uint16]:
    """Return 16-bit costs. Euclidean points have a fast path, as this counts towards the time."""
    points, metric = circuit.problem.points, circuit.problem.metric
    if points is None or not circuit.is_plain or metric not in ("EUC_2D", "CEIL_2D", "euclidean"):
        return build_heuristic_costs(circuit, MAX_COST)[0].astype(np.uint16)
    scale = (MAX_COST - 1) / (np.linalg.norm(np.ptp(points, axis=0)) or 1)
    points = points * (scale if metric == "euclidean" else min(scale, 1))
    costs = np.empty((len(points),) * 2, np.uint16)
    round_distances = np.ceil if metric == "CEIL_2D" else np.rint
    for first in range(0, len(points), BLOCK_ROWS):
        costs[first : first + BLOCK_ROWS] = round_distances(
            cdist(points[first : first + BLOCK_ROWS], points)
        )
    return costs


@solve_as_circuit
def solve(circuit: Circuit, limits: Limits) -> BaselineOutput:
    costs = build_cost_matrix(circuit)
    return BaselineOutput(list(fast_tsp.find_tour(costs, limits.remaining_seconds, limits.threads)))
