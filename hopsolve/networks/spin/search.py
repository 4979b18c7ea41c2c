"""The search of the spin network and the Boltzmann machine: rounds of one batch per annealer."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import repeat
from typing import NamedTuple

import numpy as np

from hopsolve.common.interruption import Interrupted
from hopsolve.core.context import WORK_PER_SECOND, SolveContext
from hopsolve.core.network_settings import BoltzmannMachine, SpinNetwork, is_sampling
from hopsolve.core.search import FoundSolutions, ScoredSolution, Search, SearchStatistics
from hopsolve.networks.spin import sampling, schedules
from hopsolve.networks.spin.annealer import Annealer, AnnealTask, Batch, Device, DeviceFactory
from hopsolve.networks.spin.best_state import BestState
from hopsolve.networks.spin.cpu_annealer import CpuDevice
from hopsolve.networks.spin.discrete_annealer import DiscreteDevice
from hopsolve.networks.spin.evolution import (
    INITIAL_EPOCH_STEPS,
    Evolution,
    compute_reducible_fraction,
)
from hopsolve.networks.spin.field_scales import FieldScaleTuner, create_tuners
from hopsolve.networks.spin.graph import SpinGraph, State, find_local_order
from hopsolve.networks.spin.local_search import Candidate, IncumbentImprover
from hopsolve.networks.spin.network import ScaledNetwork
from hopsolve.networks.spin.penalties import NoPenalties, create_penalties
from hopsolve.networks.spin.reduction import reduce_exactly
from hopsolve.networks.spin.rescaling import create_rescaler
from hopsolve.networks.spin.solution_pool import SolutionPool
from hopsolve.networks.step_schedule import StepSchedule
from hopsolve.problems.base import Solution
from hopsolve.problems.binary import BinaryProblem
from hopsolve.problems.violations import rank_violations

INITIAL_STEPS = 14
FIXED_STEPS = 1000  # with `restarts` or a temperature
MAX_STEPS_PER_NEURON = 10
WARM_START_PROGRESS = 0.6
REPAIR_PROGRESS = 0.95  # of the first round, so that it changes an infeasible start little
RESUMED_PROGRESS = 0.4
MIN_TOTAL_STEPS = 4000
MIN_WORK_RANGE = (0.03 * WORK_PER_SECOND, 2 * WORK_PER_SECOND)
ROUND_OVERHEAD_WORK = 0.001 * WORK_PER_SECOND
ROUND_OVERHEAD_SWEEPS = 6
POLISH_SWEEPS = 20
MAX_RESTARTS_PER_DRAW = 100
MIN_POPULATION_NEURONS = 64
EARLY_REDUCTION_FRACTION = 0.5  # so many reducible neurons start the population after one round
MIN_DISCRETE_NEURONS = 256
# Starts the population sooner where it pays sooner: the discrete dynamics run 5 to 10 sweeps per
# step, and contraction needs only short anneals of a lattice.
EARLY_STEP_FRACTION = 0.25
MAX_LATTICE_DEGREE = 4.5  # the mean


class BatchResult(NamedTuple):
    batch: Batch
    polished: Candidate | None


class SpinSearch(Search):
    """Anneals on the device that `create_device` returns, and polishes on the CPU.

    Attributes:
        min_population_steps: Without constraints, an `Evolution` takes over after the first round
            of this many steps.
    """

    stall_work_scale = 5 * WORK_PER_SECOND
    min_population_steps: float = 200

    def __init__(
        self,
        problem: BinaryProblem,
        settings: SpinNetwork | BoltzmannMachine,
        context: SolveContext,
        create_device: DeviceFactory = CpuDevice,
    ) -> None:
        self.problem = problem
        self.requested_settings = settings
        self.context = context
        self.options = options = context.options
        temperature = settings.temperature if isinstance(settings, BoltzmannMachine) else None
        self.is_sampling = self.has_independent_restarts = is_sampling(settings)
        self.temperature = temperature
        self.create_device = create_device
        self.rescaler = create_rescaler(problem) if temperature is None else None
        # Every cost in this class is a cost of `graph.problem`.
        self.graph = SpinGraph(self.rescaler.scoring_problem if self.rescaler else problem)
        self.penalties = create_penalties(self.graph, settings.weights)
        self.load_network()
        self.tuners = create_tuners(self.network)
        default_steps = FIXED_STEPS if options.restarts or self.is_sampling else None
        self.step_schedule = StepSchedule(
            context,
            settings.steps or default_steps,
            INITIAL_STEPS,
            max(MAX_STEPS_PER_NEURON * self.graph.size, FIXED_STEPS),
        )
        self.best = BestState(problem, self.penalties, self.step_schedule.steps)
        self.improver = IncumbentImprover(self.penalties, context) if options.polish else None
        capacity = options.samples or int(self.is_sampling)
        self.pool = SolutionPool(self.graph.problem, capacity, is_distinct=not self.is_sampling)
        self.warm_start: State | None = None
        self.target_cost = -math.inf
        if options.target is not None and not (self.rescaler or self.penalties.names):
            self.target_cost = problem.sign * options.target
        self.evolution: Evolution | None = None
        # None until a trial has decided.
        self.uses_discrete_device: bool | None = False
        if (
            create_device is CpuDevice
            and self.graph.is_dense
            and self.graph.size >= MIN_DISCRETE_NEURONS
        ):
            self.uses_discrete_device = None
        self.sweep_count = 0
        self.round_count = 0

    def load_network(self) -> None:
        """Set `network`, and `device` with no annealers yet."""
        penalties = self.penalties
        if self.rescaler:
            penalties = NoPenalties(SpinGraph(self.rescaler.create_dynamics_problem()))
        temperature = self.temperature
        self.network = ScaledNetwork(
            penalties,
            is_inertial=isinstance(self.requested_settings, SpinNetwork),
            # With constraints, the network only anneals to the feasible starts of the chains.
            temperature=None if penalties.names else temperature,
        )
        self.annealers: list[Annealer] = []
        self.device: Device
        if temperature is not None and self.graph.size <= sampling.MAX_BLOCK_SIZE:
            self.device = sampling.BlockSampler(penalties, temperature, self.context)
            return
        self.device = self.create_device(self.network, self.context)
        if temperature is not None and penalties.names:
            self.device = sampling.ChainDevice(self.device, self.network, temperature, self.context)

    def warm_up_kernels(self) -> None:
        if self.graph.size >= MIN_POPULATION_NEURONS:
            find_local_order(self.graph.couplings)
        if self.temperature is None:
            if self.network.is_inertial and self.graph.size >= MIN_POPULATION_NEURONS:
                reduction = reduce_exactly(self.graph, self.context.stop_flag)
                reduction.expand_state(np.ones(reduction.graph.size, np.uint8))
                if self.graph.size >= MIN_DISCRETE_NEURONS:
                    annealer = DiscreteDevice(self.network, self.context).create_annealer()
                    annealer.run_chunk(schedules.DISCRETE_ANNEAL, (0.0, 1.0), 1)
            return
        # A tiny problem is sampled as one block, which calls no kernel.
        self.penalties.update_arrays(self.network.scales)
        cpu_annealer = CpuDevice(self.network, self.context).create_annealer()
        sampler = sampling.ChainSampler(
            cpu_annealer, self.penalties, self.temperature, self.context
        )
        task = self.create_task(self.tuners[0])
        field_scales = np.ones(CpuDevice.replica_count, np.float32)
        sampler.run_anneal(task._replace(replica_count=1, field_scales=field_scales))

    @property
    def settings(self) -> SpinNetwork | BoltzmannMachine:  # type: ignore[override]
        weights = self.best.map_by_name(self.penalties.weights)
        return replace(self.requested_settings, steps=self.best.steps, weights=weights)

    @property
    def work(self) -> float:
        work = self.sweep_count * self.network.sweep_work + self.round_count * ROUND_OVERHEAD_WORK
        return work + (self.evolution.work if self.evolution else 0)

    @property
    def min_work(self) -> float:
        # An epoch finds its best state at its end, so it is not evaluated earlier.
        if self.is_sampling or (self.evolution and self.evolution.is_in_epoch):
            return math.inf
        return float(np.clip(MIN_TOTAL_STEPS * self.network.sweep_work, *MIN_WORK_RANGE))

    @property
    def supports_population(self) -> bool:
        """Whether restarts may be recombined. `restarts` and `steps` ask for plain anneals."""
        return (
            self.network.is_inertial
            and self.step_schedule.is_adaptive
            and self.graph.size >= MIN_POPULATION_NEURONS
            and not (self.is_sampling or self.penalties.names or self.rescaler)
        )

    @property
    def population_step_fraction(self) -> float:
        is_lattice_like = len(self.graph.couplings.values) <= MAX_LATTICE_DEGREE * self.graph.size
        return EARLY_STEP_FRACTION if self.uses_discrete_device or is_lattice_like else 1

    def set_warm_start(self, solution: Solution) -> None:
        cost = self.graph.problem.compute_cost(solution)
        self.warm_start = self.graph.to_state(solution)
        violations = self.penalties.compute_violations(self.warm_start[None])[0]
        if self.best.is_improved_by(violations, cost):
            self.best.set_state(solution, cost, violations, self.best.steps)
        if cost == math.inf:
            return
        self.add_sample(solution)
        if self.evolution:
            self.evolution.add_elite(self.warm_start, cost)
        if self.improver:
            self.improver.set_incumbent(self.warm_start, cost)

    def run_chunks(self) -> Iterator[FoundSolutions]:
        with suppress(Interrupted):
            yield from self.run_rounds()

    def run_rounds(self) -> Iterator[FoundSolutions]:
        while not self.context.stop_flag[0] and (batch_sizes := self.get_batch_sizes()):
            while len(self.annealers) < len(batch_sizes):
                self.annealers.append(self.device.create_annealer())
            tuner = self.select_tuner()
            task = self.create_task(tuner)
            tasks = [task._replace(replica_count=size) for size in batch_sizes]
            self.penalties.update_arrays(self.network.scales)
            # Flip chains can take far longer than sweeps, so they never block this thread.
            work = math.inf if self.temperature else task.steps * self.network.sweep_work
            results = self.context.map_sized_tasks(work, self.run_batch, self.annealers, tasks)
            self.step_schedule.update_step_count(task.steps, self.annealers[0].sweep_seconds)
            self.sweep_count += task.steps + ROUND_OVERHEAD_SWEEPS
            self.round_count += 1
            yield self.merge_results(results, tuner)
            if self.rescaler and self.rescaler.adapt_level(self.list_solutions(results[0].batch)):
                self.load_network()
            is_trial_due = task.steps >= EARLY_STEP_FRACTION * self.min_population_steps
            if self.uses_discrete_device is None and self.supports_population and is_trial_due:
                yield self.try_discrete_device(task.steps)
            if self.should_start_population(task.steps):
                yield from self.run_evolution()
                return

    def try_discrete_device(self, steps: int) -> FoundSolutions:
        """Choose the discrete dynamics if their best replica is among the elite of the others.

        They are far faster, but fail on stiff couplings, such as those of penalty terms.
        """
        device = DiscreteDevice(self.network, self.context)
        annealers: list[Annealer] = [device.create_annealer() for _ in self.annealers]
        task = self.create_task(FieldScaleTuner(schedules.DISCRETE_ANNEAL))
        task = task._replace(steps=steps // 2, start_progress=0.0)
        work = task.steps * self.network.sweep_work
        results = self.context.map_sized_tasks(work, self.run_batch, annealers, repeat(task))
        self.sweep_count += task.steps + ROUND_OVERHEAD_SWEEPS
        self.step_schedule.skip_elapsed_time()
        min_cost = min(float(result.batch.costs.min()) for result in results)
        self.uses_discrete_device = min_cost <= min(tuner.elite_energy for tuner in self.tuners)
        return self.merge_results(results, None)

    def should_start_population(self, steps: int) -> bool:
        """With time for less than an epoch, one long anneal is better."""
        fraction = self.population_step_fraction
        if not self.supports_population or self.context.stop_flag[0]:
            return False
        if (
            steps < fraction * self.min_population_steps
            and compute_reducible_fraction(self.graph) < EARLY_REDUCTION_FRACTION
        ):
            return False
        epoch_seconds = fraction * INITIAL_EPOCH_STEPS * self.annealers[0].sweep_seconds
        return self.context.remaining_seconds > epoch_seconds

    def create_evolution(self) -> Evolution:
        tuners = self.tuners
        create_device = self.create_device
        if self.uses_discrete_device:
            tuners = [FieldScaleTuner(schedules.DISCRETE_ANNEAL)]
            create_device = DiscreteDevice
        evolution = Evolution(self.network, tuners, create_device, self.context)
        if self.uses_discrete_device:
            evolution.initial_epoch_steps = int(EARLY_STEP_FRACTION * INITIAL_EPOCH_STEPS)
        return evolution

    def run_evolution(self) -> Iterator[FoundSolutions]:
        """Continue with a population. It never receives a polished state."""
        work_seconds = self.annealers[0].sweep_seconds / self.network.sweep_work
        self.annealers.clear()
        with self.context.interrupt_on_cancel():
            evolution = self.create_evolution()
        self.evolution = evolution
        assert self.best.solution is not None
        evolution.add_elite(self.graph.to_state(self.best.solution), self.best.energy)
        for batches in evolution.run_rounds(work_seconds):
            results = []
            for batch in batches:
                is_new_best = batch.costs.min() < self.best.energy
                polished = None
                if self.improver and is_new_best and not self.context.cancelled:
                    polished = self.context.map_sized_tasks(
                        POLISH_SWEEPS * self.network.sweep_work,
                        self.improver.recombine_with_batch,
                        [batch._replace(steps=0)],
                    )[0]
                results.append(BatchResult(batch._replace(steps=evolution.restart_steps), polished))
            yield self.merge_results(results, None)
            if self.context.stop_flag[0]:
                return

    def list_solutions(self, batch: Batch) -> list[Solution]:
        return [self.graph.to_solution(batch.get_state(i)) for i in range(len(batch.costs))]

    def count_remaining_restarts(self) -> int | None:
        if not self.is_sampling or self.options.restarts:
            return super().count_remaining_restarts()
        missing_draws = self.pool.capacity - len(self.pool)
        if not missing_draws:
            return 0
        budget = MAX_RESTARTS_PER_DRAW * self.pool.capacity - self.restarts
        return min(max(missing_draws, self.device.replica_count), budget)

    def get_batch_sizes(self) -> list[int]:
        """Return the replica count of each batch of the next round. Only the last is partial."""
        batch_size = self.device.replica_count
        total = self.device.annealer_count * batch_size
        if (remaining := self.count_remaining_restarts()) is not None:
            total = min(total, remaining)
        return [min(total - start, batch_size) for start in range(0, total, batch_size)]

    def select_tuner(self) -> FieldScaleTuner:
        """Return each tuner twice in turn; then the best one, but the worst every third round."""
        if self.round_count < 2 * len(self.tuners):
            return self.tuners[self.round_count % len(self.tuners)]
        select = max if self.round_count % 3 == 0 else min
        return select(self.tuners, key=lambda tuner: tuner.elite_energy)

    def create_task(self, tuner: FieldScaleTuner) -> AnnealTask:
        steps = self.step_schedule.steps
        schedule = tuner.schedule
        if schedule is schedules.SHORT_ANNEAL and steps > schedules.MAX_SHORT_ANNEAL_STEPS:
            schedule = schedules.LONG_ANNEAL
        is_odd_round = self.round_count % 2 == 1
        if self.pool.capacity > 1 and self.pool.is_distinct and is_odd_round:
            # A quench finds local minima that an anneal leaves.
            steps = min(steps, self.round_count // 2 % 4)
        is_cold = is_odd_round and not self.requested_settings.independent
        warm_start = None if is_cold else self.warm_start
        start_progress = 0.0 if warm_start is None else WARM_START_PROGRESS
        if start_progress and not (self.best.is_feasible or self.round_count):
            start_progress = REPAIR_PROGRESS
        if (
            schedule is schedules.SHORT_ANNEAL
            and self.round_count
            and self.step_schedule.is_adaptive
            and steps >= INITIAL_STEPS
        ):
            start_progress = RESUMED_PROGRESS
        replica_count = self.device.replica_count
        return AnnealTask(
            schedule=schedule,
            steps=steps,
            replica_count=replica_count,
            field_scales=tuner.get_field_scales(replica_count),
            start_progress=start_progress,
            warm_start=warm_start,
            deadline=self.step_schedule.deadline,
        )

    def run_batch(self, annealer: Annealer, task: AnnealTask) -> BatchResult:
        """Anneal and polish one batch, on a worker thread."""
        batch = annealer.run_anneal(task)
        if self.rescaler:
            costs = map(self.graph.problem.compute_cost, self.list_solutions(batch))
            batch = batch._replace(costs=np.fromiter(costs, float))
        # A replica at the target ends the solve, which a polish would only delay.
        is_last = self.context.cancelled or batch.costs.min() <= self.target_cost
        if self.improver is None or is_last:
            return BatchResult(batch, None)
        return BatchResult(batch, self.improver.recombine_with_batch(batch))

    def merge_results(
        self, results: list[BatchResult], tuner: FieldScaleTuner | None
    ) -> FoundSolutions:
        """Update the best state, the statistics and the pool; return any improved solutions."""
        batches = [result.batch for result in results]
        costs = np.concatenate([batch.costs for batch in batches])
        violations = np.concatenate([batch.violations for batch in batches])
        is_feasible = ~violations.any(axis=1)
        energies = costs + (violations**2 * self.penalties.weights).sum(axis=1)
        solutions = FoundSolutions()

        def get_solution(index: int) -> Solution:
            batch_index, replica = divmod(index, len(batches[0].costs))
            return self.graph.to_solution(batches[batch_index].get_state(replica))

        best = int(np.lexsort((energies, *reversed(rank_violations(violations))))[0])
        if self.best.is_improved_by(violations[best], energies[best]):
            solution = get_solution(best)
            steps = max(batches[0].steps, 1)
            self.best.set_state(solution, energies[best], violations[best], steps)
            if is_feasible[best]:
                solutions["network"] = solution
        if self.improver:
            state = self.improver.merge_candidates([result.polished for result in results])
            if state is not None:
                solutions["polish"] = self.graph.to_solution(state)
                if not self.is_sampling:
                    self.pool.add_solution(solutions["polish"], self.improver.cost)
        is_complete = not self.context.stop_flag[0]
        if is_complete:
            self.restarts += len(costs)
            self.valid_restarts += int(is_feasible.sum())
            self.best.count_violations(violations)
            self.penalties.adapt_weights(violations)
            if tuner and self.temperature is None:  # tuning would change the distribution
                tuner.update_range(energies, self.device.replica_count)
        if is_complete or not self.is_sampling:  # an interrupted chain is not a draw
            for index in np.flatnonzero(is_feasible & (costs < self.pool.cost_cutoff)).tolist():
                if costs[index] < self.pool.cost_cutoff:
                    self.pool.add_solution(get_solution(index), costs[index])
        if self.improver and (neighbour := self.pool.explore_neighbours(self.context)) is not None:
            solutions["polish"] = neighbour
        return solutions

    def export_statistics(self) -> SearchStatistics:
        samples = [
            ScoredSolution(self.pool.problem.compute_cost(solution), solution.astype(np.int8))
            for solution in self.pool.get_solutions()
        ]
        statistics = super().export_statistics()
        return replace(statistics, violation_counts=self.best.violation_counts, samples=samples)

    def merge_statistics(self, statistics: SearchStatistics) -> None:
        super().merge_statistics(statistics)
        self.best.violation_counts += statistics.violation_counts
        for cost, solution in statistics.samples:
            self.pool.add_solution(solution, cost)

    def add_sample(self, solution: Solution) -> None:
        if not self.is_sampling:
            self.pool.add_solution(solution, self.pool.problem.compute_cost(solution))

    def get_fallback_solution(self) -> Solution | None:
        if self.round_count:
            return None
        solution = self.graph.to_solution(np.zeros(self.graph.size, np.uint8))
        is_feasible = not self.penalties.names or self.problem.compute_cost(solution) < math.inf
        return solution if is_feasible else None

    def get_energy_terms(self, cost: float | None) -> dict[str, float]:
        return self.best.get_energy_terms(cost)

    def get_best_infeasible(self) -> Solution | None:
        return None if self.best.is_feasible else self.best.solution

    def get_samples(self) -> list[Solution]:
        return self.pool.get_solutions() if self.options.samples else []

    def get_message(self) -> str:
        if self.restarts:
            return self.best.get_advice(
                self.restarts,
                self.valid_restarts,
                self.requested_settings.weights,
                prove=self.options.prove,
            )
        if self.context.stop_flag[0] and self.round_count < 2:
            return "The solve ended during the first anneal. Allow more time."
        return ""
