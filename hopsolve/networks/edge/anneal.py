"""Anneal a window: solve its LP relaxation, then raise self-excitation until outputs are 0 or 1."""

from typing import NamedTuple

import numpy as np

from hopsolve.jit.decorators import inline_function, kernel_function
from hopsolve.jit.random import draw_factor, draw_uniform
from hopsolve.jit.types import Flags, Ints, f32, i64, u64
from hopsolve.networks.edge import constants
from hopsolve.networks.edge.decoding import decode_outputs
from hopsolve.networks.edge.dynamics import (
    HALF,
    ONE,
    TWO,
    ZERO,
    build_active_set,
    compute_fields,
    run_pdhg_iterations,
    unpack_active_set,
)
from hopsolve.networks.edge.graph import Graph
from hopsolve.networks.edge.pricing import insert_priced_edges, price_all_pairs
from hopsolve.networks.edge.recording import IS_RECORDING, FrameBuffer, record_frame
from hopsolve.networks.edge.separation import clear_cuts, remove_inactive_cuts, separate_cuts
from hopsolve.networks.edge.state import NetworkState
from hopsolve.networks.edge.subgraph import build_adjacency, extract_exchange
from hopsolve.tours.exchange import ExchangeList, append_exchange

MAX_CITIES_DECODED_AFTER_STOP = 3000  # decoding a larger window would overrun the time limit


class AnnealOutcome(NamedTuple):
    row_count: int  # of the best exchange; 0 if every decoded cycle was the tour itself
    gain: float  # of that exchange, in the problem's unit; -inf without one
    has_converged: bool  # whether the outputs formed a cycle without repair
    has_reproduced_tour: bool  # whether a decoded cycle was the tour itself


@kernel_function
def initialize_state(state: NetworkState, graph: Graph, noise: float) -> None:
    """Reset the dual and primal variables, with new noise on the costs."""
    counts, duals = state.counts, state.duals
    clear_cuts(counts, duals)
    factor = draw_factor(state.random_state, constants.PRIMAL_WEIGHT_OCTAVES)
    primal_weight = constants.PRIMAL_WEIGHT * factor
    for a in range(counts.cities):
        scale = graph.scale[state.window.city[a]]
        duals.value[a] = constants.INITIAL_DEGREE_DUAL * scale
        duals.rhs[a] = TWO
        duals.drift[a] = constants.INITIAL_DEGREE_DRIFT * scale
        duals.city_weight[a] = primal_weight / scale
    initialize_neurons(state, graph, i64(0), noise)


@kernel_function
def initialize_neurons(state: NetworkState, graph: Graph, first_edge: int, noise: float) -> None:
    """Reset the neurons of the edges from `first_edge` on."""
    counts, window, neurons, duals = state.counts, state.window, state.neurons, state.duals
    primal_weight = duals.city_weight[0] * graph.scale[window.city[0]]
    for e in range(first_edge, counts.edges):
        a, b = window.tail[e], window.head[e]
        cost = window.cost[e]
        scale = HALF * (graph.scale[window.city[a]] + graph.scale[window.city[b]])
        amplitude = noise * (scale + max(cost, ZERO))
        neurons.bias[e] = cost + amplitude * (draw_uniform(state.random_state) - 0.5)
        neurons.scale[e] = max(scale, f32(constants.MIN_SCALE_PER_COST) * cost)
        neurons.weight[e] = ZERO if window.is_clamped[e] else primal_weight / neurons.scale[e]
        x = (
            ONE
            if window.is_clamped[e]
            else f32(constants.INITIAL_TOUR_OUTPUT) * (e < counts.cities)
        )
        neurons.output[e] = neurons.mean_output[e] = x
        neurons.activity[e] = ONE
        duals.rhs[a] -= x
        duals.rhs[b] -= x


@inline_function
def add_priced_edges(state: NetworkState, graph: Graph, local_index: Ints, noise: float) -> None:
    """Give the edges of the last pricing pass their neurons."""
    first_edge = state.counts.edges
    insert_priced_edges(state, graph)
    build_adjacency(state.counts, state.window, local_index)
    initialize_neurons(state, graph, first_edge, noise)


@inline_function
def update_variables(state: NetworkState, gamma: float) -> int:
    """Run one round's PDHG iterations. Return how many outputs are fractional."""
    counts, window, neurons, duals = state.counts, state.window, state.neurons, state.duals
    compute_fields(counts, window, neurons, duals)
    active_count, entry_count = build_active_set(
        counts, window, neurons, duals, state.active, f32(gamma)
    )
    run_pdhg_iterations(counts, duals, state.active, active_count)
    counts.work += constants.ITERATIONS_PER_ROUND * i64(active_count + active_count + entry_count)
    counts.work += 8 * counts.edges + 3 * duals.row_start[counts.constraints]
    return unpack_active_set(counts, neurons, duals, state.active, active_count)


@inline_function
def run_round(state: NetworkState, gamma: float, is_separation_due: bool) -> bool:
    """Update the variables and the cuts. Return whether the outputs form a single cycle."""
    counts, duals = state.counts, state.duals
    violation_count = update_variables(state, gamma)
    remove_inactive_cuts(counts, duals)
    if is_separation_due or violation_count == 0:
        counts.work += 90 * counts.cities
        for kind in range(2):
            violation_count += separate_cuts(
                counts, state.window, state.neurons.mean_output, duals, state.forest, kind == 1
            )
    if violation_count == 0:
        for a in range(counts.cities):
            violation_count += abs(duals.rhs[a]) > HALF  # a degree other than 2
    return violation_count == 0


@kernel_function
def compute_excess_cost(state: NetworkState) -> float:
    """Return how much more the outputs cost than the tour's edges, in local scales per city."""
    counts, window, neurons = state.counts, state.window, state.neurons
    excess = scale_sum = ZERO
    for e in range(u64(counts.edges)):
        excess += window.cost[e] * (neurons.mean_output[e] - f32(e < counts.cities))
    for e in range(u64(counts.cities)):
        scale_sum += neurons.scale[e] * f32(not window.is_clamped[e])
    return float(excess / scale_sum)


@kernel_function
def compute_excitation(round_fraction: float) -> float:
    """Return γ once `round_fraction` of an anneal's rounds have run."""
    progress = round_fraction - constants.RELAXATION_FRACTION
    progress = max(0.0, progress / (1 - constants.RELAXATION_FRACTION))
    return float(constants.FINAL_EXCITATION * progress**constants.EXCITATION_EXPONENT)


@inline_function
def anneal_window(
    state: NetworkState,
    graph: Graph,
    local_index: Ints,
    round_count: int,
    pricing_passes: int,
    noise: float,
    can_abort: bool,
    best_exchange: Ints,
    trial_exchange: Ints,
    samples: ExchangeList,
    frames: FrameBuffer,
    stop_flag: Flags,
) -> AnnealOutcome:
    """Write each decoded cycle's exchange to `samples`, and the best one to `best_exchange`."""
    initialize_state(state, graph, noise)
    best_row_count = 0
    best_gain = -np.inf
    has_converged = has_reproduced_tour = is_last = False
    # Pricing needs the duals of the relaxation, which starts early enough for all passes.
    interval = constants.PRICING_INTERVAL
    pricing_rounds = pricing_passes * interval + interval // 2 if pricing_passes else 0
    relaxation_rounds = int(constants.RELAXATION_FRACTION * round_count)
    first_round = round_index = min(0, relaxation_rounds - pricing_rounds)
    while not is_last:
        round_index += 1
        gamma = compute_excitation(round_index / round_count)
        is_separation_due = (round_index - 1) % constants.SEPARATION_INTERVAL == 0
        has_converged = run_round(state, gamma, is_separation_due)
        if pricing_passes and (has_converged or (round_index - first_round) % interval == 0):
            price_all_pairs(state, graph, 0.0, best_exchange[:0], stop_flag)
            add_priced_edges(state, graph, local_index, noise)
            pricing_passes -= 1
            has_converged = False
        is_last = has_converged or stop_flag[0] or round_index == round_count
        if can_abort and round_index > constants.ABORT_START_FRACTION * round_count:
            is_last |= compute_excess_cost(state) > constants.ABORT_EXCESS
        if frames.status[IS_RECORDING]:
            record_frame(frames, state, gamma, is_last)
        is_decoding_due = is_last or (
            round_index > constants.DECODE_START_FRACTION * round_count
            and (round_count - round_index) % constants.DECODE_INTERVAL == 0
        )
        city_count = state.counts.cities
        if is_decoding_due and not (stop_flag[0] and city_count > MAX_CITIES_DECODED_AFTER_STOP):
            decode_outputs(state, graph.distances)
            state.counts.work += 120 * city_count
            row_count, gain = extract_exchange(state, graph, trial_exchange)
            has_reproduced_tour |= row_count == 0
            if row_count:
                append_exchange(samples, trial_exchange[:row_count])
            if row_count and gain > best_gain:
                best_row_count = row_count
                best_gain = gain
                for k in range(4 * row_count):
                    best_exchange[k >> 2, k & 3] = trial_exchange[k >> 2, k & 3]
    return AnnealOutcome(best_row_count, best_gain, has_converged, has_reproduced_tour)
