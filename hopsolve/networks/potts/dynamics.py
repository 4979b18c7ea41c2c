"""Heat-bath updates of Potts neurons under an augmented Lagrangian, one replica per SIMD lane.

A row with activity a adds `penalty · excess(a + shift)² + weight · |excess(a)|` to the energy.
The excess is the signed distance from the row's range. `2 · penalty · shift` is its dual variable.
"""

from typing import Any, NamedTuple

import numpy as np

from hopsolve.jit.decorators import inline_function, kernel, kernel_function
from hopsolve.jit.random import draw_uniform
from hopsolve.jit.simd import (
    LANES,
    find_lowest_bit,
    load_vector,
    simd_abs,
    simd_broadcast,
    simd_max,
    simd_min,
    simd_select,
    store_vector,
)
from hopsolve.jit.types import Flags, Floats, Indices, Keys, f32, i64, u64

SINGLE, AT_MOST_ONE, EXACTLY_ONE = range(3)
# Offsets into a row's block of lanes.
ACTIVITY, SHIFT, WEIGHT, PENALTY, ENERGY, ROW_STRIDE = range(0, 6 * LANES, LANES)
# Columns of `Network.row_data`.
LOWER, UPPER, TOLERANCE, CONSTANT, WEIGHT_UNIT, ROW_FIELD_COUNT = range(6)
# Offsets into `Replicas.totals` and `Replicas.parameters`.
COST, VIOLATED, BEST_COST, MIN_VIOLATED, SAVED_COST, TOTALS_SIZE = range(0, 6 * LANES, LANES)
TEMPERATURE, COOLING, WEIGHT_STEP, DUAL_RATE, WEIGHT_DECAY = range(0, 5 * LANES, LANES)
NOISE_SIZE = 1 << 13
REFRESH_INTERVAL = 64  # sweeps between recomputations of the running sums
QUENCH_START = 0.9
ALL_LANES = (1 << LANES) - 1


class Network(NamedTuple):
    """A program whose variables are ordered by neuron. Costs are in units of the cost scale."""

    neuron_starts: Indices  # (neurons + 1,) the first variable of each
    neuron_kinds: Indices  # (neurons,)
    has_shared_rows: Flags  # (neurons,) whether two of its variables occur in one row
    costs: Floats  # (variables,)
    squares: Floats  # (variables,) objective coefficients of x²
    upper: Floats  # (variables,) the lower bounds are 0
    coupling_starts: Indices  # (variables + 1,)
    coupling_offsets: Indices  # (couplings,) the neighbour's index times LANES
    coupling_values: Floats  # (couplings,)
    column_starts: Indices  # (variables + 1,)
    entry_rows: Indices  # (entries,)
    entry_values: Floats  # (entries,)
    product_starts: Indices  # (entries + 1,), or empty if all rows are linear
    product_offsets: Indices  # (products,) the other factor's index times LANES
    product_values: Floats  # (products,)
    entry_squares: Floats  # (entries,) row coefficients of x², or empty if all rows are linear
    row_data: Floats  # (rows · ROW_FIELD_COUNT,)
    hard_count: int  # the hard rows come first
    adaptive_count: int  # and of these, the rows without a fixed weight


class Replicas(NamedTuple):
    """The state of LANES replicas. Unless noted, the last axis of each array is the lane."""

    values: Floats  # (variables, LANES)
    fields: Floats  # (variables, LANES) the cost's gradient
    rows: Floats  # (rows, ROW_STRIDE)
    totals: Floats  # (TOTALS_SIZE,)
    parameters: Floats  # (5, LANES)
    saved_values: Floats  # (variables,) the best feasible state of any lane
    noise: Floats  # (NOISE_SIZE + LANES,) Gumbel variates
    random_state: Keys
    lane_mask: int  # the lanes whose states may be saved


@kernel_function
def compute_excess(activity: Any, row_data: Floats, row: int) -> Any:
    base = row * ROW_FIELD_COUNT
    return activity - simd_min(
        simd_max(activity, row_data[u64(base + LOWER)]), row_data[u64(base + UPPER)]
    )


@kernel_function
def compute_row_energy(activity: Any, rows: Floats, row_data: Floats, row: int) -> Any:
    block = row * ROW_STRIDE
    shifted = compute_excess(activity + load_vector(rows, block + SHIFT), row_data, row)
    violation = simd_abs(compute_excess(activity, row_data, row))
    quadratic_term = load_vector(rows, block + PENALTY) * shifted * shifted
    return quadratic_term + load_vector(rows, block + WEIGHT) * violation


@kernel_function
def flag_violated(activity: Any, row_data: Floats, row: int) -> int:
    """Return the mask of the lanes in which `activity` violates the row."""
    tolerance = row_data[u64(row * ROW_FIELD_COUNT + TOLERANCE)]
    return simd_abs(compute_excess(activity, row_data, row)) > tolerance


@kernel_function
def compute_activity_change(
    network: Network, values: Floats, variable: int, entry: int, change: Any
) -> Any:
    slope = simd_broadcast(network.entry_values[entry])
    if len(network.product_starts):
        doubled = 2 * load_vector(values, variable * LANES) + change
        slope += network.entry_squares[entry] * doubled
        for product in range(network.product_starts[entry], network.product_starts[entry + u64(1)]):
            other = load_vector(values, network.product_offsets[product])
            slope += network.product_values[product] * other
    return slope * change


@kernel_function
def compute_rows_delta(network: Network, replicas: Replicas, variable: int, change: Any) -> Any:
    """Return by how much the rows' energy rises if `variable` changes by `change`."""
    rows, starts = replicas.rows, network.column_starts
    delta = simd_broadcast(0.0)
    for entry in range(starts[u64(variable)], starts[u64(variable + 1)]):
        row = i64(network.entry_rows[entry])
        activity = load_vector(rows, row * ROW_STRIDE + ACTIVITY)
        activity += compute_activity_change(network, replicas.values, variable, entry, change)
        energy = compute_row_energy(activity, rows, network.row_data, row)
        delta += energy - load_vector(rows, row * ROW_STRIDE + ENERGY)
    return delta


@kernel_function
def update_rows(network: Network, replicas: Replicas, variable: int, change: Any) -> None:
    """Apply a change of `variable` to its rows, and to the totals that depend on them."""
    rows, totals, starts = replicas.rows, replicas.totals, network.column_starts
    violated = load_vector(totals, VIOLATED)
    for entry in range(starts[u64(variable)], starts[u64(variable + 1)]):
        row = i64(network.entry_rows[entry])
        block = row * ROW_STRIDE
        before = load_vector(rows, block + ACTIVITY)
        after = before + compute_activity_change(network, replicas.values, variable, entry, change)
        energy = compute_row_energy(after, rows, network.row_data, row)
        if row < network.hard_count:
            violated += simd_select(flag_violated(after, network.row_data, row), 1.0, 0.0)
            violated -= simd_select(flag_violated(before, network.row_data, row), 1.0, 0.0)
        else:
            rise = energy - load_vector(rows, block + ENERGY)
            store_vector(totals, COST, load_vector(totals, COST) + rise)
        store_vector(rows, block + ACTIVITY, after)
        store_vector(rows, block + ENERGY, energy)
    store_vector(totals, VIOLATED, violated)


@kernel_function
def update_value(network: Network, replicas: Replicas, variable: int, change: Any) -> None:
    """Apply a change of `variable` to its value, the cost and its neighbours' fields."""
    fields, offset, starts = replicas.fields, variable * LANES, network.coupling_starts
    curvature = network.squares[u64(variable)] * change
    field = load_vector(fields, offset) + curvature
    store_vector(replicas.totals, COST, load_vector(replicas.totals, COST) + field * change)
    store_vector(fields, offset, field + curvature)
    store_vector(replicas.values, offset, load_vector(replicas.values, offset) + change)
    for coupling in range(starts[u64(variable)], starts[u64(variable + 1)]):
        neighbour = network.coupling_offsets[coupling]
        rise = network.coupling_values[coupling] * change
        store_vector(fields, neighbour, load_vector(fields, neighbour) + rise)


@kernel_function
def refresh_totals(network: Network, replicas: Replicas) -> None:
    """Recompute fields, activities and totals from the values, which removes rounding drift."""
    rows, totals = replicas.rows, replicas.totals
    zero = simd_broadcast(0.0)
    row_count = len(network.row_data) // ROW_FIELD_COUNT
    for row in range(row_count):
        constant = network.row_data[row * ROW_FIELD_COUNT + CONSTANT]
        store_vector(rows, row * ROW_STRIDE + ACTIVITY, simd_broadcast(constant))
    cost = zero
    for variable in range(len(network.costs)):
        value = load_vector(replicas.values, variable * LANES)
        field = network.costs[variable] + 2 * network.squares[variable] * value
        for coupling in range(
            network.coupling_starts[variable], network.coupling_starts[variable + 1]
        ):
            neighbour = load_vector(replicas.values, network.coupling_offsets[coupling])
            field += network.coupling_values[coupling] * neighbour
        store_vector(replicas.fields, variable * LANES, field)
        cost += 0.5 * value * (field + network.costs[variable])
        for entry in range(network.column_starts[variable], network.column_starts[variable + 1]):
            # Removing the variable undoes its square, and products that its partners also count.
            removed = compute_activity_change(
                network, replicas.values, variable, entry, zero - value
            )
            own = network.entry_values[entry] * value
            if len(network.product_starts):
                own += network.entry_squares[entry] * value * value
            block = i64(network.entry_rows[entry]) * ROW_STRIDE + ACTIVITY
            store_vector(rows, block, load_vector(rows, block) + 0.5 * (own - removed))
    violated = zero
    for row in range(row_count):
        activity = load_vector(rows, row * ROW_STRIDE + ACTIVITY)
        energy = compute_row_energy(activity, rows, network.row_data, row)
        store_vector(rows, row * ROW_STRIDE + ENERGY, energy)
        if row < network.hard_count:
            violated += simd_select(flag_violated(activity, network.row_data, row), 1.0, 0.0)
        else:
            cost += energy
    store_vector(totals, COST, cost)
    store_vector(totals, VIOLATED, violated)


@inline_function
def update_single(
    network: Network, replicas: Replicas, variable: int, temperature: Any, noise_index: int
) -> bool:
    """Choose between a variable's value and a neighbouring one. Return whether any lane moved."""
    value = load_vector(replicas.values, variable * LANES)
    upper = network.upper[u64(variable)]
    change = 1 - 2 * value
    if upper > 1:
        # A log-uniform step length, which is 1 half of the time.
        exponent = f32(max(2 * draw_uniform(replicas.random_state) - 1, 0))
        step = np.floor(upper**exponent)
        directions = i64(draw_uniform(replicas.random_state) * (ALL_LANES + 1))
        change = (
            simd_min(simd_max(value + simd_select(directions, step, -step), 0.0), upper) - value
        )
    slope = load_vector(replicas.fields, variable * LANES) + network.squares[u64(variable)] * change
    delta = slope * change + compute_rows_delta(network, replicas, variable, change)
    logistic = load_vector(replicas.noise, noise_index)
    logistic -= load_vector(replicas.noise, (5 * noise_index + 77) & (NOISE_SIZE - 1))
    accepted = delta < temperature * logistic
    if accepted:
        change = simd_select(accepted, change, 0.0)
        update_rows(network, replicas, variable, change)
        update_value(network, replicas, variable, change)
    return accepted != 0


@inline_function
def update_group(
    network: Network, replicas: Replicas, neuron: int, temperature: Any, noise_index: int
) -> bool:
    """Draw a group's active variable from its Boltzmann distribution, by the Gumbel-max method."""
    values = replicas.values
    first, end = i64(network.neuron_starts[neuron]), i64(network.neuron_starts[neuron + 1])
    # Variables that share a row are compared with the whole group switched off.
    is_lifted = network.has_shared_rows[neuron]
    if is_lifted:
        for variable in range(first, end):
            value = load_vector(values, variable * LANES)
            if value > 0.5:
                update_rows(network, replicas, variable, 0 - value)
    min_energy = simd_broadcast(np.inf)
    if network.neuron_kinds[neuron] == AT_MOST_ONE:
        min_energy = 0 - temperature * load_vector(replicas.noise, noise_index)
    winner = simd_broadcast(-1.0)
    for variable in range(first, end):
        noise_index = (noise_index + LANES + 1) & (NOISE_SIZE - 1)
        sign = simd_broadcast(1.0) if is_lifted else 1 - 2 * load_vector(values, variable * LANES)
        energy = load_vector(replicas.fields, variable * LANES)
        energy += sign * compute_rows_delta(network, replicas, variable, sign)
        energy -= temperature * load_vector(replicas.noise, noise_index)
        winner = simd_select(energy < min_energy, f32(variable - first), winner)
        min_energy = simd_min(energy, min_energy)
    has_changed = False
    for variable in range(first, end):
        new_value = simd_select(simd_abs(winner - f32(variable - first)) < 0.5, 1.0, 0.0)
        change = new_value - load_vector(values, variable * LANES)
        row_change = new_value if is_lifted else change
        if simd_abs(row_change) > 0.5:
            update_rows(network, replicas, variable, row_change)
        if simd_abs(change) > 0.5:
            update_value(network, replicas, variable, change)
            has_changed = True
    return has_changed


@inline_function
def record_best(replicas: Replicas, may_save: bool) -> bool:
    """Update each lane's records. Return whether a new best state was saved."""
    totals = replicas.totals
    violated = load_vector(totals, VIOLATED)
    store_vector(totals, MIN_VIOLATED, simd_min(violated, load_vector(totals, MIN_VIOLATED)))
    cost = simd_select(violated < 0.5, load_vector(totals, COST), np.inf)
    store_vector(totals, BEST_COST, simd_min(cost, load_vector(totals, BEST_COST)))
    better = (cost < totals[SAVED_COST]) & replicas.lane_mask
    if not (better and may_save):
        return False
    best_lane = 0
    while better:
        lane = i64(find_lowest_bit(better))
        better &= better - 1
        if totals[COST + lane] < totals[SAVED_COST]:
            totals[SAVED_COST] = totals[COST + lane]
            best_lane = lane
    for variable in range(len(replicas.saved_values)):
        replicas.saved_values[variable] = replicas.values[variable * LANES + best_lane]
    return True


@inline_function
def update_duals(network: Network, replicas: Replicas, progress: float) -> None:
    """Move each shift towards its target; raise a violated row's weight and decay the others."""
    rows, parameters, row_data = replicas.rows, replicas.parameters, network.row_data
    quench = f32(max(progress - QUENCH_START, 0) / (1 - QUENCH_START))
    weight_step = load_vector(parameters, WEIGHT_STEP) * f32(progress**2 + 4 * quench)
    growth = f32(1 + 0.05 * quench)
    dual_rate = load_vector(parameters, DUAL_RATE)
    decay = 1 - load_vector(parameters, WEIGHT_DECAY) * f32(1.025 - progress)
    decay -= simd_select(load_vector(replicas.totals, VIOLATED) < 0.5, 0.1, 0.0)
    for row in range(network.adaptive_count):
        block = row * ROW_STRIDE
        activity, shift = load_vector(rows, block + ACTIVITY), load_vector(rows, block + SHIFT)
        shift += dual_rate * (compute_excess(activity + shift, row_data, row) - shift)
        store_vector(rows, block + SHIFT, simd_select(simd_abs(shift) > 1e-15, shift, 0.0))
        weight = load_vector(rows, block + WEIGHT)
        unit = row_data[u64(row * ROW_FIELD_COUNT + WEIGHT_UNIT)]
        raised = simd_min(growth * weight + unit * weight_step, 1e6 * unit)
        decayed = simd_max(decay * weight, 1e-12)  # subnormal numbers are slow
        weight = simd_select(flag_violated(activity, row_data, row), raised, decayed)
        store_vector(rows, block + WEIGHT, weight)
        store_vector(rows, block + ENERGY, compute_row_energy(activity, rows, row_data, row))


@kernel
def run_sweeps(
    network: Network,
    replicas: Replicas,
    progress_range: tuple[float, float],
    sweep_count: int,
    stop_flag: Flags,
) -> int:
    """Anneal over a part of the schedule, which runs from 0 to 1. Return the sweeps done."""
    start, end = progress_range
    neuron_count = len(network.neuron_kinds)
    neurons_since_save = neuron_count
    for sweep in range(sweep_count):
        if sweep % REFRESH_INTERVAL == 0:
            refresh_totals(network, replicas)
        progress = start + (end - start) * (sweep + 1) / sweep_count
        # Nearly geometric: the fourth root of the temperature falls linearly.
        cooling = 1 - load_vector(replicas.parameters, COOLING) * f32(
            min(progress / QUENCH_START, 1)
        )
        cooling *= cooling
        quench = f32(min((1.01 - progress) / (1.01 - QUENCH_START), 1))
        temperature = load_vector(replicas.parameters, TEMPERATURE) * cooling * cooling * quench
        for neuron in range(neuron_count):
            noise_index = i64(draw_uniform(replicas.random_state) * NOISE_SIZE)
            if network.neuron_kinds[neuron] == SINGLE:
                variable = i64(network.neuron_starts[neuron])
                has_changed = update_single(network, replicas, variable, temperature, noise_index)
            else:
                has_changed = update_group(network, replicas, neuron, temperature, noise_index)
            neurons_since_save += 1
            # A save takes linear time, so a large network makes only a few per sweep.
            is_last = neuron == neuron_count - 1
            may_save = is_last or 64 * neurons_since_save >= neuron_count
            # A warm start may violate a group until the first sweep has reached it.
            if (is_last or (has_changed and sweep > 0)) and record_best(replicas, may_save):
                neurons_since_save = 0
        update_duals(network, replicas, progress)
        if stop_flag[0]:
            return sweep + 1
    return sweep_count
