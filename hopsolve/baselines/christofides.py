"""networkx's Christofides: within 1.5 times the optimum, where distances are metric."""

import networkx

from hopsolve.baselines.costs import build_heuristic_costs
from hopsolve.baselines.protocol import BaselineOutput, Limits, solve_as_circuit
from hopsolve.problems.circuit import Circuit


@solve_as_circuit
def solve(circuit: Circuit, limits: Limits) -> BaselineOutput:
    costs = build_heuristic_costs(circuit)[0] + 1  # networkx takes a 0 for a missing edge
    return BaselineOutput(
        networkx.approximation.christofides(networkx.from_numpy_array(costs))[:-1]
    )
