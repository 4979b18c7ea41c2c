"""Decide with CP-SAT whether a model's hard constraints can hold, and explain why not.

Effort is in CP-SAT's deterministic seconds, so that a seed reproduces a result.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hopsolve.core.context import SolveContext
from hopsolve.exact.conflicts import ConflictFilter
from hopsolve.exact.cp_sat import create_solver, solve_until_stopped
from hopsolve.exact.farkas import find_relaxed_conflict
from hopsolve.exact.formulations import build_formulation
from hopsolve.exact.quadratic_model import solve_formulation
from hopsolve.problems.base import Solution
from hopsolve.problems.model import QuadraticModel
from hopsolve.problems.program import Indices
from hopsolve.problems.submodels import extract_constraints

# Building a model cannot be interrupted, so its duration is estimated.
MAX_BUILD_SECONDS = 5.0  # which also bounds the memory of a check that was not requested
BUILD_SECONDS = 0.005
BUILD_SECONDS_PER_ROW = 2e-5
BUILD_SECONDS_PER_TERM = 2e-6
INITIAL_TEST_EFFORT = 0.1
SMALL_BUILD_SECONDS = 0.02  # a larger model's test gets proportionally more effort
TEST_EFFORT_GROWTH = 4
LEAST_VIOLATED_EFFORT = 0.3
MIN_RELAXED_ROWS = 30
RELAXATION_TIME_FRACTION = 0.8  # of the remaining time
MAX_RELAXATION_SECONDS = 5.0  # cancellation cannot interrupt it


class Outcome(NamedTuple):
    """`is_feasible` is None if undecided. `state` is set if it is True."""

    is_feasible: bool | None
    state: Solution | None = None


class FeasibilitySolver:
    """Solves subsets of the hard constraints, without the objective.

    Attributes:
        state: The hint, which also has the values of the variables that a subset omits.
        used_effort: Of all solves so far, with the estimated time of building their models.
    """

    def __init__(self, model: QuadraticModel, state: Solution, context: SolveContext) -> None:
        self.model = model
        self.state = state
        self.context = context
        self.hard_rows = np.flatnonzero(~model.rows.is_soft)
        self.term_counts = np.diff(model.rows.monomial_matrix.indptr)
        self.used_effort = 0.0

    @cached_property
    def relaxed_conflict(self) -> Indices:
        """Rows that conflict in the linear relaxation, or no rows."""
        rows = self.hard_rows
        seconds = min(
            RELAXATION_TIME_FRACTION * self.context.remaining_seconds, MAX_RELAXATION_SECONDS
        )
        if len(rows) < MIN_RELAXED_ROWS or self.estimate_build_seconds(rows) > seconds:
            return rows[:0]
        return find_relaxed_conflict(self.model, rows, seconds)

    def check_all_rows(self, max_effort: float) -> Outcome:
        if len(self.relaxed_conflict):
            return Outcome(False)
        return self.solve_rows(self.hard_rows, max_effort)

    def estimate_build_seconds(self, rows: Indices) -> float:
        term_seconds = BUILD_SECONDS_PER_TERM * float(self.term_counts[rows].sum())
        return BUILD_SECONDS + BUILD_SECONDS_PER_ROW * len(rows) + term_seconds

    def solve_rows(self, rows: Indices, max_effort: float, *, is_elastic: bool = False) -> Outcome:
        """Find a state that satisfies `rows` or, if `is_elastic`, violates them least in total."""
        context = self.context
        build_seconds = self.estimate_build_seconds(rows)
        self.used_effort += build_seconds
        if build_seconds > min(context.remaining_seconds, MAX_BUILD_SECONDS):
            return Outcome(None)
        submodel, variables = extract_constraints(self.model, rows, penalty=int(is_elastic))
        formulation = build_formulation(submodel)
        formulation.set_hint(self.state[variables])
        solver = create_solver(1, context.seed)  # with more threads, timing would decide the state
        solver.parameters.linearization_level = 2
        solver.parameters.max_deterministic_time = max_effort

        def run_solver() -> object:
            status = solve_until_stopped(solver, formulation.model, None, context)
            self.used_effort += solver.response_proto.deterministic_time
            return status

        values, bound = solve_formulation(formulation, solver, run_solver)
        if values is None:
            return Outcome(False if bound == math.inf else None)
        state = self.state.astype(np.int64)
        state[variables] = values
        return Outcome(True, state)

    def find_least_violated_state(self) -> Solution | None:
        return self.solve_rows(self.hard_rows, LEAST_VIOLATED_EFFORT, is_elastic=True).state

    def shrink_conflict(self, conflict: ConflictFilter, max_effort: float) -> None:
        """Shrink until `conflict` is irreducible, the solve must end or `max_effort` is used."""
        end_effort = self.used_effort + max_effort
        test_effort = INITIAL_TEST_EFFORT
        # The rows that each known state violates. It proves any set without them feasible.
        violated_sets: list[Indices] = []

        def record_state(state: Solution) -> None:
            violated_sets.append(np.flatnonzero(self.model.rows.compute_hard_violations(state)))

        def test_feasibility(rows: Indices) -> bool | None:
            is_tested = np.zeros(len(self.term_counts), np.bool_)
            is_tested[rows] = True
            if any(not is_tested[violated].any() for violated in violated_sets):
                return True
            effort = test_effort * max(self.estimate_build_seconds(rows) / SMALL_BUILD_SECONDS, 1)
            outcome = self.solve_rows(rows, min(effort, end_effort - self.used_effort))
            if outcome.state is not None:
                record_state(outcome.state)
            return outcome.is_feasible

        record_state(self.state)
        if not conflict.is_irreducible and len(self.relaxed_conflict):
            conflict.rows = self.relaxed_conflict
            conflict.block_size = 1
        while not conflict.is_irreducible:
            is_last_size = conflict.block_size == 1
            for _ in conflict.run_pass(test_feasibility):
                if self.context.poll_stop_reason() or self.used_effort >= end_effort:
                    return
            if is_last_size:
                test_effort *= TEST_EFFORT_GROWTH
