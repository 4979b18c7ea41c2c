"""Build the graph of a window of visited and skipped nodes, with the rest of the route clamped.

Pricing requires a ring through all of a window's nodes. So the skipped ones are spliced into one
link of the route, and that link becomes an ordinary edge. The skip neurons follow the ring.
"""

import numpy as np

from hopsolve.jit.decorators import kernel_function
from hopsolve.jit.heap import push_heap
from hopsolve.jit.random import draw_uniform
from hopsolve.jit.types import Ints, i64
from hopsolve.networks.edge.graph import Graph
from hopsolve.networks.edge.optional.route import SKIPPED, Route, Stops, get_link_length
from hopsolve.networks.edge.state import NO_SKIP, NetworkState
from hopsolve.networks.edge.subgraph import OUTSIDE, add_edge, number_cities
from hopsolve.tours.distances import get_distance, is_fixed


@kernel_function
def get_next_node(route: Route, node: int) -> int:
    return i64(route.order[(route.position[node] + 1) % route.totals.count])


@kernel_function
def is_free_link(stops: Stops, route: Route, node: int) -> bool:
    """Return whether the route's edge from `node` may change. A 2-cycle has its edge twice."""
    is_second_copy = route.totals.count == 2 and route.position[node] == 1
    return is_second_copy or not is_fixed(stops.distances, node, get_next_node(route, node))


@kernel_function
def build_ring(
    state: NetworkState, local_index: Ints, graph: Graph, stops: Stops, route: Route, size: int
) -> int:
    """Number the nodes and join them in a ring. Return the visited count, or 0 if none can move.

    The visited nodes come first, in route order, and the link from the last to the first is free.
    """
    window = state.window
    city = window.city
    count = route.totals.count
    last_position = -1
    for a in range(size):
        node = i64(city[a])
        is_visited = route.position[node] != SKIPPED
        has_link = is_visited and local_index[get_next_node(route, node)] != OUTSIDE
        if has_link and is_free_link(stops, route, node):
            last_position = route.position[node]
    visited_count = 0
    for a in range(size):
        node = i64(city[a])
        key = count + node
        if route.position[node] != SKIPPED:
            key = (route.position[node] - last_position - 1 + count) % count
            visited_count += 1
        push_heap(state.heap, i64(a), float(key), node)
    number_cities(state, local_index, size)
    for a in range(size):
        b = (a + 1) % size
        p, q = i64(city[a]), i64(city[b])
        add_edge(state, graph, i64(a), b, get_distance(graph.distances, p, q))
        if a < visited_count - 1:
            window.is_clamped[a] = get_next_node(route, p) != q or not is_free_link(stops, route, p)
        else:
            window.is_clamped[a] = visited_count <= a < size - 1 and stops.partner[p] == q
    return visited_count * (last_position >= 0)


@kernel_function
def add_skip_neurons(
    state: NetworkState, graph: Graph, stops: Stops, local_index: Ints, visited_count: int
) -> None:
    """Give each stop a skip neuron, unless it is required or joined to the route outside.

    Subtour cuts need a city that is certainly visited, so a random one is kept if there is none.
    """
    window = state.window
    size = state.counts.cities
    for a in range(size):
        window.skip_edge[a] = NO_SKIP if stops.is_required[window.city[a]] else 0
    for a in range(visited_count - 1):
        if window.is_clamped[a] and stops.partner[window.city[a]] != window.city[a + 1]:
            window.skip_edge[a] = window.skip_edge[a + 1] = NO_SKIP
    kept = -1
    min_key = np.inf
    for a in range(visited_count):
        key = -1.0 if window.skip_edge[a] == NO_SKIP else draw_uniform(state.random_state)
        if key < min_key and not stops.is_depot[window.city[a]]:
            kept = a
            min_key = key
    if kept >= 0:
        window.skip_edge[kept] = NO_SKIP
    state.counts.optional_cities = 0
    for a in range(size):
        b = i64(local_index[stops.partner[window.city[a]]])
        if a <= b:
            is_optional = window.skip_edge[a] != NO_SKIP and window.skip_edge[b] != NO_SKIP
            window.skip_edge[a] = window.skip_edge[b] = (
                state.counts.edges if is_optional else NO_SKIP
            )
            if is_optional:
                state.counts.optional_cities += 1 + (a < b)
                add_edge(state, graph, i64(a), b, 0.0)


@kernel_function
def add_chord(state: NetworkState, graph: Graph, a: int, b: int, first_edge: int) -> None:
    """Add an edge, unless it is in the ring or among the edges from `first_edge` on."""
    window = state.window
    a, b = min(a, b), max(a, b)
    is_missing = 1 < b - a < state.counts.cities - 1
    for e in range(first_edge, state.counts.edges):
        is_missing &= window.tail[e] != a or window.head[e] != b
    if is_missing and state.counts.edges < len(window.tail):
        length = get_distance(graph.distances, i64(window.city[a]), i64(window.city[b]))
        add_edge(state, graph, a, b, length)


@kernel_function
def add_depot_edges(state: NetworkState, graph: Graph, stops: Stops) -> None:
    """Let an open tour's free end move to any node. Pricing alone finds these edges too late."""
    window = state.window
    size = state.counts.cities
    for a in range(size):
        depot = i64(window.city[a])
        is_free = not (window.is_clamped[a] and window.is_clamped[a - 1 if a else size - 1])
        for b in range(size * (stops.is_depot[depot] and is_free)):
            length = get_distance(graph.distances, depot, i64(window.city[b]))
            if length < graph.distances.forbidden_length:
                add_chord(state, graph, i64(a), i64(b), state.counts.edges)


@kernel_function
def measure_window(state: NetworkState, stops: Stops, visited_count: int) -> tuple[float, float]:
    """Return the length of the route's free links in the window, and the prize that it collects."""
    city = state.window.city
    length = prize = 0.0
    for a in range(visited_count):
        node = i64(city[a])
        if not state.window.is_clamped[a]:
            length += get_link_length(stops, node, i64(city[(a + 1) % visited_count]))
        prize += stops.prize[node] * (node <= stops.partner[node])
    return length, prize
