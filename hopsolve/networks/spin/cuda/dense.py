"""Replicas of a dense network: each sweep is one matrix product, and one update of all neurons."""

from collections.abc import Callable

import numpy as np

from hopsolve.jit.types import Doubles
from hopsolve.networks.spin.annealer import AnnealTask
from hopsolve.networks.spin.cuda import kernels
from hopsolve.networks.spin.cuda.replicas import GAIN, LEAK, GraphReplicas
from hopsolve.networks.spin.cuda.runtime import Gpu
from hopsolve.networks.spin.cuda.words import WARP_SIZE
from hopsolve.networks.spin.graph import SpinGraph
from hopsolve.networks.spin.network import ScaledNetwork
from hopsolve.networks.spin.schedules import AnnealSchedule, create_synchronous_schedule

# Tensor cores make a matrix product pay at a lower density than on a CPU.
MIN_MEAN_DEGREE = 200
MIN_DENSITY = 0.03
MAX_REPLICAS = 256
MAX_HALF_BIAS = 8  # larger ones cancel products, which then need more digits than float16 has
FEEDBACK_RANGE = (0.0, 0.4)  # over the replicas, as each value leads to attractors of its own
# Linear outputs are faster, but on some problems all fall into one attractor, which signs escape.
GAINS = (1.0, 1e4)
LANCZOS_STEPS = 24


def prefers_matrix_product(graph: SpinGraph) -> bool:
    min_entries = graph.size * max(MIN_MEAN_DEGREE, MIN_DENSITY * graph.size)
    return graph.is_dense or len(graph.couplings.values) > min_entries


def estimate_eigenvalue_range(
    multiply: Callable[[Doubles], Doubles], size: int
) -> tuple[float, float]:
    """Return the extreme eigenvalues of a symmetric matrix with a zero diagonal, by Lanczos."""
    basis = np.zeros((LANCZOS_STEPS, size))
    projection = np.zeros((LANCZOS_STEPS, LANCZOS_STEPS))
    vector = np.random.default_rng(0).normal(size=size)
    for step in range(LANCZOS_STEPS):
        basis[step] = vector / np.linalg.norm(vector)
        product = multiply(basis[step])
        projection[step] = basis @ product
        vector = product - projection[step] @ basis
        if np.linalg.norm(vector) <= 1e-4 * np.linalg.norm(product):  # an invariant subspace
            break
    eigenvalues = np.linalg.eigvalsh(projection)
    # The eigenvalues sum to zero, which bounds the largest from below.
    return float(eigenvalues[0]), float(max(eigenvalues[-1], -eigenvalues[0] / size))


class DenseReplicas(GraphReplicas):
    """The state is float32. The product is in float16 if that holds every weight exactly."""

    plane_count = 3
    link_updates_per_second = 2e13

    def __init__(self, gpu: Gpu, network: ScaledNetwork) -> None:
        arrays = gpu.arrays
        units = np.exp2(np.ceil(np.log2(network.scales)))  # dividing by these does not round
        replica_count = min(max(2 * gpu.multiprocessor_count, WARP_SIZE), MAX_REPLICAS)
        super().__init__(gpu, network, np.float32, replica_count, units)
        self.matrix = arrays.zeros((self.row_count, self.row_count), np.float32)
        arguments = (self.row_count, self.size, *self.couplings[:3], arrays.asarray(units))
        self.launch_per_row(kernels.fill_matrix, self.size, WARP_SIZE, self.matrix, *arguments)
        self.synchronous_schedule = create_synchronous_schedule(
            *estimate_eigenvalue_range(self.multiply_symmetric, self.size),
            has_fields=network.has_fields,
        )
        half_matrix = self.matrix.astype(np.float16)
        if abs(network.biases).max() <= MAX_HALF_BIAS and (half_matrix == self.matrix).all():
            self.matrix = half_matrix
        self.outputs = arrays.zeros(self.state.shape[1:], self.matrix.dtype)
        self.products = arrays.zeros_like(self.outputs)
        # cuBLAS loads a kernel for each new shape, which it must not do inside a graph.
        gpu.multiply_matrices(self.matrix, self.outputs, self.products)
        feedbacks = np.linspace(*FEEDBACK_RANGE, self.column_count)
        self.feedbacks = arrays.asarray(feedbacks.astype(np.float32))
        self.gains = arrays.asarray(np.resize(GAINS, self.column_count).astype(np.float32))

    def multiply_symmetric(self, vector: Doubles) -> Doubles:
        """Multiply by −J over the scales, in the basis in which that matrix is symmetric."""
        scales = self.network.scales
        roots = np.sqrt(scales / self.network.rms_scale)
        column = np.zeros((self.row_count, 1), np.float32)
        column[: self.size, 0] = vector / roots
        product = self.gpu.arrays.empty(column.shape, np.float32)
        self.gpu.multiply_matrices(self.matrix, self.gpu.arrays.asarray(column), product)
        return self.gpu.copy_to_host(product)[: self.size, 0] * roots * self.units / scales

    def select_schedule(self, task: AnnealTask) -> AnnealSchedule:
        """The task's schedule is for sequential updates, and unstable for simultaneous ones."""
        return self.synchronous_schedule

    def tabulate_schedule(self, progress: Doubles) -> Doubles:
        table = super().tabulate_schedule(progress)
        table[:, GAIN] = np.diff(progress) / (1 - progress[:-1])  # the leak factors' decay rate
        return table

    def tabulate_quench(self, sweep_count: int) -> Doubles:
        """Continue without a leak: a saturating drive would make all neurons oscillate."""
        table = super().tabulate_schedule(np.ones(sweep_count + 1))
        table[:, [LEAK, GAIN]] = 0
        return table

    def reset_state(self, start_progress: float) -> None:
        super().reset_state(start_progress)
        self.state[2].fill(1 - start_progress)

    def enqueue_sweep(self, sweep: int) -> None:
        self.gpu.multiply_matrices(self.matrix, self.outputs, self.products)
        shape = (self.row_count, self.column_count)
        self.launch_per_row(
            kernels.update_from_fields,
            *shape,
            self.state,
            *shape,
            self.products,
            self.outputs,
            self.factors,
            self.feedbacks,
            self.gains,
            self.table,
            sweep,
        )

    def run_sweeps(self, table: Doubles) -> None:
        self.outputs[...] = (self.gains * self.state[0]).clip(-1, 1)
        super().run_sweeps(table)
