"""The scale that a search's improvements are measured against.

It is about the magnitude of an ordinary problem's optimal cost. Unlike that cost, it does not grow
with a constant in the objective, or with a few huge terms that every solution has.
"""

import math
from functools import singledispatch

import numpy as np

from hopsolve.core.status import MAX_SAMPLE_SIZE, get_cost_scales
from hopsolve.problems.base import Problem, Solution
from hopsolve.problems.binary import BinaryProblem
from hopsolve.problems.qap import QAP
from hopsolve.problems.tsp import TSP

MEAN_LENGTH_PER_DEVIATION = 3  # in a short tour of uniform points


@singledispatch
def estimate_cost_range(problem: Problem, solution: Solution) -> float:
    """Return how much the choice of solution contributes to the cost of the good `solution`."""
    raise NotImplementedError(f"no cost range is registered for {type(problem).__name__}")


@estimate_cost_range.register
def estimate_tour_range(problem: TSP, solution: Solution) -> float:
    """Use the median absolute deviation of the tour's edges, without a grid's equal edges."""
    if problem.prizes is not None and problem.max_length is not None:
        prizes = problem.prizes[solution]
        return len(prizes) * float(np.median(prizes))
    stride = len(solution) // MAX_SAMPLE_SIZE + 1
    lengths = np.sort(problem.compute_distances(solution[:-1:stride], solution[1::stride]))
    if not len(lengths):
        return 0.0
    deviations = np.sort(np.abs(lengths - lengths[len(lengths) // 2]))
    deviations = deviations[deviations > 0]
    if not len(deviations):
        return 0.0
    median_deviation = float(deviations[(len(deviations) - 1) // 2])
    return MEAN_LENGTH_PER_DEVIATION * len(solution) * median_deviation


@estimate_cost_range.register
def estimate_binary_range(problem: BinaryProblem, solution: Solution) -> float:
    return estimate_quadratic_range(problem, problem.size + problem.form.couplings.nnz)


@estimate_cost_range.register
def estimate_assignment_range(problem: QAP, solution: Solution) -> float:
    return estimate_quadratic_range(problem, problem.size + int(np.count_nonzero(problem.flow)))


def estimate_quadratic_range(problem: Problem, term_count: int) -> float:
    """Each variable gains about the standard deviation of the sum of its terms."""
    return get_cost_scales(problem).spread * math.sqrt(problem.size * term_count) / 2
