"""The Potts network's search: the optimizer on a presolved model, and its report."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from hopsolve.core.context import WORK_PER_SECOND, SolveContext
from hopsolve.core.network_settings import PottsNetwork
from hopsolve.core.search import FoundSolutions, ScoredSolution, Search, SearchStatistics
from hopsolve.jit.simd import LANES
from hopsolve.networks.potts.folded_groups import find_folded_groups, unfold_groups
from hopsolve.networks.potts.optimizer import PottsOptimizer, TaskOutput
from hopsolve.networks.potts.presolve import reduce_program
from hopsolve.networks.potts.report import BestState
from hopsolve.networks.spin.solution_pool import SolutionPool
from hopsolve.problems.base import Solution
from hopsolve.problems.binary import BinaryProblem
from hopsolve.problems.program import IntegerProgram, Values

MIN_TOTAL_SWEEPS = 3000
MIN_WORK_RANGE = (0.03 * WORK_PER_SECOND, 2 * WORK_PER_SECOND)
MIN_WORK_WITHOUT_SOLUTION = 1.5 * WORK_PER_SECOND
MAX_REPLICA_BYTES = 2**30  # of all threads together


class PottsSearch(Search):
    """A restart is one replica's anneal, of the whole model or of a part of it."""

    stall_work_scale = 5 * WORK_PER_SECOND

    def __init__(
        self, problem: BinaryProblem, settings: PottsNetwork, context: SolveContext
    ) -> None:
        self.problem = problem
        self.requested_settings = settings
        self.context = context
        self.best = BestState(problem, settings.weights)
        program = self.best.fix_weights(problem.to_program())
        self.reduction = reduce_program(program, program.lower, program.upper)
        if self.reduction is None:
            self.bound = math.inf
        else:
            self.assume_folded_groups(self.reduction.program)
        self.rounding_error = program.estimate_rounding_error()
        self.optimizer: PottsOptimizer | None = None
        self.initial_state: Solution | None = None
        self.pool = SolutionPool(problem, context.options.samples or 0, is_distinct=True)
        self.sweep_count = 0

    def assume_folded_groups(self, program: IntegerProgram) -> None:
        """Hold the one-hot penalties in the cost exactly. That may exclude the optimum."""
        assert self.reduction is not None
        if groups := find_folded_groups(program):
            self.reduction = self.reduction._replace(program=unfold_groups(program, groups))

    @property
    def settings(self) -> PottsNetwork:  # type: ignore[override]
        steps = self.requested_settings.steps or self.sweep_count or None
        return PottsNetwork(steps=steps, weights=self.best.weights_by_name)

    @property
    def work(self) -> float:
        return self.optimizer.work if self.optimizer else 0

    @property
    def min_work(self) -> float:
        sweep_work = self.optimizer.layout.sweep_work if self.optimizer else 0
        min_work = float(np.clip(MIN_TOTAL_SWEEPS * sweep_work, *MIN_WORK_RANGE))
        needs_solution = not (self.best.is_feasible or self.requested_settings.weights)
        return max(min_work, MIN_WORK_WITHOUT_SOLUTION) if needs_solution else min_work

    @cached_property
    def thread_count(self) -> int:
        assert self.reduction is not None
        program = self.reduction.program
        replica_bytes = 4 * LANES * (2 * program.size + 5 * len(program.rows))
        return max(min(self.context.threads, MAX_REPLICA_BYTES // replica_bytes), 1)

    def set_warm_start(self, solution: Solution) -> None:
        self.initial_state = solution
        self.best.update_state(solution)
        self.add_sample(solution)

    def run_chunks(self) -> Iterator[FoundSolutions]:
        if self.reduction is None:
            yield {}
        elif not self.reduction.program.size:
            solutions = self.merge_states([np.zeros(0)])
            self.bound = self.best.cost  # presolve left only this state
            self.restarts = self.context.options.restarts or 1
            self.valid_restarts = self.restarts if self.best.is_feasible else 0
            yield solutions
        else:
            yield from self.run_rounds()

    def run_rounds(self) -> Iterator[FoundSolutions]:
        assert self.reduction is not None
        context = self.context
        optimizer = PottsOptimizer(self.reduction.program, context, self.requested_settings.steps)
        self.optimizer = optimizer
        while not context.stop_flag[0] and (lane_counts := self.get_lane_counts()):
            if self.initial_state is not None:  # it can also arrive between two rounds
                values = self.problem.to_program_values(self.initial_state)
                optimizer.set_initial_state(self.reduction.project_solution(values))
                self.initial_state = None
            outputs = optimizer.run_round(lane_counts)
            self.bound = optimizer.bound - self.rounding_error
            yield self.merge_outputs(outputs, sum(lane_counts))

    def get_lane_counts(self) -> list[int]:
        total = self.thread_count * LANES
        if (remaining := self.count_remaining_restarts()) is not None:
            total = min(total, remaining)
        return [min(total - start, LANES) for start in range(0, total, LANES)]

    def merge_outputs(self, outputs: list[TaskOutput], lane_count: int) -> FoundSolutions:
        anneals = [output.anneal for output in outputs if output.anneal]
        if not self.context.stop_flag[0]:
            # Presolve can stand in for the anneal of a window.
            annealed_count = sum(len(anneal.lane_costs) for anneal in anneals)
            invalid_count = sum(int(np.isinf(anneal.lane_costs).sum()) for anneal in anneals)
            self.restarts += max(lane_count, annealed_count)
            self.valid_restarts += max(lane_count, annealed_count) - invalid_count
        states = [output.solution for output in outputs if output.solution is not None]
        if not self.best.is_feasible:
            states += [output.final_values for output in outputs if output.final_values is not None]
        solutions = self.merge_states(states)
        if solutions or not self.sweep_count:
            self.sweep_count = max((anneal.sweep_count for anneal in anneals), default=0)
        return solutions

    def merge_states(self, states: list[Values]) -> FoundSolutions:
        assert self.reduction is not None
        solutions = FoundSolutions()
        for values in states:
            solution = self.problem.from_program_values(self.reduction.expand_solution(values))
            if self.best.update_state(solution) and self.best.is_feasible:
                solutions["network"] = solution
            self.add_sample(solution)
        if self.context.options.polish:
            neighbour = self.pool.explore_neighbours(self.context)
            if neighbour is not None:
                solutions["polish"] = neighbour
        return solutions

    def export_statistics(self) -> SearchStatistics:
        samples = [
            ScoredSolution(self.problem.compute_cost(solution), solution)
            for solution in self.pool.get_solutions()
        ]
        return replace(super().export_statistics(), samples=samples)

    def merge_statistics(self, statistics: SearchStatistics) -> None:
        super().merge_statistics(statistics)
        for cost, solution in statistics.samples:
            self.pool.add_solution(solution, cost)

    def add_sample(self, solution: Solution) -> None:
        if self.pool.capacity and (cost := self.problem.compute_cost(solution)) < math.inf:
            self.pool.add_solution(solution, cost)

    def get_samples(self) -> list[Solution]:
        return self.pool.get_solutions()

    def get_energy_terms(self, cost: float | None) -> dict[str, float]:
        return self.best.get_energy_terms()

    def get_best_infeasible(self) -> Solution | None:
        return None if self.best.is_feasible else self.best.state

    def get_message(self) -> str:
        if not self.restarts and self.context.stop_flag[0]:
            return "The solve ended during the first anneal. Allow more time."
        return self.best.describe_violations()
