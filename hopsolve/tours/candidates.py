"""Candidate edges: a few neighbours per node, found without an n × n table for points."""

from typing import NamedTuple

import numpy as np

from hopsolve.core.context import SolveContext
from hopsolve.jit.decorators import kernel
from hopsolve.jit.heap import Heap, create_heap, pop_heap, push_heap
from hopsolve.jit.types import Doubles, Flags, Ints, i64
from hopsolve.tours.distances import DIRECTED_TABLE, Distances, get_distance, is_fixed

NEAREST_COUNT = 4
DIRECTION_COUNT = 6
MAX_NEIGHBOURS = 32
COUNTED_BATCH_PAIRS = 2**19


class Candidates(NamedTuple):
    """Adjacency lists. Node a's entries, nearest first, are row_start[a] : row_start[a + 1]."""

    row_start: Ints  # (nodes + 1,)
    neighbour: Ints  # (entries,)
    length: Doubles  # (entries,) in the problem's unit

    def list_pairs(self) -> Ints:
        """Return the (entries, 2) node pairs."""
        nodes = np.arange(len(self.row_start) - 1, dtype=np.int32)
        return np.column_stack((nodes.repeat(np.diff(self.row_start)), self.neighbour))


def list_scanned_pairs(distances: Distances, context: SolveContext) -> Ints:
    """Return candidate node pairs from a scan of all distances, which works for any metric."""
    node_count = distances.depot
    neighbours = np.full((node_count, NEAREST_COUNT + DIRECTION_COUNT), -1, np.int32)

    def scan_rows(first_node: int) -> None:
        others = np.empty(node_count, np.int32)
        lengths = np.empty(node_count)
        scan_neighbours(
            distances, first_node, context.threads, neighbours, others, lengths, context.stop_flag
        )

    context.map_tasks(scan_rows, range(context.threads))
    nodes, slots = np.nonzero(neighbours >= 0)
    return np.column_stack((nodes.astype(np.int32), neighbours[nodes, slots]))


@kernel
def scan_neighbours(
    distances: Distances,
    first_node: int,
    stride: int,
    neighbours: Ints,
    others: Ints,
    lengths: Doubles,
    stop_flag: Flags,
) -> None:
    """Write each node's nearest neighbours, and then its relative neighbours, to `neighbours`.

    A relative neighbour excludes the nodes that are nearer to it than to the scanned node, so
    these edges point in different directions and connect clusters. `others` and `lengths` are
    scratch arrays of one entry per node.
    """
    node_count = len(neighbours)
    # Entry and exit nodes have no directions to distinguish.
    slot_count = NEAREST_COUNT + DIRECTION_COUNT * (distances.formula != DIRECTED_TABLE)
    for a in range(first_node, node_count, stride):
        if stop_flag[0]:
            return
        remaining = 0
        for slot in range(slot_count):
            if slot == 0 or slot == NEAREST_COUNT:
                remaining = node_count - 1
                for k in range(remaining):  # from a + 1, so that ties do not all select one node
                    others[k] = a + 1 + k - node_count * (a + 1 + k >= node_count)
                    lengths[k] = get_distance(distances, a, others[k])
                    if is_fixed(distances, a, others[k]):
                        lengths[k] = np.inf
            best_index = -1
            min_length = distances.forbidden_length
            for k in range(remaining):
                if lengths[k] < min_length:
                    best_index = k
                    min_length = lengths[k]
            if best_index < 0:
                continue
            neighbours[a, slot] = others[best_index]
            lengths[best_index] = np.inf
            if slot >= NEAREST_COUNT:
                kept = 0
                for k in range(remaining):
                    others[kept] = others[k]
                    lengths[kept] = lengths[k]
                    kept += get_distance(distances, neighbours[a, slot], others[k]) >= lengths[k]
                remaining = kept


def build_candidates(pairs: Ints, distances: Distances, context: SolveContext) -> Candidates | None:
    """Return both directions of every pair without duplicates, or None if the solve is stopped."""
    node_count = len(distances.fixed_neighbours)
    degrees = np.zeros(node_count, np.int64)
    for start in range(0, len(pairs), COUNTED_BATCH_PAIRS):  # so that `cancel` can interrupt
        batch = pairs[start : start + COUNTED_BATCH_PAIRS]
        degrees += np.bincount(batch.ravel(), minlength=node_count)
    isolated = np.flatnonzero(degrees == 0)
    fallback_pairs = np.column_stack((isolated, (isolated + 1) % node_count)).astype(np.int32)
    pairs = np.concatenate((pairs, fallback_pairs))
    np.add.at(degrees, fallback_pairs, 1)
    row_start = np.concatenate(([0, 0], degrees.cumsum())).astype(np.int32)
    lists = Candidates(row_start, np.empty(pairs.size, np.int32), np.empty(pairs.size))
    last_seen_by = np.full(node_count, -1, np.int32)
    heap = create_heap(int(degrees.max()) + 1)
    entry_count = context.run_task(
        fill_adjacency_lists, pairs, distances, lists, last_seen_by, heap, context.stop_flag
    )
    if context.stop_flag[0]:
        return None
    return Candidates(row_start[:-1], lists.neighbour[:entry_count], lists.length[:entry_count])


@kernel
def fill_adjacency_lists(
    pairs: Ints,
    distances: Distances,
    lists: Candidates,
    last_seen_by: Ints,
    heap: Heap,
    stop_flag: Flags,
) -> int:
    """Bucket `pairs` by node, then deduplicate and sort each bucket. Return the entry count."""
    row_start, neighbour, length = lists
    for k in range(len(pairs)):
        for side in range(2):
            row = pairs[k, side] + 1
            neighbour[row_start[row]] = pairs[k, 1 - side]
            row_start[row] += 1
    entry_count = 0
    bucket_start = 0
    for a in range(len(last_seen_by)):
        if stop_flag[0]:
            break
        heap_size = i64(0)
        last_seen_by[a] = a
        for k in range(bucket_start, row_start[a + 1]):
            b = neighbour[k]
            if last_seen_by[b] != a:
                last_seen_by[b] = a
                heap_size = push_heap(heap, heap_size, get_distance(distances, a, b), i64(b))
        for _ in range(min(heap_size, MAX_NEIGHBOURS)):
            heap_size, length[entry_count], neighbour[entry_count] = pop_heap(heap, heap_size)
            entry_count += 1
        bucket_start = row_start[a + 1]
        row_start[a + 1] = entry_count
    return entry_count
