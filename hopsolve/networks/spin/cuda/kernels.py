"""The CUDA kernels, as plain functions that `compiler` compiles.

A block has the shape (32, warps). Control flow never differs between the lanes of a warp, so the
tests can run a warp on the CPU as numpy vectors. Arrays arrive as flat pointers.

The state has the shape (planes, rows, replicas). Its planes are the potentials and the momenta
and, for dense couplings, the leak factors. Rows past the last neuron are padding and stay zero.
`factors` has the shape (3, rows): each neuron's drive factor, leak factor and bias.
"""

from typing import Any

import numpy as np
from numba_cuda_mlir import cuda

from hopsolve.jit.types import f32, i32, i64
from hopsolve.networks.spin import update_rule
from hopsolve.networks.spin.cuda.words import (
    BARRIER_FLAG,
    MAX_LANE_SHIFT,
    SIGN_BIT,
    WARP_SIZE,
    bind_to_words,
    get_zero_word,
    load_link_group,
    load_slice_header,
    load_weight_pair,
    load_word,
    shuffle_xor,
    simd_select,
    store_word,
)

u32: Any = np.uint32
f64: Any = np.float64
SCHEDULE_COLUMNS = 5  # inertia, leak, gain, drive, restitution
INDEX_MASK = SIGN_BIT - 1

compute_output = bind_to_words(update_rule.compute_output)
update_inertial = bind_to_words(update_rule.update_inertial)
update_leak_factor = bind_to_words(update_rule.update_leak_factor)


def get_shared_memory(array: Any) -> Any:
    """Return the block's dynamic shared memory, with the element type of `array`."""
    return cuda.shared.array(0, array.dtype)


def get_column() -> Any:
    """Return this thread's position in a row of the state."""
    return i64(cuda.blockIdx.y) * WARP_SIZE + cuda.threadIdx.x


def get_warp_index() -> Any:
    """Return this warp's position among all that work on the same 32 columns."""
    return i64(cuda.blockIdx.x) * cuda.blockDim.y + cuda.threadIdx.y


def load_parameters(schedule: Any, sweep: Any, field_scale: Any) -> Any:
    first = sweep * SCHEDULE_COLUMNS
    return (
        load_word(schedule, first),
        load_word(schedule, first + 1),
        load_word(schedule, first + 2),
        load_word(schedule, first + 3) * field_scale,
        load_word(schedule, first + 4),
    )


def add_link_pair(field: Any, shared: Any, weights: Any, index: Any, pair: Any, gain: Any) -> Any:
    first_weight, second_weight = load_weight_pair(weights, index, pair)
    field = field + first_weight * compute_output(load_word(shared, pair & INDEX_MASK), gain)
    return field + second_weight * compute_output(load_word(shared, pair >> 16 & INDEX_MASK), gain)


def sweep_in_shared_memory(
    state: Any,
    row_count: Any,
    word_count: Any,
    rows: Any,
    slices: Any,
    slices_per_warp: Any,
    group_starts: Any,
    links: Any,
    weights: Any,
    factors: Any,
    has_bias: Any,
    field_scales: Any,
    schedule: Any,
    sweep_count: Any,
) -> None:
    """Take one column of words per block through `sweep_count` sweeps. See `SliceLayout`.

    A sweep is bound by latency, so each header and each link group is loaded one step ahead.
    """
    lane = i32(cuda.threadIdx.x)
    warp = i32(cuda.threadIdx.y)
    column = i32(cuda.blockIdx.x)
    shared = get_shared_memory(state)
    thread_count = i32(cuda.blockDim.y * WARP_SIZE)
    for first in range(warp * WARP_SIZE, row_count, thread_count):
        row = i64(rows[first + lane])
        store_word(shared, first + lane, load_word(state, row * word_count + column))
        momentum = load_word(state, (row_count + row) * word_count + column)
        store_word(shared, row_count + first + lane, momentum)
    cuda.syncthreads()

    field_scale = load_word(field_scales, column)
    first_slice = u32(warp * slices_per_warp)
    end_slice = u32(first_slice + slices_per_warp)
    first_group = u32(group_starts[warp] + lane)
    for sweep in range(sweep_count):
        inertia, leak, gain, drive, restitution = load_parameters(schedule, sweep, field_scale)
        group = first_group
        next_links = load_link_group(links, group)
        slice_index = first_slice
        next_header = load_slice_header(slices, slice_index)
        while slice_index < end_slice:
            first_neuron, end_neuron, group_count, flags = next_header
            slice_index = u32(slice_index + 1)
            next_header = load_slice_header(slices, slice_index)
            if group_count > 0:
                lane_shift = u32(flags & (BARRIER_FLAG - 1))
                neuron = u32(first_neuron + u32(u32(lane) >> lane_shift))
                neuron = simd_select(neuron < u32(end_neuron), neuron, u32(row_count - 1))
                drive_factor = load_word(factors, neuron)
                leak_factor = load_word(factors, u32(row_count + neuron))
                potential = load_word(shared, neuron)
                momentum = load_word(shared, u32(row_count + neuron))
                field = get_zero_word(state)
                while group_count > 0:
                    low_pair, high_pair = next_links
                    next_links = load_link_group(links, u32(group + WARP_SIZE))
                    field = add_link_pair(field, shared, weights, 2 * group, low_pair, gain)
                    field = add_link_pair(field, shared, weights, 2 * group + 1, high_pair, gain)
                    group = u32(group + WARP_SIZE)
                    group_count = i32(group_count - 1)
                # All lanes of a neuron end with the same sum, and store the same values.
                for step in range(MAX_LANE_SHIFT):
                    if step >= lane_shift:
                        break
                    field = field + shuffle_xor(field, 1 << step)
                if has_bias:
                    field = field + load_word(factors, u32(2 * row_count + neuron))
                potential, momentum = update_inertial(
                    potential,
                    momentum,
                    drive * drive_factor * field,
                    inertia,
                    leak * leak_factor,
                    restitution,
                )
                store_word(shared, neuron, potential)
                store_word(shared, u32(row_count + neuron), momentum)
            if flags >= BARRIER_FLAG:
                cuda.syncthreads()

    for first in range(warp * WARP_SIZE, row_count, thread_count):
        row = i64(rows[first + lane])
        store_word(state, row * word_count + column, load_word(shared, first + lane))
        momentum = load_word(shared, row_count + first + lane)
        store_word(state, (row_count + row) * word_count + column, momentum)


def update_colour(
    state: Any,
    row_count: Any,
    word_count: Any,
    neurons: Any,
    neuron_count: Any,
    starts: Any,
    neighbours: Any,
    weights: Any,
    factors: Any,
    field_scales: Any,
    schedule: Any,
    sweep: Any,
) -> None:
    """Update `neurons`, no two of which are coupled, in global memory: one per warp."""
    column = get_column()
    index = get_warp_index()
    if index >= neuron_count:
        return
    neuron = i64(neurons[index])
    field_scale = load_word(field_scales, column)
    inertia, leak, gain, drive, restitution = load_parameters(schedule, sweep, field_scale)
    potential_index = neuron * word_count + column
    momentum_index = (row_count + neuron) * word_count + column
    potential = load_word(state, potential_index)
    momentum = load_word(state, momentum_index)
    field = load_word(factors, 2 * row_count + neuron)
    for link in range(i64(starts[neuron]), i64(starts[neuron + 1])):
        other = load_word(state, i64(neighbours[link]) * word_count + column)
        field = field + load_word(weights, link) * compute_output(other, gain)
    potential, momentum = update_inertial(
        potential,
        momentum,
        drive * load_word(factors, neuron) * field,
        inertia,
        leak * load_word(factors, row_count + neuron),
        restitution,
    )
    store_word(state, potential_index, potential)
    store_word(state, momentum_index, momentum)


def update_from_fields(
    state: Any,
    row_count: Any,
    replica_count: Any,
    fields: Any,
    outputs: Any,
    factors: Any,
    feedbacks: Any,
    gains: Any,
    schedule: Any,
    sweep: Any,
) -> None:
    """Update all neurons at once, one per warp, from the product of weights and outputs.

    Each replica has its own gain. The schedule's gain column holds the leak factors' decay rate.
    """
    replica = get_column()
    neuron = get_warp_index()
    if neuron >= row_count:
        return
    inertia, leak, rate, drive, restitution = load_parameters(schedule, sweep, f32(1))
    index = neuron * replica_count + replica
    plane_size = i64(row_count) * replica_count
    field = f32(fields[index]) + factors[2 * row_count + neuron]
    potential = state[index]
    leak_factor = update_leak_factor(
        state[2 * plane_size + index], potential, feedbacks[replica], rate
    )
    potential, momentum = update_inertial(
        potential,
        state[plane_size + index],
        drive * factors[neuron] * field,
        inertia,
        leak * leak_factor,
        restitution,
    )
    state[index] = potential
    state[plane_size + index] = momentum
    state[2 * plane_size + index] = leak_factor
    outputs[index] = compute_output(potential, gains[replica])


def fill_matrix(
    matrix: Any,
    row_count: Any,
    neuron_count: Any,
    starts: Any,
    neighbours: Any,
    values: Any,
    units: Any,
) -> None:
    """Write one row of −J / `units` per warp. Spare lanes repeat the row's last link."""
    neuron = get_warp_index()
    if neuron >= neuron_count:
        return
    end = i64(starts[neuron + 1])
    for first in range(i64(starts[neuron]), end, WARP_SIZE):
        link = first + cuda.threadIdx.x
        link = simd_select(link < end, link, end - 1)
        matrix[neuron * row_count + neighbours[link]] = -values[link] / units[neuron]


def add_noise(state: Any, neuron_count: Any, replica_count: Any, amplitude: Any, seed: Any) -> None:
    """Add uniform noise in ±`amplitude` to the potentials: a hash of `seed` and the position."""
    neuron = get_warp_index()
    if neuron >= neuron_count:
        return
    index = neuron * replica_count + get_column()
    bits = u32(u32(index) * u32(0x9E3779B9) + seed)
    bits = u32(u32(bits ^ bits >> u32(16)) * u32(0x85EBCA6B))  # MurmurHash3's finaliser
    bits = u32(u32(bits ^ bits >> u32(13)) * u32(0xC2B2AE35))
    state[index] = f32(state[index]) + amplitude * (f32(bits) * f32(2.0**-31) - f32(1))


def sum_energies(
    state: Any,
    neuron_count: Any,
    replica_count: Any,
    starts: Any,
    neighbours: Any,
    values: Any,
    fields: Any,
    partial_sums: Any,
) -> None:
    """Sum the energy of the rounded potentials in float64, in one partial sum per warp."""
    replica = get_column()
    warp = get_warp_index()
    energy = f64(0)
    for neuron in range(warp, neuron_count, cuda.gridDim.x * cuda.blockDim.y):
        total = f64(0)
        for link in range(i64(starts[neuron]), i64(starts[neuron + 1])):
            is_high = f32(state[i64(neighbours[link]) * replica_count + replica]) > f32(0)
            total = total + simd_select(is_high, values[link], -values[link])
        total = total / 2 + fields[neuron]
        is_high = f32(state[neuron * replica_count + replica]) > f32(0)
        energy = energy + simd_select(is_high, total, -total)
    partial_sums[warp * replica_count + replica] = energy
