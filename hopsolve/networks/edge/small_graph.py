"""Kernels that prepare and measure a small tour in preallocated arrays.

They compute what `build_candidates`, `build_graph` and `measure_energy` do. At this size, the call
overhead of those functions' numpy operations exceeds the cost of the anneal itself.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopsolve.jit.decorators import kernel, kernel_function, pass_by_reference
from hopsolve.jit.heap import Heap, create_heap
from hopsolve.jit.types import Doubles, Flags, Floats, Ints, i64
from hopsolve.networks.edge import constants
from hopsolve.networks.edge.graph import MAX_SCALE, Graph
from hopsolve.networks.edge.recording import CUT_TERM, EDGE_COUNT, FrameBuffer
from hopsolve.problems.base import Solution
from hopsolve.tours.candidates import (
    DIRECTION_COUNT,
    NEAREST_COUNT,
    Candidates,
    fill_adjacency_lists,
    scan_neighbours,
)
from hopsolve.tours.distances import Distances, get_distance

SLOT_COUNT = NEAREST_COUNT + DIRECTION_COUNT


@pass_by_reference
class GraphBuffers(NamedTuple):
    """The arrays of a Graph, and scratch arrays to build it."""

    lists: Candidates  # `row_start` has the shape (nodes + 2,)
    offset: Doubles  # (nodes,)
    scale: Floats  # (nodes,)
    neighbours: Ints  # (nodes, SLOT_COUNT)
    pairs: Ints  # (nodes · SLOT_COUNT, 2)
    indices: Ints  # (nodes,)
    values: Doubles  # (nodes,)
    sorted_values: Doubles  # (nodes,)
    heap: Heap


def create_graph_buffers(node_count: int) -> GraphBuffers:
    entry_count = 2 * SLOT_COUNT * node_count
    return GraphBuffers(
        lists=Candidates(
            row_start=np.zeros(node_count + 2, np.int32),
            neighbour=np.zeros(entry_count, np.int32),
            length=np.zeros(entry_count),
        ),
        offset=np.zeros(node_count),
        scale=np.zeros(node_count, np.float32),
        neighbours=np.zeros((node_count, SLOT_COUNT), np.int32),
        pairs=np.zeros((node_count * SLOT_COUNT, 2), np.int32),
        indices=np.zeros(node_count, np.int32),
        values=np.zeros(node_count),
        sorted_values=np.zeros(node_count),
        heap=create_heap(node_count + 1),
    )


@kernel
def tabulate_distances(distances: Distances, table: Doubles) -> None:
    """Write the symmetric distances between all nodes to the (nodes, nodes) `table`."""
    for a in range(len(table)):
        table[a, a] = 0.0
        for b in range(a):
            table[a, b] = table[b, a] = get_distance(distances, a, b)


@kernel_function
def compute_median(values: Doubles, lower_limit: float, sorted_values: Doubles) -> float:
    """Return the median of the `values` above `lower_limit`, or 0 if there are none."""
    count = 0
    for value in values:
        if value > lower_limit:
            index = count
            while index and sorted_values[index - 1] > value:
                sorted_values[index] = sorted_values[index - 1]
                index -= 1
            sorted_values[index] = value
            count += 1
    return float(sorted_values[(count - 1) // 2] + sorted_values[count // 2]) / 2 if count else 0.0


@kernel_function
def fill_candidates(distances: Distances, buffers: GraphBuffers, stop_flag: Flags) -> None:
    neighbours, pairs, row_start = buffers.neighbours, buffers.pairs, buffers.lists.row_start
    node_count = len(neighbours)
    for a in range(node_count):
        for slot in range(SLOT_COUNT):
            neighbours[a, slot] = -1
    scanned = neighbours[: distances.depot]
    scan_neighbours(distances, i64(0), i64(1), scanned, buffers.indices, buffers.values, stop_flag)
    for a in range(node_count + 2):
        row_start[a] = 0
    pair_count = 0
    for a in range(node_count):
        buffers.indices[a] = -1
        if neighbours[a, 0] < 0:  # every node needs an entry
            neighbours[a, 0] = (a + 1) % node_count
        for b in neighbours[a]:
            if b >= 0:
                pairs[pair_count, 0], pairs[pair_count, 1] = a, b
                row_start[a + 2] += 1
                row_start[b + 2] += 1
                pair_count += 1
    for a in range(node_count):
        row_start[a + 2] += row_start[a + 1]
    fill_adjacency_lists(
        pairs[:pair_count], distances, buffers.lists, buffers.indices, buffers.heap, stop_flag
    )


@kernel_function
def fill_offsets(buffers: GraphBuffers, forbidden_length: float) -> None:
    row_start, _, length = buffers.lists
    values = buffers.values
    for a in range(len(values)):
        longest = length[row_start[a + 1] - 1]
        values[a] = longest - length[row_start[a]] if longest < forbidden_length else -np.inf
    spread = compute_median(values, -np.inf, buffers.sorted_values)
    for a in range(len(values)):
        values[a] = length[row_start[a]] if length[row_start[a]] < forbidden_length else -np.inf
    median = compute_median(values, -np.inf, buffers.sorted_values)
    shift = median - min(max(median, 0.0), 4 * spread) if spread else median
    for a in range(len(values)):
        excess = (values[a] if values[a] > -np.inf else median) - shift
        buffers.offset[a] = (shift + excess * (constants.OFFSET_FRACTION if excess > 0 else 1)) / 2


@kernel_function
def fill_scales(buffers: GraphBuffers, forbidden_length: float) -> float:
    """Return `Graph.unit`."""
    row_start, neighbour, length = buffers.lists
    values, offset = buffers.values, buffers.offset
    unit = 0.0
    for edge_count in (constants.SCALE_EDGE_COUNT, len(values)):
        for a in range(len(values)):
            end = min(row_start[a] + edge_count, row_start[a + 1])
            cost_sum = 0.0
            for k in range(row_start[a], end):
                if length[k] < forbidden_length:
                    cost_sum += length[k] - offset[neighbour[k]] - offset[a]
            values[a] = cost_sum / (end - row_start[a])
        unit = compute_median(values, 0.0, buffers.sorted_values)
        if unit:
            break
    for a in range(len(values)):
        values[a] = min(max(values[a] / unit, 1 / MAX_SCALE), MAX_SCALE) if values[a] > 0 else 1.0
    for a in range(len(values)):
        scale_sum = 0.0
        for k in range(row_start[a], row_start[a + 1]):
            scale_sum += values[neighbour[k]]
        mean = scale_sum / (row_start[a + 1] - row_start[a])
        buffers.scale[a] = values[a] + constants.SCALE_SMOOTHING * (mean - values[a])
    return unit or 1.0


@kernel
def fill_graph(distances: Distances, buffers: GraphBuffers, stop_flag: Flags) -> float:
    """Write the candidates, offsets and scales to `buffers`. Return `Graph.unit`."""
    fill_candidates(distances, buffers, stop_flag)
    fill_offsets(buffers, distances.forbidden_length)
    return fill_scales(buffers, distances.forbidden_length)


@kernel
def write_canonical_tour(order: Ints, first_city: int, solution: NDArray[np.int64]) -> None:
    """Write what `Circuit.to_solution` returns for a closed, undirected tour."""
    size = len(order)
    start = 0
    while order[start] != first_city:
        start += 1
    step = 1 if order[(start + 1) % size] < order[(start - 1) % size] else -1
    for index in range(size):
        solution[index] = order[(start + step * index) % size]


@kernel
def write_leg_lengths(solution: Solution, table: Doubles, lengths: Doubles) -> float:
    """Write the length of each leg of a closed tour. Return the largest magnitude."""
    max_length = 0.0
    for index in range(len(solution)):
        lengths[index] = table[solution[index - 1], solution[index]]
        max_length = max(max_length, abs(lengths[index]))
    return max_length


@kernel
def measure_final_state(
    frames: FrameBuffer, graph: Graph, city_node_count: int, degrees: Doubles
) -> tuple[bool, float, float, float]:
    """Return whether the first frame uses a forbidden edge, and its length, degree and cut terms.

    The nodes from `city_node_count` on are the depot's. `degrees` is scratch, by node.
    """
    uses_forbidden_edge = False
    length_term = degree_term = 0.0
    for a in range(len(degrees)):
        degrees[a] = 0.0
    for e in range(frames.status[EDGE_COUNT]):
        output = frames.outputs[0, e]
        if output:
            a, b = frames.ends[e, 0], frames.ends[e, 1]
            degrees[a] += output
            degrees[b] += output
            length = get_distance(graph.distances, a, b)
            if length >= graph.distances.forbidden_length:
                uses_forbidden_edge |= output > 0.5
            elif max(a, b) < city_node_count:
                length_term += length * output
    for index in range(len(degrees)):
        a = frames.ends[index, 0]
        dual = graph.unit * frames.degree_duals[0, index] + graph.offset[a]
        degree_term += dual * (2 - degrees[a])
    return uses_forbidden_edge, length_term, degree_term, graph.unit * frames.terms[0, CUT_TERM]
