"""The ways in which the network makes children from the members of a population."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from hopsolve.core.context import WORK_PER_SECOND, SolveContext
from hopsolve.networks.spin import schedules
from hopsolve.networks.spin.annealer import Annealer, AnnealTask, Batch, Device
from hopsolve.networks.spin.cpu_annealer import CpuDevice
from hopsolve.networks.spin.field_scales import FieldScaleTuner
from hopsolve.networks.spin.graph import SpinGraph, State
from hopsolve.networks.spin.network import ScaledNetwork
from hopsolve.networks.spin.penalties import NoPenalties
from hopsolve.networks.spin.population import Population
from hopsolve.networks.spin.reduction import MAX_PARENTS, Reduction, contract_parents

BATCH_OVERHEAD_WORK = 0.0005 * WORK_PER_SECOND
BATCH_OVERHEAD_SWEEPS = 10
CROSSOVER_PROGRESS = 0.45

MIN_PARENTS = 3  # two parents leave nothing for the network to decide
INITIAL_PARENTS = 4
PARENT_COUNT_GROWTH = 1.05
CONTRACTED_FRACTION = 1 / 20  # of the neurons: the size that the number of parents aims at
MIN_CONTRACTED_SIZE = 100
CONTRACTED_STEPS = 200
NESTED_PARENTS = 6  # of the replicas of a contracted graph, which are contracted once more
CONTRACTION_OVERHEAD_WORK = 0.0005 * WORK_PER_SECOND
CONTRACTION_SWEEPS = 8  # building a contracted graph takes about as long as these sweeps


class Offspring(NamedTuple):
    """The outcome of one round.

    Attributes:
        batches: The children.
        gain: The sum, over the children that are better than all their parents, of the difference.
        work: Per thread, in the units of `Search.work`.
    """

    batches: list[Batch]
    gain: float
    work: float


class AnnealPlan(NamedTuple):
    """How to anneal the whole graph; see `AnnealTask`."""

    steps: int
    allows_resampling: bool


class Operator(ABC):
    @abstractmethod
    def create_offspring(self, population: Population, plan: AnnealPlan) -> Offspring:
        """Run one round on all threads."""


class Crossover(Operator):
    """Anneals from the mean of two members, which leaves undecided the neurons that differ."""

    def __init__(
        self,
        network: ScaledNetwork,
        device: Device,
        annealers: list[Annealer],
        tuner: FieldScaleTuner,
        context: SolveContext,
    ) -> None:
        self.network = network
        self.device = device
        self.annealers = annealers
        self.tuner = tuner
        self.context = context

    @property
    def round_size(self) -> int:
        return len(self.annealers) * self.device.replica_count

    def create_task(self, plan: AnnealPlan) -> AnnealTask:
        replica_count = self.device.replica_count
        return AnnealTask(
            schedule=self.tuner.schedule,
            steps=plan.steps,
            replica_count=replica_count,
            field_scales=self.tuner.get_field_scales(replica_count),
            start_progress=0.0,
            warm_start=None,
            deadline=self.context.deadline,
            allows_resampling=plan.allows_resampling,
        )

    def run_tasks(self, tasks: list[AnnealTask]) -> Offspring:
        work = (tasks[0].steps + BATCH_OVERHEAD_SWEEPS) * self.network.sweep_work
        batches = self.context.map_sized_tasks(
            work, lambda annealer, task: annealer.run_anneal(task), self.annealers, tasks
        )
        return Offspring(batches, 0.0, work + BATCH_OVERHEAD_WORK)

    def run_restarts(self, plan: AnnealPlan) -> Offspring:
        """Run one round of anneals from noise."""
        task = self.create_task(plan)
        if not self.network.has_fields and plan.steps <= schedules.MAX_SHORT_ANNEAL_STEPS:
            task = task._replace(schedule=schedules.SHORT_ANNEAL)
        offspring = self.run_tasks([task] * len(self.annealers))
        costs = np.concatenate([batch.costs for batch in offspring.batches])
        self.tuner.update_range(costs, self.device.replica_count)
        return offspring

    def create_offspring(self, population: Population, plan: AnnealPlan) -> Offspring:
        rng = self.context.rng
        members = population.members
        first = np.resize(rng.permutation(len(members)), self.round_size)
        second = first + rng.integers(1, max(len(members), 2), self.round_size)
        pairs = members[np.column_stack((first, second % len(members)))]
        task = self.create_task(plan)._replace(start_progress=CROSSOVER_PROGRESS)
        offspring = self.run_tasks(
            [
                task._replace(initial_outputs=population.average_pairs(batch_pairs))
                for batch_pairs in np.split(pairs, len(self.annealers))
            ]
        )
        costs = np.concatenate([batch.costs for batch in offspring.batches])
        gains = population.costs[pairs].min(axis=1) - costs
        return offspring._replace(gain=float(gains.clip(0).sum()))


class ContractedChild(NamedTuple):
    batch: Batch  # of one replica
    contracted_size: int
    work: float


class Contraction(Operator):
    """Anneals the graph whose neurons are the blocks in which several members agree.

    That graph is small, so it is annealed on the CPU whatever the device.
    """

    def __init__(self, graph: SpinGraph, thread_count: int, context: SolveContext) -> None:
        self.graph = graph
        self.thread_count = thread_count
        self.context = context
        self.parent_count = float(INITIAL_PARENTS)
        self.target_size = max(CONTRACTED_FRACTION * graph.size, MIN_CONTRACTED_SIZE)

    def create_offspring(self, population: Population, plan: AnnealPlan) -> Offspring:
        rng = self.context.rng
        members = population.members
        groups = [
            rng.permutation(members)[: int(self.parent_count)] for _ in range(self.thread_count)
        ]
        children = self.context.map_sized_tasks(
            CONTRACTION_SWEEPS * self.graph.sweep_work,
            self.recombine_parents,
            [[population.get_state(member) for member in group] for group in groups],
            rng.spawn(self.thread_count),
        )
        gain = 0.0
        for group, child in zip(groups, children, strict=True):
            gain += max(population.costs[group].min() - child.batch.costs[0], 0)
            is_small = child.contracted_size < self.target_size
            self.parent_count *= PARENT_COUNT_GROWTH ** (1 if is_small else -1)
        self.parent_count = max(min(self.parent_count, MAX_PARENTS, len(members)), MIN_PARENTS)
        work = max(child.work for child in children)
        return Offspring([child.batch for child in children], gain, work)

    def recombine_parents(self, parents: list[State], rng: np.random.Generator) -> ContractedChild:
        stop_flag = self.context.stop_flag
        outer = contract_parents(self.graph, parents, stop_flag)
        batch = self.anneal_reduction(outer, rng)
        # Each replica is best in other parts of the graph. With the first parent among them, the
        # child is rarely worse than that.
        replicas = batch.costs.argsort(kind="stable")[:NESTED_PARENTS].tolist()
        nested_parents = [*map(batch.get_state, replicas), outer.project_state(parents[0])]
        inner = contract_parents(outer.graph, nested_parents, stop_flag)
        batch = outer.expand_batch(inner.expand_batch(self.anneal_reduction(inner, rng)))
        best = int(batch.costs.argmin())
        state = batch.get_state(best)
        work = (
            2 * CONTRACTION_OVERHEAD_WORK
            + CONTRACTION_SWEEPS * self.graph.sweep_work
            + CONTRACTED_STEPS * (outer.graph.sweep_work + inner.graph.sweep_work)
        )
        child = Batch(batch.costs[[best]], batch.violations[[best]], 0, lambda _: state.copy())
        return ContractedChild(child, outer.graph.size, work)

    def anneal_reduction(self, reduction: Reduction, rng: np.random.Generator) -> Batch:
        network = ScaledNetwork(NoPenalties(reduction.graph), is_inertial=True)
        device = CpuDevice(network, self.context)
        task = AnnealTask(
            schedule=schedules.FIELD_ANNEAL if network.has_fields else schedules.DEEP_ANNEAL,
            steps=CONTRACTED_STEPS,
            replica_count=device.replica_count,
            field_scales=np.ones(device.replica_count, np.float32),
            start_progress=0.0,
            warm_start=None,
            deadline=math.inf,
        )
        return device.create_annealer(rng).run_anneal(task)
