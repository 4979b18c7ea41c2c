"""Enumerate dominoes of little slack: the candidate teeth of combs.

A domino's slack is half the sum of the subtour slacks of A, B and A ∪ B. So a family of nearly
tight sets is grown best first, from single nodes and tour segments, by uniting adjacent sets.
"""

from typing import NamedTuple

import numpy as np

from hopsolve.exact.tour.graph import Graph, Support
from hopsolve.exact.tour.inequalities import Longs
from hopsolve.jit.decorators import kernel, kernel_function
from hopsolve.jit.heap import Heap, create_heap, pop_heap, push_heap
from hopsolve.jit.types import Doubles, Flags, Ints, i64

SETS_PER_NODE = 10
MAX_GROWN_SETS = 20_000
MEMBERS_PER_SET = 40  # on average
CANDIDATES_PER_SET = 16
MAX_DOMINO_SLACK = 0.7
MAX_SET_SLACK = 1.01
MAX_SEGMENT_SLACK = 0.2
MAX_SEGMENT_SIZE = 300
SET_SIZE_PENALTY = 0.15  # per doubling, in units of slack
DOMINO_SIZE_PENALTY = 1e-4  # per node; small teeth give sparse rows


class SetFamily(NamedTuple):
    """Node sets. Set i is the single node i, for each node."""

    member_start: Ints  # (sets + 1,)
    member: Ints  # (entries,)
    entry_set: Ints  # (entries,)
    next_entry: Ints  # (entries,) of the same node, or -1
    first_entry: Ints  # (nodes,)
    slack: Doubles  # (sets,) x(δ(S)) − 2
    key: Longs  # (sets,) the XOR of the members' random keys


class Candidates(NamedTuple):
    """Sets that may join the family: the union of two sets, or a segment of nodes."""

    heap: Heap
    parts: Ints  # (candidates, 2) two sets, or ~first and the end of a segment
    slack: Doubles  # (candidates,)
    seen_keys: Longs  # (a power of 2,) a lossy hash set


class DominoTable(NamedTuple):
    """A lossy hash table that keeps the best domino of each parity class."""

    sides: Ints  # (a power of 2, 2) sets
    weight: Doubles  # (a power of 2,) the slack plus the size penalty; inf if the slot is empty


class Neighbours(NamedTuple):
    """The sets adjacent to the newest one."""

    sets: Ints  # (sets,)
    value: Doubles  # (sets,) x(A : B)
    key: Longs  # (sets,) the XOR of the keys of the edges (A : B)
    owner: Ints  # (nodes,) the newest set that contains the node


class Dominoes(NamedTuple):
    member_start: Ints  # (sets + 1,)
    member: Ints  # (entries,)
    sides: Ints  # (dominoes, 2) sets
    weight: Doubles  # (dominoes,)


def find_dominoes(
    support: Support, edge_keys: Longs, rng: np.random.Generator, stop_flag: Flags
) -> Dominoes:
    """Find dominoes. The XOR of `edge_keys` over a set of edges is 0 if that set is a cut."""
    size = support.size
    set_count = size + min(SETS_PER_NODE * size, MAX_GROWN_SETS)
    entry_count = MEMBERS_PER_SET * set_count
    candidate_count = CANDIDATES_PER_SET * set_count
    slot_count = 1 << candidate_count.bit_length()
    family = SetFamily(
        member_start=np.zeros(set_count + 1, np.int32),
        member=np.empty(entry_count, np.int32),
        entry_set=np.empty(entry_count, np.int32),
        next_entry=np.empty(entry_count, np.int32),
        first_entry=np.full(size, -1, np.int32),
        slack=np.zeros(set_count),
        key=rng.integers(1 << 62, size=set_count),
    )
    candidates = Candidates(
        heap=create_heap(candidate_count + 1),
        parts=np.empty((candidate_count, 2), np.int32),
        slack=np.empty(candidate_count),
        seen_keys=np.zeros(slot_count, np.int64),
    )
    table = DominoTable(np.empty((slot_count, 2), np.int32), np.full(slot_count, np.inf))
    neighbours = Neighbours(
        sets=np.empty(set_count, np.int32),
        value=np.zeros(set_count),
        key=np.zeros(set_count, np.int64),
        owner=np.full(size, -1, np.int32),
    )
    graph = support.graph
    grow_family(graph, support.values, edge_keys, family, candidates, neighbours, table, stop_flag)
    slots = np.flatnonzero(table.weight < np.inf)
    slots = slots[np.argsort(table.weight[slots], kind="stable")[:set_count]]
    return Dominoes(family.member_start, family.member, table.sides[slots], table.weight[slots])


@kernel_function
def add_candidate(
    candidates: Candidates, index: int, heap_size: int, key: int, slack: float, size: int
) -> bool:
    """Queue candidate `index` unless its `key` is known. The caller then writes its parts."""
    slot = key & len(candidates.seen_keys) - 1
    if candidates.seen_keys[slot] == key or index == len(candidates.slack):
        return False
    candidates.seen_keys[slot] = key
    candidates.slack[index] = slack
    push_heap(candidates.heap, heap_size, slack + SET_SIZE_PENALTY * np.log2(size), index)
    return True


@kernel_function
def add_segments(graph: Graph, values: Doubles, node_keys: Longs, candidates: Candidates) -> int:
    """Queue the nearly tight segments of consecutive nodes, and return their count."""
    size = len(graph.row_start) - 1
    count = i64(0)
    for first in range(size):
        slack = -2.0
        key = 0
        for node in range(first, min(first + min(MAX_SEGMENT_SIZE, size // 2), size)):
            slack += 2.0
            key ^= node_keys[node]
            for arc in range(graph.row_start[node], graph.row_start[node + 1]):
                if first <= graph.neighbour[arc] < node:
                    slack -= 2 * values[graph.edge[arc]]
            if (
                node > first
                and slack < MAX_SEGMENT_SLACK
                and 2 * count < len(candidates.slack)
                and add_candidate(candidates, count, count, key, slack, node + 1 - first)
            ):
                candidates.parts[count, 0] = ~first
                candidates.parts[count, 1] = node + 1
                count += 1
    return count


@kernel_function
def write_members(family: SetFamily, new_set: int, first: int, second: int) -> None:
    """Fill in the members and the key of `new_set` from a candidate's parts."""
    end = family.member_start[new_set]
    if first < 0:
        for node in range(~first, second):
            family.member[end] = node
            end += 1
    else:
        for part in (first, second):
            for entry in range(family.member_start[part], family.member_start[part + 1]):
                family.member[end] = family.member[entry]
                end += 1
    family.member_start[new_set + 1] = end
    key = 0
    for entry in range(family.member_start[new_set], end):
        key ^= family.key[family.member[entry]]
    family.key[new_set] = key


@kernel_function
def list_neighbours(
    graph: Graph,
    values: Doubles,
    edge_keys: Longs,
    family: SetFamily,
    new_set: int,
    neighbours: Neighbours,
) -> int:
    """Link `new_set` into the family, and list the earlier sets that its boundary edges enter."""
    entries = range(family.member_start[new_set], family.member_start[new_set + 1])
    for entry in entries:
        node = family.member[entry]
        neighbours.owner[node] = family.entry_set[entry] = new_set
        family.next_entry[entry] = family.first_entry[node]
        family.first_entry[node] = entry
    count = 0
    for entry in entries:
        node = family.member[entry]
        for arc in range(graph.row_start[node], graph.row_start[node + 1]):
            if neighbours.owner[graph.neighbour[arc]] == new_set:
                continue
            link = family.first_entry[graph.neighbour[arc]]
            while link >= 0:
                other = family.entry_set[link]
                if neighbours.value[other] == 0:
                    neighbours.sets[count] = other
                    neighbours.key[other] = 0
                    count += 1
                neighbours.value[other] += values[graph.edge[arc]]
                neighbours.key[other] ^= edge_keys[graph.edge[arc]]
                link = family.next_entry[link]
    return count


@kernel_function
def is_disjoint(family: SetFamily, other: int, owner: Ints, new_set: int) -> bool:
    for entry in range(family.member_start[other], family.member_start[other + 1]):
        if owner[family.member[entry]] == new_set:
            return False
    return True


@kernel
def grow_family(
    graph: Graph,
    values: Doubles,
    edge_keys: Longs,
    family: SetFamily,
    candidates: Candidates,
    neighbours: Neighbours,
    table: DominoTable,
    stop_flag: Flags,
) -> None:
    """Add sets until the family is full, and record the dominoes that each forms in `table`."""
    node_count = len(family.first_entry)
    member_start = family.member_start
    heap_size = candidate_count = add_segments(graph, values, family.key, candidates)
    for new_set in range(len(family.slack)):
        if new_set < node_count:
            write_members(family, new_set, ~new_set, new_set + 1)
        elif (
            stop_flag[0] or not heap_size or member_start[new_set] + node_count > len(family.member)
        ):
            return
        else:
            heap_size, _, index = pop_heap(candidates.heap, heap_size)
            parts = candidates.parts
            write_members(family, new_set, i64(parts[index, 0]), i64(parts[index, 1]))
            family.slack[new_set] = candidates.slack[index]
        new_size = member_start[new_set + 1] - member_start[new_set]
        for k in range(list_neighbours(graph, values, edge_keys, family, new_set, neighbours)):
            other = i64(neighbours.sets[k])
            value = neighbours.value[other]
            neighbours.value[other] = 0.0
            slack = family.slack[new_set] + family.slack[other] + 1 - value
            size = new_size + member_start[other + 1] - member_start[other]
            if slack > MAX_DOMINO_SLACK or size >= node_count:
                continue
            if not is_disjoint(family, other, neighbours.owner, new_set):
                continue
            slot = neighbours.key[other] & len(table.weight) - 1
            weight = max(slack, 0.0) + DOMINO_SIZE_PENALTY * size
            if weight < table.weight[slot]:
                table.weight[slot] = weight
                table.sides[slot, 0] = new_set
                table.sides[slot, 1] = other
            union_slack = slack + 1 - value
            key = family.key[new_set] ^ family.key[other]
            if union_slack < MAX_SET_SLACK and add_candidate(
                candidates, candidate_count, heap_size, key, union_slack, size
            ):
                candidates.parts[candidate_count, 0] = new_set
                candidates.parts[candidate_count, 1] = other
                candidate_count += 1
                heap_size += 1
