"""Convert a requested warm start, by index or by label, to a state of the problem."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import singledispatch
from typing import Any

import numpy as np

from hopsolve.common.errors import InputError, quote_value
from hopsolve.problems.base import Problem, Solution
from hopsolve.problems.binary import BinaryProblem
from hopsolve.problems.labels import Label, LabelIndex
from hopsolve.problems.qap import QAP
from hopsolve.problems.tsp import TSP

type WarmStart = list[int] | dict[Label, int]


def convert_warm_start(problem: Problem, warm_start: WarmStart) -> Solution:
    """Return the state to begin from. It may violate linear constraints or `max_length`."""
    try:
        return problem.canonicalize_solution(build_initial_state(problem, warm_start))
    except InputError as error:
        raise InputError(error.reason, "warm_start") from None


@singledispatch
def build_initial_state(problem: Problem, warm_start: WarmStart) -> Solution:
    raise NotImplementedError(f"no warm start is registered for {type(problem).__name__}")


@build_initial_state.register
def build_initial_tour(problem: TSP, warm_start: WarmStart) -> Solution:
    if isinstance(warm_start, dict):
        raise InputError("must be a list of city indices, like Result.solution, not a dict")
    if problem.max_length is None:
        return validate_feasible(problem, warm_start)
    # The network repairs a tour that is too long.
    return validate_feasible(replace(problem, max_length=None), warm_start)


@build_initial_state.register
def build_initial_assignment(problem: QAP, warm_start: WarmStart) -> Solution:
    return validate_feasible(problem, problem.to_indices(warm_start))


def validate_feasible(problem: Problem, solution: Any) -> Solution:
    if problem.compute_cost(solution) == math.inf:
        raise InputError(f"the solution violates {problem.conditions}")
    return np.array(solution, np.int64)


@build_initial_state.register
def build_initial_values(problem: BinaryProblem, warm_start: WarmStart) -> Solution:
    """Clamps override the requested values."""
    values = complete_values(problem, warm_start) if isinstance(warm_start, dict) else warm_start
    state = problem.to_state(values)
    return np.where(problem.clamps == 0, state, get_default_state(problem))


def get_default_state(problem: BinaryProblem) -> Solution:
    """Return the state with each free variable as near to 0 as it can be, and a spin at -1."""
    lower, upper, is_spin = problem.clamped_domains
    return np.where(is_spin, lower, np.clip(0, lower, upper))


def complete_values(problem: BinaryProblem, values: Mapping[Label, Any]) -> list[Any]:
    """Return a value per variable, from `values` of a model that may have changed since.

    Labels that the problem lacks are ignored, unless it lacks all of them.
    """
    if values and not any(label in values for label in problem.labels):
        first = next(iter(values))
        raise InputError(
            f"the problem has none of these variables, such as {quote_value(first)}"
            + LabelIndex(problem.labels).suggest_labels(first)
        )
    return list(map(values.get, problem.labels, get_default_state(problem).tolist(), strict=True))
