"""Run a spin network on the binary encoding of a model that is not plain binary."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hopsolve.core.context import SolveContext
from hopsolve.core.network_settings import BoltzmannMachine, SpinNetwork
from hopsolve.core.search import FoundSolutions, Search, SearchStatistics
from hopsolve.networks.spin.search import SpinSearch
from hopsolve.networks.spin.solution_pool import SolutionPool
from hopsolve.problems.base import Solution
from hopsolve.problems.binary import BinaryProblem
from hopsolve.problems.binary_encoding import BinaryEncoding
from hopsolve.problems.constraints import OBJECTIVE


class DecodingPool(SolutionPool):
    """Stands in for the pool of a search on an encoding, and keeps its solutions in `decoded`.

    Attributes:
        needs_canonical_code: Whether other codes are rejected. That keeps draws at a temperature
            exact, although some solutions have more codes than others.
    """

    def __init__(
        self, pool: SolutionPool, encoding: BinaryEncoding, *, needs_canonical_code: bool
    ) -> None:
        super().__init__(pool.problem, pool.capacity, is_distinct=pool.is_distinct)
        self.encoding = encoding
        self.needs_canonical_code = needs_canonical_code
        self.decoded = SolutionPool(encoding.problem, pool.capacity, is_distinct=pool.is_distinct)

    def __len__(self) -> int:
        return len(self.decoded)

    @property
    def cost_cutoff(self) -> float:
        """No finite cutoff holds, as a code can cost more than its solution."""
        return math.inf if self.decoded.cost_cutoff > -math.inf else -math.inf

    def add_solution(self, solution: Solution, cost: float) -> None:
        if cost >= self.cost_cutoff:
            return
        decoded = self.encoding.decode_solution(solution)
        if self.needs_canonical_code and (self.encoding.encode_solution(decoded) != solution).any():
            return
        self.decoded.add_solution(decoded, self.encoding.problem.compute_cost(decoded))

    def get_solutions(self) -> list[Solution]:
        return [*map(self.encoding.encode_solution, self.decoded.get_solutions())]

    def explore_neighbours(self, context: SolveContext) -> Solution | None:
        neighbour = self.decoded.explore_neighbours(context)
        return None if neighbour is None else self.encoding.encode_solution(neighbour)


class EncodedSearch(Search):
    """Converts states to and from a search of `search_class` on the encoding.

    Attributes:
        state: The network's best solution or, without one, its least violated state.
        cost: The cost of `state`, or inf if it is infeasible.
    """

    def __init__(
        self,
        problem: BinaryProblem,
        settings: SpinNetwork | BoltzmannMachine,
        context: SolveContext,
        search_class: type[SpinSearch],
    ) -> None:
        self.problem = problem
        self.context = context
        has_temperature = getattr(settings, "temperature", None) is not None
        self.encoding = encoding = BinaryEncoding(problem, is_unique=has_temperature)
        settings = replace(settings, weights=encoding.encode_weights(settings.weights))
        self.inner = search_class(encoding.model, settings, context)
        self.pool = DecodingPool(self.inner.pool, encoding, needs_canonical_code=has_temperature)
        self.inner.pool = self.pool
        self.inner.target_cost = -math.inf  # the target is not in the sense of the encoding
        self.stall_work_scale = self.inner.stall_work_scale
        self.has_independent_restarts = self.inner.has_independent_restarts
        self.state: Solution | None = None
        self.cost = math.inf

    @property
    def settings(self) -> SpinNetwork | BoltzmannMachine:  # type: ignore[override]
        settings = self.inner.settings
        return replace(settings, weights=self.encoding.decode_weights(settings.weights))

    @property
    def work(self) -> float:
        return self.inner.work

    @property
    def min_work(self) -> float:
        return self.inner.min_work

    def set_warm_start(self, solution: Solution) -> None:
        self.inner.set_warm_start(self.encoding.encode_solution(solution))
        self.update_state(solution)

    def update_state(self, state: Solution) -> bool:
        """Keep `state` unless a solution is as good, and return whether it is a new solution."""
        cost = self.problem.compute_cost(state)
        if cost >= self.cost and self.cost < math.inf:
            return False
        self.state = state
        self.cost = cost
        return cost < math.inf

    def copy_restart_counts(self) -> None:
        self.restarts = self.inner.restarts
        self.valid_restarts = self.inner.valid_restarts

    def run_chunks(self) -> Iterator[FoundSolutions]:
        decode = self.encoding.decode_solution
        for codes in self.inner.run_chunks():
            self.copy_restart_counts()
            solutions = {found_by: decode(code) for found_by, code in codes.items()}
            # A code that violates only auxiliary constraints still stands for a solution.
            code = codes.get("network", self.inner.get_best_infeasible())
            if code is not None and self.update_state(state := decode(code)):
                solutions["network"] = state
                self.add_sample(state)
            yield solutions

    def count_remaining_restarts(self) -> int | None:
        return self.inner.count_remaining_restarts()

    def export_statistics(self) -> SearchStatistics:
        return self.inner.export_statistics()

    def merge_statistics(self, statistics: SearchStatistics) -> None:
        self.inner.merge_statistics(statistics)
        self.copy_restart_counts()

    def add_sample(self, solution: Solution) -> None:
        if self.pool.is_distinct:
            self.pool.decoded.add_solution(solution, self.problem.compute_cost(solution))

    def get_samples(self) -> list[Solution]:
        return self.pool.decoded.get_solutions() if self.context.options.samples else []

    def get_fallback_solution(self) -> Solution | None:
        if self.inner.round_count:
            return None
        solution = self.encoding.decode_solution(np.zeros(self.encoding.model.size))
        return solution if self.problem.compute_cost(solution) < math.inf else None

    def get_best_infeasible(self) -> Solution | None:
        return self.state if self.cost == math.inf else None

    def measure_violations(self) -> dict[str, float]:
        if self.state is None:
            return {}
        violations = self.problem.rows.compute_violations(self.state)
        return dict(zip(self.problem.constraint_names, violations.tolist(), strict=True))

    def get_energy_terms(self, cost: float | None) -> dict[str, float]:
        if self.state is None:
            return {}
        weights = self.settings.weights
        violations = self.measure_violations()
        objective = self.problem.sign * self.problem.evaluate_state(self.state)
        penalties = {name: weights[name] * violation**2 for name, violation in violations.items()}
        return {OBJECTIVE: float(objective)} | penalties

    def get_message(self) -> str:
        return self.inner.get_message()
