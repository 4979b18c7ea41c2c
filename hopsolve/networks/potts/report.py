"""The best state of a Potts search, as a Result describes it."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from hopsolve.common.errors import quote_value
from hopsolve.problems.base import Solution
from hopsolve.problems.binary import BinaryProblem
from hopsolve.problems.constraints import OBJECTIVE
from hopsolve.problems.program import IntegerProgram, Values
from hopsolve.problems.violations import rank_violations
from hopsolve.problems.weights import derive_constraint_weights

MAX_NAMED_CONSTRAINTS = 3


class BestState:
    """The cheapest feasible state or, without one, the state that violates the fewest constraints.

    The network's own weights change with every sweep, so energies are reported with the fixed
    weights that the exported QUBO has.
    """

    def __init__(self, problem: BinaryProblem, requested_weights: Mapping[str, float]) -> None:
        self.problem = problem
        self.requested_weights = requested_weights
        self.state: Solution | None = None
        self.cost = math.inf
        self.violations = np.zeros(len(problem.constraint_names))

    @property
    def is_feasible(self) -> bool:
        return self.cost < math.inf

    @cached_property
    def weights(self) -> Values:
        return derive_constraint_weights(self.problem, self.requested_weights)

    @cached_property
    def weights_by_name(self) -> dict[str, float]:
        return self.map_by_name(self.weights)

    def fix_weights(self, program: IntegerProgram) -> IntegerProgram:
        """Return the problem's program with the requested weights as fixed penalties."""
        if not self.requested_weights:
            return program
        rows = program.rows
        is_fixed = np.isin(self.problem.constraint_names, [*self.requested_weights]) & rows.is_hard
        penalties = np.where(is_fixed, self.weights, rows.square_penalties)
        return replace(
            program, rows=replace(rows, has_fixed_weight=is_fixed, square_penalties=penalties)
        )

    def update_state(self, state: Solution) -> bool:
        """Keep `state` if it is better, and return whether it was."""
        cost = self.problem.compute_cost(state)
        if cost >= self.cost and self.is_feasible:
            return False
        violations = self.problem.rows.compute_hard_violations(state)
        is_less_violated = rank_violations(violations) < rank_violations(self.violations)
        if cost == math.inf and self.state is not None and not is_less_violated:
            return False
        self.state = state
        self.cost = cost
        self.violations = violations
        return True

    def map_by_name(self, values: Values) -> dict[str, float]:
        return dict(zip(self.problem.constraint_names, values.tolist(), strict=True))

    def get_energy_terms(self) -> dict[str, float]:
        if self.state is None:
            return {}
        problem = self.problem
        cost = self.cost if self.is_feasible else problem.sign * problem.evaluate_state(self.state)
        return {OBJECTIVE: float(cost)} | self.map_by_name(self.weights * self.violations**2)

    def describe_violations(self) -> str:
        """Return which constraints the best state violates, if it is infeasible."""
        violated = np.flatnonzero(self.violations)
        if self.is_feasible or not len(violated):
            return ""
        names = [self.problem.constraint_names[row] for row in violated[:MAX_NAMED_CONSTRAINTS]]
        listing = ", ".join(map(quote_value, names))
        if len(violated) > len(names):
            listing += f" and {len(violated) - len(names):,} more"
        message = f"The network found no feasible state. Its best one violates {listing}."
        if fixed := [name for name in names if name in self.requested_weights]:
            message += f" The weight of {quote_value(fixed[0])} is fixed; leave it out to adapt it."
        return message
