"""Rounds of anneals on a presolved program, one per thread.

An anneal covers the whole program, its core, a window, or the program under an objective cutoff.
The strategies that have recently improved the incumbent are chosen more often.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from hopsolve.core.context import WORK_PER_SECOND, SolveContext
from hopsolve.jit.simd import LANES
from hopsolve.networks.potts.annealer import AnnealOutput, AnnealPlan, run_anneal
from hopsolve.networks.potts.layout import Layout
from hopsolve.networks.potts.presolve import Reduction, reduce_program
from hopsolve.networks.potts.relaxation import Relaxation
from hopsolve.networks.potts.scaling import (
    compute_cost_step,
    compute_gradient,
    estimate_cost_scale,
    find_center,
)
from hopsolve.networks.potts.tuning import ParameterTuner
from hopsolve.networks.potts.windows import WindowSelector, select_core
from hopsolve.problems.program import IntegerProgram, Rows, Values

type Strategy = Literal["restart", "reheat", "window", "crossover", "core", "cutoff"]

FIRST_WORK = 4e6
WORK_GROWTH = 0.1  # an anneal's work relative to that of all earlier anneals
MAX_WORK = 4e9
MIN_SWEEPS = 40
MAX_WINDOW_SWEEPS = 2000
SETUP_WORK = 3e6
RELAXATION_WORK = 5e7
MIN_RELAXATION_ITERATIONS = 200
RELAXATION_FRACTION = 0.05  # of the work, until it converges
INFEASIBLE_RELAXATION_FRACTION = 0.25
MAX_SETUP_FRACTION = 0.1  # of a time limit
TUNING_ANNEALS = 6  # restarts before any other strategy is used
DUAL_LEARNING_RATE = 0.7
ELITE_SIZE = 8
REWARD_DECAY = 0.85
REWARD_WEIGHT = 4


class Candidate(NamedTuple):
    cost: float
    values: Values


@dataclass(frozen=True, kw_only=True)
class Task:
    """One thread's part of a round. It reads the optimizer, which changes only between rounds."""

    strategy: Strategy
    exponents: Values
    work: float
    lane_count: int
    rng: np.random.Generator


class TaskOutput(NamedTuple):
    anneal: AnnealOutput | None  # None if presolve left nothing to anneal
    solution: Values | None
    final_values: Values | None  # of the lane that came nearest to feasibility
    work: float


class PottsOptimizer:
    """Minimises a presolved program that has at least one variable.

    Attributes:
        elite: The best distinct feasible states, in order of cost.
        work: The work of one thread.
    """

    def __init__(self, program: IntegerProgram, context: SolveContext, steps: int | None) -> None:
        self.program = program
        self.context = context
        self.fixed_sweeps = steps
        self.center = None if program.is_linear else find_center(program, context.stop_flag)
        costs = program.linear if self.center is None else compute_gradient(program, self.center)
        self.relaxation = Relaxation(program, costs, program.lower)
        first_work = RELAXATION_WORK if program.is_linear else RELAXATION_WORK / 5
        first_work = max(first_work, MIN_RELAXATION_ITERATIONS * self.relaxation.iteration_work)
        first_work = min(
            first_work, MAX_SETUP_FRACTION * context.remaining_seconds * WORK_PER_SECOND
        )
        self.relaxation_work = 0.0
        self.work = self.improve_relaxation(first_work)
        self.duals = self.relaxation.duals
        self.cost_scale, self.is_nearly_linear = estimate_cost_scale(self.relaxation, self.center)
        self.cost_step = compute_cost_step(program)
        self.layout = Layout(program, self.duals, self.cost_scale)
        self.strategies: list[Strategy] = ["restart", "reheat", "window", "crossover"]
        if self.is_nearly_linear:
            self.strategies.append("core")
        if program.is_linear and program.linear.any():
            self.strategies.append("cutoff")
        self.tuners: dict[Strategy, ParameterTuner] = {"restart": ParameterTuner()}
        self.rewards = dict.fromkeys(self.strategies, 0.0)
        self.spent_work = dict.fromkeys(self.strategies, 0.0)
        self.elite: list[Candidate] = []
        self.repair_start: Values | None = None
        self.anneal_count = 0
        self.seconds_per_work = 1 / WORK_PER_SECOND

    @cached_property
    def windows(self) -> WindowSelector:
        return WindowSelector(self.program)

    @property
    def bound(self) -> float:
        """A lower bound on the cost, or −inf if the cost is not linear."""
        if not self.program.is_linear:
            return -math.inf
        bound = self.relaxation.bound
        if self.cost_step:
            bound = self.cost_step * math.ceil(bound / self.cost_step - 1e-9)
        return self.program.offset + bound

    @property
    def cutoff(self) -> float:
        """The highest cost that improves on the incumbent."""
        return self.elite[0].cost - (self.cost_step or 1e-3 * self.cost_scale)

    def improve_relaxation(self, max_work: float) -> float:
        work = self.context.run_task(
            self.relaxation.run_iterations, max_work, self.context.stop_flag
        )
        self.relaxation_work += work
        return work

    def add_solution(self, values: Values) -> bool:
        """Add a state to the elite if it is feasible. Return whether it is a new incumbent."""
        rows = self.program.rows
        if (rows.is_hard & (rows.compute_violations(values) > rows.tolerances)).any():
            return False
        candidate = Candidate(self.program.compute_cost(values), values)
        is_best = not self.elite or candidate.cost < self.elite[0].cost
        others = [other for other in self.elite if (other.values != values).any()]
        # On a tie the new state comes first, so that the incumbent drifts along a plateau.
        self.elite = sorted([candidate, *others], key=lambda one: one.cost)[:ELITE_SIZE]
        return is_best

    def set_initial_state(self, values: Values) -> None:
        """Begin from a state, which is repaired first if it is infeasible."""
        self.add_solution(values)
        self.repair_start = values

    def run_round(self, lane_counts: list[int]) -> list[TaskOutput]:
        """Run one anneal per entry of `lane_counts`, side by side."""
        context = self.context
        if not self.relaxation.is_converged and self.is_nearly_linear:
            self.update_relaxation()
        work = min(max(WORK_GROWTH * self.work * len(lane_counts), FIRST_WORK), MAX_WORK)
        work = min(work, 0.9 * max(context.remaining_seconds, 0) / self.seconds_per_work)
        tasks = [self.create_task(work, lane_count) for lane_count in lane_counts]
        start_time = context.elapsed_seconds
        output_lists = context.map_tasks(self.run_task, tasks)
        round_work = max(sum(output.work for output in outputs) for outputs in output_lists)
        self.seconds_per_work = (context.elapsed_seconds - start_time) / round_work
        self.work += round_work
        for task, outputs in zip(tasks, output_lists, strict=True):
            for output in outputs:
                self.merge_output(task, output)
        return [output for outputs in output_lists for output in outputs]

    def update_relaxation(self) -> None:
        fraction = RELAXATION_FRACTION if self.elite else INFEASIBLE_RELAXATION_FRACTION
        budget = fraction * self.work - self.relaxation_work
        if budget >= self.relaxation_work / 4:
            self.work += self.improve_relaxation(budget)
            self.duals = self.relaxation.duals
            self.layout = Layout(self.program, self.duals, self.cost_scale)

    def create_task(self, work: float, lane_count: int) -> Task:
        strategy: Strategy = "restart"
        if self.elite and self.anneal_count >= TUNING_ANNEALS:
            strategy = min(self.strategies, key=self.spent_work.__getitem__)
            weight = (1 + REWARD_WEIGHT * self.rewards[strategy]) * (1 + (strategy == "restart"))
            self.spent_work[strategy] += 1 / weight
        elif (self.elite or self.repair_start is not None) and self.anneal_count % 3 == 0:
            strategy = "reheat"
        elif (
            "core" in self.strategies
            and self.anneal_count >= TUNING_ANNEALS
            and self.anneal_count % 2
        ):
            strategy = "core"
        self.anneal_count += 1
        rng = self.context.rng.spawn(1)[0]
        if strategy not in self.tuners:
            self.tuners[strategy] = self.tuners["restart"].copy_state()
        exponents = self.tuners[strategy].draw_exponents(rng)
        return Task(
            strategy=strategy, exponents=exponents, work=work, lane_count=lane_count, rng=rng
        )

    def run_task(self, task: Task) -> list[TaskOutput]:
        """Spend the task's work: on one long anneal, or on several short ones of windows."""
        outputs = [self.run_strategy(task, task.work)]
        is_repeated = task.strategy in ("window", "crossover") and not self.context.options.restarts
        while is_repeated and not self.context.stop_flag[0]:
            remaining = task.work - sum(output.work for output in outputs)
            if remaining < outputs[-1].work / 2:
                break
            outputs.append(self.run_strategy(task, remaining))
        return outputs

    def run_strategy(self, task: Task, work: float) -> TaskOutput:
        layout = self.layout
        reduction = None
        setup_work = SETUP_WORK / 4
        if task.strategy not in ("restart", "reheat"):
            reduction = self.reduce_for_strategy(task.strategy, task.rng)
            setup_work = SETUP_WORK + 4 * layout.sweep_work
            if reduction is None or not reduction.program.size:
                solution = None if reduction is None else reduction.base
                return TaskOutput(None, solution, None, setup_work)
            duals = np.append(self.duals, 0)[reduction.row_indices]
            layout = Layout(reduction.program, duals, self.cost_scale)
        sweep_count = max(int(work / layout.sweep_work), MIN_SWEEPS)
        if task.strategy in ("window", "crossover"):
            sweep_count = min(sweep_count, MAX_WINDOW_SWEEPS)
        plan = AnnealPlan(
            exponents=task.exponents,
            sweep_count=self.fixed_sweeps or sweep_count,
            lane_count=task.lane_count,
        )
        if task.strategy == "reheat":
            start = self.elite[0].values if self.elite else self.repair_start
            plan = replace(plan, start=start, start_progress=task.rng.uniform(0.3, 0.8))
        output = run_anneal(layout, plan, task.rng, self.context.stop_flag)
        solution, final_values = output.solution, output.final_values
        if reduction:
            solution = None if solution is None else reduction.expand_solution(solution)
            final_values = reduction.expand_solution(final_values)
        return TaskOutput(
            output, solution, final_values, setup_work + output.sweep_count * layout.sweep_work
        )

    def reduce_for_strategy(self, strategy: Strategy, rng: np.random.Generator) -> Reduction | None:
        program, relaxation = self.program, self.relaxation
        clamped = self.elite[0].values if self.elite else program.lower
        if strategy == "cutoff":
            limit = np.array([self.cutoff - program.offset])
            cutoff_row = Rows.from_matrix(program.linear[None], np.array([-np.inf]), limit)
            program = replace(program, rows=program.rows.append_rows(cutoff_row))
            return reduce_program(program, program.lower, program.upper)
        if strategy == "core":
            reduced_costs = relaxation.reduced_costs
            has_gap = self.elite and program.is_linear
            gap = self.cutoff - program.offset - relaxation.bound if has_gap else math.inf
            is_free = select_core(relaxation.solution, reduced_costs, gap, rng)
            clamped = np.where(reduced_costs < 0, program.upper, 0)
        elif strategy == "crossover" and len(self.elite) > 2:
            count = rng.integers(2, len(self.elite))
            others = rng.permutation(len(self.elite) - 1)[:count] + 1
            is_free = self.windows.select_differing([self.elite[i].values for i in (0, *others)])
        elif (choice := rng.integers(2 + program.is_linear)) == 0:
            is_free = self.windows.select_connected(clamped, rng)
        elif choice == 1:
            is_free = self.windows.select_random(rng)
        else:
            priorities = self.cost_scale / (np.abs(relaxation.reduced_costs) + self.cost_scale)
            is_free = self.windows.select_disagreeing(clamped, relaxation.solution, priorities, rng)
        lower = np.where(is_free, 0, clamped)
        return reduce_program(program, lower, np.where(is_free, program.upper, clamped))

    def merge_output(self, task: Task, output: TaskOutput) -> None:
        if output.solution is not None and self.add_solution(output.solution):
            self.rewards = {name: REWARD_DECAY * reward for name, reward in self.rewards.items()}
            self.rewards[task.strategy] += 1 - REWARD_DECAY
        if output.anneal is None or self.context.stop_flag[0]:
            return
        if task.lane_count == LANES:
            tuner = self.tuners[task.strategy]
            tuner.update_means(task.exponents, output.anneal, bool(self.elite))
            if not self.elite:
                tuner.restart_if_stalled(output.anneal, task.rng)
        # The relaxation of a quadratic cost is only a guess, so the duals go on learning.
        if task.strategy == "restart" and not self.is_nearly_linear and output.anneal.duals.any():
            self.duals = self.duals + DUAL_LEARNING_RATE * (output.anneal.duals - self.duals)
            self.layout.set_duals(self.duals)
