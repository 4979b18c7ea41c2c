"""Candidate edges between vectors, from an approximate nearest-neighbour search.

Random partition trees give each vector its first neighbours, and rounds over the neighbours'
neighbours improve them. In high dimensions a few hubs are the nearest neighbours of most vectors,
but a tour can give each only two edges. A second search therefore subtracts from every distance
the candidate's own neighbour distance, which is small for a hub.
"""

from typing import NamedTuple

import numpy as np

from hopsolve.core.context import SolveContext
from hopsolve.jit.decorators import kernel, kernel_function
from hopsolve.jit.types import Doubles, Flags, Floats, Ints, f32, i32, u64
from hopsolve.problems.metrics import COSINE, VECTOR_CHEBYSHEV, VECTOR_MANHATTAN
from hopsolve.tours.components import label_components

LIST_SIZE = 12
NEAREST_COUNT = 3  # candidates per vector from the first search
CORRECTED_COUNT = 6  # and from the second
TREE_COUNT = 6
BLOCK_SIZE = 128  # consecutive vectors of a tree, of which all pairs are compared
MAX_REVERSE_NEIGHBOURS = 12
NEAREST_ROUNDS = 1
CORRECTED_ROUNDS = 2
MAX_OFFSET_RATIO = 1.25  # to the searching vector's offset; an outlier must not attract the others
INTEGER_SCALE = 2.0**29
BATCH_ROWS = 4096
SEED = 0  # fixed, so that the candidates are a function of the problem


class NeighbourLists(NamedTuple):
    """Each vector's best neighbours so far, by ascending key: distance minus offset."""

    formula: int
    vectors: Floats  # (vectors, dimensions) within ±1
    offset: Floats  # (vectors,)
    neighbour: Ints  # (vectors, LIST_SIZE) or -1
    key: Floats  # (vectors, LIST_SIZE) or inf


def create_lists(formula: int, points: Doubles) -> NeighbourLists:
    centre = np.median(points[:: -(-len(points) // BATCH_ROWS)], axis=0)
    extent = max((points.max(axis=0) - centre).max(), (centre - points.min(axis=0)).max()) or 1.0
    vectors = np.empty(points.shape, np.float32)
    for start in range(0, len(points), BATCH_ROWS):
        vectors[start : start + BATCH_ROWS] = (points[start : start + BATCH_ROWS] - centre) / extent
    return NeighbourLists(
        formula=formula,
        vectors=vectors,
        offset=np.zeros(len(points), np.float32),
        neighbour=np.full((len(points), LIST_SIZE), -1, np.int32),
        key=np.full((len(points), LIST_SIZE), np.inf, np.float32),
    )


@kernel_function
def estimate_distance(formula: int, vectors: Floats, a: int, b: int) -> float:
    p, q = u64(a), u64(b)
    total = f32(0)
    if formula == VECTOR_CHEBYSHEV:
        maximum = i32(0)  # unlike a maximum of floats, one of integers is vectorised
        for k in range(u64(vectors.shape[1])):
            maximum = max(maximum, i32(abs(vectors[p, k] - vectors[q, k]) * f32(INTEGER_SCALE)))
        total = f32(maximum)
    elif formula == VECTOR_MANHATTAN:
        for k in range(u64(vectors.shape[1])):
            total += abs(vectors[p, k] - vectors[q, k])
    else:
        for k in range(u64(vectors.shape[1])):
            difference = vectors[p, k] - vectors[q, k]
            total += difference * difference
        total = total if formula == COSINE else np.sqrt(total)
    return float(total)


@kernel_function
def insert_neighbour(lists: NeighbourLists, a: int, b: int, distance: float) -> None:
    """Insert b into the list of a, unless it is present or worse than all entries."""
    key = f32(distance - min(lists.offset[b], MAX_OFFSET_RATIO * lists.offset[a]))
    slot = LIST_SIZE - 1
    if key >= lists.key[a, slot]:
        return
    for k in range(LIST_SIZE):
        if lists.neighbour[a, k] == b:
            return
    while slot and lists.key[a, slot - 1] > key:
        lists.key[a, slot] = lists.key[a, slot - 1]
        lists.neighbour[a, slot] = lists.neighbour[a, slot - 1]
        slot -= 1
    lists.key[a, slot] = key
    lists.neighbour[a, slot] = b


@kernel
def partition_vectors(
    lists: NeighbourLists,
    leaf_size: int,
    order: Ints,
    pivot_draws: Ints,
    keys: Doubles,
    range_end: Ints,
    stop_flag: Flags,
) -> None:
    """Split `order` recursively, by which of two random pivots each vector is nearer to.

    `keys` and `range_end` are scratch arrays of one entry per vector.
    """
    formula, vectors = lists.formula, lists.vectors
    start = 0
    split_count = 0
    range_end[0] = len(order)
    while start < len(order) and not stop_flag[0]:
        end = range_end[start]
        size = end - start
        if size <= leaf_size:
            start += size
            continue
        p = order[start + pivot_draws[2 * split_count] % size]
        for k in range(size):  # the second pivot must differ from the first
            q = order[start + (pivot_draws[2 * split_count + 1] + k) % size]
            if estimate_distance(formula, vectors, p, q) > 0:
                break
        split_count += 1
        key_sum = 0.0
        for k in range(start, end):
            keys[k] = estimate_distance(formula, vectors, order[k], p)
            keys[k] -= estimate_distance(formula, vectors, order[k], q)
            key_sum += keys[k]
        middle = start
        for k in range(start, end):
            if keys[k] * size < key_sum:
                order[middle], order[k] = order[k], order[middle]
                middle += 1
        if not start < middle < end:  # all are duplicates
            start += size
            continue
        range_end[start] = middle
        range_end[middle] = end


@kernel
def join_blocks(
    lists: NeighbourLists, order: Ints, first_block: int, stride: int, stop_flag: Flags
) -> None:
    """Compare all pairs in every `stride`-th block of `order`."""
    for start in range(first_block * BLOCK_SIZE, len(order), stride * BLOCK_SIZE):
        if stop_flag[0]:
            return
        for i in range(start, min(start + BLOCK_SIZE, len(order))):
            for j in range(start, i):
                distance = estimate_distance(lists.formula, lists.vectors, order[i], order[j])
                insert_neighbour(lists, order[i], order[j], distance)
                insert_neighbour(lists, order[j], order[i], distance)


@kernel
def join_adjacent(
    lists: NeighbourLists, adjacent: Ints, rows: Ints, last_seen_by: Ints, stop_flag: Flags
) -> None:
    """Compare each vector in `rows` with those one or two steps away in `adjacent`."""
    for a in rows:
        if stop_flag[0]:
            return
        last_seen_by[a] = a
        for i in range(-1, adjacent.shape[1]):
            via = a if i < 0 else adjacent[a, i]
            for j in range(adjacent.shape[1] if via >= 0 else 0):
                b = adjacent[via, j]
                if b >= 0 and last_seen_by[b] != a:
                    last_seen_by[b] = a
                    distance = estimate_distance(lists.formula, lists.vectors, a, b)
                    insert_neighbour(lists, a, b, distance)


def build_tree(lists: NeighbourLists, leaf_size: int, seed: int, stop_flag: Flags) -> Ints:
    """Return the vectors in the order of a random tree's leaves."""
    size = len(lists.vectors)
    order = np.arange(size, dtype=np.int32)
    draws = np.random.default_rng(seed).integers(2**31, size=2 * size, dtype=np.int32)
    range_end = np.empty(size, np.int32)
    partition_vectors(lists, leaf_size, order, draws, np.empty(size), range_end, stop_flag)
    return order


def sort_along_tree(formula: int, points: Doubles, context: SolveContext) -> Ints:
    """Return an order of `points` in which consecutive ones tend to be near."""
    lists = context.run_task(create_lists, formula, points)
    return context.run_task(build_tree, lists, 2, SEED, context.stop_flag)


def list_adjacent(neighbour: Ints) -> Ints:
    """Return each vector's neighbours, then some of those that list it, padded with -1."""
    size = len(neighbour)
    targets = neighbour.T.ravel()  # by rank, so that the best are kept
    entries = np.argsort(targets, kind="stable")
    targets = targets[entries]
    ranks = np.arange(len(targets)) - np.searchsorted(targets, np.arange(size))[targets]
    is_kept = (targets >= 0) & (ranks < MAX_REVERSE_NEIGHBOURS)
    reverse = np.full((size, MAX_REVERSE_NEIGHBOURS), -1, np.int32)
    reverse[targets[is_kept], ranks[is_kept]] = entries[is_kept] % size
    return np.hstack((neighbour, reverse))


def search_neighbours(
    lists: NeighbourLists, trees: list[Ints], round_count: int, context: SolveContext
) -> None:
    """Fill `lists`. Each thread writes only its own rows, so the thread count has no effect."""
    size = len(lists.vectors)
    threads, stop_flag = context.threads, context.stop_flag

    def join_tree(order: Ints, thread: int) -> None:
        join_blocks(lists, order, thread, threads, stop_flag)

    def join_rows(adjacent: Ints, rows: Ints) -> None:
        join_adjacent(lists, adjacent, rows, np.full(size, -1, np.int32), stop_flag)

    for order in trees:
        context.map_tasks(join_tree, [order] * threads, range(threads))
    for _ in range(round_count):
        if context.poll_stop_reason():
            return
        parts = np.array_split(np.arange(size, dtype=np.int32), threads)
        context.map_tasks(join_rows, [list_adjacent(lists.neighbour)] * threads, parts)


def list_pairs(neighbour: Ints) -> Ints:
    rows, slots = np.nonzero(neighbour >= 0)
    return np.column_stack((rows.astype(np.int32), neighbour[rows, slots]))


def list_neighbour_pairs(formula: int, points: Doubles, context: SolveContext) -> Ints:
    """Return pairs of near points that connect all of them, unless the solve is stopped."""
    lists = context.run_task(create_lists, formula, points)
    trees = context.map_tasks(
        lambda seed: build_tree(lists, BLOCK_SIZE // 4, seed, context.stop_flag),
        range(SEED + 1, SEED + TREE_COUNT),
    )
    trees.append(np.arange(len(points), dtype=np.int32))  # the order of `sort_along_tree`
    search_neighbours(lists, trees, NEAREST_ROUNDS, context)
    pairs = list_pairs(lists.neighbour[:, :NEAREST_COUNT])
    lists.offset[:] = np.nan_to_num(lists.key[:, :CORRECTED_COUNT], posinf=0).mean(axis=1)
    lists.neighbour.fill(-1)
    lists.key.fill(np.inf)
    search_neighbours(lists, trees, CORRECTED_ROUNDS, context)
    pairs = np.concatenate((pairs, list_pairs(lists.neighbour[:, :CORRECTED_COUNT])))
    # Duplicates all list the same few neighbours, so each also gets the next in the tree's order.
    firsts = np.flatnonzero((lists.vectors[:-1] == lists.vectors[1:]).all(axis=1)).astype(np.int32)
    pairs = np.concatenate((pairs, np.column_stack((firsts, firsts + 1))))
    if context.poll_stop_reason():
        return pairs
    components = label_components(pairs, len(points))
    representatives = np.unique(components, return_index=True)[1].astype(np.int32)
    if len(representatives) == 1:
        return pairs
    bridges = list_neighbour_pairs(formula, points[representatives], context)
    return np.concatenate((pairs, representatives[bridges]))
