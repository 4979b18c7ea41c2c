"""The Result of a solve that was cancelled before its network was built."""

import math
from collections.abc import Iterator
from functools import singledispatch

import numpy as np

from hopsolve.core.context import SolveContext
from hopsolve.core.result import Result
from hopsolve.core.search import FoundSolutions, Search
from hopsolve.core.warm_start import get_default_state
from hopsolve.engine.incumbent import IncumbentTracker
from hopsolve.problems.base import Problem, Solution
from hopsolve.problems.binary import BinaryProblem
from hopsolve.problems.circuit import Circuit
from hopsolve.problems.qap import QAP
from hopsolve.problems.tsp import TSP
lazy from hopsolve.tours.instance import enforce_fixed_edges


@singledispatch
def create_trivial_solution(problem: Problem) -> Solution:
    """Return a solution that takes no search. It may be infeasible."""
    raise NotImplementedError(f"no trivial solution is registered for {type(problem).__name__}")


@create_trivial_solution.register
def create_input_order_tour(problem: TSP) -> Solution:
    circuit = Circuit(problem)
    nodes = np.arange(circuit.node_count, dtype=np.int32)
    if not problem.has_endpoint_nodes or problem.open:  # strokes are paired in this order
        nodes = enforce_fixed_edges(nodes, circuit.fixed_nodes, circuit.directed)
    return circuit.nodes_to_solution(nodes)


@create_trivial_solution.register
def create_identity_permutation(problem: QAP) -> Solution:
    return np.arange(problem.size)


@create_trivial_solution.register
def create_default_state(problem: BinaryProblem) -> Solution:
    return problem.canonicalize_solution(get_default_state(problem))


class UnstartedSearch(Search):
    work = 0
    min_work = math.inf
    uses_warm_start = False

    def __init__(self, problem: Problem, context: SolveContext) -> None:
        self.problem = problem
        self.context = context
        self.settings = context.options.network

    def run_chunks(self) -> Iterator[FoundSolutions]:
        return iter(())

    def get_fallback_solution(self) -> Solution:
        return create_trivial_solution(self.problem)

    def get_energy_terms(self, cost: float | None) -> dict[str, float]:
        return {}

    def get_message(self) -> str:
        return "The solve was cancelled before the first anneal."


def build_unstarted_result(
    problem: Problem, context: SolveContext, warm_start: Solution | None
) -> Result:
    tracker = IncumbentTracker(problem, context, UnstartedSearch(problem, context), None)
    if warm_start is not None:
        tracker.update_incumbent(warm_start, "warm_start")
    return tracker.build_final_result("cancelled")
