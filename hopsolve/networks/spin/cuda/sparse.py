"""Replicas of a sparse network, which updates its neurons colour by colour."""

import numpy as np

from hopsolve.jit.types import Doubles
from hopsolve.networks.spin.cuda import kernels
from hopsolve.networks.spin.cuda.replicas import (
    GraphReplicas,
    Replicas,
    count_replicas_per_word,
    count_rows,
)
from hopsolve.networks.spin.cuda.runtime import Gpu
from hopsolve.networks.spin.cuda.slices import Colouring, build_layout, colour_neurons
from hopsolve.networks.spin.cuda.words import SIGN_BIT, WARP_SIZE
from hopsolve.networks.spin.graph import Couplings
from hopsolve.networks.spin.network import ScaledNetwork

MAX_HALF_DEGREE = 2048  # float16 holds every integer up to this
SHARED_BYTES_PER_ROW = 8  # a word of potentials and a word of momenta
MAX_WARPS = 32
LINKS_PER_WARP = 128  # in a typical colour
MAX_BLOCKS_PER_MULTIPROCESSOR = 4
CACHED_ROW_WORDS = 2**21  # rows × words whose two planes stay in the L2 cache
MAX_GLOBAL_WORDS = 128


def select_format(network: ScaledNetwork) -> tuple[type[np.floating], Doubles]:
    """Return the state's type and the weights' units: float16 if all weights can be ±1."""
    couplings = network.graph.couplings
    magnitudes = abs(couplings.values)
    if (
        len(magnitudes)
        and magnitudes.min() == magnitudes.max() > 0
        and not couplings.fields.any()
        and np.diff(couplings.starts).max() <= MAX_HALF_DEGREE
    ):
        return np.float16, np.full(network.graph.size, magnitudes[0])
    return np.float32, network.scales


def compute_weights(couplings: Couplings, units: Doubles) -> Doubles:
    return -couplings.values / units.repeat(np.diff(couplings.starts))


def fits_shared_memory(gpu: Gpu, neuron_count: int) -> bool:
    return count_rows(neuron_count) <= min(gpu.shared_bytes // SHARED_BYTES_PER_ROW, SIGN_BIT)


def count_warps(couplings: Couplings, colouring: Colouring) -> int:
    """Return the warps of a block: enough for a typical colour, as idle ones slow a barrier."""
    link_count = len(couplings.values) + len(couplings.fields)
    colour_count = max(len(colouring.starts) - 1, 1)
    return min(link_count // (colour_count * LINKS_PER_WARP) + 1, MAX_WARPS)


class SharedMemoryReplicas(Replicas):
    """Each block anneals one word per neuron in its shared memory, many sweeps per launch."""

    def __init__(self, gpu: Gpu, network: ScaledNetwork) -> None:
        couplings = network.graph.couplings
        dtype, units = select_format(network)
        colouring = colour_neurons(couplings)
        self.warp_count = count_warps(couplings, colouring)
        self.shared_bytes = SHARED_BYTES_PER_ROW * count_rows(network.graph.size)
        self.block_count = gpu.multiprocessor_count * min(
            MAX_WARPS // self.warp_count,
            gpu.shared_bytes // self.shared_bytes,
            MAX_BLOCKS_PER_MULTIPROCESSOR,
        )
        replica_count = self.block_count * count_replicas_per_word(dtype)
        super().__init__(gpu, network, dtype, replica_count, units)
        self.factor_rows[: self.size] = colouring.neurons
        weights = None
        if dtype is np.float32:
            weights = compute_weights(couplings, units).astype(np.float32)
        layout = build_layout(couplings, colouring, weights, self.row_count, self.warp_count)
        upload = gpu.arrays.asarray
        self.arguments = (
            self.state,
            self.row_count,
            self.word_count,
            upload(self.factor_rows),
            upload(layout.slices),
            (len(layout.slices) - 1) // self.warp_count,
            upload(layout.group_starts),
            upload(layout.links.view(np.uint32)),
            upload(layout.weights.astype(dtype, copy=False)),
            self.factors,
            int(couplings.fields.any()),
            self.field_scales,
        )

    def run_sweeps(self, table: Doubles) -> None:
        self.gpu.launch_kernel(
            kernels.sweep_in_shared_memory,
            (self.block_count, 1),
            self.warp_count,
            *self.arguments,
            self.upload_words(table),
            len(table),
            shared_bytes=self.shared_bytes,
        )


class GlobalMemoryReplicas(GraphReplicas):
    """For a network too large for shared memory: the whole GPU updates one colour per launch."""

    def __init__(self, gpu: Gpu, network: ScaledNetwork) -> None:
        couplings = network.graph.couplings
        dtype, units = select_format(network)
        cached_words = CACHED_ROW_WORDS // count_rows(network.graph.size)
        word_count = max(min(cached_words, MAX_GLOBAL_WORDS, gpu.multiprocessor_count), WARP_SIZE)
        word_count -= word_count % WARP_SIZE
        super().__init__(gpu, network, dtype, word_count * count_replicas_per_word(dtype), units)
        colouring = colour_neurons(couplings)
        neurons = gpu.arrays.asarray(colouring.neurons)
        self.colours = gpu.arrays.split(neurons, colouring.starts[1:-1].tolist())
        self.weights = self.upload_words(compute_weights(couplings, units))

    def enqueue_sweep(self, sweep: int) -> None:
        starts, neighbours, _, _ = self.couplings
        for neurons in self.colours:
            self.launch_per_row(
                kernels.update_colour,
                len(neurons),
                self.word_count,
                self.state,
                self.row_count,
                self.word_count,
                neurons,
                len(neurons),
                starts,
                neighbours,
                self.weights,
                self.factors,
                self.field_scales,
                self.table,
                sweep,
            )
