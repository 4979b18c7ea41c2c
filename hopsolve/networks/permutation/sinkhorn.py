"""The softassign dynamics: outputs V whose rows and columns each sum to 1.

    U ← U + damping · (noise − ∂cost/∂V − U),    V = Sinkhorn(exp(U / T))

Matrices are padded with zeros to `width`, a multiple of WIDE. Costs are in the reduction's units.
"""

from typing import Any, NamedTuple

import numpy as np

from hopsolve.jit.decorators import inline_function, kernel, kernel_function
from hopsolve.jit.random import draw_uniform
from hopsolve.jit.simd import (
    LANES,
    WIDE,
    load_vector,
    load_wide_vector,
    reduce_max,
    reduce_sum,
    simd_broadcast,
    simd_max,
    store_vector,
)
from hopsolve.jit.types import Flags, Floats, Ints, Keys, f32, i64

NOISE_TABLE_SIZE = 4096
MIN_EXPONENT = -24.0  # keeps outputs above the slow subnormal numbers
NEGATIVE_INFINITY = f32(-1e30)  # finite, so that differences are not NaN


class CostMatrices(NamedTuple):
    flows: Floats  # (layers, width, width)
    distances: Floats  # (layers, width, width), transposed and doubled
    zeros: Floats  # (width, width)
    size: int


class Neurons(NamedTuple):
    """The state of one thread. Matrices have the index [facility, location]."""

    potentials: Floats  # (width, width): U, in cost units
    outputs: Floats  # (width, width): V, in [0, 1]
    biases: Floats  # (width, width): the linear costs plus this restart's random field
    gradient: Floats  # (width, width): ∂cost/∂V
    product: Floats  # (width, width): V · distances
    column_duals: Floats  # (width,): T · log of the accumulated column scaling, in cost units
    column_scales: Floats  # (width,)
    row_scales: Floats  # (width,)
    next_column_scales: Floats  # (width,)
    noise: Floats  # (NOISE_TABLE_SIZE + width,) standard normal numbers
    random_state: Keys  # (1,)


class CoolingSchedule(NamedTuple):
    initial_temperature: float  # in cost units
    final_temperature: float
    damping: float
    noise: float  # its standard deviation over the temperature
    sinkhorn_iterations: int


@kernel_function
def multiply_add(left: Floats, right: Floats, addend: Floats, out: Floats, size: int) -> None:
    """Compute out = addend + left · right, four rows at a time."""
    width = out.shape[1]
    for j in range(0, width, WIDE):
        for i in range(0, size, 4):
            offset = i * width + j
            sum0 = load_wide_vector(addend, offset)
            sum1 = load_wide_vector(addend, offset + width)
            sum2 = load_wide_vector(addend, offset + 2 * width)
            sum3 = load_wide_vector(addend, offset + 3 * width)
            for k in range(size):
                right_row = load_wide_vector(right, k * width + j)
                sum0 = sum0 + left[i, k] * right_row
                sum1 = sum1 + left[i + 1, k] * right_row
                sum2 = sum2 + left[i + 2, k] * right_row
                sum3 = sum3 + left[i + 3, k] * right_row
            for row, total in enumerate((sum0, sum1, sum2, sum3)):
                store_vector(out, offset + row * width, total)


@inline_function
def approximate_exp(x: Any) -> Any:
    """Return exp(x) for a vector x ≤ 0, within about 1% where the result is significant."""
    y = simd_max(x, MIN_EXPONENT) * (1 / 64)
    y = 1.0 + y * (1.0 + 0.5 * y)
    for _ in range(6):
        y *= y
    return y


@kernel_function
def update_neurons(
    neurons: Neurons, size: int, temperature: float, schedule: CoolingSchedule
) -> None:
    """Move the potentials against the gradient, and set the outputs to their exponentials."""
    width = neurons.outputs.shape[1]
    noise_scale = f32(schedule.noise) * temperature
    for i in range(size):
        lane_maxima = simd_broadcast(NEGATIVE_INFINITY)
        noise_offset = i64(draw_uniform(neurons.random_state) * NOISE_TABLE_SIZE)
        for j in range(0, size, LANES):
            offset = i * width + j
            potential = load_vector(neurons.potentials, offset)
            noise = noise_scale * load_vector(neurons.noise, noise_offset + j)
            gradient = load_vector(neurons.gradient, offset)
            potential += schedule.damping * (noise - gradient - potential)
            store_vector(neurons.potentials, offset, potential)
            lane_maxima = simd_max(lane_maxima, potential + load_vector(neurons.column_duals, j))
        row_maximum = reduce_max(lane_maxima)
        for j in range(0, size, LANES):
            potential = load_vector(neurons.potentials, i * width + j)
            shifted = potential + load_vector(neurons.column_duals, j) - row_maximum
            output = approximate_exp(shifted * (1 / temperature))
            store_vector(neurons.outputs, i * width + j, output)


@kernel_function
def run_sinkhorn(neurons: Neurons, size: int, temperature: float, iterations: int) -> None:
    """Scale the rows and columns of the outputs towards sums of 1."""
    outputs = neurons.outputs
    row_scales = neurons.row_scales
    column_scales = neurons.column_scales
    width = outputs.shape[1]
    for j in range(width):
        column_scales[j] = j < size
    for _ in range(iterations):
        for i in range(size):
            total = simd_broadcast(0.0)
            for j in range(0, size, LANES):
                total += load_vector(outputs, i * width + j) * load_vector(column_scales, j)
            row_scales[i] = f32(1) / reduce_sum(total)
        for j in range(0, size, LANES):
            total = simd_broadcast(1e-6)
            for i in range(size):
                total += row_scales[i] * load_vector(outputs, i * width + j)
            store_vector(neurons.next_column_scales, j, 1.0 / total)
        for j in range(size):  # the padding stays 0
            column_scales[j] = neurons.next_column_scales[j]
    for i in range(size):
        for j in range(0, size, LANES):
            scaled = row_scales[i] * load_vector(outputs, i * width + j)
            store_vector(outputs, i * width + j, scaled * load_vector(column_scales, j))
    for j in range(size):
        neurons.column_duals[j] += temperature * np.log(column_scales[j])


@kernel
def run_anneal(
    costs: CostMatrices, neurons: Neurons, schedule: CoolingSchedule, steps: int, stop_flag: Flags
) -> None:
    size = costs.size
    for j in range(len(neurons.column_duals)):
        neurons.column_duals[j] = f32(0) if j < size else NEGATIVE_INFINITY
    for step in range(steps):
        addend = neurons.biases
        for layer in range(len(costs.flows)):
            multiply_add(
                neurons.outputs, costs.distances[layer], costs.zeros, neurons.product, size
            )
            multiply_add(costs.flows[layer], neurons.product, addend, neurons.gradient, size)
            addend = neurons.gradient
        ratio = schedule.final_temperature / schedule.initial_temperature
        temperature = f32(schedule.initial_temperature * ratio ** ((step + 1) / steps))
        update_neurons(neurons, size, temperature, schedule)
        run_sinkhorn(neurons, size, temperature, schedule.sinkhorn_iterations)
        if stop_flag[0]:
            return


@kernel
def decode_outputs(outputs: Floats, permutation: Ints, is_occupied: Flags) -> bool:
    """Assign each row its largest free column, confident rows first.

    Returns whether every assigned output is above 0.5, so that no repair was needed.
    """
    size = len(permutation)
    is_repaired = False
    for i in range(size):
        permutation[i] = -1
        is_occupied[i] = False
    for threshold in (0.5, 0.2, -1.0):
        for i in range(size):
            if permutation[i] < 0:
                max_output = threshold
                for j in range(size):
                    if outputs[i, j] > max_output and not is_occupied[j]:
                        permutation[i] = j
                        max_output = outputs[i, j]
                if permutation[i] >= 0:
                    is_occupied[permutation[i]] = True
                    is_repaired = is_repaired or threshold < 0.5
    return not is_repaired
