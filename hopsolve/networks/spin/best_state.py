"""The best state of a spin network and its violation counts, as the Result reports them."""

import math
from collections.abc import Mapping

import numpy as np

from hopsolve.common.errors import quote_value
from hopsolve.jit.types import Doubles
from hopsolve.networks.spin.penalties import NoPenalties
from hopsolve.problems.base import Solution
from hopsolve.problems.binary import BinaryProblem
from hopsolve.problems.constraints import OBJECTIVE
from hopsolve.problems.violations import rank_violations
from hopsolve.problems.weights import derive_constraint_weights

MIN_VALID_FRACTION = 0.5  # of the restarts; below this, the Result gives advice
MAX_NAMED_CONSTRAINTS = 3


class BestState:
    """The feasible state of lowest energy, or without one the least violated state.

    Attributes:
        steps: The length of the anneal that ended in it.
        violations: Its violation of each constraint.
        violation_counts: For each constraint, the restarts that violated it.
    """

    def __init__(self, problem: BinaryProblem, penalties: NoPenalties, steps: int) -> None:
        self.problem = problem
        self.penalties = penalties
        self.steps = steps
        self.solution: Solution | None = None
        self.is_feasible = False
        self.energy = math.inf
        self.violations = np.zeros(len(penalties.names))
        self.violation_counts = np.zeros(len(penalties.names))

    def is_improved_by(self, violations: Doubles, energy: float) -> bool:
        if self.solution is None:
            return True
        best_rank = rank_violations(self.violations)
        return (*rank_violations(violations), energy) < (*best_rank, self.energy)

    def set_state(self, solution: Solution, energy: float, violations: Doubles, steps: int) -> None:
        self.solution = solution
        self.is_feasible = not violations.any()
        self.energy = energy
        self.violations = violations
        self.steps = steps

    def count_violations(self, violations: Doubles) -> None:
        self.violation_counts += (violations > 0).sum(axis=0)

    def map_by_name(self, values: Doubles) -> dict[str, float]:
        return dict(zip(self.penalties.names, values.tolist(), strict=True))

    def get_energy_terms(self, cost: float | None) -> dict[str, float]:
        """`cost` is that of the best state, if it is feasible and has been computed."""
        if self.solution is None:
            return {}
        if not self.is_feasible:
            cost = self.problem.sign * self.problem.form.evaluate_state(self.solution)
        elif cost is None:
            cost = self.problem.compute_cost(self.solution)
        penalty_terms = self.penalties.weights * self.violations**2
        return {OBJECTIVE: float(cost)} | self.map_by_name(penalty_terms)

    def get_advice(
        self, restarts: int, valid_restarts: int, user_weights: Mapping[str, float], *, prove: bool
    ) -> str:
        """Name the constraints that restarts violated most often, if few restarts were valid."""
        if valid_restarts >= MIN_VALID_FRACTION * restarts:
            return ""
        counts = self.violation_counts
        derived_weights = derive_constraint_weights(self.problem, {}) if user_weights else None
        causes = []
        for index in np.argsort(-counts, kind="stable")[:MAX_NAMED_CONSTRAINTS]:
            if not counts[index]:
                break
            name = self.penalties.names[index]
            cause = f"in {counts[index]:.0f}, {quote_value(name)} was violated"
            weight = user_weights.get(name, math.inf)
            if derived_weights is not None and weight < derived_weights[index]:
                cause += (
                    f": raise its weight from {weight:g} to the derived {derived_weights[index]:g}"
                )
            causes.append(cause)
        advice = f"{valid_restarts} of {restarts} restarts were valid: {'; '.join(causes)}."
        if not (valid_restarts or self.is_feasible or prove):
            advice += " A solution may still exist; `prove` searches for one exactly."
        return advice
