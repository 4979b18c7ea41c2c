"""Decode a window: drop the skipped stops, and round the others' edges to one cycle."""

from typing import NamedTuple

from hopsolve.jit.decorators import kernel_function
from hopsolve.jit.types import Ints, i64
from hopsolve.networks.edge.decoding import decode_outputs
from hopsolve.networks.edge.dynamics import HALF, ZERO
from hopsolve.networks.edge.graph import Graph
from hopsolve.networks.edge.optional.route import Route, Stops, get_link_length, set_nodes
from hopsolve.networks.edge.state import NO_SKIP, NetworkState
from hopsolve.networks.edge.subgraph import OUTSIDE, add_edge, build_adjacency
from hopsolve.tours.distances import get_distance

MIN_DECODED_NODES = 4  # a smaller cycle has only one order


class DecodedCycle(NamedTuple):
    """The totals of a cycle whose rows are (node, step).

    A step of 1 or -1 follows the current route in that direction to the next row's node, and a
    step of 0 is a direct edge.
    """

    row_count: int
    length: float  # of the free links
    prize: float


@kernel_function
def copy_visited_subgraph(
    state: NetworkState, visited: NetworkState, graph: Graph, local_index: Ints
) -> None:
    """Copy the nodes whose skip neuron is off, and the edges between them, to `visited`."""
    window, neurons = state.window, state.neurons
    source = visited.decoding.stack  # by node of `visited`; unused until decoding starts
    size = 0
    for a in range(state.counts.cities):
        skip_edge = window.skip_edge[a]
        if skip_edge == NO_SKIP or neurons.mean_output[skip_edge] < HALF:
            visited.window.city[size] = window.city[a]
            local_index[window.city[a]] = size
            source[size] = a
            size += 1
    visited.counts.cities = size
    visited.counts.edges = 0
    for a in range(size):
        b = (a + 1) % size
        p, q = i64(visited.window.city[a]), i64(visited.window.city[b])
        add_edge(visited, graph, i64(a), b, get_distance(graph.distances, p, q))
        visited.window.is_clamped[a] = window.is_clamped[source[a]]
        visited.neurons.mean_output[a] = ZERO
        visited.neurons.scale[a] = graph.scale[p]
        dual_sum = state.duals.value[source[a]] + state.duals.value[source[b]]
        visited.neurons.field[a] = dual_sum - visited.window.cost[a]
    for e in range(state.counts.edges):
        a = i64(local_index[window.city[window.tail[e]]])
        b = i64(local_index[window.city[window.head[e]]])
        a, b = min(a, b), max(a, b)
        if a == OUTSIDE or window.skip_edge[window.tail[e]] == e:
            continue
        target = a if b - a == 1 else b
        if 1 < b - a < size - 1:
            target = visited.counts.edges
            visited.window.tail[target], visited.window.head[target] = a, b
            visited.window.is_clamped[target] = False
            visited.counts.edges += 1
        visited.neurons.mean_output[target] = neurons.mean_output[e]
        visited.neurons.scale[target] = neurons.scale[e]
        visited.neurons.field[target] = neurons.field[e]
    build_adjacency(visited.counts, visited.window, local_index)


@kernel_function
def decode_cycle(
    state: NetworkState,
    visited: NetworkState,
    graph: Graph,
    stops: Stops,
    local_index: Ints,
    cycle: Ints,
) -> DecodedCycle:
    """Write the rows of the window's cycle to `cycle`. `visited` is scratch."""
    copy_visited_subgraph(state, visited, graph, local_index)
    size = visited.counts.cities
    city = visited.window.city
    mate, is_clamped = visited.decoding.mate, visited.decoding.is_clamped
    if size >= MIN_DECODED_NODES:
        decode_outputs(visited, graph.distances)
    else:
        for a in range(size):
            b = (a + 1) % size
            mate[2 * a], mate[2 * b + 1] = 2 * b + 1, 2 * a
            is_clamped[2 * a] = visited.window.is_clamped[a]
    length = prize = 0.0
    end = 0
    for row in range(size):
        a, b = end >> 1, mate[end] >> 1
        p, q = i64(city[a]), i64(city[b])
        cycle[row, 0] = p
        cycle[row, 1] = 0
        if not is_clamped[end]:
            length += get_link_length(stops, p, q)
        elif stops.partner[p] != q and size > 1:
            cycle[row, 1] = 1 if b == (a + 1) % size else -1
        prize += stops.prize[p] * (p <= stops.partner[p])
        end = mate[end] ^ 1
    return DecodedCycle(size, length, prize)


@kernel_function
def apply_cycle(route: Route, cycle: Ints, scratch: Ints) -> None:
    """Replace the window's part of `route` with the rows `cycle`."""
    count = route.totals.count
    new_count = 0
    for row in range(len(cycle)):
        node, step = cycle[row, 0], cycle[row, 1]
        position = route.position[node]
        path_count = 1
        if step:
            next_position = route.position[cycle[(row + 1) % len(cycle), 0]]
            path_count = ((next_position - position) * step + count) % count
        for _ in range(path_count):
            scratch[new_count] = node
            new_count += 1
            position += step
            position -= count * (position == count)
            position += count * (position < 0)
            node = route.order[position]
    set_nodes(route, scratch[:new_count])
