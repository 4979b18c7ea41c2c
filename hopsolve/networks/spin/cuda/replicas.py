"""A population of replicas in the GPU's memory, and what every layout of it has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hopsolve.jit.simd import pad_to_vectors
from hopsolve.jit.types import Doubles, Floats
from hopsolve.networks.spin.annealer import AnnealTask
from hopsolve.networks.spin.cuda import kernels
from hopsolve.networks.spin.cuda.runtime import Gpu
from hopsolve.networks.spin.cuda.words import WARP_SIZE
from hopsolve.networks.spin.network import ScaledNetwork
from hopsolve.networks.spin.schedules import AnnealSchedule, interpolate_range

ROW_MULTIPLE = 64  # the tile size of a matrix product
WARPS_PER_BLOCK = 8
MAX_PARTIAL_SUMS = 1024
GRAPH_SWEEPS = 16
INERTIA, LEAK, GAIN, DRIVE, RESTITUTION = range(kernels.SCHEDULE_COLUMNS)
# A drive and a gain that saturate at any field and potential, and do not overflow.
SATURATING_FACTORS = {np.float16: 256.0, np.float32: 1e9}


def count_rows(neuron_count: int) -> int:
    """Return the rows of the state, of which at least one is padding."""
    return pad_to_vectors(neuron_count + 1, ROW_MULTIPLE)


def count_replicas_per_word(dtype: DTypeLike) -> int:
    return 4 // np.dtype(dtype).itemsize


class Replicas(ABC):
    """The state of all replicas, with the network in the form that one sweep kernel reads.

    Every method queues work on the GPU, so callers hold `Gpu.use_stream`.

    Attributes:
        replica_count: The replicas that a sweep updates.
        column_count: The columns of `state`: `replica_count`, padded to whole warps of words.
        units: (neurons,), in cost units: the coupling that a weight of 1 stands for in each row.
        state: (planes, rows, columns); see `kernels`.
        factor_rows: (rows,): the neuron of each column of `factors`.
    """

    plane_count = 2
    link_updates_per_second = 5e11  # an estimate, which only sizes the first chunks

    def __init__(
        self, gpu: Gpu, network: ScaledNetwork, dtype: DTypeLike, replica_count: int, units: Doubles
    ) -> None:
        self.gpu = gpu
        self.network = network
        self.dtype = np.dtype(dtype)
        self.replica_count = replica_count
        self.units = units
        self.size = network.graph.size
        self.row_count = count_rows(self.size)
        self.replicas_per_word = count_replicas_per_word(dtype)
        self.column_count = pad_to_vectors(replica_count, WARP_SIZE * self.replicas_per_word)
        self.word_count = self.column_count // self.replicas_per_word
        self.couplings = [gpu.arrays.asarray(array) for array in network.graph.couplings]
        self.state = gpu.arrays.zeros((self.plane_count, self.row_count, self.column_count), dtype)
        self.factors = gpu.arrays.zeros((3, self.row_count, self.replicas_per_word), dtype)
        self.field_scales = gpu.arrays.ones(self.column_count, dtype)
        self.factor_rows = np.arange(self.row_count, dtype=np.int32)
        self.schedule: AnnealSchedule | None = None

    @abstractmethod
    def run_sweeps(self, table: Doubles) -> None:
        """Queue one sweep for each row of `table`, which has SCHEDULE_COLUMNS columns."""

    def select_schedule(self, task: AnnealTask) -> AnnealSchedule:
        return task.schedule

    def tabulate_schedule(self, progress: Doubles) -> Doubles:
        """Return the table of the sweeps from each value of `progress` to the next."""
        schedule = self.schedule
        assert schedule is not None
        position = progress[1:] ** schedule.progress_exponent
        ramps = (schedule.inertia, schedule.leak, schedule.gain, schedule.drive)
        columns = [interpolate_range(ramp, position) for ramp in ramps]
        return np.column_stack((*columns, np.full(len(position), schedule.restitution)))

    def tabulate_quench(self, sweep_count: int) -> Doubles:
        """Return the table of sweeps in which every neuron takes the sign of its field."""
        table = np.zeros((sweep_count, kernels.SCHEDULE_COLUMNS))
        table[:, [GAIN, DRIVE]] = SATURATING_FACTORS[self.dtype.type]
        return table

    def upload_words(self, values: Doubles) -> Any:
        """Return `values` on the GPU, each repeated for all replicas of a word."""
        words = values.astype(self.dtype)[..., None].repeat(self.replicas_per_word, axis=-1)
        return self.gpu.arrays.asarray(words)

    def launch_per_row(
        self, kernel: Callable[..., None], row_count: int, column_count: int, *arguments: Any
    ) -> None:
        """Queue `kernel` with a warp for each row and each 32 columns."""
        grid = (max(-(-row_count // WARPS_PER_BLOCK), 1), column_count // WARP_SIZE)
        self.gpu.launch_kernel(kernel, grid, WARPS_PER_BLOCK, *arguments)

    def set_schedule(self, schedule: AnnealSchedule, field_scales: Floats) -> None:
        scales = np.resize(field_scales, self.column_count).astype(self.dtype)
        self.field_scales[...] = self.gpu.arrays.asarray(scales)
        if schedule == self.schedule:
            return
        self.schedule = schedule
        network = self.network
        relative_units = self.units / network.scales
        factors = np.zeros((3, self.row_count))
        factors[:, : self.size] = (
            network.get_neuron_factors(schedule.drive_exponent) * relative_units,
            network.get_neuron_factors(schedule.leak_exponent),
            network.biases / relative_units,
        )
        self.factors[...] = self.upload_words(factors.take(self.factor_rows, axis=1))

    def reset_state(self, start_progress: float) -> None:
        """Start at rest: from zero, or past progress 0 from the last potentials."""
        self.state[int(start_progress > 0) :].fill(0)

    def set_potentials(self, outputs: NDArray[np.int8]) -> None:
        """Copy (replicas, neurons) values, whose rows repeat if there are too few."""
        upload = self.gpu.arrays.asarray
        rows = upload(np.arange(self.column_count) % len(outputs))
        self.state[0, : self.size] = upload(outputs).take(rows, axis=0).T

    def add_noise(self, amplitude: float, rng: np.random.Generator) -> None:
        shape = (self.size, self.column_count)
        seed = rng.integers(2**32, dtype=np.uint32)
        self.launch_per_row(
            kernels.add_noise, *shape, self.state, *shape, np.float32(amplitude), seed
        )

    def compute_energies(self) -> Doubles:
        """Return (replicas,): the costs of the rounded potentials, less the graph's offset."""
        sum_count = min(self.row_count, MAX_PARTIAL_SUMS)
        sums = self.gpu.arrays.empty((sum_count, self.column_count))
        arguments = (self.state, self.size, self.column_count, *self.couplings, sums)
        self.launch_per_row(kernels.sum_energies, *sums.shape, *arguments)
        return self.gpu.copy_to_host(sums.sum(axis=0))[: self.replica_count]

    def copy_replicas(self, parents: NDArray[np.intp]) -> None:
        """Replace each replica with the one that `parents` names, which repeats if it is short."""
        columns = self.gpu.arrays.asarray(np.resize(parents, self.column_count))
        self.state[...] = self.state.take(columns, axis=2)

    def read_packed_states(self) -> NDArray[np.uint8]:
        """Return (columns, rows / 8) on the host: a bit for each potential that is positive."""
        packed = self.gpu.arrays.packbits((self.state[0] > 0).T.ravel())
        return self.gpu.copy_to_host(packed).reshape(self.column_count, -1)


class GraphReplicas(Replicas):
    """Replicas whose sweep is several launches, which a CUDA graph issues faster than Python."""

    def __init__(
        self, gpu: Gpu, network: ScaledNetwork, dtype: DTypeLike, replica_count: int, units: Doubles
    ) -> None:
        super().__init__(gpu, network, dtype, replica_count, units)
        self.table = self.upload_words(np.zeros((GRAPH_SWEEPS, kernels.SCHEDULE_COLUMNS)))
        self.launch_graph: Callable[[], None] | None = None

    @abstractmethod
    def enqueue_sweep(self, sweep: int) -> None:
        """Queue the sweep in row `sweep` of `table`."""

    def enqueue_sweeps(self, sweep_count: int = GRAPH_SWEEPS) -> None:
        for sweep in range(sweep_count):
            self.enqueue_sweep(sweep)

    def run_sweeps(self, table: Doubles) -> None:
        words = self.upload_words(table)
        for first in range(0, len(table), GRAPH_SWEEPS):
            rows = words[first : first + GRAPH_SWEEPS]
            self.table[: len(rows)] = rows
            if len(rows) < GRAPH_SWEEPS:
                self.enqueue_sweeps(len(rows))
                continue
            if self.launch_graph is None:
                self.launch_graph = self.gpu.record_graph(self.enqueue_sweeps)
            self.launch_graph()
