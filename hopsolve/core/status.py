"""Decide the status, bound and gap that a result reports, for networks and baselines alike."""

import math
from functools import singledispatch
from typing import Any, Literal, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from hopsolve.problems.base import Problem
from hopsolve.problems.binary import BinaryProblem
from hopsolve.problems.qap import QAP
from hopsolve.problems.tsp import TSP

Status = Literal["optimal", "feasible", "infeasible", "no_solution"]

RELATIVE_TOLERANCE = 1e-8
ROUNDING_ULPS = 2
MAX_SAMPLE_SIZE = 4096
MAX_SAMPLED_CITIES = 64


class Assessment(NamedTuple):
    """The claims of a result. `objective` and `bound` are in the problem's own sense."""

    status: Status
    objective: float | None
    bound: float | None
    gap: float | None


def assess_solution(
    problem: Problem, solution: object | None, cost: float, cost_bound: float
) -> Assessment:
    """Decide what a solution and a lower bound prove.

    Args:
        problem: The problem that was solved.
        solution: The best solution, or None.
        cost: `problem.compute_cost(solution)`, or inf without a solution.
        cost_bound: A lower bound on the cost: -inf if unknown, inf if proven infeasible.

    Returns:
        The claims. The bound of an optimal solution is its objective. A bound that the solution
        contradicts is invalid, so it is dropped and proves nothing.
    """
    if problem.is_integral and math.isfinite(cost_bound):
        cost_bound = math.ceil(cost_bound)
    bound = problem.sign * cost_bound if math.isfinite(cost_bound) else None
    if solution is None or cost == math.inf:
        status: Status = "infeasible" if cost_bound == math.inf else "no_solution"
        return Assessment(status, objective=None, bound=bound, gap=None)
    objective = problem.sign * cost
    if is_within_tolerance(problem, cost, cost_bound):
        return Assessment("optimal", objective, bound=objective, gap=0.0)
    if cost_bound > cost:
        bound = None
    return Assessment("feasible", objective, bound, compute_relative_gap(objective, bound))


def compute_relative_gap(objective: float | None, bound: float | None) -> float | None:
    """Return |objective − bound| / |objective|, or None where that is undefined."""
    if objective is None or bound is None:
        return None
    if objective == bound:
        return 0.0
    return abs(objective - bound) / abs(objective) if objective else None


def compute_reference_gap(
    objective: float | None, reference: float | None, sign: int
) -> float | None:
    """Return how much worse `objective` is than `reference`, as a fraction of |reference|.

    The gap is negative if `objective` is better, and None where it is undefined. `sign` is
    `Problem.sign`.
    """
    if objective is None or reference is None:
        return None
    if objective == reference:
        return 0.0
    return sign * (objective - reference) / abs(reference) if reference else None


def is_within_tolerance(problem: Problem, cost: float, cost_bound: float) -> bool:
    """Return whether a cost meets a bound: exactly for integers, else within the tolerance.

    The tolerance is relative to the cost, but only up to the spread of the coefficients, so that
    a constant shift or an unavoidable big-M term cannot hide a better solution.
    """
    difference = abs(cost - cost_bound)
    if problem.is_integral or not math.isfinite(difference):
        return difference == 0
    if 0 <= cost_bound - cost <= ROUNDING_ULPS * math.ulp(cost):
        return True
    if cost and difference > RELATIVE_TOLERANCE * max(abs(cost), abs(cost_bound)):
        return False
    smallest_term, spread = get_cost_scales(problem)
    scale = min(abs(cost) or smallest_term, problem.size * spread)
    return difference <= RELATIVE_TOLERANCE * scale


class Scales(NamedTuple):
    """Magnitudes of a set of coefficients; both are 0 if all coefficients are 0."""

    smallest: float  # nonzero magnitude
    spread: float  # the range that the coefficients would have without shifts and outliers


SCALES_BY_PROBLEM = WeakKeyDictionary[Problem, Scales]()


def get_cost_scales(problem: Problem) -> Scales:
    """Return `estimate_cost_scales(problem)`, computed once per problem."""
    if (scales := SCALES_BY_PROBLEM.get(problem)) is None:
        scales = SCALES_BY_PROBLEM[problem] = estimate_cost_scales(problem)
    return scales


@singledispatch
def estimate_cost_scales(problem: Problem) -> Scales:
    """Return the magnitudes of the terms that make up a cost."""
    raise NotImplementedError(f"no cost scales are registered for {type(problem).__name__}")


@estimate_cost_scales.register
def estimate_tour_scales(problem: TSP) -> Scales:
    prizes = [] if problem.prizes is None else [problem.prizes]
    if problem.max_length is not None:
        return estimate_scales(*prizes)
    cities = np.arange(0, problem.size, math.ceil(problem.size / MAX_SAMPLED_CITIES))
    return estimate_scales(problem.compute_distances(cities[:, None], cities), *prizes)


@estimate_cost_scales.register
def estimate_binary_scales(problem: BinaryProblem) -> Scales:
    rows = problem.rows
    penalties = (array[array > 0] for array in (rows.penalties, rows.square_penalties))
    return estimate_scales(problem.form.linear, problem.form.couplings.data, *penalties)


@estimate_cost_scales.register
def estimate_assignment_scales(problem: QAP) -> Scales:
    flow = estimate_scales(problem.flow)
    distance = estimate_scales(problem.distance)
    products = Scales(flow.smallest * distance.smallest, flow.spread * distance.spread)
    nonzero = [scales for scales in (products, estimate_scales(problem.linear)) if scales.smallest]
    return Scales(*map(min, zip(*nonzero, strict=True))) if nonzero else products


def estimate_scales(*arrays: NDArray[Any]) -> Scales:
    """Measure a sample of the arrays' entries.

    The spread extrapolates the lower quartile of the steps between sorted magnitudes. A shift or
    a cluster of big-M values adds only one large step, which the quartile ignores.
    """
    samples = [array.ravel()[:: array.size // MAX_SAMPLE_SIZE + 1] for array in arrays]
    magnitudes = np.abs(np.concatenate([[0.0], *samples]))
    magnitudes = np.unique(magnitudes[np.isfinite(magnitudes)])
    steps = np.diff(magnitudes)
    steps = np.sort(steps[steps > ROUNDING_ULPS * np.spacing(magnitudes[:-1])])
    if not len(steps):
        return Scales(0.0, 0.0)
    return Scales(magnitudes[1].item(), steps[len(steps) // 4].item() * len(steps))
