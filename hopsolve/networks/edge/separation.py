"""Separate violated subtour and blossom constraints, and remove inactive ones.

Both kinds bound the edges that leave a set S of cities. Subtour: Σ x ≥ 2. Blossom: Σ min(x, 1 − x)
≥ 1 when an odd number of them, the teeth, is above one half. So one heuristic finds both: merge
cities along the strongest edges first, and test each cluster as it forms.

If every city in S is optional, the subtour cut is Σ x + 2 s ≥ 2, where s is the mean skip
neuron of its most visited cities. With just one of them, the network would skip only that city.
"""

from typing import Any

from hopsolve.jit.decorators import kernel_function
from hopsolve.jit.random import mix_bits
from hopsolve.jit.types import Floats, f32, i64, u64
from hopsolve.networks.edge import constants
from hopsolve.networks.edge.dynamics import HALF, ONE, TWO, ZERO
from hopsolve.networks.edge.state import (
    NO_SKIP,
    RANK_LEVELS,
    Counts,
    DualVariables,
    MergeForest,
    WindowGraph,
)

MIN_STRENGTH = f32(0.02)
SKIP_MARGIN = f32(0.5)  # of a cut's violation, by which a skip neuron in it may exceed the lowest


@kernel_function
def get_strength(output: float, is_blossom: bool) -> float:
    """Return an edge's term in a cut, scaled so that both kinds require a sum of 2."""
    return min(output, ONE - output) * TWO if is_blossom else output


@kernel_function
def rank_edges(counts: Counts, outputs: Floats, forest: MergeForest, is_blossom: bool) -> int:
    """Sort the edges above MIN_STRENGTH into `forest.ranked_edge`. Return their count."""
    level_start = forest.level_start
    support = forest.support_edge
    support_count = u64(0)
    for e in range(u64(counts.edges)):
        support[support_count] = e
        support_count += u64(get_strength(outputs[e], is_blossom) > MIN_STRENGTH)
    for level in range(RANK_LEVELS + 2):
        level_start[level] = 0
    for k in range(support_count):
        level = RANK_LEVELS - int(get_strength(outputs[support[k]], is_blossom) * f32(RANK_LEVELS))
        level_start[level + 1] += 1
    for level in range(RANK_LEVELS + 1):
        level_start[level + 1] += level_start[level]
    for k in range(support_count):
        level = RANK_LEVELS - int(get_strength(outputs[support[k]], is_blossom) * f32(RANK_LEVELS))
        forest.ranked_edge[level_start[level]] = support[k]
        level_start[level] += 1
    return int(i64(support_count))


@kernel_function
def build_merge_forest(
    counts: Counts, window: WindowGraph, outputs: Floats, forest: MergeForest, is_blossom: bool
) -> int:
    """Merge clusters along the ranked edges, by Kruskal's algorithm. Return the merge count."""
    parent, merge_index, size = forest.parent, forest.merge_index, forest.size
    unmerged = counts.cities
    for a in range(u64(counts.cities)):
        parent[a] = a
        merge_index[a] = unmerged
        size[a] = 1
        forest.boundary[a] = ZERO
    merge_count = 0
    for k in range(rank_edges(counts, outputs, forest, is_blossom)):
        e = forest.ranked_edge[k]
        a, b = window.tail[e], window.head[e]
        if a == b:  # a skip neuron
            continue
        strength = get_strength(outputs[e], is_blossom)
        forest.boundary[a] += strength
        forest.boundary[b] += strength
        # Without path compression, following the older link first ends at the merge of a and b.
        merge = unmerged
        while a != b:
            if merge_index[a] > merge_index[b]:
                a, b = b, a
            merge = merge_index[a]
            if merge == unmerged:
                break
            a = parent[a]
        if merge == unmerged:
            if size[a] < size[b]:
                a, b = b, a
            parent[b] = a
            merge_index[b] = merge_count
            size[a] += size[b]
            forest.merged_root[merge_count] = b
            forest.merge_strength[merge_count] = strength
            merge_count += 1
        else:
            forest.merge_strength[merge] += strength
    return merge_count


@kernel_function
def get_skip_term(outputs: Floats, skip_edge: int) -> float:
    """Return what a skip neuron adds to a subtour cut. NO_SKIP is below every neuron."""
    return f32(-1e-6) if skip_edge == NO_SKIP else TWO * outputs[skip_edge]


@kernel_function
def separate_cuts(
    counts: Counts,
    window: WindowGraph,
    outputs: Floats,
    duals: DualVariables,
    forest: MergeForest,
    is_blossom: bool,
) -> int:
    """Replay the merges and add a cut for each violated cluster. Return how many are violated.

    Nested clusters give nearly the same cut. So a cluster is used only if its next merge would
    weaken it, and if it is more violated than the clusters that were used inside it.
    """
    merge_count = build_merge_forest(counts, window, outputs, forest, is_blossom)
    size, boundary, threshold = forest.size, forest.boundary, forest.threshold
    is_odd, set_hash = forest.is_odd, forest.set_hash
    limit = f32(constants.BLOSSOM_THRESHOLD if is_blossom else constants.SUBTOUR_THRESHOLD)
    margin = f32(
        constants.BLOSSOM_NESTING_MARGIN if is_blossom else constants.SUBTOUR_NESTING_MARGIN
    )
    total_hash = u64(0)
    violated_count = 0
    for a in range(u64(counts.cities)):
        forest.final_size[a] = size[a]
        size[a] = 1
        forest.last_member[a] = a
        is_odd[a] = False
        threshold[a] = limit
        set_hash[a] = mix_bits(a + u64(1))
        total_hash += set_hash[a]
    has_skips = counts.optional_cities > 0 and not is_blossom
    min_size = 2 - is_blossom if counts.optional_cities else 3
    if has_skips:
        for a in range(u64(counts.cities)):
            forest.skip_edge[a] = window.skip_edge[a]
            forest.required_count[a] = window.skip_edge[a] == NO_SKIP
    if is_blossom:
        for e in range(u64(counts.edges)):
            is_odd[window.tail[e]] ^= outputs[e] > HALF
            is_odd[window.head[e]] ^= outputs[e] > HALF
    for merge in range(merge_count):
        child = forest.merged_root[merge]
        root = forest.parent[child]
        union_boundary = boundary[root] + boundary[child] - TWO * forest.merge_strength[merge]
        next_boundary = union_boundary if is_odd[root] ^ is_odd[child] == is_blossom else limit
        union_skip_edge = NO_SKIP
        if has_skips:
            root_term = get_skip_term(outputs, forest.skip_edge[root])
            child_term = get_skip_term(outputs, forest.skip_edge[child])
            union_skip_edge = forest.skip_edge[root if root_term < child_term else child]
            next_boundary += min(root_term, child_term)
        is_final = (
            forest.parent[root] == root and size[root] + size[child] == forest.final_size[root]
        )
        for step in range(2 + is_final):  # the child, the root, and their union if it is final
            a = root if step else child
            strength = boundary[a]
            if has_skips:
                strength += get_skip_term(outputs, forest.skip_edge[a])
                if forest.required_count[a] == counts.cities - counts.optional_cities:
                    strength = limit  # the tour need not leave this cluster
            is_violated = strength < min(threshold[a], next_boundary) and is_odd[a] == is_blossom
            if is_violated and min_size <= size[a] <= counts.cities - 2:
                violated_count += 1
                threshold[a] = strength - margin
                cut_hash = min(set_hash[a], total_hash - set_hash[a])  # equal for the complement
                add_cut(counts, window, outputs, duals, forest, a, cut_hash, is_blossom)
            if step == 1:
                inner = min(threshold[root], threshold[child])
                threshold[root] = inner + f32(constants.NESTING_DECAY) * (limit - inner)
                boundary[root] = union_boundary
                next_boundary = limit
                size[root] += size[child]
                is_odd[root] ^= is_odd[child]
                set_hash[root] += set_hash[child]
                if has_skips:
                    forest.skip_edge[root] = union_skip_edge
                    forest.required_count[root] += forest.required_count[child]
                forest.next_member[forest.last_member[root]] = child
                forest.last_member[root] = forest.last_member[child]
    return violated_count


@kernel_function
def add_cut(
    counts: Counts,
    window: WindowGraph,
    outputs: Floats,
    duals: DualVariables,
    forest: MergeForest,
    root: int,
    cut_hash: Any,
    is_blossom: bool,
) -> None:
    """Add the cut around the cluster of `root`, unless it is present or the arrays are full."""
    row = counts.constraints
    slot_mask = u64(len(duals.hash_table) - 1)
    if row == len(duals.value) or duals.hash_table[cut_hash & slot_mask] == cut_hash:
        return
    size = forest.size[root]
    is_inside = forest.is_inside
    a = root
    for _ in range(size):
        is_inside[a] = True
        a = forest.next_member[a]
    end = u64(duals.row_start[row])
    capacity = u64(len(duals.edge) - 1)
    tooth_count = 0
    if counts.optional_cities and not is_blossom and forest.skip_edge[root] != NO_SKIP:
        min_skip = outputs[forest.skip_edge[root]]
        max_skip = min_skip + SKIP_MARGIN * (ONE - min_skip - HALF * forest.boundary[root])
        a = root
        for _ in range(size):
            duals.edge[end] = window.skip_edge[a]
            if outputs[window.skip_edge[a]] <= max_skip:
                cut_hash += mix_bits(u64(window.skip_edge[a] + 1) << u64(32))
                end = min(end + u64(1), capacity)
            a = forest.next_member[a]
        for entry in range(u64(duals.row_start[row]), end):
            duals.sign[entry] = TWO / f32(end - u64(duals.row_start[row]))
    a = root
    for _ in range(size):
        for k in range(window.row_start[a], window.row_start[a + 1]):
            e = window.incident_edge[k]
            b = window.neighbour[k]
            is_tooth = is_blossom & (not is_inside[b]) & (outputs[e] > HALF)
            duals.edge[end] = e
            duals.sign[end] = -ONE if is_tooth else ONE
            end = min(end + u64(not is_inside[b]), capacity)
            if is_tooth:
                tooth_count += 1
                cut_hash += mix_bits(u64(e + 1) << u64(32))
        a = forest.next_member[a]
    a = root
    for _ in range(size):
        is_inside[a] = False
        a = forest.next_member[a]
    counts.work += 8 * size
    if end == capacity or duals.hash_table[cut_hash & slot_mask] == cut_hash:
        return
    duals.hash_table[cut_hash & slot_mask] = duals.cut_hash[row] = cut_hash
    duals.value[row] = ZERO
    duals.idle_rounds[row] = 0
    duals.drift[row] = f32(constants.INITIAL_CUT_DRIFT) / duals.city_weight[root]
    duals.rhs[row] = 1 - tooth_count if is_blossom else 2
    duals.row_start[row + 1] = end
    counts.constraints += 1


@kernel_function
def remove_inactive_cuts(counts: Counts, duals: DualVariables) -> None:
    """Remove the cuts whose dual value has been 0 for MAX_IDLE_ROUNDS, and compact the rest."""
    new_row = counts.cities
    start = u64(0)
    for row in range(counts.cities, counts.constraints):
        end = u64(duals.row_start[row + 1])
        idle_rounds = 0 if duals.value[row] > ZERO else duals.idle_rounds[row] + 1
        if idle_rounds < constants.MAX_IDLE_ROUNDS:
            duals.idle_rounds[new_row] = idle_rounds
            if new_row < row:
                new_start = u64(duals.row_start[new_row])
                for k in range(end - start):
                    duals.edge[new_start + k] = duals.edge[start + k]
                    duals.sign[new_start + k] = duals.sign[start + k]
                duals.row_start[new_row + 1] = new_start + end - start
                duals.value[new_row] = duals.value[row]
                duals.rhs[new_row] = duals.rhs[row]
                duals.drift[new_row] = duals.drift[row]
                duals.cut_hash[new_row] = duals.cut_hash[row]
            new_row += 1
        else:
            duals.hash_table[duals.cut_hash[row] & u64(len(duals.hash_table) - 1)] = 0
        start = end
    counts.constraints = new_row


@kernel_function
def clear_cuts(counts: Counts, duals: DualVariables) -> None:
    """Remove all cuts, which leaves the degree constraints."""
    for row in range(counts.constraints):
        duals.hash_table[duals.cut_hash[row] & u64(len(duals.hash_table) - 1)] = 0
    counts.constraints = counts.cities
    duals.row_start[counts.cities] = 0
