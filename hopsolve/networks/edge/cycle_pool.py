"""A pool of the alternating cycles that the network's decoded tours consist of.

An exchange between two tours splits into cycles of alternately removed and added edges. Each keeps
every degree at 2, so it can be applied to any tour that has its removed edges, but it may leave
subtours. Even a rejected anneal usually has some cycles that gain.
"""

from typing import NamedTuple

import numpy as np

from hopsolve.jit.decorators import kernel, kernel_function, pass_by_reference
from hopsolve.jit.random import mix_bits
from hopsolve.jit.types import Doubles, Ints, Keys, u64
from hopsolve.tours.distances import Distances, get_distance
from hopsolve.tours.exchange import ExchangeList, append_exchange, create_exchange_list

NONE = -1
NEXT_ENTRY, CYCLE, OTHER_END = range(3)  # columns of `CyclePool.entries`
MAX_LOSS = 1.0  # in mean lengths of the cycle's edges
ROUNDING_ERROR = 1e-14  # relative to the lengths in a cycle; a smaller gain is not trusted


@pass_by_reference
class CyclePool(NamedTuple):
    """Entry 2r + s is end s of the added edge in row r of `cycles`."""

    cycles: ExchangeList
    gain: Doubles  # (cycles,) removed minus added length, in the problem's unit
    first_entry: Ints  # (nodes,) the head of a linked list of the node's entries, or NONE
    entries: Ints  # (2 rows, 3) together, so that following a list misses the cache only once
    hash_table: Keys  # (a power of two,) the hashes of the cycles, by their low bits
    # Scratch for splitting an exchange. Kind 0 is a removed edge, and kind 1 an added one.
    neighbours: Ints  # (kinds, nodes, 2) along the edges that are not traversed yet, or NONE
    path: Ints  # (2 nodes + 1,) its edge i has the kind i % 2
    path_index: Ints  # (kinds, nodes) where the path leaves the node by that kind, or NONE
    cycle: Ints  # (nodes, 4)


def create_cycle_pool(node_count: int, row_capacity: int) -> CyclePool:
    return CyclePool(
        cycles=create_exchange_list(row_capacity),
        gain=np.empty(row_capacity // 2),
        first_entry=np.full(node_count, NONE, np.int32),
        entries=np.empty((2 * row_capacity, 3), np.int32),
        hash_table=np.zeros(1 << row_capacity.bit_length(), np.uint64),
        neighbours=np.full((2, node_count, 2), NONE, np.int32),
        path=np.empty(2 * node_count + 1, np.int32),
        path_index=np.full((2, node_count), NONE, np.int32),
        cycle=np.empty((node_count, 4), np.int32),
    )


def clear_cycle_pool(pool: CyclePool) -> None:
    pool.cycles.size[0] = 0
    pool.first_entry[:] = NONE
    pool.hash_table[:] = 0


@kernel_function
def store_cycle(pool: CyclePool, distances: Distances, cycle: Ints) -> None:
    """Add `cycle` to the pool, unless it is present, it loses too much, or the pool is full."""
    gain = total_length = 0.0
    cycle_hash = u64(0)
    for k in range(2 * len(cycle)):
        kind = k & 1
        a, b = cycle[k >> 1, 2 * kind], cycle[k >> 1, 2 * kind + 1]
        length = get_distance(distances, a, b)
        gain += -length if kind else length
        total_length += abs(length)
        cycle_hash += mix_bits(u64(min(a, b)) << u64(32) | u64(2 * max(a, b) + kind))
    if gain < -MAX_LOSS * total_length / (2 * len(cycle)):
        return
    slot = cycle_hash & u64(len(pool.hash_table) - 1)
    cycles = pool.cycles
    index = cycles.size[0]
    if pool.hash_table[slot] == cycle_hash or not append_exchange(cycles, cycle):
        return
    pool.hash_table[slot] = cycle_hash
    pool.gain[index] = gain - ROUNDING_ERROR * total_length
    for entry in range(2 * cycles.start[index], 2 * cycles.start[index + 1]):
        node = cycles.rows[entry >> 1, 2 + (entry & 1)]
        pool.entries[entry, NEXT_ENTRY] = pool.first_entry[node]
        pool.entries[entry, CYCLE] = index
        pool.entries[entry, OTHER_END] = cycles.rows[entry >> 1, 3 - (entry & 1)]
        pool.first_entry[node] = entry


@kernel
def add_exchanges(pool: CyclePool, distances: Distances, exchanges: ExchangeList) -> None:
    """Split each exchange into alternating cycles, and store them.

    A path follows removed and added edges in turn. A cycle is cut off whenever it closes one.
    """
    neighbours, path, path_index, cycle = pool.neighbours, pool.path, pool.path_index, pool.cycle
    for index in range(exchanges.size[0]):
        exchange = exchanges.rows[exchanges.start[index] : exchanges.start[index + 1]]
        for k in range(4 * len(exchange)):
            kind, a = k >> 1 & 1, exchange[k >> 2, k & 3]
            neighbours[kind, a, int(neighbours[kind, a, 0] != NONE)] = exchange[k >> 2, k & 3 ^ 1]
        for row in range(len(exchange)):
            start = path[0] = exchange[row, 0]
            length = path_index[0, start] = 0
            while length or max(neighbours[0, start, 0], neighbours[0, start, 1]) != NONE:
                kind, a = length & 1, path[length]
                side = int(neighbours[kind, a, 0] == NONE)
                b = neighbours[kind, a, side]
                neighbours[kind, a, side] = NONE
                neighbours[kind, b, int(neighbours[kind, b, 0] != a)] = NONE
                length += 1
                path[length] = b
                first = path_index[length & 1, b]
                if first != NONE:
                    for i in range(first, length):
                        path_index[i & 1, path[i]] = NONE
                        cycle[(i - first) >> 1, 2 * (i & 1)] = path[i]
                        cycle[(i - first) >> 1, 2 * (i & 1) + 1] = path[i + 1]
                    store_cycle(pool, distances, cycle[: (length - first) >> 1])
                    length = first
                path_index[length & 1, b] = length
            path_index[0, start] = NONE
