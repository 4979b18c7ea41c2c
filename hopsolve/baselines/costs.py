"""Integer cost matrices for the heuristic tour baselines."""

import numpy as np
from numpy.typing import NDArray

from hopsolve.exact.scaling import FLOAT_STEPS, CostScaling
from hopsolve.problems.circuit import Circuit


def build_heuristic_costs(
    circuit: Circuit, max_cost: int = FLOAT_STEPS
) -> tuple[NDArray[np.int64], int | None]:
    """Return costs up to `max_cost`, and the offset from a tour's cost to its length if exact.

    Fixed and forbidden edges become penalties: as constraints they would block a heuristic's first
    solution.
    """
    lengths, allowed = circuit.build_distance_table()
    is_unconstrained = not (circuit.has_forbidden_edges or len(circuit.fixed_edges))
    scaling = CostScaling(
        lengths,
        circuit.size,
        circuit.problem.is_integral,
        max_cost if is_unconstrained else max_cost // 16,
    )
    costs = scaling.costs
    if not is_unconstrained:
        penalty = 2 * int(costs.max()) + 1
        fixed = (
            circuit.fixed_edges
            if circuit.directed
            else np.concatenate((circuit.fixed_edges, circuit.fixed_edges[:, ::-1]))
        )
        costs[np.unique(fixed[:, 0]), :] += penalty
        costs[:, np.unique(fixed[:, 1])] += penalty
        costs[~allowed] = 7 * penalty
        costs[fixed[:, 0], fixed[:, 1]] = 0
    np.fill_diagonal(costs, 0)
    return costs, scaling.offset if is_unconstrained and scaling.is_exact else None


def successors_to_order(successors: dict[int, int]) -> list[int]:
    order = [0]
    while len(order) < len(successors):
        order.append(successors[order[-1]])
    return order
