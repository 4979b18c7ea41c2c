"""The CUDA device: one annealer, whose batch is a population of hundreds of replicas."""

from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from hopsolve.core.context import WORK_PER_SECOND, SolveContext
from hopsolve.core.network_settings import is_sampling
from hopsolve.jit.simd import pad_to_vectors
from hopsolve.jit.types import Doubles
from hopsolve.networks.spin import schedules
from hopsolve.networks.spin.annealer import AnnealTask, Batch
from hopsolve.networks.spin.graph import SpinGraph, State
from hopsolve.networks.spin.network import ScaledNetwork
from hopsolve.networks.spin.penalties import NoPenalties
from hopsolve.networks.spin.schedules import Ramp
from hopsolve.networks.spin.stage_runner import StageRunner
from hopsolve.problems.binary import Ising
lazy from hopsolve.networks.spin.cuda.dense import DenseReplicas, prefers_matrix_product
lazy from hopsolve.networks.spin.cuda.replicas import GRAPH_SWEEPS, Replicas
lazy from hopsolve.networks.spin.cuda.runtime import Gpu, get_gpu
lazy from hopsolve.networks.spin.cuda.sparse import (
    GlobalMemoryReplicas,
    SharedMemoryReplicas,
    fits_shared_memory,
)

CHUNK_SECONDS = 0.01  # between two readings of the clock
MIN_SWEEP_SECONDS = 5e-6  # for the first estimate, before any chunk is timed

RESAMPLING_WINDOW = (0.2, 0.9)  # of the progress
RESAMPLING_INTERVALS = 22  # per anneal
MIN_RESAMPLING_INTERVAL = 128  # sweeps; one resampling takes as long as dozens of them
SELECTION_STRENGTH = 1.0  # per standard deviation of the energies
CLONE_NOISE = 0.01
MAX_CROSSOVER_DEGREE = 4.5  # up to this mean degree, crossover gains more from unrelated replicas


def create_replicas(gpu: Gpu, network: ScaledNetwork) -> Replicas:
    if prefers_matrix_product(network.graph):
        return DenseReplicas(gpu, network)
    if fits_shared_memory(gpu, network.graph.size):
        return SharedMemoryReplicas(gpu, network)
    return GlobalMemoryReplicas(gpu, network)


def select_parents(energies: Doubles, rng: np.random.Generator) -> NDArray[np.intp]:
    """Return a parent for each replica, by systematic resampling with Boltzmann weights."""
    weights = np.exp(SELECTION_STRENGTH * (energies.min() - energies) / (energies.std() or 1))
    quantiles = (np.arange(len(energies)) + rng.random()) / len(energies)
    return np.searchsorted(np.cumsum(weights)[:-1], quantiles * weights.sum())


def is_very_sparse(graph: SpinGraph) -> bool:
    return len(graph.couplings.values) <= MAX_CROSSOVER_DEGREE * graph.size


class CudaDevice:
    """A `Device` that first uses the GPU when asked for replicas: a cluster's client needs none."""

    annealer_count = 1

    def __init__(
        self, network: ScaledNetwork, context: SolveContext, *, may_resample: bool = True
    ) -> None:
        self.network = network
        self.context = context
        self.may_resample = may_resample

    @cached_property
    def replicas(self) -> Replicas:
        gpu = get_gpu()
        with gpu.use_stream():
            return create_replicas(gpu, self.network)

    @property
    def replica_count(self) -> int:
        return self.replicas.replica_count

    @property
    def should_resample(self) -> bool:
        """Whether to trade diversity for depth. With fields, the search compares the replicas."""
        graph = self.network.graph
        options = self.context.options
        return self.may_resample and not (
            self.network.has_fields
            or options.samples
            or is_sampling(options.network)
            or (options.polish and is_very_sparse(graph))
            or prefers_matrix_product(graph)
        )

    def create_annealer(self) -> CudaAnnealer:
        return CudaAnnealer(self.replicas, self.context, should_resample=self.should_resample)


class CudaAnnealer:
    """An `Annealer` that holds the GPU for one chunk of sweeps at a time."""

    def __init__(self, replicas: Replicas, context: SolveContext, *, should_resample: bool) -> None:
        self.replicas = replicas
        self.gpu = replicas.gpu
        self.network = replicas.network
        self.context = context
        self.should_resample = should_resample
        link_updates = len(self.network.graph.couplings.values) * replicas.replica_count
        seconds = MIN_SWEEP_SECONDS + link_updates / replicas.link_updates_per_second
        self.runner = StageRunner(context, seconds * WORK_PER_SECOND)

    @property
    def sweep_seconds(self) -> float:
        return self.runner.sweep_seconds

    def run_anneal(self, task: AnnealTask) -> Batch:
        """Run the main stage and a quench. Only energies and packed signs leave the GPU."""
        replicas = self.replicas
        graph = self.network.graph
        schedule = replicas.select_schedule(task)
        noise = schedules.WARM_START_NOISE if task.start_progress else schedule.initial_noise
        with self.gpu.use_stream():
            replicas.set_schedule(schedule, task.field_scales)
            replicas.reset_state(task.start_progress)
            if task.initial_outputs is not None:
                replicas.set_potentials(task.initial_outputs)
            elif task.warm_start is not None:
                replicas.set_potentials(2 * task.warm_start[None].astype(np.int8) - 1)
            replicas.add_noise(noise, self.context.rng)
        quench_steps = schedules.count_quench_steps(task.steps, self.network.has_fields)
        steps = self.run_main_stage(task, quench_steps)
        self.run_quench(quench_steps)
        with self.gpu.use_stream():
            packed = replicas.read_packed_states()
            costs = graph.offset + replicas.compute_energies()[: task.replica_count]

        def get_state(replica: int) -> State:
            return np.unpackbits(packed[replica], count=graph.size)

        return Batch(costs, np.zeros((task.replica_count, 0)), steps, get_state)

    def count_chunk_sweeps(self) -> int:
        sweep_count = max(int(CHUNK_SECONDS / self.sweep_seconds), 1)
        return sweep_count - sweep_count % GRAPH_SWEEPS or sweep_count

    def run_main_stage(self, task: AnnealTask, reserved_steps: int) -> int:
        """Return the sweeps taken: fewer than the task's if they would miss its deadline.

        The measured speed sets the chunk size, but chunks always end where resampling is due, so
        the clock does not change the result.
        """
        replicas = self.replicas
        interval = task.steps + 1
        if self.should_resample:
            interval = max(task.steps // RESAMPLING_INTERVALS, MIN_RESAMPLING_INTERVAL)
        interval = pad_to_vectors(interval, GRAPH_SWEEPS)
        completed = 0

        def run_chunk(progress: Ramp, sweep_count: int) -> None:
            nonlocal completed
            completed += sweep_count
            is_in_window = RESAMPLING_WINDOW[0] <= round(progress[1], 9) <= RESAMPLING_WINDOW[1]
            table = replicas.tabulate_schedule(np.linspace(*progress, sweep_count + 1))
            with self.gpu.use_stream():
                replicas.run_sweeps(table)
                if completed % interval == 0 and is_in_window:
                    self.resample_replicas(task.replica_count)
                else:
                    self.gpu.synchronize_stream()
            self.runner.chunk_size = min(self.count_chunk_sweeps(), interval - completed % interval)
            self.context.poll_stop_reason()

        self.runner.chunk_size = min(self.count_chunk_sweeps(), interval)
        return self.runner.run_stage(
            run_chunk,
            task.steps,
            task.deadline,
            progress=task.start_progress,
            reserved_steps=reserved_steps,
        )

    def resample_replicas(self, replica_count: int) -> None:
        """Replace replicas of high energy with perturbed copies of replicas of low energy."""
        energies = self.replicas.compute_energies()[:replica_count]
        self.replicas.copy_replicas(select_parents(energies, self.context.rng))
        self.replicas.add_noise(CLONE_NOISE, self.context.rng)

    def run_quench(self, sweep_count: int) -> None:
        while sweep_count and not self.context.poll_stop_reason():
            count = min(sweep_count, self.count_chunk_sweeps())
            sweep_count -= count
            with self.gpu.use_stream():
                self.replicas.run_sweeps(self.replicas.tabulate_quench(count))
                self.gpu.synchronize_stream()


@cache
def warm_up_gpu() -> None:
    """Load every kernel, in both formats, so that no solve compiles one on its own time."""
    gpu = get_gpu()
    rng = np.random.default_rng(0)
    for couplings in (np.ones((4, 4)), rng.normal(size=(4, 4))):
        graph = SpinGraph(Ising(None, np.triu(couplings, 1)))
        network = ScaledNetwork(NoPenalties(graph), is_inertial=True)
        for layout in (SharedMemoryReplicas, GlobalMemoryReplicas, DenseReplicas):
            with gpu.use_stream():
                replicas = layout(gpu, network)
                replicas.set_schedule(schedules.LONG_ANNEAL, np.ones(1, np.float32))
                replicas.reset_state(0)
                replicas.set_potentials(np.ones((1, graph.size), np.int8))
                replicas.add_noise(1, rng)
                replicas.run_sweeps(replicas.tabulate_quench(1))
                replicas.copy_replicas(select_parents(replicas.compute_energies(), rng))
                replicas.read_packed_states()
