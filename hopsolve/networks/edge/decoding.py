"""Round the outputs to a tour: select the strongest edges, repair degrees, and merge cycles."""

import numpy as np

from hopsolve.jit.decorators import inline_function, kernel_function
from hopsolve.jit.heap import Heap, pop_heap, push_heap
from hopsolve.jit.types import boolean, i64
from hopsolve.networks.edge.separation import rank_edges
from hopsolve.networks.edge.state import (
    Counts,
    DecodingWorkspace,
    EdgeNeurons,
    MergeForest,
    NetworkState,
    WindowGraph,
)
from hopsolve.tours.distances import Distances, get_distance

UNVISITED = -1
STATES_PER_PATH = 2000  # that the search for an augmenting path may always visit
SPARE_STATES_PER_CITY = 6  # shared by the searches of one decoding
FLIP_COST = 0.02  # per edge of an augmenting path, in local scales


@kernel_function
def select_strongest_edges(
    counts: Counts,
    window: WindowGraph,
    neurons: EdgeNeurons,
    forest: MergeForest,
    decoding: DecodingWorkspace,
) -> None:
    """Select the clamped edges, then others greedily by output, up to degree 2."""
    is_selected, degree = decoding.is_selected, decoding.degree
    for e in range(counts.edges):
        is_selected[e] = window.is_clamped[e]
    for a in range(counts.cities):
        degree[a] = window.is_clamped[a] + window.is_clamped[a - 1 if a else counts.cities - 1]
    for k in range(rank_edges(counts, neurons.mean_output, forest, boolean(False))):
        e = forest.ranked_edge[k]
        a, b = window.tail[e], window.head[e]
        if degree[a] < 2 and degree[b] < 2 and not is_selected[e]:
            is_selected[e] = True
            degree[a] += 1
            degree[b] += 1


@kernel_function
def get_parent_state(state: int, window: WindowGraph, decoding: DecodingWorkspace) -> int:
    e = decoding.parent_edge[state]
    return int(2 * (i64(window.tail[e]) + window.head[e] - (state >> 1)) + 1 - (state & 1))


@kernel_function
def find_repeated_edge(
    source: int, state: int, window: WindowGraph, decoding: DecodingWorkspace
) -> int:
    """If the path to `state` closes an odd cycle, return the edge that entered it, else -1."""
    twin = state ^ 1
    if decoding.parent_edge[twin] != UNVISITED:
        while state != 2 * source:
            if state == twin:
                return int(decoding.parent_edge[twin])
            state = get_parent_state(state, window, decoding)
    return -1


@kernel_function
def augment_path(
    source: int,
    max_states: int,
    window: WindowGraph,
    neurons: EdgeNeurons,
    decoding: DecodingWorkspace,
    heap: Heap,
) -> int:
    """Raise the degree of `source` along the cheapest alternating path, if one is found.

    This is Dijkstra's algorithm on reduced costs. A state is 2·city + (whether the path's next
    edge is removed). Return the number of visited states, which is at most `max_states`.
    """
    is_selected, parent_edge = decoding.is_selected, decoding.parent_edge
    state = decoding.stack[0] = 2 * source
    parent_edge[state] = 0
    path_cost = 0.0
    heap_size = i64(0)
    visited_count = 1
    entry = 0
    while visited_count < max_states:
        a = state >> 1
        is_removal = state & 1
        if is_removal and decoding.degree[a] + (a == source) < 2:
            decoding.degree[source] += 1
            decoding.degree[a] += 1
            while state != 2 * source:
                is_selected[parent_edge[state]] ^= True
                state = get_parent_state(state, window, decoding)
            break
        repeated_edge = find_repeated_edge(source, state, window, decoding)
        for k in range(window.row_start[a], window.row_start[a + 1]):
            e = window.incident_edge[k]
            if is_selected[e] == is_removal and not window.is_clamped[e] and e != repeated_edge:
                b = i64(window.neighbour[k])
                if parent_edge[2 * b + 1 - is_removal] == UNVISITED:
                    cost_delta = neurons.field[e] if is_removal else -neurons.field[e]
                    edge_cost = max(cost_delta, 0.0) + FLIP_COST * neurons.scale[e]
                    heap_size = push_heap(heap, heap_size, path_cost + edge_cost, i64(k))
        while heap_size > 0 and parent_edge[state] != UNVISITED:
            heap_size, path_cost, entry = pop_heap(heap, heap_size)
            state = 2 * window.neighbour[entry] + 1 - is_selected[window.incident_edge[entry]]
        if parent_edge[state] != UNVISITED:
            break
        parent_edge[state] = window.incident_edge[entry]
        decoding.stack[visited_count] = state
        visited_count += 1
    for k in range(visited_count):
        parent_edge[decoding.stack[k]] = UNVISITED
    return visited_count


@kernel_function
def match_ends(
    counts: Counts, window: WindowGraph, distances: Distances, decoding: DecodingWorkspace
) -> None:
    """Fill `decoding.mate` from the selected edges, and match each other end to the nearest."""
    mate, degree, unmatched = decoding.mate, decoding.degree, decoding.stack
    for a in range(counts.cities):
        degree[a] = 0
    for e in range(counts.edges):
        if decoding.is_selected[e]:
            a, b = window.tail[e], window.head[e]
            i, j = 2 * a + degree[a], 2 * b + degree[b]
            mate[i], mate[j] = j, i
            decoding.is_clamped[i] = decoding.is_clamped[j] = window.is_clamped[e]
            degree[a] += 1
            degree[b] += 1
    unmatched_count = 0
    for end in range(2 * counts.cities):
        if end & 1 >= degree[end >> 1]:
            unmatched[unmatched_count] = end
            decoding.is_clamped[end] = False
            unmatched_count += 1
    while unmatched_count:
        i = unmatched[unmatched_count - 1]
        nearest = 0
        min_length = np.inf
        for k in range(unmatched_count - 1):
            length = get_distance(distances, window.city[i >> 1], window.city[unmatched[k] >> 1])
            if length < min_length:
                nearest = k
                min_length = length
        mate[i], mate[unmatched[nearest]] = unmatched[nearest], i
        unmatched_count -= 2
        unmatched[nearest] = unmatched[unmatched_count]


@kernel_function
def label_cycle(decoding: DecodingWorkspace, start: int, label: int) -> int:
    """Give `label` to the cycle through the city `start`. Return the cycle's size."""
    size = 0
    end = 2 * start
    while size == 0 or end != 2 * start:
        decoding.cycle[end >> 1] = label
        end = decoding.mate[end] ^ 1
        size += 1
    return size


@kernel_function
def find_cheapest_patch(
    label: int, window: WindowGraph, distances: Distances, decoding: DecodingWorkspace
) -> tuple[int, int]:
    """Return the ends, on and off the cycle, that are cheapest to join along with their mates."""
    mate = decoding.mate
    city = window.city
    min_delta = np.inf
    best_ends = (-1, -1)
    end = 2 * label
    for _ in range(decoding.cycle_size[label]):
        a = end >> 1
        for k in range(window.row_start[a], window.row_start[a + 1]):
            b = i64(window.neighbour[k])
            if decoding.cycle[b] == label:
                continue
            length = get_distance(distances, city[a], city[b])
            for sides in range(4):
                i, j = 2 * a + (sides & 1), 2 * b + (sides >> 1)
                if not (decoding.is_clamped[i] or decoding.is_clamped[j]):
                    p, q = city[mate[i] >> 1], city[mate[j] >> 1]
                    delta = length + get_distance(distances, p, q)
                    delta -= get_distance(distances, city[a], p) + get_distance(
                        distances, city[b], q
                    )
                    if delta < min_delta:
                        min_delta = delta
                        best_ends = (i, j)
        end = mate[end] ^ 1
    return best_ends


@kernel_function
def merge_cycles(
    counts: Counts, window: WindowGraph, distances: Distances, decoding: DecodingWorkspace
) -> None:
    """Patch the cycles into one, smallest first. The ring's edges ensure that a patch exists."""
    cycle, cycle_size, mate = decoding.cycle, decoding.cycle_size, decoding.mate
    cycle_count = 0
    for a in range(counts.cities):
        cycle[a] = -1
    for a in range(counts.cities):
        if cycle[a] < 0:
            cycle_size[a] = label_cycle(decoding, a, a)
            cycle_count += 1
    max_size = 4
    while cycle_count > 1:
        for a in range(counts.cities):
            if cycle[a] == a and cycle_size[a] <= max_size and cycle_count > 1:
                i, j = find_cheapest_patch(a, window, distances, decoding)
                other = i64(cycle[j >> 1])
                cycle_size[other] += label_cycle(decoding, a, other)
                p, q = mate[i], mate[j]
                mate[i], mate[j] = j, i
                mate[p], mate[q] = q, p
                cycle_count -= 1
        max_size *= 2


@inline_function
def decode_outputs(state: NetworkState, distances: Distances) -> None:
    """Write a single cycle through the window, clamped edges included, to `decoding.mate`."""
    counts, window, decoding = state.counts, state.window, state.decoding
    select_strongest_edges(counts, window, state.neurons, state.forest, decoding)
    # The last two ends may be far apart, and joining them directly would add a very long edge.
    spare_states = SPARE_STATES_PER_CITY * counts.cities
    for a in range(counts.cities):
        for degree in range(2):
            if decoding.degree[a] == degree:
                max_states = max(spare_states, STATES_PER_PATH)
                spare_states -= augment_path(
                    a, max_states, window, state.neurons, decoding, state.heap
                )
    match_ends(counts, window, distances, decoding)
    merge_cycles(counts, window, distances, decoding)
