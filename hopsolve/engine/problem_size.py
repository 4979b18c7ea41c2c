"""How small a problem is, for the minimum work of its search."""

from functools import singledispatch

import numpy as np

from hopsolve.problems.base import Problem
from hopsolve.problems.binary import BinaryProblem
from hopsolve.problems.qap import QAP
from hopsolve.problems.tsp import TSP

FULL_WORK_BITS = 100
FULL_WORK_CONSTRAINED_BITS = 30  # penalty weights take several rounds to adapt
FULL_WORK_FACILITIES = 20


@singledispatch
def measure_size_ratio(problem: Problem) -> float:
    """Return the problem's size over the size from which a search needs its full minimum work."""
    raise NotImplementedError(f"no size ratio is registered for {type(problem).__name__}")


@measure_size_ratio.register
def measure_tour_ratio(problem: TSP) -> float:
    return 1.0  # a small tour reaches the general search only if it is hard


@measure_size_ratio.register
def measure_binary_ratio(problem: BinaryProblem) -> float:
    full_work_bits = FULL_WORK_CONSTRAINED_BITS if problem.constraint_names else FULL_WORK_BITS
    if problem.is_plain_binary or problem.size >= full_work_bits:
        return problem.size / full_work_bits
    domains = problem.domains
    return float(np.log2(domains.upper - domains.lower + 1).sum()) / full_work_bits


@measure_size_ratio.register
def measure_assignment_ratio(problem: QAP) -> float:
    return len(problem.distance) / FULL_WORK_FACILITIES
