"""Robust tabu search on a permutation: always apply the best swap that is not tabu.

A matrix holds the cost delta of every swap. After a swap, one pass over its upper triangle both
updates it and selects the next swap.
"""

from typing import NamedTuple

import numpy as np

from hopsolve.common.arrays import allocate_aligned
from hopsolve.jit.decorators import kernel, kernel_function
from hopsolve.jit.random import create_random_state, draw_uniform
from hopsolve.jit.simd import (
    LANES,
    find_lowest_bit,
    load_vector,
    pad_to_vectors,
    simd_broadcast,
    store_vector,
)
from hopsolve.jit.types import Doubles, Flags, Floats, Ints, Keys, f32, i64, u64
from hopsolve.networks.permutation.reduction import Permutation, Reduction

INFINITY = f32(1e30)  # finite, so that differences are not NaN
MAX_LINEAR_COST = 1e25
MAX_MOVES = 2**23  # so that a float32 counts them exactly
MAX_STALL_MOVES = 4  # per facility without a new best; after that, one move in `size` is random


class TabuState(NamedTuple):
    """Costs are in the reduction's units. Axes are facilities, padded to `width`, unless noted."""

    flows: Floats  # (layers, width, width)
    distances: Floats  # (layers, width, width): between the facilities' current locations
    parities: Floats  # (layers,)
    linear: Doubles  # (size, size), [facility, location]
    deltas: Floats  # (width, width): the cost delta of each swap
    swap_expiry: Floats  # (width, width): the last move at which a swap is tabu
    return_expiry: Floats  # (width, width), [facility, location]: likewise for a return there
    pair_costs: Floats  # (width,): the cost of all pairs that include a facility
    flow_differences: Floats  # (2, width): by layer, between the rows of the last swap, doubled
    distance_differences: Floats  # (2, width)
    products: Floats  # (2, width): from `compute_products`, for each facility of the last swap
    permutation: Ints  # (size,)
    best_permutation: Ints  # (size,)
    random_state: Keys  # (1,)


@kernel_function
def compute_products(state: TabuState, u: int, v: int) -> None:
    """Compute the sums over all facilities in the deltas of the swaps with u, and with v."""
    size = len(state.permutation)
    width = state.deltas.shape[1]
    for j in range(0, size, LANES):
        u_total = v_total = simd_broadcast(0.0)
        for layer in range(len(state.flows)):
            flows = state.flows[layer]
            distances = state.distances[layer]
            u_by_flow = u_by_distance = v_by_flow = v_by_distance = simd_broadcast(0.0)
            for k in range(u64(size)):
                flow = load_vector(flows, i64(k) * width + j)
                distance = load_vector(distances, i64(k) * width + j)
                u_by_flow = u_by_flow + flows[u64(u), k] * distance
                u_by_distance = u_by_distance + distances[u64(u), k] * flow
                v_by_flow = v_by_flow + flows[u64(v), k] * distance
                v_by_distance = v_by_distance + distances[u64(v), k] * flow
            u_total += 2 * state.parities[layer] * (u_by_flow + u_by_distance)
            v_total += 2 * state.parities[layer] * (v_by_flow + v_by_distance)
        store_vector(state.products, j, u_total)
        store_vector(state.products, width + j, v_total)


@kernel_function
def recompute_deltas(state: TabuState, u: int, product_index: int) -> None:
    """Compute the deltas of all swaps with u, plus the term that `select_swap` will subtract."""
    permutation = state.permutation
    size = len(permutation)
    width = state.deltas.shape[1]
    for j in range(0, size, LANES):
        product = load_vector(state.products, product_index * width + j)
        total = product - load_vector(state.pair_costs, j) - state.pair_costs[u]
        for layer in range(len(state.flows)):
            flow = load_vector(state.flows[layer], u * width + j)
            pair_cost = flow * load_vector(state.distances[layer], u * width + j)
            flows = state.flow_differences[layer]
            distances = state.distance_differences[layer]
            update = (flows[u] - load_vector(flows, j)) * (distances[u] - load_vector(distances, j))
            total += (2 + 2 * state.parities[layer]) * pair_cost + update
        store_vector(state.deltas, u * width + j, total)
    row = u64(u)
    location = u64(permutation[u])
    for other in range(u64(size)):
        other_location = u64(permutation[other])
        linear_delta = (
            state.linear[row, other_location]
            - state.linear[row, location]
            + state.linear[other, location]
            - state.linear[other, other_location]
        )
        delta = state.deltas[row, other] + f32(linear_delta)
        state.deltas[row, other] = state.deltas[other, row] = delta
        expiry = min(state.return_expiry[row, other_location], state.return_expiry[other, location])
        state.swap_expiry[row, other] = state.swap_expiry[other, row] = expiry
    for padding in range(size, (size + LANES - 1) // LANES * LANES):
        state.deltas[u, padding] = INFINITY
    state.deltas[u, u] = INFINITY


@kernel_function
def recompute_pair_cost(state: TabuState, u: int) -> None:
    total = f32(0)
    for layer in range(len(state.flows)):
        for k in range(len(state.permutation)):
            total += state.flows[layer, u, k] * state.distances[layer, u, k]
    state.pair_costs[u] = 2 * total


@kernel_function
def select_swap(state: TabuState, move: float, aspiration: float) -> tuple[int, int]:
    """Update the deltas, and return the best admissible swap, or (0, 0) if there is none.

    A tabu swap is admissible if its delta is below `aspiration`.
    """
    size = len(state.permutation)
    width = state.deltas.shape[1]
    has_two_layers = len(state.flows) > 1
    flows = state.flow_differences
    distances = state.distance_differences
    min_delta = f32(INFINITY / 2)
    u = v = 0
    for j in range(0, size, LANES):
        flows0 = load_vector(flows, j)
        distances0 = load_vector(distances, j)
        flows1 = load_vector(flows, width + j)
        distances1 = load_vector(distances, width + j)
        for row in range(u64(min(j + LANES, size))):
            offset = i64(row) * width + j
            delta = load_vector(state.deltas, offset)
            delta = delta - (flows[0, row] - flows0) * (distances[0, row] - distances0)
            if has_two_layers:
                delta -= (flows[1, row] - flows1) * (distances[1, row] - distances1)
            store_vector(state.deltas, offset, delta)
            mask = delta < min_delta
            if mask:
                mask &= (load_vector(state.swap_expiry, offset) < move) | (delta < aspiration)
                while mask:
                    column = j + i64(find_lowest_bit(mask))
                    mask &= mask - 1
                    if state.deltas[row, column] < min_delta:
                        min_delta = state.deltas[row, column]
                        u, v = i64(row), column
    return u, v


@kernel_function
def apply_swap(state: TabuState, u: int, v: int) -> float:
    """Swap the locations of u and v. Return the cost delta, recomputed in float64."""
    permutation = state.permutation
    size = u64(len(permutation))
    a, b = u64(u), u64(v)
    delta = state.linear[u, permutation[v]] - state.linear[u, permutation[u]]
    delta += state.linear[v, permutation[u]] - state.linear[v, permutation[v]]
    for layer in range(len(state.flows)):
        flows = state.flows[layer]
        distances = state.distances[layer]
        flow_differences = state.flow_differences[layer]
        distance_differences = state.distance_differences[layer]
        delta += (2 + 2 * state.parities[layer]) * np.float64(flows[u, v]) * distances[u, v]
        for k in range(size):
            flow = np.float64(flows[a, k]) - flows[b, k]
            distance = np.float64(distances[b, k]) - distances[a, k]
            delta += 2 * flow * distance
        for k in range(size):
            flow_differences[k] = 2 * (flows[a, k] - flows[b, k])
            distance_differences[k] = distances[b, k] - distances[a, k]
        for k in range(size):
            state.pair_costs[k] += flow_differences[k] * distance_differences[k]
        for k in range(size):
            distances[a, k], distances[b, k] = distances[b, k], distances[a, k]
        for k in range(size):
            distances[k, a], distances[k, b] = distances[k, b], distances[k, a]
    permutation[u], permutation[v] = permutation[v], permutation[u]
    return float(delta)


@kernel
def run_tabu_search(state: TabuState, move_count: int, tenure: float, stop_flag: Flags) -> None:
    """Make `move_count` swaps, and write the best permutation visited to `best_permutation`."""
    size = len(state.permutation)
    cost = best_cost = 0.0  # relative to the initial permutation
    stall_start = 0
    for u in range(size):
        recompute_pair_cost(state, u)
    for u in range(size):
        if stop_flag[0]:
            return
        compute_products(state, u, u)
        recompute_deltas(state, u, i64(0))
    for move in range(1, move_count + 1):
        u, v = select_swap(state, f32(move), f32(best_cost - cost - 1e-5))
        if stop_flag[0]:
            return
        if u == v or move - stall_start > MAX_STALL_MOVES * size:
            stall_start += size
            u = move % size
            v = (move + 1 + i64(draw_uniform(state.random_state) * (size - 1))) % size
        for facility in (u, v):
            duration = tenure * size * (0.4 + draw_uniform(state.random_state))
            state.return_expiry[facility, state.permutation[facility]] = move + 1 + duration
        cost += apply_swap(state, u, v)
        for facility in (u, v):
            recompute_pair_cost(state, facility)
        compute_products(state, u, v)
        for product_index, facility in enumerate((u, v)):
            recompute_deltas(state, facility, product_index)
        if cost < best_cost - 1e-9:
            best_cost = cost
            stall_start = move
            for i in range(size):
                state.best_permutation[i] = state.permutation[i]


class TabuSearch:
    """The arrays of one thread's tabu search."""

    def __init__(self, reduction: Reduction, stop_flag: Flags, rng: np.random.Generator) -> None:
        self.reduction = reduction
        self.stop_flag = stop_flag
        size = reduction.size
        width = pad_to_vectors(size, LANES)
        layers = reduction.layers
        flows, distances = allocate_aligned(2, len(layers), width, width)
        for matrix, layer in zip(flows, layers, strict=True):
            matrix[:size, :size] = layer.flows
        self.state = TabuState(
            flows=flows,
            distances=distances,
            parities=np.array([layer.parity for layer in layers], np.float32),
            linear=np.ascontiguousarray(reduction.linear.clip(max=MAX_LINEAR_COST)),
            deltas=allocate_aligned(width, width),
            swap_expiry=allocate_aligned(width, width),
            return_expiry=allocate_aligned(width, width),
            pair_costs=allocate_aligned(width),
            flow_differences=allocate_aligned(2, width),
            distance_differences=allocate_aligned(2, width),
            products=allocate_aligned(2, width),
            permutation=np.empty(size, np.int32),
            best_permutation=np.empty(size, np.int32),
            random_state=create_random_state(rng),
        )

    def improve_permutation(
        self, permutation: Permutation, move_count: int, tenure: float = 0.7
    ) -> Permutation:
        """Return the best permutation visited. A swap is tabu for about `tenure` · size moves."""
        state = self.state
        size = self.reduction.size
        state.permutation[:] = state.best_permutation[:] = permutation
        state.return_expiry[:] = state.flow_differences[:] = 0
        for matrix, layer in zip(state.distances, self.reduction.layers, strict=True):
            matrix[:size, :size] = layer.distances[permutation][:, permutation]
        if size > 1:
            run_tabu_search(state, min(move_count, MAX_MOVES), float(tenure), self.stop_flag)
        return state.best_permutation.copy()
