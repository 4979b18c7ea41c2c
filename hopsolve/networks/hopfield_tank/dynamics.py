"""The Hopfield-Tank dynamics, annealed and classic.

The field on the neuron of city x at position i needs only the sums r[x] over the city, c[i] over
the position and S over all, and one product with the distances:

    F = −A (r[x] − v) − B (c[i] − v) − C (S − n′) − Σz (w[z, x] v[i−1, z] + w[x, z] v[i+1, z])

For a QAP, the last term sums over all rows, weighted by their flows, and adds the linear costs.
"""

from typing import Any, NamedTuple

import numpy as np

from hopsolve.jit.decorators import inline_function, kernel, kernel_function
from hopsolve.jit.random import draw_uniform
from hopsolve.jit.simd import WIDE, find_lowest_bit, load_wide_vector, store_vector
from hopsolve.jit.types import Flags, Floats, Indices, Keys, f32, i64, u64

ZERO = f32(0)
HALF = f32(0.5)
ONE = f32(1)
NOISE_TABLE_SIZE = 4096
RECOMPUTE_INTERVAL = 64  # sweeps

INERTIA = 0.53  # above about 0.6 the network oscillates
ORDERING_FRACTION = 0.38  # of the sweeps, in the first of three phases
HARDENING_FRACTION = 0.05  # in the last phase
ORDERED_INHIBITION = 1.3  # the self-inhibition at the start of the middle phase, in units of ℓ
FROZEN_INHIBITION = -1.5  # at its end
QUENCH_SWEEPS = 30


class Weights(NamedTuple):
    """Energies are in units of A + B + C, so that penalties of any size fit a float32.

    `width` is n padded to a multiple of WIDE.
    """

    is_ring: bool
    distances: Floats  # (layers, n, width); for a tour, w and, if it differs, its transpose
    flows: Floats  # (layers, n, n) for a QAP; (0, n, n) for a tour
    linear: Floats  # (n, width)
    a: float
    b: float
    c: float
    excitation: float  # C (n′ − n)
    field_scale: float  # ℓ: for a tour, the mean w to a city's two nearest neighbours
    critical_inhibition: float  # the self-inhibition below which the uniform state is unstable
    gain: float
    noise: float  # the initial temperature over ℓ, or the spread of the classic initial state
    unit: float  # A + B + C, by which the classic dynamics multiply again


class Neurons(NamedTuple):
    """The state of one restart. Matrices have the index [position, city]."""

    outputs: Floats  # (n, width), in [0, 1]
    momenta: Floats  # (n, width): the last change of each output; annealed dynamics only
    potentials: Floats  # (n, width): the inputs u; classic dynamics only
    active: Indices  # (n, n + 1): for each position, the cities whose output is not 0
    active_counts: Indices  # (n,)
    city_sums: Floats  # (width,): r
    inhibition: Floats  # (width,): A r[x] plus the distance term, at the current position
    weighted_outputs: Floats  # (width,): for a QAP, the sum of all rows weighted by their flows
    candidates: Indices  # (width,): the cities to update at the current position
    noise: Floats  # (NOISE_TABLE_SIZE + width,) standard normal numbers
    random_state: Keys  # (1,)


@inline_function
def add_distance_input(
    distances: Floats, offset: int, neurons: Neurons, position: int, total: Any
) -> Any:
    """Return the vector `total` plus the input from the active cities at `position`."""
    width = i64(neurons.outputs.shape[1])
    for k in range(neurons.active_counts[position]):
        city = neurons.active[position, k]
        row = load_wide_vector(distances, city * width + offset)
        total += neurons.outputs[position, city] * row
    return total


@kernel_function
def compute_assignment_input(weights: Weights, neurons: Neurons, i: int) -> None:
    """Write the D term's input to row i of a QAP to `inhibition`."""
    n, width = neurons.outputs.shape
    for block in range(0, width, WIDE):
        store_vector(neurons.inhibition, block, load_wide_vector(weights.linear, i * width + block))
    for layer in range(len(weights.flows)):
        for block in range(0, width, WIDE):
            total = ZERO * load_wide_vector(neurons.outputs, block)
            for j in range(n):
                outputs = load_wide_vector(neurons.outputs, j * width + block)
                total += weights.flows[layer, i, j] * outputs
            store_vector(neurons.weighted_outputs, block, total)
        for block in range(0, width, WIDE):
            total = load_wide_vector(neurons.inhibition, block)
            for y in range(n):
                distances = load_wide_vector(weights.distances, (layer * n + y) * width + block)
                total += neurons.weighted_outputs[y] * distances
            store_vector(neurons.inhibition, block, total)


@inline_function
def compute_inhibition(weights: Weights, neurons: Neurons, i: int, excitation: float) -> int:
    """Fill `inhibition` and `candidates` for position i, and return the candidate count.

    A candidate is active, or has an inhibition below `excitation`.
    """
    n, width = neurons.outputs.shape
    count = u64(0)
    distances = weights.distances
    transpose_offset = (len(distances) - 1) * n * width
    if not weights.is_ring:
        compute_assignment_input(weights, neurons, i)
    for block in range(0, width, WIDE):
        first_sum = weights.a * load_wide_vector(neurons.city_sums, block)
        if weights.is_ring:
            second_sum = ZERO * first_sum  # two accumulators halve the dependency chain
            previous = i - 1 if i else n - 1
            following = i + 1 if i + 1 < n else 0
            first_sum = add_distance_input(distances, block, neurons, previous, first_sum)
            second_sum = add_distance_input(
                distances, transpose_offset + block, neurons, following, second_sum
            )
        else:
            second_sum = load_wide_vector(neurons.inhibition, block)
        total = first_sum + second_sum
        store_vector(neurons.inhibition, block, total)
        mask = (load_wide_vector(neurons.outputs, i * width + block) > ZERO) | (total < excitation)
        mask &= (1 << min(n - block, WIDE)) - 1  # excludes the padding
        while mask:
            neurons.candidates[count] = u64(block) + find_lowest_bit(mask)
            count += u64(1)
            mask &= mask - 1
    return count


@kernel_function
def recompute_sums(neurons: Neurons) -> Any:
    """Recompute `city_sums`, which accumulate rounding error, and return S − n as a float32."""
    n, width = neurons.outputs.shape
    for city in range(width):
        neurons.city_sums[city] = ZERO
    surplus = -float(n)
    for i in range(n):
        for k in range(neurons.active_counts[i]):
            output = neurons.outputs[i, neurons.active[i, k]]
            neurons.city_sums[neurons.active[i, k]] += output
            surplus += output
    return f32(surplus)


@kernel_function
def evaluate_schedule(weights: Weights, progress: float) -> tuple[float, float]:
    """Return the self-inhibition σ and the temperature. σ = −(A + B) gives the true energy."""
    scale = weights.field_scale
    full_excitation = weights.a + weights.b
    if progress < ORDERING_FRACTION:
        initial = max(weights.critical_inhibition, ORDERED_INHIBITION * scale)
        sigma = initial * (ORDERED_INHIBITION * scale / initial) ** (progress / ORDERING_FRACTION)
        return sigma, 0.7 * weights.noise * scale
    if progress < 1 - HARDENING_FRACTION:
        fraction = (progress - ORDERING_FRACTION) / (1 - HARDENING_FRACTION - ORDERING_FRACTION)
        sigma = (ORDERED_INHIBITION + fraction * (FROZEN_INHIBITION - ORDERED_INHIBITION)) * scale
        return max(sigma, -full_excitation), weights.noise * scale * (1 - fraction) ** 1.5
    fraction = min((progress - 1 + HARDENING_FRACTION) / HARDENING_FRACTION, 1.0)
    initial_excitation = min(-FROZEN_INHIBITION * scale, full_excitation)
    return -(initial_excitation ** (1 - fraction)) * full_excitation**fraction, 0.0


@kernel
def run_annealed_sweeps(
    weights: Weights,
    neurons: Neurons,
    anneal_length: int,
    start: int,
    end: int,
    initial_surplus: float,
    stop_flag: Flags,
) -> float:
    """Run the sweeps from `start` to `end`. Return S − n, the next call's `initial_surplus`.

    The A and B terms imply a self-excitation that freezes the state before distances affect it.
    A self-inhibition cancels it and decays over `anneal_length` sweeps. Updates are in place.
    """
    outputs = neurons.outputs
    n = len(outputs)
    surplus = f32(initial_surplus)
    b, c = f32(weights.b), f32(weights.c)
    for sweep in range(start, end):
        if stop_flag[0]:
            break
        if sweep % RECOMPUTE_INTERVAL == 0:
            surplus = recompute_sums(neurons)
        sigma, temperature = evaluate_schedule(weights, sweep / anneal_length)
        step_size = f32(weights.gain / (1 + max(sigma, 0.0)))
        noise_scale = f32(np.sqrt(temperature))
        inertia = f32(INERTIA * (sweep < anneal_length))
        # This extra input replaces the cancelled self-excitation of the active neurons.
        bias = f32(weights.excitation + (weights.a + weights.b + min(sigma, 0.0)) / 2)
        for i in range(n):
            excitation = bias - c * surplus
            for k in range(neurons.active_counts[i]):
                excitation -= b * outputs[i, neurons.active[i, k]]
            active_count = u64(0)
            noise_offset = u64(draw_uniform(neurons.random_state) * NOISE_TABLE_SIZE)
            for j in range(compute_inhibition(weights, neurons, i, excitation)):
                city = neurons.candidates[j]
                previous = outputs[i, city]
                unclipped = (
                    previous
                    + inertia * neurons.momenta[i, city]
                    + noise_scale * neurons.noise[noise_offset + j]
                )
                field = excitation - neurons.inhibition[city] - f32(sigma) * previous
                unclipped += step_size * field
                output = min(max(unclipped, ZERO), ONE)
                change = output - previous
                momentum = change if output == unclipped else ZERO
                outputs[i, city] = output
                neurons.momenta[i, city] = momentum
                neurons.city_sums[city] += change
                surplus += change
                excitation -= (b + c) * change
                neurons.active[i, active_count] = city
                active_count += u64(output > ZERO)
            neurons.active_counts[i] = active_count
    return float(surplus)


@kernel
def run_euler_steps(weights: Weights, neurons: Neurons, steps: int, stop_flag: Flags) -> None:
    """Integrate the classic dynamics: du/dt = −u + F, v = (1 + tanh(gain·u)) / 2."""
    v = neurons.outputs
    u = neurons.potentials
    n = len(v)
    time_step = min(0.01, 0.6 / (weights.gain * weights.unit))
    for _ in range(steps):
        if stop_flag[0]:
            return
        surplus = recompute_sums(neurons)
        for i in range(n):
            compute_inhibition(weights, neurons, i, ZERO)
            excitation = weights.excitation - weights.c * surplus
            for city in range(n):
                excitation -= weights.b * v[i, city]
            for city in range(n):
                field = excitation - neurons.inhibition[city] + (weights.a + weights.b) * v[i, city]
                u[i, city] += time_step * (weights.unit * field - u[i, city])
        for i in range(n):
            for city in range(n):
                v[i, city] = HALF + HALF * np.tanh(f32(weights.gain) * u[i, city])
