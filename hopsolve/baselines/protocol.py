"""The interface of a baseline: a function `(problem, limits) -> BaselineOutput`, run in a worker.

The worker reports progress on its standard output. After `announce_offset`, each line that contains
"Cost = N" is a tour of length N plus that offset. LKH prints such lines by itself.
"""

import math
import time
from collections.abc import Callable
from functools import wraps
from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hopsolve.problems.base import Problem
from hopsolve.problems.circuit import Circuit
from hopsolve.problems.tsp import TSP

MIN_SECONDS = 0.001
MAX_ENUMERATED_NODES = 3  # some solvers cannot model a circuit this small


class Limits(NamedTuple):
    deadline: float  # on time.perf_counter
    threads: int
    seed: int

    @property
    def remaining_seconds(self) -> float:
        return max(self.deadline - time.perf_counter(), MIN_SECONDS)

    @property
    def is_expired(self) -> bool:
        return self.remaining_seconds <= MIN_SECONDS


class BaselineOutput(NamedTuple):
    solution: list[int] | None
    bound: float | None = None  # on the cost; inf if the problem is proven infeasible


class BaselineIncumbent:
    """Keeps the best solution that a baseline finds, and announces each improvement."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.cost = math.inf
        self.solution: list[int] | None = None

    def update_incumbent(self, solution: ArrayLike) -> None:
        if (cost := self.problem.compute_cost(solution)) < self.cost:
            self.cost = cost
            self.solution = np.asarray(solution).tolist()
            print(f"hopsolve found {cost}", flush=True)

    def build_output(self, bound: float = -math.inf) -> BaselineOutput:
        return BaselineOutput(self.solution, None if bound == -math.inf else bound)


def solve_as_circuit(
    solve_circuit: Callable[[Circuit, Limits], BaselineOutput],
) -> Callable[[TSP, Limits], BaselineOutput]:
    """Turn a solver of closed circuits into a baseline for any route."""

    @wraps(solve_circuit)
    def solve(problem: TSP, limits: Limits) -> BaselineOutput:
        circuit = Circuit(problem)
        if circuit.size <= MAX_ENUMERATED_NODES:
            tours = map(circuit.to_solution, permutations(range(circuit.size)))
            best = min(tours, key=problem.objective)
            return BaselineOutput(best.tolist(), problem.objective(best))
        order, bound = solve_circuit(circuit, limits)
        return BaselineOutput(circuit.to_solution(order).tolist() if order else None, bound)

    return solve


def announce_offset(offset: int | None) -> None:
    if offset is not None:
        print(f"hopsolve offset {offset}", flush=True)


def announce_cost(cost: int) -> None:
    print(f"Cost = {cost}", flush=True)
