"""Exact separation of subtour constraints, by the minimum-cut algorithm of Stoer and Wagner."""

from typing import NamedTuple

import numpy as np

from hopsolve.exact.tour.graph import Graph, Support
from hopsolve.exact.tour.inequalities import HANDLE, Longs
from hopsolve.jit.decorators import kernel
from hopsolve.jit.heap import Heap, create_heap, pop_heap, push_heap
from hopsolve.jit.types import Doubles, Flags, Ints, i64

MIN_VIOLATION = 1e-4
MAX_SUBTOURS = 500


class Partition(NamedTuple):
    """Merged nodes, as linked lists. A part is named by its first node."""

    part: Ints  # (nodes,)
    next_node: Ints  # (nodes,) or -1
    attachment: Doubles  # (nodes,) of each part to those already ordered; -1 once it is ordered


def separate_subtours(support: Support, component: Ints, stop_flag: Flags) -> Longs:
    """Return the (cuts, groups) labels of violated subtour constraints; none only if all hold.

    `component` numbers the connected components of `support`, from 0.
    """
    size = support.size
    if component.any():
        return (
            component == np.arange(min(int(component.max()) + 1, MAX_SUBTOURS))[:, None]
        ) * HANDLE
    labels = np.zeros((min(size, MAX_SUBTOURS), size), np.int64)
    partition = Partition(
        part=np.arange(size, dtype=np.int32),
        next_node=np.full(size, -1, np.int32),
        attachment=np.empty(size),
    )
    heap = create_heap(len(support.graph.edge) + 2)
    count = list_small_cuts(support.graph, support.values, partition, heap, labels, stop_flag)
    return labels[:count]


@kernel
def list_small_cuts(
    graph: Graph, values: Doubles, partition: Partition, heap: Heap, labels: Longs, stop_flag: Flags
) -> int:
    """Write each phase's cut that is below 2 to `labels`, and return their count."""
    part, next_node, attachment = partition
    count = 0
    for _ in range(len(part) - 1):
        if stop_flag[0] or count == len(labels):
            break
        for node in range(len(part)):
            attachment[node] = 0.0
        previous = last = 0
        cut_value = 0.0
        heap_size = push_heap(heap, i64(0), 0.0, i64(part[0]))
        while heap_size:
            heap_size, _key, node = pop_heap(heap, heap_size)
            if attachment[node] < 0:
                continue
            previous, last = last, node
            cut_value = attachment[node]
            attachment[node] = -1.0
            while node >= 0:
                for arc in range(graph.row_start[node], graph.row_start[node + 1]):
                    other = i64(part[graph.neighbour[arc]])
                    if attachment[other] >= 0:
                        attachment[other] += values[graph.edge[arc]]
                        heap_size = push_heap(heap, heap_size, -attachment[other], other)
                node = next_node[node]
        is_violated = cut_value < 2 - MIN_VIOLATION
        node = tail = last
        while node >= 0:
            part[node] = previous
            if is_violated:
                labels[count, node] = HANDLE
            tail = node
            node = next_node[node]
        next_node[tail] = next_node[previous]
        next_node[previous] = last
        count += is_violated
    return count
