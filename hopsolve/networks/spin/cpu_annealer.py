"""The CPU device: one annealer per thread, and one replica per SIMD lane."""

from functools import cached_property, partial

import numpy as np

from hopsolve.common.arrays import allocate_aligned
from hopsolve.common.interruption import Interrupted
from hopsolve.core.context import SolveContext
from hopsolve.jit.random import create_random_state
from hopsolve.jit.simd import LANES
from hopsolve.networks.noise import get_noise_table
from hopsolve.networks.spin import schedules
from hopsolve.networks.spin.annealer import AnnealTask, Batch
from hopsolve.networks.spin.dynamics import (
    BLOCK_SIZE,
    Neurons,
    Stage,
    Synapses,
    fill_weights,
    initialize_states,
    run_sweeps,
    score_outputs,
)
from hopsolve.networks.spin.graph import State
from hopsolve.networks.spin.network import ScaledNetwork
from hopsolve.networks.spin.schedules import AnnealSchedule, Ramp
from hopsolve.networks.spin.stage_runner import ChunkFunction, StageRunner

MAX_LANE_BYTES = 2**30  # of all threads together
RESERVED_QUENCH_STEPS = 4  # a quench usually converges within these
CHUNK_NEURONS = 2**16  # initialised between two polls for cancellation
REPLACED_LANES = 2  # per resampling
CLONE_NOISE = 0.01
LANE_INDICES = np.arange(LANES, dtype=np.uint16)
SOFT_WEIGHTS = (0.0, 0.0)
RISING_WEIGHTS = (0.0, 1.0)
FULL_WEIGHTS = (1.0, 1.0)


def build_synapses(network: ScaledNetwork) -> Synapses:
    graph = network.graph
    couplings = graph.couplings
    weights = allocate_aligned(0 if graph.is_dense else len(couplings.values))
    if not graph.is_dense:
        fill_weights(couplings, network.scales, weights)
    return Synapses(
        starts=couplings.starts,
        neighbours=couplings.neighbours,
        weights=weights,
        matrix=network.matrix,
        biases=network.biases,
        is_dense=graph.is_dense,
    )


class CpuDevice:
    """A `Device` whose annealers share one weight table."""

    replica_count = LANES

    def __init__(self, network: ScaledNetwork, context: SolveContext) -> None:
        self.network = network
        self.context = context
        self.synapses = build_synapses(network)
        vector_count = 3 * network.graph.size + 2 * len(network.penalties.names) + 1
        max_annealers = MAX_LANE_BYTES // (4 * LANES * vector_count)
        self.annealer_count = max(min(context.threads, max_annealers), 1)

    def create_annealer(self, rng: np.random.Generator | None = None) -> CpuAnnealer:
        """A worker thread must pass an `rng` of its own, or a seed would not fix the result."""
        return CpuAnnealer(self.network, self.synapses, self.context, rng or self.context.rng)


class CpuAnnealer:
    """An `Annealer` for one thread."""

    def __init__(
        self,
        network: ScaledNetwork,
        synapses: Synapses,
        context: SolveContext,
        rng: np.random.Generator,
    ) -> None:
        self.network = network
        self.synapses = synapses
        self.context = context
        size = network.graph.size
        inertial_size = size if network.is_inertial else 0
        coarse_size = 0 if network.graph.is_local or network.penalties.names else inertial_size
        constraint_count = len(network.penalties.names)
        self.neurons = Neurons(
            outputs=allocate_aligned(size * LANES),
            coarse_outputs=allocate_aligned(coarse_size * LANES, dtype=np.int8),
            potentials=allocate_aligned(inertial_size * LANES),
            momenta=allocate_aligned(inertial_size * LANES),
            block_fields=allocate_aligned(BLOCK_SIZE * LANES),
            # The extra vector keeps rows whose length is a power of two in different cache sets.
            block_weights=allocate_aligned(BLOCK_SIZE * (len(synapses.matrix.row_factors) + LANES)),
            residuals=allocate_aligned(constraint_count * LANES),
            multipliers=allocate_aligned(constraint_count * LANES),
            penalty_weights=np.ones(constraint_count, np.float32),
            random_state=create_random_state(rng),
        )
        self.runner = StageRunner(context, network.sweep_work)

    @property
    def sweep_seconds(self) -> float:
        return self.runner.sweep_seconds

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.neurons.random_state)

    def run_anneal(self, task: AnnealTask) -> Batch:
        """Run the main stage; then, unless sampling, harden the constraints and quench."""
        network = self.network
        self.initialize_replicas(task)
        if network.temperature is not None:
            run_chunk = self.create_stage(task, task.schedule, FULL_WEIGHTS)
            steps = self.runner.run_stage(run_chunk, task.steps, task.deadline)
            return self.read_batch(task, steps)
        hardening_steps = (
            schedules.count_hardening_steps(task.steps) if network.penalties.names else 0
        )
        quench_steps = schedules.count_quench_steps(task.steps, network.has_fields)
        steps = self.runner.run_stage(
            self.create_stage(task, task.schedule, SOFT_WEIGHTS),
            task.steps,
            task.deadline,
            progress=task.start_progress,
            reserved_steps=hardening_steps + min(quench_steps, RESERVED_QUENCH_STEPS),
            resample=self.resample_lanes if task.allows_resampling else None,
        )
        if steps <= 1:
            self.abort_if_cancelled()
        if hardening_steps:
            self.runner.run_stage(
                self.create_stage(task, schedules.HARDENING, RISING_WEIGHTS),
                hardening_steps,
                task.deadline,
                reserved_steps=RESERVED_QUENCH_STEPS,
            )
        run_quench = self.create_stage(task, schedules.QUENCH, FULL_WEIGHTS)
        run_quench((0.0, 1.0), quench_steps)
        return self.read_batch(task, steps)

    def initialize_replicas(self, task: AnnealTask) -> None:
        size = self.network.graph.size
        outputs = self.neurons.outputs.reshape(-1, LANES)
        is_resumed = task.start_progress > 0
        amplitude = schedules.WARM_START_NOISE if is_resumed else task.schedule.initial_noise
        noise = get_noise_table("uniform")
        for start in range(0, size or 1, CHUNK_NEURONS):
            self.abort_if_cancelled()
            end = min(start + CHUNK_NEURONS, size)
            if task.initial_outputs is not None:
                outputs[start:end, : task.replica_count] = task.initial_outputs[:, start:end].T
            elif task.warm_start is not None:
                outputs[start:end] = 2 * task.warm_start[start:end, None].astype(np.float32) - 1
            initialize_states(self.neurons, (start, end), noise, amplitude, float(is_resumed))

    def abort_if_cancelled(self) -> None:
        """Discard a large anneal whose replicas are still hot; scoring would delay the Result."""
        if self.context.cancelled and self.network.graph.size > CHUNK_NEURONS:
            raise Interrupted

    def create_stage(
        self, task: AnnealTask, schedule: AnnealSchedule, hardness: Ramp
    ) -> ChunkFunction:
        """Return the function that runs a chunk of `schedule`."""
        network = self.network
        stage = Stage(
            is_inertial=schedule.is_inertial,
            inertia=schedule.inertia,
            leak=schedule.leak,
            gain=schedule.gain,
            drive=schedule.drive,
            hardness=hardness,
            progress_exponent=schedule.progress_exponent,
            restitution=schedule.restitution,
            drive_factors=network.get_neuron_factors(schedule.drive_exponent),
            leak_factors=network.get_neuron_factors(schedule.leak_exponent),
            field_scales=task.field_scales,
            noise=get_noise_table("exponential")
            if network.temperature is None
            else get_noise_table("logistic", 1 << 20),  # sampling needs accurate tails
        )
        return partial(self.run_chunk, stage)

    def run_chunk(self, stage: Stage, progress: Ramp, sweep_count: int) -> None:
        run_sweeps(
            self.synapses,
            self.network.penalties.arrays,
            self.neurons,
            stage,
            progress,
            sweep_count,
            self.context.stop_flag,
        )

    def resample_lanes(self) -> None:
        """Replace the lanes of the highest cost with copies of those of the lowest."""
        neurons = self.neurons
        costs = score_outputs(self.network.graph, neurons.outputs)[0]
        order = costs.argsort(kind="stable")
        for source, target in zip(order[:REPLACED_LANES], order[::-1], strict=False):
            self.abort_if_cancelled()
            for values in (
                neurons.outputs,
                neurons.coarse_outputs,
                neurons.potentials,
                neurons.momenta,
            ):
                values[target::LANES] = values[source::LANES]
            # The dynamics are deterministic, so an exact copy would never diverge from its source.
            noise = self.rng.random(self.network.graph.size, np.float32)
            neurons.momenta[target::LANES] += CLONE_NOISE * (2 * noise - 1)

    def read_batch(self, task: AnnealTask, steps: int) -> Batch:
        graph = self.network.graph
        penalties = self.network.penalties
        costs, packed = score_outputs(graph, self.neurons.outputs)
        violations = np.zeros((task.replica_count, 0))
        if penalties.names:
            states = packed >> LANE_INDICES[: task.replica_count, None] & 1
            violations = penalties.compute_violations(states.astype(np.uint8))

        def get_state(replica: int) -> State:
            return (packed >> replica & 1).astype(np.uint8)

        return Batch(costs[: task.replica_count], violations, steps, get_state)
