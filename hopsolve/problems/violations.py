"""Measure and order the states that violate constraints."""

import math
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from hopsolve.problems.base import Problem
from hopsolve.problems.binary import BinaryProblem
from hopsolve.problems.model import QuadraticModel


def rank_violations(violations: ArrayLike) -> tuple[Any, Any]:
    """Return the sort key of a state: how many constraints it violates, and by how much in total.

    The last axis of `violations` holds one value per constraint.
    """
    values = np.asarray(violations, float)
    return np.count_nonzero(values, axis=-1), values.sum(axis=-1)


def rank_state(problem: Problem, state: ArrayLike | None) -> tuple[float, float]:
    """Return `rank_violations` of the hard constraints. None sorts after every state."""
    if state is None:
        return math.inf, math.inf
    rows = cast(BinaryProblem, problem).rows
    return rank_violations(rows.compute_hard_violations(np.asarray(state)))


def measure_violations(problem: Problem, state: ArrayLike | None) -> dict[str, float]:
    """Return the violation of each constraint, hard or soft; or nothing without a state."""
    if state is None or not problem.constraint_names:
        return {}
    return cast(QuadraticModel, problem).violations(state)
