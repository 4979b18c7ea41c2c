"""Tours as arrays, and edge exchanges between them.

An exchange is a (k, 4) array whose rows are (removed a, removed b, added a, added b). It names
edges, not positions, so one thread's improvement can be replayed on a tour that has since changed.
"""

from typing import NamedTuple

import numpy as np

from hopsolve.jit.decorators import kernel, kernel_function
from hopsolve.jit.heap import Heap, create_heap, pop_heap, push_heap
from hopsolve.jit.types import Ints, i64


class Tour(NamedTuple):
    order: Ints  # (nodes,) the node at each position
    position: Ints  # (nodes,) the inverse permutation


def create_tour(order: Ints) -> Tour:
    position = np.empty_like(order)
    position[order] = np.arange(len(order))
    return Tour(order, position)


class ExchangeWorkspace(NamedTuple):
    """Scratch arrays for `apply_exchange`. Break s has the segment ends 2s and 2s + 1."""

    heap: Heap
    breaks: Ints  # (nodes,) the sorted positions after which an edge is removed
    mate: Ints  # (2 nodes,) the segment end that each end is joined to, or -1
    moved: Ints  # (nodes,) the nodes outside the longest segment, in their new order


def create_exchange_workspace(node_count: int) -> ExchangeWorkspace:
    return ExchangeWorkspace(
        heap=create_heap(node_count + 1),
        breaks=np.empty(node_count, np.int32),
        mate=np.empty(2 * node_count, np.int32),
        moved=np.empty(node_count, np.int32),
    )


class ExchangeList(NamedTuple):
    """Exchange i is rows[start[i] : start[i + 1]]."""

    rows: Ints  # (row capacity, 4)
    start: Ints  # (capacity + 1,)
    size: Ints  # (1,) the number of exchanges

    @property
    def row_count(self) -> int:
        return int(self.start[self.size[0]])


def create_exchange_list(row_capacity: int) -> ExchangeList:
    return ExchangeList(
        rows=np.empty((row_capacity, 4), np.int32),
        start=np.zeros(row_capacity // 2 + 1, np.int32),  # an exchange has at least two rows
        size=np.zeros(1, np.int32),
    )


@kernel_function
def append_exchange(exchanges: ExchangeList, exchange: Ints) -> bool:
    """Append `exchange`, or return False if it does not fit."""
    start = exchanges.start[exchanges.size[0]]
    if start + len(exchange) > len(exchanges.rows):
        return False
    for k in range(4 * len(exchange)):
        exchanges.rows[start + (k >> 2), k & 3] = exchange[k >> 2, k & 3]
    exchanges.size[0] += 1
    exchanges.start[exchanges.size[0]] = start + len(exchange)
    return True


@kernel_function
def get_successor(tour: Tour, node: int) -> int:
    next_position = tour.position[node] + 1
    return tour.order[next_position if next_position < len(tour.order) else 0]


@kernel_function
def get_predecessor(tour: Tour, node: int) -> int:
    return tour.order[tour.position[node] - 1]


@kernel_function
def count_earlier_breaks(workspace: ExchangeWorkspace, break_count: int, position: int) -> int:
    low, high = 0, break_count
    while low < high:
        middle = (low + high) >> 1
        if workspace.breaks[middle] < position:
            low = middle + 1
        else:
            high = middle
    return low


@kernel_function
def find_free_end(workspace: ExchangeWorkspace, break_count: int, position: int) -> int:
    """Return a segment end at `position` that has no mate yet."""
    low = count_earlier_breaks(workspace, break_count, position)
    if low < break_count and workspace.breaks[low] == position and workspace.mate[2 * low] < 0:
        return 2 * low
    return 2 * low - 1 if low else 2 * break_count - 1


@kernel_function
def link_segments(tour: Tour, exchange: Ints, workspace: ExchangeWorkspace) -> bool:
    """Fill `breaks` and `mate`. Return False if a removed edge is absent or is removed twice."""
    break_count = len(exchange)
    breaks = workspace.breaks
    mate = workspace.mate
    for k in range(break_count):
        a, b = exchange[k, 0], exchange[k, 1]
        if get_successor(tour, b) == a:
            a, b = b, a
        if get_successor(tour, a) != b:
            return False
        push_heap(workspace.heap, k, float(tour.position[a]), i64(0))
    for k in range(break_count):
        breaks[k] = pop_heap(workspace.heap, break_count - k)[1]
        if k and breaks[k] == breaks[k - 1]:
            return False
        mate[2 * k] = mate[2 * k + 1] = -1
    for k in range(break_count):
        i = find_free_end(workspace, break_count, tour.position[exchange[k, 2]])
        j = find_free_end(workspace, break_count, tour.position[exchange[k, 3]])
        mate[i], mate[j] = j, i
    return True


@kernel
def apply_exchange(tour: Tour, exchange: Ints, workspace: ExchangeWorkspace) -> bool:
    """Apply `exchange`, or return False if a removed edge is absent or subtours would result."""
    if not link_segments(tour, exchange, workspace):
        return False
    node_count = len(tour.order)
    break_count = len(exchange)
    end_count = 2 * break_count
    breaks = workspace.breaks
    mate = workspace.mate
    max_length = -1
    longest_segment = 0
    for k in range(break_count):
        length = (
            breaks[k] - breaks[k - 1] if k else breaks[0] + node_count - breaks[break_count - 1]
        )
        if length > max_length:
            max_length = length
            longest_segment = k
    last_end = (2 * longest_segment - 1) % end_count
    segment_count = 1
    end = mate[2 * longest_segment]
    while end != last_end:
        segment_count += 1
        end = mate[(end + (1 if end & 1 else -1)) % end_count]
    if segment_count != break_count:
        return False
    # The longest segment stays in place; the others are copied out in their new order.
    moved_count = 0
    end = mate[2 * longest_segment]
    while end != last_end:
        direction = 1 if end & 1 else -1
        far_end = (end + direction) % end_count
        position = (breaks[end >> 1] + (end & 1)) % node_count
        last_position = (breaks[far_end >> 1] + (far_end & 1)) % node_count
        for _ in range((last_position - position) * direction % node_count + 1):
            workspace.moved[moved_count] = tour.order[position]
            moved_count += 1
            position += direction
            if position == node_count or position < 0:
                position -= direction * node_count
        end = mate[far_end]
    position = breaks[longest_segment]
    for k in range(moved_count):
        position = position + 1 if position + 1 < node_count else 0
        tour.order[position] = workspace.moved[k]
        tour.position[workspace.moved[k]] = position
    return True


def list_edges(order: Ints) -> Ints:
    """Return the (nodes, 2) edges of the closed tour through `order`."""
    return np.column_stack((order, np.roll(order, -1)))


def list_exclusive_edges(tour: Tour, other: Tour) -> Ints:
    """Return the edges of `tour` that `other` does not have."""
    edges = list_edges(tour.order)
    separation = np.abs(other.position[edges[:, 0]] - other.position[edges[:, 1]])
    return edges[(separation != 1) & (separation != len(edges) - 1)]


def compute_exchange(source: Tour, target: Tour) -> Ints:
    """Return the exchange that turns `source` into `target`."""
    return np.hstack((list_exclusive_edges(source, target), list_exclusive_edges(target, source)))
