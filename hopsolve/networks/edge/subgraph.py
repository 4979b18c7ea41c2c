"""Build the graph of a window of cities, with the rest of the tour clamped.

`local_index` maps each node of the instance to its index in the window, or to OUTSIDE.
"""

from hopsolve.jit.decorators import kernel_function
from hopsolve.jit.heap import pop_heap, push_heap
from hopsolve.jit.types import Ints, i64
from hopsolve.networks.edge import constants
from hopsolve.networks.edge.graph import Graph
from hopsolve.networks.edge.state import Counts, NetworkState, WindowGraph
from hopsolve.tours.distances import get_distance, is_fixed
from hopsolve.tours.exchange import Tour, get_successor

OUTSIDE = -1


@kernel_function
def add_city_to_window(window: WindowGraph, local_index: Ints, size: int, city: int) -> int:
    """Add `city` unless it is present. Return the window's new size."""
    if local_index[city] != OUTSIDE:
        return size
    local_index[city] = size
    window.city[size] = city
    return size + 1


@kernel_function
def add_edge(state: NetworkState, graph: Graph, a: int, b: int, length: float) -> None:
    window = state.window
    e = state.counts.edges
    p, q = window.city[a], window.city[b]
    window.tail[e], window.head[e] = a, b
    window.is_clamped[e] = False
    if len(graph.discount):
        length -= graph.discount[graph.cluster[p], graph.cluster[q]]
    cost = (length - graph.offset[p] - graph.offset[q]) / graph.unit
    window.cost[e] = cost if cost < constants.MAX_COST else constants.MAX_COST
    state.counts.edges += 1


@kernel_function
def number_cities(state: NetworkState, local_index: Ints, size: int) -> None:
    """Start a graph without edges on the `size` cities of `state.heap`, in its order."""
    city = state.window.city
    for a in range(size):
        city[a] = pop_heap(state.heap, size - a)[2]
        local_index[city[a]] = a
    state.counts.cities = size
    state.counts.edges = 0


@kernel_function
def build_ring(state: NetworkState, local_index: Ints, graph: Graph, tour: Tour, size: int) -> None:
    """Number the window's cities in tour order, and join each to the next."""
    city = state.window.city
    for a in range(size):
        push_heap(state.heap, a, float(tour.position[city[a]]), i64(city[a]))
    number_cities(state, local_index, size)
    for a in range(size):
        b = (a + 1) % size
        p, q = city[a], city[b]
        add_edge(state, graph, a, b, get_distance(graph.distances, p, q))
        state.window.is_clamped[a] = get_successor(tour, p) != q or is_fixed(graph.distances, p, q)


@kernel_function
def add_candidate_edges(state: NetworkState, local_index: Ints, graph: Graph) -> None:
    size = state.counts.cities
    window = state.window
    for a in range(size):
        city = window.city[a]
        for k in range(graph.row_start[city], graph.row_start[city + 1]):
            b = i64(local_index[graph.neighbour[k]])
            if 1 < b - a < size - 1 and state.counts.edges < len(window.tail):
                add_edge(state, graph, a, b, graph.length[k])


@kernel_function
def build_difference_graph(
    state: NetworkState, local_index: Ints, graph: Graph, tour: Tour, exchange: Ints
) -> None:
    """Clamp all edges but those that `exchange` removes or adds. A node of -1 adds no edge."""
    window = state.window
    for a in range(state.counts.cities):
        window.is_clamped[a] = True
    for k in range(len(exchange)):
        p, q = exchange[k, 0], exchange[k, 1]
        window.is_clamped[local_index[p if get_successor(tour, p) == q else q]] = False
        p, q = exchange[k, 2], exchange[k, 3]
        if p >= 0 and state.counts.edges < len(window.tail):
            length = get_distance(graph.distances, p, q)
            add_edge(state, graph, i64(local_index[p]), i64(local_index[q]), length)


@kernel_function
def build_adjacency(counts: Counts, window: WindowGraph, local_index: Ints) -> None:
    """List each city's edges, and reset `local_index` for the next window."""
    row_start = window.row_start
    for a in range(counts.cities + 2):
        row_start[a] = 0
    for e in range(counts.edges):
        row_start[window.tail[e] + 2] += 1
        row_start[window.head[e] + 2] += 1
    for a in range(counts.cities):
        row_start[a + 2] += row_start[a + 1]
        local_index[window.city[a]] = OUTSIDE
    for e in range(counts.edges):
        for a, b in ((window.tail[e], window.head[e]), (window.head[e], window.tail[e])):
            window.incident_edge[row_start[a + 1]] = e
            window.neighbour[row_start[a + 1]] = b
            row_start[a + 1] += 1


@kernel_function
def extract_exchange(state: NetworkState, graph: Graph, exchange: Ints) -> tuple[int, float]:
    """Write the exchange from the tour to the decoded cycle. Return its row count and its gain."""
    size = state.counts.cities
    city = state.window.city
    mate = state.decoding.mate
    removed_count = added_count = 0
    removed_length = added_length = 0.0
    for a in range(size):
        successor = (a + 1) % size
        if mate[2 * a] >> 1 != successor and mate[2 * a + 1] >> 1 != successor:
            p, q = city[a], city[successor]
            exchange[removed_count, 0], exchange[removed_count, 1] = p, q
            removed_length += get_distance(graph.distances, p, q)
            removed_count += 1
        for end in range(2 * a, 2 * a + 2):
            if 1 < (mate[end] >> 1) - a < size - 1:
                p, q = city[a], city[mate[end] >> 1]
                exchange[added_count, 2], exchange[added_count, 3] = p, q
                added_length += get_distance(graph.distances, p, q)
                added_count += 1
    return added_count, removed_length - added_length
