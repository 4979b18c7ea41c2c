"""The CPU kernels of `update_rule`. Neurons update in place and in order, in all lanes at once."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopsolve.jit.decorators import inline_function, kernel, kernel_function
from hopsolve.jit.random import mix_bits
from hopsolve.jit.simd import (
    LANES,
    load_vector,
    prefetch_vector,
    simd_broadcast,
    simd_max,
    simd_min,
    store_vector,
)
from hopsolve.jit.simd_integers import load_integer_vector, store_integer_vector
from hopsolve.jit.types import Doubles, Flags, Floats, Indices, Keys, f32, u64
from hopsolve.networks.spin import schedules, update_rule
from hopsolve.networks.spin.dense_matrix import DenseMatrix, load_matrix_vector
from hopsolve.networks.spin.graph import Couplings, SpinGraph
from hopsolve.networks.spin.penalties import ConstraintArrays
from hopsolve.networks.spin.schedules import Ramp

Vector = Any  # LANES float32 values; the type exists only inside kernels
Index = Any  # a uint64, which needs no check for a negative index

STRIDE = u64(LANES)
ONE = u64(1)
TWO = u64(2)
BLOCK_SIZE = 6  # neurons whose dense fields are summed at once; more would spill AVX2 registers
STOP_POLL_INTERVAL = 4096  # neurons
RECOMPUTE_INTERVAL = 8  # sweeps
MAX_CACHED_NEURONS = 2**17  # above this, outputs are prefetched
COARSE_SCALE = f32(127)
PREFETCH_DISTANCE = u64(48)  # couplings
BYTE_BITS = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(float)  # (256, 8)

interpolate_range = inline_function(schedules.interpolate_range)
update_inertial = inline_function(update_rule.update_inertial)
compute_output = inline_function(update_rule.compute_output)
update_stochastic = inline_function(update_rule.update_stochastic)


class Synapses(NamedTuple):
    """−J and −h over the scale of the receiving neuron, so dimensionless."""

    starts: Indices  # (neurons + 1,)
    neighbours: Indices  # (entries,)
    weights: Floats  # (entries,); empty if `is_dense`
    matrix: DenseMatrix  # empty unless `is_dense`
    biases: Floats  # (neurons,)
    is_dense: bool


class Neurons(NamedTuple):
    """The mutable state of one annealer. Arrays with a LANES axis are flattened."""

    outputs: Floats  # (neurons, LANES), in [−1, 1]
    coarse_outputs: NDArray[np.int8]  # `outputs` times COARSE_SCALE; empty in a local graph
    potentials: Floats  # (neurons, LANES), in [−1, 1]; empty in a Boltzmann machine
    momenta: Floats  # as `potentials`, per sweep
    block_fields: Floats  # (BLOCK_SIZE, LANES): the fields of the dense path's current block
    block_weights: Floats  # (BLOCK_SIZE, at least the padded size): the weights into that block
    residuals: Floats  # (constraints, LANES): activity minus right-hand side, in row units
    multipliers: Floats  # (constraints, LANES): Lagrange multipliers, as shifts of the residuals
    penalty_weights: Floats  # (constraints,): current weights, in the units of `soft_weights`
    random_state: Keys  # (1,)


class Stage(NamedTuple):
    """An `AnnealSchedule` applied to one network; see there for the fields that both have."""

    is_inertial: bool
    inertia: Ramp
    leak: Ramp
    gain: Ramp
    drive: Ramp
    hardness: Ramp  # 0 for the constraints' soft weights, 1 for their full weights
    progress_exponent: float
    restitution: float
    drive_factors: Floats  # (neurons,)
    leak_factors: Floats  # (neurons,)
    field_scales: Floats  # (LANES,)
    noise: Floats  # (2^k + LANES,) random numbers


@kernel
def fill_weights(couplings: Couplings, scales: Doubles, weights: Floats) -> None:
    for i in range(u64(len(scales))):
        factor = -1 / scales[i]
        for k in range(couplings.starts[i], couplings.starts[i + ONE]):
            weights[k] = factor * couplings.values[k]


@inline_function
def compute_sparse_field(
    synapses: Synapses, outputs: Floats, i: Index, should_prefetch: bool
) -> Vector:
    weights = synapses.weights
    neighbours = synapses.neighbours
    # Two accumulators halve the dependency chain.
    even_sum = simd_broadcast(synapses.biases[i])
    odd_sum = simd_broadcast(0.0)
    k, end = u64(synapses.starts[i]), u64(synapses.starts[i + ONE])
    if should_prefetch:
        prefetch_end = min(end + PREFETCH_DISTANCE, u64(len(neighbours)))
        for entry in range(k + PREFETCH_DISTANCE, prefetch_end):
            prefetch_vector(outputs, neighbours[entry] * STRIDE)
    while k + ONE < end:
        even_sum += weights[k] * load_vector(outputs, neighbours[k] * STRIDE)
        odd_sum += weights[k + ONE] * load_vector(outputs, neighbours[k + ONE] * STRIDE)
        k += TWO
    if k < end:
        even_sum += weights[k] * load_vector(outputs, neighbours[k] * STRIDE)
    return even_sum + odd_sum


@inline_function
def compute_coarse_field(synapses: Synapses, coarse_outputs: NDArray[np.int8], i: Index) -> Vector:
    """As `compute_sparse_field`, with a quarter of the bytes, for a graph beyond the cache."""
    neighbours = synapses.neighbours
    last_entry = u64(len(neighbours) - 1)
    total = simd_broadcast(0.0)
    for k in range(u64(synapses.starts[i]), u64(synapses.starts[i + ONE])):
        prefetch_vector(coarse_outputs, neighbours[min(k + PREFETCH_DISTANCE, last_entry)] * STRIDE)
        total += synapses.weights[k] * load_integer_vector(coarse_outputs, neighbours[k] * STRIDE)
    return total * (f32(1) / COARSE_SCALE) + synapses.biases[i]


@kernel_function
def compute_block_fields(
    matrix: DenseMatrix, outputs: Floats, weights: Floats, block_fields: Floats, first_neuron: Index
) -> None:
    """Write the `weights` and fields of BLOCK_SIZE neurons, loading each output once for all."""
    padded_size = u64(len(matrix.row_factors))
    stride = u64(len(weights) // BLOCK_SIZE)
    for row in range(u64(BLOCK_SIZE)):
        i = min(first_neuron + row, padded_size - ONE)
        factor = matrix.row_factors[i]
        for j in range(u64(0), padded_size, STRIDE):
            values = load_matrix_vector(matrix, i * padded_size + j)
            store_vector(weights, row * stride + j, factor * values)
    sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = simd_broadcast(0.0)
    for j in range(u64(len(outputs) // LANES)):
        output = load_vector(outputs, j * STRIDE)
        sum0 = sum0 + weights[j] * output
        sum1 = sum1 + weights[j + stride] * output
        sum2 = sum2 + weights[j + u64(2) * stride] * output
        sum3 = sum3 + weights[j + u64(3) * stride] * output
        sum4 = sum4 + weights[j + u64(4) * stride] * output
        sum5 = sum5 + weights[j + u64(5) * stride] * output
    for index, total in enumerate((sum0, sum1, sum2, sum3, sum4, sum5)):
        store_vector(block_fields, index * LANES, total)


@inline_function
def compute_dense_field(synapses: Synapses, neurons: Neurons, i: Index) -> Vector:
    row = i % u64(BLOCK_SIZE)
    if row == 0:
        compute_block_fields(
            synapses.matrix, neurons.outputs, neurons.block_weights, neurons.block_fields, i
        )
    return load_vector(neurons.block_fields, row * STRIDE) + synapses.biases[i]


@inline_function
def update_block_fields(neurons: Neurons, i: Index, change: Vector) -> None:
    """Add the `change` in neuron i's output to the fields of the rest of its block."""
    stride = u64(len(neurons.block_weights) // BLOCK_SIZE)
    for row in range(i % u64(BLOCK_SIZE) + ONE, u64(BLOCK_SIZE)):
        field = load_vector(neurons.block_fields, row * STRIDE)
        field = field + neurons.block_weights[row * stride + i] * change
        store_vector(neurons.block_fields, row * STRIDE, field)


@inline_function
def compute_excess(arrays: ConstraintArrays, row: Index, residual: Vector) -> Vector:
    """Return the signed distance of `residual` from the feasible range of constraint `row`."""
    return residual - simd_min(simd_max(residual, arrays.lower[row]), arrays.upper[row])


@inline_function
def compute_penalty_field(
    arrays: ConstraintArrays, neurons: Neurons, i: Index, output: Vector
) -> Vector:
    field = simd_broadcast(0.0)
    activation = 0.5 * output + 0.5
    for k in range(arrays.starts[i], arrays.starts[i + ONE]):
        row = arrays.constraints[k]
        coefficient = arrays.coefficients[k]
        residual_if_off = (
            load_vector(neurons.residuals, row * STRIDE)
            + load_vector(neurons.multipliers, row * STRIDE)
            - coefficient * activation
        )
        if_off = compute_excess(arrays, row, residual_if_off)
        if_on = compute_excess(arrays, row, residual_if_off + coefficient)
        field += neurons.penalty_weights[row] * (if_off - if_on) * (if_off + if_on)
    return arrays.field_factors[i] * field


@inline_function
def update_residuals(arrays: ConstraintArrays, residuals: Floats, i: Index, change: Vector) -> None:
    """Add the `change` in neuron i's activation, which is in [0, 1], to its constraints."""
    for k in range(arrays.starts[i], arrays.starts[i + ONE]):
        offset = arrays.constraints[k] * STRIDE
        residual = load_vector(residuals, offset) + arrays.coefficients[k] * change
        store_vector(residuals, offset, residual)


@kernel_function
def recompute_residuals(arrays: ConstraintArrays, neurons: Neurons) -> None:
    """Discard the rounding error that incremental updates accumulate."""
    for row in range(len(arrays.base_residuals)):
        store_vector(neurons.residuals, row * LANES, simd_broadcast(arrays.base_residuals[row]))
    for i in range(u64(len(arrays.field_factors))):
        activation = 0.5 * load_vector(neurons.outputs, i * STRIDE) + 0.5
        update_residuals(arrays, neurons.residuals, i, activation)


@kernel_function
def update_multipliers(arrays: ConstraintArrays, neurons: Neurons, hardness: float) -> None:
    """Set the penalty weights for `hardness`, and update the multipliers.

    At 0, they take a damped augmented Lagrangian step. Between 0 and 1, weight times multiplier
    stays constant. At 1, they are 0.
    """
    for row in range(len(arrays.base_residuals)):
        multiplier = load_vector(neurons.multipliers, row * LANES)
        weight = arrays.soft_weights[row]
        if hardness == 0:
            residual = load_vector(neurons.residuals, row * LANES)
            target = compute_excess(arrays, row, residual + multiplier)
            multiplier += arrays.learning_rates[row] * (target - multiplier)
        else:
            weight *= np.exp(f32(hardness) * arrays.log_weight_ratios[row])
            is_hardening = hardness < 1 and weight > 0
            multiplier *= neurons.penalty_weights[row] / weight if is_hardening else f32(0)
        store_vector(neurons.multipliers, row * LANES, multiplier)
        neurons.penalty_weights[row] = weight


@inline_function
def update_neurons(
    synapses: Synapses,
    arrays: ConstraintArrays,
    neurons: Neurons,
    stage: Stage,
    progress: float,
    span: tuple[Index, Index],
    is_common_case: bool,
) -> int:
    """Update each neuron in `span` once. Return a mask of the lanes with a stochastic flip.

    `is_common_case` is a constant, which specialises the loop: inertial, sparse, local and without
    constraints. That is 1.5 times as fast.
    """
    is_inertial = is_common_case or stage.is_inertial
    is_dense = not is_common_case and synapses.is_dense
    is_constrained = not is_common_case and len(arrays.base_residuals) > 0
    is_coarse = not is_common_case and len(neurons.coarse_outputs) > 0
    should_prefetch = not is_common_case and len(synapses.biases) > MAX_CACHED_NEURONS
    outputs = neurons.outputs
    inertia = f32(interpolate_range(stage.inertia, progress))
    leak = f32(interpolate_range(stage.leak, progress))
    gain = f32(interpolate_range(stage.gain, progress))
    drive = f32(interpolate_range(stage.drive, progress))
    restitution = f32(stage.restitution)
    lane_drives = drive * load_vector(stage.field_scales, 0)
    lane_temperatures = drive / load_vector(stage.field_scales, 0)
    random_bits = neurons.random_state[0]
    noise_mask = u64(len(stage.noise) - LANES - 1)
    flipped_lanes = 0
    for i in range(span[0], span[1]):
        offset = i * STRIDE
        previous = load_vector(outputs, offset)
        if is_dense:
            field = compute_dense_field(synapses, neurons, i)
        elif is_coarse:
            field = compute_coarse_field(synapses, neurons.coarse_outputs, i)
        else:
            field = compute_sparse_field(synapses, outputs, i, should_prefetch)
        if is_constrained:
            field += compute_penalty_field(arrays, neurons, i, previous)
        if is_inertial:
            potential, momentum = update_inertial(
                load_vector(neurons.potentials, offset),
                load_vector(neurons.momenta, offset),
                stage.drive_factors[i] * lane_drives * field,
                inertia,
                leak * stage.leak_factors[i],
                restitution,
            )
            store_vector(neurons.momenta, offset, momentum)
            store_vector(neurons.potentials, offset, potential)
            output = compute_output(potential, gain)
        else:
            # Knuth's MMIX linear congruential generator.
            random_bits = random_bits * u64(6364136223846793005) + u64(1442695040888963407)
            noise = load_vector(stage.noise, (random_bits >> u64(40)) & noise_mask)
            threshold = stage.drive_factors[i] * lane_temperatures * noise
            output, flip_mask = update_stochastic(previous, field, threshold)
            flipped_lanes |= flip_mask
        store_vector(outputs, offset, output)
        if is_coarse:
            store_integer_vector(neurons.coarse_outputs, offset, COARSE_SCALE * output)
        if is_dense:
            update_block_fields(neurons, i, output - previous)
        if is_constrained:
            update_residuals(arrays, neurons.residuals, i, 0.5 * (output - previous))
    neurons.random_state[0] = random_bits
    return flipped_lanes


@kernel
def run_sweeps(
    synapses: Synapses,
    arrays: ConstraintArrays,
    neurons: Neurons,
    stage: Stage,
    progress_range: Ramp,
    sweep_count: int,
    stop_flag: Flags,
) -> None:
    """Run `progress_range` of `stage`. A quench ends at the first sweep without a flip."""
    is_constrained = len(arrays.base_residuals) > 0
    is_inertial = stage.is_inertial
    is_special = synapses.is_dense or is_constrained or len(neurons.coarse_outputs) > 0
    size = len(synapses.biases)
    for step in range(sweep_count):
        linear_progress = f32(interpolate_range(progress_range, (step + 1) / sweep_count))
        progress = float(linear_progress) ** stage.progress_exponent
        hardness = float(f32(interpolate_range(stage.hardness, progress)))
        flipped_lanes = 0
        if is_constrained:
            if step % RECOMPUTE_INTERVAL == 0:
                recompute_residuals(arrays, neurons)
            update_multipliers(arrays, neurons, hardness)
        for start in range(0, size, STOP_POLL_INTERVAL):
            if stop_flag[0]:
                return
            span = u64(start), u64(min(start + STOP_POLL_INTERVAL, size))
            if is_inertial and not is_special:
                update_neurons(synapses, arrays, neurons, stage, progress, span, True)
            else:
                flipped_lanes |= update_neurons(
                    synapses, arrays, neurons, stage, progress, span, False
                )
        if not (is_inertial or flipped_lanes or stage.drive[0]) and hardness == 1 and step:
            break


@kernel
def initialize_states(
    neurons: Neurons, span: tuple[int, int], noise: Floats, amplitude: float, retention: float
) -> None:
    """Set each output in `span` to `retention` times its value plus `amplitude` times noise."""
    noise_mask = u64(len(noise) - LANES - 1)
    for offset in range(span[0] * LANES, span[1] * LANES, LANES):
        neurons.random_state[0] += u64(0x9E3779B97F4A7C15)
        output = amplitude * load_vector(noise, mix_bits(neurons.random_state[0]) & noise_mask)
        output = output + retention * load_vector(neurons.outputs, offset)
        output = simd_min(simd_max(output, -1.0), 1.0)
        store_vector(neurons.outputs, offset, output)
        if len(neurons.coarse_outputs):
            store_integer_vector(neurons.coarse_outputs, offset, COARSE_SCALE * output)
        if len(neurons.potentials):
            store_vector(neurons.potentials, offset, output)
            store_vector(neurons.momenta, offset, simd_broadcast(0.0))
    for row in range(len(neurons.penalty_weights)):
        store_vector(neurons.multipliers, row * LANES, simd_broadcast(0.0))


@kernel
def pack_and_score_states(
    outputs: Floats, couplings: Couplings, packed: NDArray[np.uint16], histograms: Doubles
) -> None:
    """Round `outputs` to one bit per lane in `packed`, and sum the cost terms in float64.

    Twice each coefficient is added to `histograms`, of shape (2, 256), at the low and the high
    byte of the mask of lanes in which its product of spins is −1.
    """
    for i in range(u64(len(packed))):
        packed[i] = load_vector(outputs, i * STRIDE) > 0.0
    for i in range(u64(len(packed))):
        on_lanes = u64(packed[i])
        off_lanes = ~on_lanes
        histograms[0, off_lanes & u64(255)] += 2 * couplings.fields[i]
        histograms[1, (off_lanes >> u64(8)) & u64(255)] += 2 * couplings.fields[i]
        for k in range(couplings.starts[i], couplings.starts[i + ONE]):
            opposed_lanes = on_lanes ^ u64(packed[couplings.neighbours[k]])
            histograms[0, opposed_lanes & u64(255)] += couplings.values[k]
            histograms[1, opposed_lanes >> u64(8)] += couplings.values[k]


def score_outputs(graph: SpinGraph, outputs: Floats) -> tuple[Doubles, NDArray[np.uint16]]:
    """Return the cost of each lane of `outputs`, and per neuron a mask of the lanes that are on."""
    packed = np.empty(graph.size, np.uint16)
    histograms = np.zeros((2, 256))
    pack_and_score_states(outputs, graph.couplings, packed, histograms)
    return graph.offset + histograms[0].sum() / 2 - (histograms @ BYTE_BITS).ravel(), packed
