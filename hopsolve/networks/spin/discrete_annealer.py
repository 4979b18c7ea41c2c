"""A second CPU device for dense couplings, on which a population runs `discrete_dynamics`."""

from functools import partial

import numpy as np

from hopsolve.common.arrays import allocate_aligned
from hopsolve.core.context import SolveContext
from hopsolve.jit.simd import LANES
from hopsolve.jit.types import Doubles, Floats
from hopsolve.networks.spin import schedules
from hopsolve.networks.spin.annealer import AnnealTask, Batch
from hopsolve.networks.spin.dense_matrix import DenseMatrix
from hopsolve.networks.spin.discrete_dynamics import (
    FLIP_GROUP_SIZE,
    DiscreteReplicas,
    run_discrete_sweeps,
)
from hopsolve.networks.spin.dynamics import score_outputs
from hopsolve.networks.spin.network import ScaledNetwork
from hopsolve.networks.spin.schedules import AnnealSchedule, Ramp
from hopsolve.networks.spin.stage_runner import StageRunner

# One sweep of one replica, in the units of `Search.work`.
WORK_PER_NEURON = 2.0
WORK_PER_ENTRY = 0.004
MAX_FEEDBACK = 0.3  # the replicas spread from 0 to this, as the best value depends on the problem
QUENCH_STEPS = 6
MAX_EXACT_SUM = 2**24  # float32 holds every integer up to this
# HOLD changes no potential, so one sweep of it after a reset only computes the sums.
HOLD = AnnealSchedule(drive=(0.0, 0.0))
QUENCH = AnnealSchedule(drive=(1e6, 1e6))


class DiscreteDevice:
    """A `Device` with its own schedule. It runs the sweeps that take as long as a task's would."""

    replica_count = LANES

    def __init__(self, network: ScaledNetwork, context: SolveContext) -> None:
        self.network = network
        self.context = context
        self.annealer_count = context.threads

    def create_annealer(self) -> DiscreteAnnealer:
        return DiscreteAnnealer(self.network, self.network.matrix, self.context)


class DiscreteAnnealer:
    """An `Annealer` for one thread."""

    def __init__(self, network: ScaledNetwork, matrix: DenseMatrix, context: SolveContext) -> None:
        self.network = network
        self.matrix = matrix
        self.context = context
        self.rng = context.rng.spawn(1)[0]
        size = network.graph.size
        padded_size = len(matrix.row_factors)
        self.planes = allocate_aligned(5, LANES, padded_size)
        potentials, momenta, leak_factors, outputs, sums = self.planes.reshape(5, -1)
        self.replicas = DiscreteReplicas(
            potentials=potentials,
            momenta=momenta,
            leak_factors=leak_factors,
            outputs=outputs,
            sums=sums,
            biases=np.pad(network.biases, (0, padded_size - size)),
            field_scales=np.ones(LANES, np.float32),
            feedbacks=np.linspace(0, MAX_FEEDBACK, LANES, dtype=np.float32),
            flip_offsets=np.zeros(FLIP_GROUP_SIZE, np.int64),
            flip_changes=np.zeros(FLIP_GROUP_SIZE, np.float32),
        )
        sweep_work = LANES * size * (WORK_PER_NEURON + WORK_PER_ENTRY * size)
        self.sweeps_per_step = network.sweep_work / sweep_work
        self.runner = StageRunner(context, sweep_work)

    @property
    def sweep_seconds(self) -> float:
        return self.runner.sweep_seconds * self.sweeps_per_step

    def run_anneal(self, task: AnnealTask) -> Batch:
        schedule = schedules.DISCRETE_ANNEAL
        # This schedule spends less of its progress on the hot phase than the others.
        progress = task.start_progress**schedules.DISCRETE_START_EXPONENT
        potentials, _, leak_factors, outputs, sums = self.planes[:, :, : self.network.graph.size]
        self.planes.fill(0)
        potentials[:] = schedule.initial_noise * self.rng.uniform(-1, 1, potentials.shape)
        if task.initial_outputs is not None:
            potentials[:] = (potentials + task.initial_outputs).clip(-1, 1)
        leak_factors.fill(1 - progress**schedule.progress_exponent)
        self.replicas.field_scales[:] = task.field_scales
        self.run_chunk(HOLD, (0.0, 0.0), 1)
        sweep_count = self.runner.run_stage(
            partial(self.run_chunk, schedule),
            max(int(task.steps * self.sweeps_per_step), 1),
            task.deadline,
            progress=progress,
            reserved_steps=QUENCH_STEPS,
        )
        self.run_chunk(QUENCH, (1.0, 1.0), QUENCH_STEPS)
        states = (outputs > 0).view(np.uint8)
        costs = self.compute_costs(outputs, sums)
        return Batch(costs, np.zeros((LANES, 0)), sweep_count, lambda index: states[index].copy())

    def run_chunk(self, schedule: AnnealSchedule, progress: Ramp, sweep_count: int) -> None:
        stop_flag = self.context.stop_flag
        run_discrete_sweeps(self.matrix, self.replicas, schedule, progress, sweep_count, stop_flag)

    def compute_costs(self, outputs: Floats, sums: Floats) -> Doubles:
        """Use the `sums` if they are exact, which saves a pass over the matrix."""
        graph = self.network.graph
        max_sum = np.sqrt(graph.size) * graph.norms.max(initial=0) / self.matrix.unit
        if len(self.matrix.float_values) or max_sum > MAX_EXACT_SUM or not outputs.all():
            return score_outputs(graph, outputs.T.ravel())[0]
        terms = graph.couplings.fields + self.matrix.unit / 2 * sums.astype(float)
        return graph.offset + (terms * outputs).sum(axis=1)
