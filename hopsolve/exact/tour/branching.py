"""Choose the edge to branch on, by strong branching on the candidates that pseudocosts favour."""

from typing import NamedTuple

import numpy as np

from hopsolve.exact.tour.inequalities import Longs
from hopsolve.exact.tour.relaxation import Relaxation
from hopsolve.jit.types import Doubles

KNOWN_CANDIDATES = 4
NEW_CANDIDATES = 6
PROBE_ITERATIONS = 50
MIN_GAIN = 1e-3  # as a fraction of the best gain, so that a zero does not erase a product


class Branch(NamedTuple):
    edge: int
    first_value: bool  # of the child with the lower estimate


class BranchSelector:
    """Probes a few candidates per subproblem with a limited number of simplex iterations.

    Attributes:
        pseudocosts: The last measured gains per unit of change, down and up, by edge.
    """

    def __init__(self, relaxation: Relaxation) -> None:
        self.relaxation = relaxation
        self.pseudocosts: dict[int, Doubles] = {}

    def select_branch(self, fractional: Longs, values: Doubles, max_cost: int) -> Branch:
        """Choose among the `fractional` columns, given all column `values`."""
        relaxation = self.relaxation
        costs = relaxation.edges.costs[relaxation.columns]
        objective = float((costs * values).sum())
        edges = relaxation.columns[fractional].tolist()
        changes = np.column_stack((values[fractional], 1 - values[fractional]))
        is_known = np.array([edge in self.pseudocosts for edge in edges])
        prior = np.sqrt(costs[fractional] + 1.0)
        slopes = [
            self.pseudocosts.get(edge, (one, one)) for edge, one in zip(edges, prior, strict=True)
        ]
        ranking = np.argsort(-(changes * slopes).prod(axis=1), kind="stable")
        known = ranking[is_known[ranking]][:KNOWN_CANDIDATES]
        candidates = [*known, *ranking[~is_known[ranking]][:NEW_CANDIDATES]]
        gains = np.zeros((len(candidates), 2))
        for row, index in enumerate(candidates):
            if relaxation.stop_flag[0]:
                break
            estimates = relaxation.probe_column(fractional[index], PROBE_ITERATIONS)
            gains[row] = (np.minimum(estimates, float(max_cost)) - objective).clip(0)
            self.pseudocosts[edges[index]] = gains[row] / changes[index]
        best = np.maximum(gains, MIN_GAIN * gains.max()).prod(axis=1).argmax()
        return Branch(edges[candidates[best]], bool(gains[best, 1] <= gains[best, 0]))
