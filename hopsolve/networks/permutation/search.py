"""The search of the permutation network: restarts on each thread, each followed by tabu search.

With the polish on, some restarts are biased towards the elite assignments. Their results count as
polish, since those assignments are polished.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hopsolve.common.arrays import allocate_aligned
from hopsolve.core.context import WORK_PER_SECOND, SolveContext
from hopsolve.core.network_settings import PermutationNetwork
from hopsolve.core.search import FoundSolutions, Search
from hopsolve.jit.random import create_random_state
from hopsolve.jit.simd import pad_to_vectors
from hopsolve.networks.permutation.reduction import Permutation, Reduction
from hopsolve.networks.permutation.rescaling import rescale_big_m
from hopsolve.networks.permutation.sinkhorn import (
    NOISE_TABLE_SIZE,
    CoolingSchedule,
    CostMatrices,
    Neurons,
    decode_outputs,
    run_anneal,
)
from hopsolve.networks.permutation.tabu import TabuSearch
from hopsolve.networks.step_schedule import StepSchedule
from hopsolve.problems.base import Solution
from hopsolve.problems.constraints import OBJECTIVE
from hopsolve.problems.qap import QAP

INITIAL_STEPS = 40
MAX_POLISHED_STEPS = 150
MAX_UNPOLISHED_STEPS = 800
FINAL_TEMPERATURE = 0.04  # in the reduction's units, as are all biases
MAX_BIAS = 1e6
RANDOM_FIELD_RANGE = (0.005, 0.6)
TABU_WORK_RATIO = 2.5  # to the work of the anneal
TENURE_RANGE = (0.08, 1.3)  # uniform random matrices need a short tenure, structured ones a long
TENURE_MUTATION_RANGE = (0.7, 1.4)
INHERITED_TENURE_FRACTION = 0.7
ELITE_SIZE = 8
MIN_ELITE_DISTANCE = 0.25  # the fraction of facilities in which two elite assignments differ
BIASED_RESTART_FRACTION = 0.75
ELITE_BIAS_RANGE = (0.1, 1.0)
MIN_TOTAL_STEPS = 40_000
MIN_WORK_RANGE = (0.03 * WORK_PER_SECOND, 2 * WORK_PER_SECOND)
RESTART_OVERHEAD_WORK = 1e-4 * WORK_PER_SECOND
CHUNK_WORK = 0.004 * WORK_PER_SECOND


def draw_log_uniform(rng: np.random.Generator, bounds: tuple[float, float]) -> float:
    return bounds[0] * (bounds[1] / bounds[0]) ** rng.random()


class Assignment(NamedTuple):
    cost: float  # comparable only within one search
    permutation: Permutation
    tenure: float = 0.5  # of the tabu search that found it


class RestartResult(NamedTuple):
    decoded: Assignment
    is_valid: bool
    uses_polished_bias: bool
    polished: Assignment | None


class ThreadWorkspace:
    def __init__(self, reduction: Reduction, context: SolveContext) -> None:
        self.rng = rng = context.rng.spawn(1)[0]
        width = pad_to_vectors(reduction.size)
        potentials, outputs, biases, gradient, product = allocate_aligned(5, width, width)
        self.neurons = Neurons(
            potentials=potentials,
            outputs=outputs,
            biases=biases,
            gradient=gradient,
            product=product,
            column_duals=allocate_aligned(width),
            column_scales=allocate_aligned(width),
            row_scales=allocate_aligned(width),
            next_column_scales=allocate_aligned(width),
            noise=rng.standard_normal(NOISE_TABLE_SIZE + width, np.float32),
            random_state=create_random_state(rng),
        )
        self.tabu = (
            TabuSearch(reduction, context.stop_flag, rng) if context.options.polish else None
        )
        self.restart_seconds = 0.0


class PermutationSearch(Search):
    settings: PermutationNetwork
    stall_work_scale = 5 * WORK_PER_SECOND

    def __init__(self, problem: QAP, settings: PermutationNetwork, context: SolveContext) -> None:
        self.problem = problem
        self.context = context
        self.reduction = reduction = Reduction(rescale_big_m(problem))
        self.size = size = reduction.size
        width = pad_to_vectors(size)
        layer_count = len(reduction.layers)
        flows, distances = allocate_aligned(2, layer_count, width, width)
        for index, layer in enumerate(reduction.layers):
            flows[index, :size, :size] = layer.flows
            distances[index, :size, :size] = 2 * layer.distances.T
        self.costs = CostMatrices(flows, distances, allocate_aligned(width, width), size)
        critical_temperature = reduction.estimate_max_curvature() / max(size, 1)
        self.cooling = CoolingSchedule(
            initial_temperature=max(critical_temperature, 2 * FINAL_TEMPERATURE),
            final_temperature=FINAL_TEMPERATURE,
            damping=0.35,
            noise=1.5,
            sinkhorn_iterations=3,
        )
        max_steps = MAX_POLISHED_STEPS if context.options.polish else MAX_UNPOLISHED_STEPS
        fixed_steps = settings.steps or (max_steps if context.options.restarts else None)
        self.step_schedule = StepSchedule(context, fixed_steps, INITIAL_STEPS, max_steps)
        self.settings = replace(settings, steps=self.step_schedule.steps)
        self.step_work = layer_count * size**2 * width / 22 + size * width + 40 * size + 300
        self.move_work = (layer_count + 1) * size * width / 8 + 20 * size + 300
        self.completed_work = 0.0
        self.best_network_cost = math.inf
        self.elite: list[Assignment] = []
        self.warm_start: Assignment | None = None

    @property
    def work(self) -> float:
        return self.completed_work

    @property
    def min_work(self) -> float:
        return float(np.clip(MIN_TOTAL_STEPS * self.step_work, *MIN_WORK_RANGE))

    def set_warm_start(self, solution: Solution) -> None:
        self.warm_start = self.score_permutation(self.reduction.to_permutation(solution))
        self.elite = [self.warm_start]

    def score_permutation(self, permutation: Permutation) -> Assignment:
        reduction = self.reduction
        if reduction.problem is self.problem:
            return Assignment(reduction.compute_cost(permutation), permutation)
        # Rescaled big-M entries need not rank assignments as the problem does.
        return Assignment(
            self.problem.compute_cost(reduction.to_solution(permutation)), permutation
        )

    def run_chunks(self) -> Iterator[FoundSolutions]:
        context = self.context
        workspaces = [ThreadWorkspace(self.reduction, context) for _ in range(context.threads)]
        work_ratio = 1 + TABU_WORK_RATIO if context.options.polish else 1
        while (remaining := self.count_remaining_restarts()) is None or remaining > 0:
            steps = self.step_schedule.steps
            work = steps * self.step_work * work_ratio + RESTART_OVERHEAD_WORK
            batch_size = max(int(min(CHUNK_WORK, self.completed_work / 2) / work), 1)
            total = batch_size * len(workspaces)
            total = min(total, remaining or total)
            counts = [min(total - start, batch_size) for start in range(0, total, batch_size)]
            batches = context.map_sized_tasks(
                batch_size * work, self.run_batch, workspaces, counts, [steps] * len(counts)
            )
            self.step_schedule.update_step_count(steps, workspaces[0].restart_seconds / steps)
            self.completed_work += counts[0] * work
            yield self.merge_results([result for batch in batches for result in batch], steps)

    def run_batch(self, workspace: ThreadWorkspace, count: int, steps: int) -> list[RestartResult]:
        start_time = time.perf_counter()
        results = [self.run_restart(workspace, steps) for _ in range(count)]
        workspace.restart_seconds = (time.perf_counter() - start_time) / count
        return results

    def run_restart(self, workspace: ThreadWorkspace, steps: int) -> RestartResult:
        size = self.size
        neurons = workspace.neurons
        rng = workspace.rng
        parents = self.draw_biases(neurons.biases[:size, :size], rng)
        neurons.gradient[:] = neurons.biases
        neurons.potentials[:] = 0
        neurons.outputs[:size, :size] = 1 / max(size, 1)
        run_anneal(self.costs, neurons, self.cooling, steps, self.context.stop_flag)
        permutation = np.empty(size, np.int32)
        is_valid = decode_outputs(neurons.outputs, permutation, np.empty(size, bool))
        polished = None
        if workspace.tabu:
            move_count = int(TABU_WORK_RATIO * steps * self.step_work / self.move_work) + 2 * size
            tenure = self.draw_tenure(rng)
            improved = workspace.tabu.improve_permutation(permutation, move_count, tenure)
            polished = self.score_permutation(improved)._replace(tenure=tenure)
        return RestartResult(
            decoded=self.score_permutation(permutation),
            is_valid=is_valid,
            uses_polished_bias=any(parent is not self.warm_start for parent in parents),
            polished=polished,
        )

    def draw_biases(self, biases: np.ndarray, rng: np.random.Generator) -> list[Assignment]:
        """Fill `biases` for one restart, and return the elite assignments that they favour."""
        noise = self.settings.noise
        field_scale = draw_log_uniform(rng, RANDOM_FIELD_RANGE) if noise is None else noise
        random_field = field_scale * rng.standard_normal(biases.shape, np.float32)
        biases[:] = self.reduction.linear.clip(max=MAX_BIAS) + random_field
        parents = []
        if self.elite and rng.random() < BIASED_RESTART_FRACTION:
            parents = [self.elite[index] for index in rng.integers(len(self.elite), size=2)]
        elite_bias = draw_log_uniform(rng, ELITE_BIAS_RANGE)
        for parent in parents:
            biases[np.arange(self.size), parent.permutation] -= elite_bias
        return parents

    def draw_tenure(self, rng: np.random.Generator) -> float:
        """Return a random tabu tenure, or a mutation of one that found an elite assignment."""
        tenure = draw_log_uniform(rng, TENURE_RANGE)
        if self.elite and rng.random() < INHERITED_TENURE_FRACTION:
            inherited = rng.choice([assignment.tenure for assignment in self.elite])
            tenure = inherited * draw_log_uniform(rng, TENURE_MUTATION_RANGE)
        return tenure

    def merge_results(self, results: list[RestartResult], steps: int) -> FoundSolutions:
        solutions = FoundSolutions()
        if not self.context.stop_flag[0]:
            self.restarts += len(results)
            self.valid_restarts += sum(result.is_valid for result in results)
        for result in results:
            if not result.uses_polished_bias and result.decoded.cost < self.best_network_cost:
                self.best_network_cost = result.decoded.cost
                self.settings = replace(self.settings, steps=steps)
                solutions["network"] = self.reduction.to_solution(result.decoded.permutation)
        if polished := [result.polished for result in results if result.polished]:
            previous_best = self.elite[0] if self.elite else None
            self.update_elite(polished)
            if self.elite[0] is not previous_best:
                solutions["polish"] = self.reduction.to_solution(self.elite[0].permutation)
        return solutions

    def update_elite(self, candidates: list[Assignment]) -> None:
        """Keep the best assignments that are more than MIN_ELITE_DISTANCE apart."""
        elite: list[Assignment] = []
        min_distance = MIN_ELITE_DISTANCE * self.size
        for candidate in sorted(self.elite + candidates, key=lambda assignment: assignment.cost):
            if len(elite) < ELITE_SIZE and all(
                np.count_nonzero(candidate.permutation != member.permutation) > min_distance
                for member in elite
            ):
                elite.append(candidate)
        self.elite = elite

    def get_energy_terms(self, cost: float | None) -> dict[str, float]:
        return {} if cost is None else {OBJECTIVE: float(cost)}

    def get_message(self) -> str:
        return "" if self.restarts else "The solve ended during the first anneal. Allow more time."
