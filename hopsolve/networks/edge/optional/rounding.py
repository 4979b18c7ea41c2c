"""Round a route to its limit: remove the stops that pay least, then insert those that pay most.

A stop's rate is its detour per unit of prize. Without a limit, it pays if that is below 1.
"""

from typing import NamedTuple

import numpy as np

from hopsolve.jit.decorators import kernel, kernel_function, pass_by_reference
from hopsolve.jit.heap import Heap, create_heap, pop_heap, push_heap
from hopsolve.jit.random import mix_bits
from hopsolve.jit.types import Doubles, Flags, Ints, i64, u64
from hopsolve.networks.edge.graph import Graph
from hopsolve.networks.edge.optional.route import (
    SKIPPED,
    Route,
    Stops,
    compute_totals,
    get_link_length,
    set_nodes,
)
from hopsolve.tours.distances import is_fixed

MAX_SCANNED_NODES = 12  # a route this short is tried for every stop, not only for its neighbours
MIN_PRIZE = 1e-100  # stands for 0 in a rate
RATE_TOLERANCE = 1e-9  # relative; a rate may round differently when it is computed again
UNKNOWN_RATE = -np.inf  # so that such a stop is evaluated before any is inserted
# The seed and relative amplitude of the rates' noise, and the length removed beyond the limit.
NOISE_SEED, NOISE_AMPLITUDE, EXTRA_LENGTH = range(3)


@pass_by_reference
class LinkedRoute(NamedTuple):
    successor: Ints  # (nodes,) or SKIPPED, as all are between calls
    predecessor: Ints  # (nodes,)
    is_queued: Flags  # (nodes,) whether the stop's lower node is in `heap` with UNKNOWN_RATE
    nodes: Ints  # (nodes,) scratch
    heap: Heap
    noise: Doubles  # (3,) by the indices above; zeros give the greedy rounding


class Insertion(NamedTuple):
    detour: float
    after: int  # the visited node that it follows
    first: int  # the node of the stop that is entered


def create_linked_route(node_count: int) -> LinkedRoute:
    return LinkedRoute(
        successor=np.full(node_count, SKIPPED, np.int32),
        predecessor=np.empty(node_count, np.int32),
        is_queued=np.zeros(node_count, np.bool_),
        nodes=np.empty(node_count, np.int32),
        heap=create_heap(3 * node_count + 2),
        noise=np.zeros(3),
    )


@kernel_function
def compute_detour(stops: Stops, before: int, first: int, after: int) -> float:
    """Return the extra length for visiting the stop at `first` between two nodes."""
    length = get_link_length(stops, before, first)
    length += get_link_length(stops, i64(stops.partner[first]), after)
    return length - get_link_length(stops, before, after)


@kernel_function
def compute_rate(linked: LinkedRoute, stops: Stops, node: int, detour: float) -> float:
    """The noise is a hash of the node, so that it is the same throughout one rounding."""
    bits = mix_bits(u64(node) + u64(linked.noise[NOISE_SEED] * 2.0**40))
    factor = 1 + linked.noise[NOISE_AMPLITUDE] * i64(bits >> u64(44)) * 2.0**-20
    return float(detour * factor / max(stops.prize[node], MIN_PRIZE))


@kernel_function
def get_removal_detour(linked: LinkedRoute, stops: Stops, first: int) -> float:
    after = linked.successor[stops.partner[first]]
    return compute_detour(stops, i64(linked.predecessor[first]), first, i64(after))


@kernel_function
def queue_removal(linked: LinkedRoute, stops: Stops, heap_size: int, node: int) -> int:
    if stops.is_required[node]:
        return heap_size
    partner = i64(stops.partner[node])
    first = partner if linked.predecessor[node] == partner else node
    rate = compute_rate(linked, stops, first, get_removal_detour(linked, stops, first))
    return push_heap(linked.heap, heap_size, -rate, first)


@kernel_function
def remove_stops(linked: LinkedRoute, stops: Stops, route: Route, max_length: float) -> float:
    """Remove stops while that pays or the route is too long. Return the new length."""
    successor, predecessor = linked.successor, linked.predecessor
    heap_size = i64(0)
    length = float(route.totals.length)
    city_count = 0
    for k in range(route.totals.count):
        node = i64(route.order[k])
        if node <= stops.partner[node]:
            city_count += not stops.is_depot[node]
            heap_size = queue_removal(linked, stops, heap_size, node)
    while heap_size and city_count > 1:
        heap_size, key, first = pop_heap(linked.heap, heap_size)
        if successor[first] == SKIPPED:
            continue
        detour = get_removal_detour(linked, stops, first)
        rate = compute_rate(linked, stops, first, detour)
        if abs(rate + key) > RATE_TOLERANCE * abs(key):  # outdated, and queued again since
            continue
        is_free = stops.prize[first] == 0 and detour > 0
        if not (rate > 1 if max_length == np.inf else length > max_length or is_free):
            break
        last = stops.partner[first]
        before, after = i64(predecessor[first]), i64(successor[last])
        successor[before], predecessor[after] = after, before
        successor[first] = successor[last] = SKIPPED
        length -= detour
        city_count -= 1
        heap_size = queue_removal(linked, stops, heap_size, before)
        heap_size = queue_removal(linked, stops, heap_size, after)
    return length


@kernel_function
def find_insertion(
    linked: LinkedRoute, stops: Stops, graph: Graph, node: int, scanned: Ints
) -> Insertion:
    """Return the shortest detour to a stop from a link at its neighbours or at `scanned`."""
    successor = linked.successor
    best = Insertion(np.inf, node, node)
    for side in range(1 + (stops.partner[node] != node)):
        end = i64(stops.partner[node]) if side else node
        row_start = graph.row_start[end]
        for k in range(row_start - len(scanned), graph.row_start[end + 1]):
            other = i64(graph.neighbour[k] if k >= row_start else scanned[k - row_start])
            if successor[other] == SKIPPED:
                continue
            for is_before in range(2):
                before = other if is_before else i64(linked.predecessor[other])
                after = i64(successor[before])
                if successor[after] != before and is_fixed(stops.distances, before, after):
                    continue
                first = end if is_before else i64(stops.partner[end])
                detour = compute_detour(stops, before, first, after)
                if detour < best.detour:
                    best = Insertion(detour, before, first)
    return best


@kernel_function
def list_cycle(linked: LinkedRoute, route: Route) -> int:
    """Write the linked cycle to `linked.nodes`. Return its node count."""
    k = 0
    while linked.successor[route.order[k]] == SKIPPED:
        k += 1
    node = route.order[k]
    count = 0
    while count == 0 or node != route.order[k]:
        linked.nodes[count] = node
        node = linked.successor[node]
        count += 1
    return count


@kernel_function
def queue_insertion(linked: LinkedRoute, stops: Stops, heap_size: int, node: int) -> int:
    node = i64(min(node, stops.partner[node]))
    is_full = heap_size == len(linked.heap.keys)
    if linked.successor[node] != SKIPPED or linked.is_queued[node] or is_full:
        return heap_size
    linked.is_queued[node] = True
    return push_heap(linked.heap, heap_size, UNKNOWN_RATE, node)


@kernel_function
def insert_stops(
    linked: LinkedRoute,
    stops: Stops,
    graph: Graph,
    visited: Ints,
    length: float,
    max_length: float,
    stop_flag: Flags,
) -> None:
    """Insert stops while they pay and fit."""
    successor, predecessor = linked.successor, linked.predecessor
    heap_size = i64(0)
    scanned = visited[: len(visited) * (len(visited) <= MAX_SCANNED_NODES)]
    for node in range(len(successor) * (len(scanned) > 0)):
        heap_size = queue_insertion(linked, stops, heap_size, i64(node))
    for node in visited:
        for k in range(graph.row_start[node], graph.row_start[node + 1]):
            heap_size = queue_insertion(linked, stops, heap_size, i64(graph.neighbour[k]))
    while heap_size:
        heap_size, key, node = pop_heap(linked.heap, heap_size)
        linked.is_queued[node] &= key != UNKNOWN_RATE
        if successor[node] != SKIPPED or stop_flag[0]:
            continue
        insertion = find_insertion(linked, stops, graph, node, scanned)
        rate = compute_rate(linked, stops, node, insertion.detour)
        fits = length + insertion.detour <= max_length or insertion.detour < 0
        is_useful = stops.prize[node] > 0 or insertion.detour < 0
        if not (is_useful and (rate < 1 if max_length == np.inf else fits)):
            continue
        if rate > key + RATE_TOLERANCE * abs(rate):
            heap_size = push_heap(linked.heap, heap_size, rate, node)
            continue
        before, first = insertion.after, insertion.first
        after, last = successor[before], stops.partner[first]
        successor[first], predecessor[last] = last, first
        successor[before], predecessor[first] = first, before
        successor[last], predecessor[after] = after, last
        length += insertion.detour
        for end in (i64(first), i64(last)):
            for k in range(graph.row_start[end], graph.row_start[end + 1]):
                heap_size = queue_insertion(linked, stops, heap_size, i64(graph.neighbour[k]))


@kernel
def round_route(
    source: Route,
    target: Route,
    linked: LinkedRoute,
    stops: Stops,
    graph: Graph,
    max_length: float,
    stop_flag: Flags,
) -> None:
    """Write the rounded `source` to `target`."""
    before = source.order[source.totals.count - 1]
    for k in range(source.totals.count):
        node = source.order[k]
        linked.successor[before], linked.predecessor[node] = node, before
        before = node
    removal_limit = max_length - linked.noise[EXTRA_LENGTH]
    length = remove_stops(linked, stops, source, removal_limit)
    set_nodes(target, linked.nodes[: list_cycle(linked, source)])
    if source.totals.length >= stops.distances.forbidden_length:  # which has cancelled digits
        compute_totals(target, stops)
        length = target.totals.length
    visited = target.order[: target.totals.count]
    insert_stops(linked, stops, graph, visited, length, max_length, stop_flag)
    set_nodes(target, linked.nodes[: list_cycle(linked, target)])
    compute_totals(target, stops)
    for k in range(target.totals.count):
        linked.successor[target.order[k]] = SKIPPED
