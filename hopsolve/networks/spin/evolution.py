"""A search in epochs of growing length, each of which evolves a new population."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hopsolve.core.context import SolveContext
from hopsolve.jit.simd import LANES
from hopsolve.networks.spin import schedules
from hopsolve.networks.spin.annealer import Batch, DeviceFactory
from hopsolve.networks.spin.field_scales import FieldScaleTuner, create_tuners
from hopsolve.networks.spin.graph import SpinGraph, State
from hopsolve.networks.spin.network import ScaledNetwork
from hopsolve.networks.spin.operators import AnnealPlan, Contraction, Crossover, Offspring, Operator
from hopsolve.networks.spin.penalties import NoPenalties
from hopsolve.networks.spin.population import Population
from hopsolve.networks.spin.reduction import Reduction, reduce_exactly
from hopsolve.networks.spin.reduction_kernels import MAX_STAR_DEGREE
from hopsolve.networks.step_schedule import GROWTH, extend_to_time_limit

MIN_REDUCIBLE_FRACTION = 0.1  # of the neurons
PROBE_EPOCH_STEPS = 500  # an epoch that shows whether contraction pays
INITIAL_EPOCH_STEPS = 2000
MAX_EPOCH_STEPS_PER_NEURON = 500
MIN_STEPS = 20
MIN_RESTART_STEPS_PER_NEURON = 1  # a population of shorter anneals loses to one long anneal
MAX_RESTART_FRACTION = 0.85  # of an epoch
POPULATION_SIZE_RANGE = (32, 256)
# Above this gain per member, over the sum of the norms, later epochs are planned for contraction.
MIN_CONTRACTION_GAIN = 3e-4
CONTRACTION_SIZE_FACTOR = 4
INITIAL_RADIUS = 1 / 3  # of the neurons, at the start of an epoch
CLONE_RADIUS = 0.1  # of the neurons: keeps one member of each resampled batch of restarts
ELITE_PROGRESS = 0.7
MAX_ELITES = 4
STALL_GENERATIONS = 4
MIN_WORK_FRACTION = 0.04  # of each operator, relative to the one that gains most
GAIN_DECAY = 0.8


class Strategy(NamedTuple):
    """How an epoch spends its work.

    Attributes:
        restart_fraction: The fraction of the work that fills the population.
        crossover_step_ratio: The steps of a crossover over those of a restart.
        resamples_restarts: Whether restarts allow resampling.
        resamples_crossovers: Whether crossovers do.
    """

    restart_fraction: float
    crossover_step_ratio: float
    resamples_restarts: bool = False
    resamples_crossovers: bool = False


NO_RESAMPLING = Strategy(restart_fraction=0.25, crossover_step_ratio=0.2)
RESAMPLED_CROSSOVERS = Strategy(
    restart_fraction=0.25, crossover_step_ratio=0.7, resamples_crossovers=True
)
FULL_RESAMPLING = Strategy(
    restart_fraction=0.5,
    crossover_step_ratio=0.5,
    resamples_restarts=True,
    resamples_crossovers=True,
)


class EpochPlan(NamedTuple):
    restart_rounds: int
    restart: AnnealPlan
    crossover: AnnealPlan


class OperatorSelector:
    """Divides the work between operators in proportion to their recent gain per work."""

    def __init__(self, operator_count: int) -> None:
        self.gains = np.zeros(operator_count)
        self.recent_work = np.zeros(operator_count)
        self.weighted_work = np.zeros(operator_count)

    def select_index(self) -> int:
        return int(self.weighted_work.argmin())

    def record_round(self, index: int, gain: float, work: float) -> None:
        # An operator forgets by the others' work too, as gains fall while the population improves.
        self.gains[index] = GAIN_DECAY * self.gains[index] + gain
        self.recent_work[index] = GAIN_DECAY * self.recent_work[index] + work
        rates = self.gains / self.recent_work.clip(1)
        fraction = rates[index] / rates.max() if rates.any() else 1
        self.weighted_work[index] += work / max(fraction, MIN_WORK_FRACTION)


def compute_reducible_fraction(graph: SpinGraph) -> float:
    """Return the fraction of the neurons that have few enough couplings to be eliminated."""
    degrees = np.diff(graph.couplings.starts) + (graph.couplings.fields != 0)
    return float((degrees <= MAX_STAR_DEGREE).mean())


class Evolution:
    """Restarts fill each epoch's population, and operators then recombine its members.

    Members must differ by a radius that shrinks to 0 over the epoch. The best states of earlier
    epochs join late, so that they do not take the population over.

    Attributes:
        work: The work so far, per thread.
        is_in_epoch: Whether the last round left an epoch unfinished, or ended only the probe.
        restart_steps: The length of the current epoch's restarts.
        initial_epoch_steps: The work of the first epoch, in sweeps.
    """

    initial_epoch_steps = INITIAL_EPOCH_STEPS

    def __init__(
        self,
        network: ScaledNetwork,
        tuners: list[FieldScaleTuner],
        create_device: DeviceFactory,
        context: SolveContext,
    ) -> None:
        self.context = context
        self.reduction: Reduction | None = None
        if compute_reducible_fraction(network.graph) > MIN_REDUCIBLE_FRACTION:
            self.reduction = context.run_task(reduce_exactly, network.graph, context.stop_flag)
            network = ScaledNetwork(NoPenalties(self.reduction.graph), is_inertial=True)
            tuners = create_tuners(network)
        if not network.has_fields:
            tuners = [FieldScaleTuner(schedules.select_deep_schedule(network.graph.norms))]
        self.network = network
        device = create_device(network, context)
        annealers = [device.create_annealer() for _ in range(device.annealer_count)]
        self.crossovers = [Crossover(network, device, annealers, one, context) for one in tuners]
        self.operators: list[Operator] = [*self.crossovers]
        if not network.graph.is_dense:
            # On the CPU, this is the number of annealers, which memory limits.
            thread_count = min(context.threads, max(self.crossovers[0].round_size // LANES, 1))
            self.operators.append(Contraction(network.graph, thread_count, context))
        self.elites = Population(network.graph, MAX_ELITES)
        self.prefers_contraction = False
        self.is_in_epoch = False
        self.restart_steps = 0
        self.work = 0.0
        self.start_seconds = context.elapsed_seconds

    def add_elite(self, state: State, cost: float) -> None:
        """Add a state of the unreduced graph, whose cost is at most `cost`."""
        if self.reduction:
            state = self.reduction.project_state(state)
        self.elites.insert_state(state, cost, 0)

    def run_rounds(self, work_seconds: float) -> Iterator[list[Batch]]:
        """Yield the children of each round, without end.

        `work_seconds` is a first estimate of the duration of a unit of work.
        """
        context = self.context
        sweep_work = self.network.sweep_work
        steps = self.initial_epoch_steps
        max_steps = max(MAX_EPOCH_STEPS_PER_NEURON * self.network.graph.size, steps)
        graph = self.network.graph
        if not (graph.is_dense or schedules.is_heavy_tailed(graph.norms)):  # it may be a mesh
            available_steps = context.remaining_seconds / (work_seconds * sweep_work)
            is_last = available_steps < INITIAL_EPOCH_STEPS
            probe_steps = available_steps if is_last else PROBE_EPOCH_STEPS
            yield from self.run_epoch(probe_steps * sweep_work, is_last, is_probe=True)
        while True:
            if self.work:
                work_seconds = max(context.elapsed_seconds - self.start_seconds, 1e-9) / self.work
            available_steps = context.remaining_seconds / (work_seconds * sweep_work)
            planned_steps = extend_to_time_limit(steps, available_steps, context.options)
            is_last = planned_steps >= available_steps - 1
            yield from self.run_epoch(min(planned_steps, available_steps) * sweep_work, is_last)
            steps = min(round(GROWTH * steps), max_steps)

    def count_restart_rounds(self, budget: float) -> int:
        """Return the rounds that fill a population, whose size grows as the root of `budget`."""
        round_size = self.crossovers[0].round_size
        sweeps_per_neuron = budget / self.network.sweep_work / max(self.network.graph.size, 1)
        size = math.sqrt(2 * round_size * sweeps_per_neuron)
        size = max(size, POPULATION_SIZE_RANGE[0])
        if self.prefers_contraction:
            size *= CONTRACTION_SIZE_FACTOR
        size = min(size, POPULATION_SIZE_RANGE[1])
        return max(round(size / round_size), len(self.crossovers))

    def plan_epoch(self, budget: float, is_probe: bool) -> EpochPlan:
        network = self.network
        graph = network.graph
        # Contraction gains more from many unrelated members than from good ones.
        is_for_contraction = is_probe or self.prefers_contraction
        # Resampling compares hot replicas, which is biased if their field scales differ.
        can_resample = not (is_for_contraction or network.has_fields or graph.is_dense)
        strategy = NO_RESAMPLING
        if can_resample:
            is_heavy_tailed = schedules.is_heavy_tailed(graph.norms)
            strategy = FULL_RESAMPLING if is_heavy_tailed else RESAMPLED_CROSSOVERS
        epoch_steps = budget / network.sweep_work
        rounds = self.count_restart_rounds(budget)
        steps = strategy.restart_fraction * epoch_steps / rounds
        crossover_steps = max(int(strategy.crossover_step_ratio * steps), MIN_STEPS)
        resamples_restarts = strategy.resamples_restarts
        min_steps = MIN_RESTART_STEPS_PER_NEURON * graph.size
        if steps < min_steps and not (is_for_contraction or graph.is_dense):
            rounds = max(int(rounds * steps / min_steps), len(self.crossovers))
            steps = min(min_steps, MAX_RESTART_FRACTION * epoch_steps / rounds)
            resamples_restarts = can_resample
        return EpochPlan(
            restart_rounds=rounds,
            restart=AnnealPlan(max(int(steps), MIN_STEPS), resamples_restarts),
            crossover=AnnealPlan(crossover_steps, strategy.resamples_crossovers),
        )

    def run_epoch(
        self, budget: float, is_last: bool, *, is_probe: bool = False
    ) -> Iterator[list[Batch]]:
        """Do `budget` work, or if `is_last` use the remaining time; but end once gains do."""
        context = self.context
        graph = self.network.graph
        start_work = self.work
        start_seconds = context.elapsed_seconds
        # The budget is negative past the deadline, which need not stop a portfolio's member.
        plan = self.plan_epoch(max(budget, 0), is_probe)
        round_size = self.crossovers[0].round_size
        capacity = min(plan.restart_rounds * round_size, POPULATION_SIZE_RANGE[1])
        population = Population(graph, capacity)
        self.restart_steps = plan.restart.steps
        radius = CLONE_RADIUS * graph.size if plan.restart.allows_resampling else 0
        self.is_in_epoch = True
        for index in range(plan.restart_rounds):
            offspring = self.crossovers[index % len(self.crossovers)].run_restarts(plan.restart)
            yield self.merge_offspring(offspring, population, radius)
        selector = OperatorSelector(len(self.operators))
        gains = np.zeros(len(self.operators))
        has_elites = False
        stalled_count = 0
        is_running = True
        while is_running:
            progress = (self.work - start_work) / budget if budget > 0 else 1
            if is_last:
                seconds = context.elapsed_seconds - start_seconds
                progress = seconds / (seconds + max(context.remaining_seconds, 1e-9))
            is_stalled = stalled_count > STALL_GENERATIONS * capacity
            if not has_elites and (is_stalled or progress > ELITE_PROGRESS):
                has_elites = True
                is_stalled = False
                stalled_count = 0
                for elite in self.elites.members:
                    state = self.elites.get_state(elite)
                    population.insert_state(state, self.elites.costs[elite], 0)
            index = selector.select_index()
            offspring = self.operators[index].create_offspring(population, plan.crossover)
            selector.record_round(index, offspring.gain, offspring.work)
            gains[index] += offspring.gain
            radius = INITIAL_RADIUS * graph.size * max(1 - progress, 0)
            batches = self.merge_offspring(offspring, population, radius)
            stalled_count += sum(len(batch.costs) for batch in batches)
            if offspring.gain:
                stalled_count = 0
            is_running = not is_stalled and progress < 1 and context.remaining_seconds > 0
            self.is_in_epoch = is_running or is_probe
            yield batches
        contraction_gain = gains[len(self.crossovers) :].sum() / capacity
        self.prefers_contraction |= contraction_gain > MIN_CONTRACTION_GAIN * graph.norms.sum()
        best = int(population.costs.argmin())
        self.elites.insert_state(population.get_state(best), population.costs[best], 0)

    def merge_offspring(
        self, offspring: Offspring, population: Population, radius: float
    ) -> list[Batch]:
        """Insert the children, and return them as states of the unreduced graph."""
        self.work += offspring.work
        if not self.context.stop_flag[0]:
            for batch in offspring.batches:
                population.insert_batch(batch, radius)
        if self.reduction:
            return [self.reduction.expand_batch(batch) for batch in offspring.batches]
        return offspring.batches
