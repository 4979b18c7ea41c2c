"""Anneal a window with skip neurons, while the limit's dual variable sets their costs."""

from typing import NamedTuple

import numpy as np

from hopsolve.jit.decorators import kernel_function, pass_by_reference
from hopsolve.jit.random import draw_uniform
from hopsolve.jit.types import Doubles, Flags, Floats, Ints, f32, u64
from hopsolve.networks.edge import constants as edge_constants
from hopsolve.networks.edge.anneal import (
    add_priced_edges,
    compute_excitation,
    initialize_state,
    run_round,
)
from hopsolve.networks.edge.dynamics import ZERO
from hopsolve.networks.edge.graph import Graph
from hopsolve.networks.edge.optional import constants
from hopsolve.networks.edge.optional.decoding import DecodedCycle, decode_cycle
from hopsolve.networks.edge.optional.limit import (
    Limit,
    ascend_dual,
    compute_merit,
    create_limit,
    get_effective_dual,
)
from hopsolve.networks.edge.optional.rounding import LinkedRoute, create_linked_route
from hopsolve.networks.edge.optional.route import SKIPPED, Route, Stops, create_route
from hopsolve.networks.edge.pricing import price_all_pairs
from hopsolve.networks.edge.recording import (
    IS_RECORDING,
    FrameBuffer,
    create_frame_buffer,
    record_frame,
)
from hopsolve.networks.edge.state import NetworkState, create_network_state
from hopsolve.networks.edge.subgraph import OUTSIDE


@pass_by_reference
class RouteWorkspace(NamedTuple):
    """One thread's arrays."""

    state: NetworkState
    visited: NetworkState  # the part of the window that is being decoded
    limit: Limit
    route: Route  # the current one, whose length varies around the limit
    rounded: Route
    best: Route  # of the rounded routes
    linked: LinkedRoute
    local_index: Ints  # (nodes,) the index in the window, or OUTSIDE
    visits: Floats  # (nodes,) the count of windows that have contained each node
    max_new_prize: Doubles  # (1,) a skipped stop with a higher prize stays skipped
    skip_prize: Doubles  # (window nodes,) by skip neuron: its prize with this anneal's noise
    cycles: Ints  # (2, window nodes, 2) the best decoded cycle, and scratch
    frames: FrameBuffer


def create_route_workspace(node_count: int, max_nodes: int, max_edges: int) -> RouteWorkspace:
    return RouteWorkspace(
        state=create_network_state(max_nodes, max_edges),
        visited=create_network_state(max_nodes, max_edges + max_nodes),
        limit=create_limit(),
        route=create_route(node_count),
        rounded=create_route(node_count),
        best=create_route(node_count),
        linked=create_linked_route(node_count),
        local_index=np.full(node_count, OUTSIDE, np.int32),
        visits=np.zeros(node_count, np.float32),
        max_new_prize=np.full(1, np.inf),
        skip_prize=np.zeros(max_nodes),
        cycles=np.zeros((2, max_nodes, 2), np.int32),
        frames=create_frame_buffer(1, max_nodes, max_edges),
    )


class Schedule(NamedTuple):
    round_count: int
    pricing_passes: int
    noise: float  # on the edge costs
    prize_noise: float  # relative
    dual_step_size: float  # per round, for the limit


@kernel_function
def initialize_skip_neurons(workspace: RouteWorkspace, stops: Stops, schedule: Schedule) -> int:
    """Start from the route, not the ring, and draw noise on the prizes. Return the neuron count."""
    state = workspace.state
    window, neurons = state.window, state.neurons
    size = state.counts.cities
    position = workspace.route.position
    e = 0
    while e < size or (e < state.counts.edges and window.skip_edge[window.tail[e]] == e):
        a, b = window.tail[e], window.head[e]
        is_skipped = min(position[window.city[a]], position[window.city[b]]) == SKIPPED
        if e >= size:
            prize = stops.prize[window.city[a]]
            prize *= not is_skipped or prize <= workspace.max_new_prize[0]
            draw = 2 * draw_uniform(state.random_state) - 1
            workspace.skip_prize[e - size] = prize * (1 + schedule.prize_noise * draw)
        if is_skipped and not window.is_clamped[e]:
            output = f32(constants.INITIAL_SKIP_OUTPUT) if e >= size else ZERO
            state.duals.rhs[a] -= output - neurons.output[e]
            state.duals.rhs[b] -= output - neurons.output[e]
            neurons.output[e] = neurons.mean_output[e] = output
        e += 1
    return e - size


@kernel_function
def set_skip_costs(workspace: RouteWorkspace, graph: Graph, skip_count: int, dual: float) -> None:
    window = workspace.state.window
    for k in range(skip_count):
        e = workspace.state.counts.cities + k
        cost = window.cost[e] + workspace.skip_prize[k] / (dual * graph.unit)
        workspace.state.neurons.bias[e] = min(cost, edge_constants.MAX_COST)


@kernel_function
def sum_free_lengths(state: NetworkState, graph: Graph) -> float:
    """Return the length of the outputs, without the clamped edges. A skip neuron has none."""
    window = state.window
    length = 0.0
    for e in range(u64(state.counts.edges)):
        output = state.neurons.mean_output[e]
        if output > ZERO and not window.is_clamped[e]:
            offset = graph.offset[window.city[window.tail[e]]]
            offset += graph.offset[window.city[window.head[e]]]
            length += output * (window.cost[e] * graph.unit + offset)
    return length


@kernel_function
def anneal_window(
    workspace: RouteWorkspace,
    graph: Graph,
    stops: Stops,
    schedule: Schedule,
    outside_length: float,
    stop_flag: Flags,
) -> tuple[DecodedCycle, bool]:
    """Write the decoded cycle of the highest merit to `cycles[0]`.

    Return its totals, and whether the outputs converged on a cycle without repair.
    """
    state, limit, cycles = workspace.state, workspace.limit, workspace.cycles
    initialize_state(state, graph, schedule.noise)
    skip_count = initialize_skip_neurons(workspace, stops, schedule)
    best = DecodedCycle(0, 0.0, 0.0)
    length = workspace.route.totals.length
    round_count, pricing_passes = schedule.round_count, schedule.pricing_passes
    smoothing = 1.0 if schedule.dual_step_size else constants.WINDOW_LENGTH_SMOOTHING
    round_index = 0
    has_converged = is_last = False
    while not is_last:
        round_index += 1
        set_skip_costs(workspace, graph, skip_count, get_effective_dual(limit, length))
        gamma = constants.EXCITATION_FACTOR * compute_excitation(round_index / round_count)
        is_separation_due = (round_index - 1) % edge_constants.SEPARATION_INTERVAL == 0
        has_converged = run_round(state, gamma, is_separation_due)
        if limit.max_length < np.inf:
            length += smoothing * (outside_length + sum_free_lengths(state, graph) - length)
            ascend_dual(limit, length, schedule.dual_step_size)
            has_converged &= schedule.dual_step_size == 0 or gamma > 0
        if pricing_passes and (has_converged or round_index % edge_constants.PRICING_INTERVAL == 0):
            price_all_pairs(state, graph, 0.0, cycles[1][:0], stop_flag)
            add_priced_edges(state, graph, workspace.local_index, schedule.noise)
            pricing_passes -= 1
            has_converged = False
        is_last = has_converged or stop_flag[0] or round_index == round_count
        if workspace.frames.status[IS_RECORDING]:
            record_frame(workspace.frames, state, gamma, is_last)
        is_decoding_due = is_last or (
            round_index > constants.DECODE_START_FRACTION * round_count
            and (round_count - round_index) % edge_constants.DECODE_INTERVAL == 0
        )
        if is_decoding_due and not stop_flag[0]:
            decoded = decode_cycle(
                state, workspace.visited, graph, stops, workspace.local_index, cycles[1]
            )
            state.counts.work += 150 * state.counts.cities
            merit = compute_merit(limit, outside_length + decoded.length, decoded.prize)
            best_merit = compute_merit(limit, outside_length + best.length, best.prize)
            if best.row_count == 0 or merit > best_merit:
                best = decoded
                for k in range(2 * decoded.row_count):
                    cycles[0, k >> 1, k & 1] = cycles[1, k >> 1, k & 1]
    return best, has_converged
