"""Kernels that merge spins into blocks, and eliminate blocks whose best value is a formula.

The last node of an `EdgeTable` is a spin fixed at +1, so that a field is a coupling like any other.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopsolve.jit.decorators import kernel, kernel_function
from hopsolve.jit.types import Doubles, Flags, Indices, Ints, i64, u64
from hopsolve.networks.spin.graph import Couplings, State

MAX_STAR_DEGREE = 3  # eliminating a spin with more couplings would leave a quartic term
MAX_MERGED_DEGREE = 12  # bounds the edges that one elimination adds
MAX_PASSES = 12
NO_EDGE = -1


class EdgeTable(NamedTuple):
    """A graph as linked lists of half-edges. Edge e has the halves 2e and 2e + 1."""

    heads: Ints  # (nodes,): the first half-edge of each node, or NO_EDGE
    degrees: Ints  # (nodes,): the edges with a nonzero value
    links: Ints  # (2 · capacity,): the next half-edge of the same node, or NO_EDGE
    targets: Ints  # (2 · capacity,): the node at the other end; the lower one for an even half
    values: Doubles  # (capacity,), in cost units; 0 for a removed edge
    hash_table: Ints  # (2^k,): edges by their ends, or NO_EDGE
    edge_count: Ints  # (1,)
    offset: Doubles  # (1,): the constant term, in cost units


class Eliminations(NamedTuple):
    """In order of elimination: s[node] = −sign(Σ values · s[neighbours]) is optimal."""

    nodes: Ints  # (eliminations,)
    neighbours: Ints  # (eliminations, MAX_STAR_DEGREE)
    values: Doubles  # (eliminations, MAX_STAR_DEGREE), in cost units; 0 where unused


@kernel
def label_blocks(
    couplings: Couplings, patterns: Indices, blocks: Ints, stack: Ints, stop_flag: Flags
) -> tuple[int, int]:
    """Number the connected components of equal `patterns` in `blocks`, which holds −1.

    Returns the number of blocks, and of couplings between different blocks.
    """
    block_count = 0
    crossing_count = 0
    for root in range(len(blocks)):
        if blocks[root] >= 0:
            continue
        blocks[root] = block_count
        stack[0] = root
        depth = 1
        while depth:
            if stop_flag[0]:
                return 0, 0
            depth -= 1
            i = u64(stack[depth])
            for k in range(couplings.starts[i], couplings.starts[i + u64(1)]):
                j = couplings.neighbours[k]
                if patterns[j] != patterns[i]:
                    crossing_count += 1
                elif blocks[j] < 0:
                    blocks[j] = block_count
                    stack[depth] = j
                    depth += 1
        block_count += 1
    return block_count, crossing_count // 2


@kernel_function
def add_coupling(table: EdgeTable, first: Any, second: Any, value: float) -> None:
    if value == 0 or first == second:
        table.offset[0] += value
        return
    low = min(first, second)
    high = max(first, second)
    mask = len(table.hash_table) - 1
    slot = i64((u64(low << 32 | high) * u64(0x9E3779B97F4A7C15)) >> u64(32)) & mask
    edge = i64(table.hash_table[slot])
    while edge != NO_EDGE and (
        table.targets[2 * edge] != low or table.targets[2 * edge + 1] != high
    ):
        slot = (slot + 1) & mask
        edge = i64(table.hash_table[slot])
    if edge == NO_EDGE:
        edge = i64(table.edge_count[0])
        table.edge_count[0] += 1
        table.hash_table[slot] = edge
        table.values[edge] = 0
        table.targets[2 * edge] = low
        table.targets[2 * edge + 1] = high
        table.links[2 * edge] = table.heads[high]
        table.links[2 * edge + 1] = table.heads[low]
        table.heads[high] = 2 * edge
        table.heads[low] = 2 * edge + 1
    previous = table.values[edge]
    table.values[edge] = previous + value
    change = i64(previous == 0) - i64(table.values[edge] == 0)
    table.degrees[low] += change
    table.degrees[high] += change


@kernel
def add_block_couplings(
    couplings: Couplings, reference: State, blocks: Ints, table: EdgeTable, stop_flag: Flags
) -> None:
    """Sum the terms between blocks. A block's spin is +1 where it equals `reference`."""
    fixed_node = len(table.heads) - 1
    internal_sum = 0.0
    for i in range(u64(len(blocks))):
        if stop_flag[0]:
            return
        block = i64(blocks[i])
        spin = 2.0 * reference[i] - 1
        if couplings.fields[i]:
            add_coupling(table, block, fixed_node, spin * couplings.fields[i])
        for k in range(couplings.starts[i], couplings.starts[i + u64(1)]):
            j = couplings.neighbours[k]
            value = spin * (2.0 * reference[j] - 1) * couplings.values[k]
            if blocks[j] == block:
                internal_sum += value
            elif blocks[j] > block:
                add_coupling(table, block, i64(blocks[j]), value)
    table.offset[0] += internal_sum / 2


@kernel
def eliminate_nodes(
    table: EdgeTable,
    eliminations: Eliminations,
    neighbours: NDArray[np.int64],
    values: Doubles,
    stop_flag: Flags,
) -> int:
    """Eliminate nodes of low degree or with a dominant coupling; return how many.

    Their degree becomes −1. `neighbours` and `values` are buffers of MAX_MERGED_DEGREE entries.
    """
    count = 0
    for pass_index in range(MAX_PASSES):
        previous_count = count
        # A star of three raises its neighbours' degrees, so the other rules get the first pass.
        max_star_degree = MAX_STAR_DEGREE if pass_index else 2
        for node in range(len(table.heads) - 1):
            degree = i64(table.degrees[node])
            is_full = table.edge_count[0] + degree > len(table.values)
            if degree < 0 or degree > MAX_MERGED_DEGREE or is_full or stop_flag[0]:
                continue
            for k in range(MAX_STAR_DEGREE):
                neighbours[k] = len(table.heads) - 1
                values[k] = 0
            total = 0.0
            strongest = 0
            k = 0
            half = table.heads[node]
            while k < degree:
                if table.values[half >> 1]:
                    neighbours[k] = table.targets[half]
                    values[k] = table.values[half >> 1]
                    total += abs(values[k])
                    if abs(values[k]) > abs(values[strongest]):
                        strongest = k
                    k += 1
                half = table.links[half]
            is_dominated = 2 * abs(values[strongest]) >= total
            if degree > max_star_degree and not is_dominated:
                continue
            for k in range(degree):
                add_coupling(table, node, neighbours[k], -values[k])
            table.degrees[node] = -1
            eliminations.nodes[count] = node
            for k in range(MAX_STAR_DEGREE):
                source = strongest if is_dominated else k
                eliminations.neighbours[count, k] = neighbours[source]
                eliminations.values[count, k] = values[source]
            count += 1
            if not is_dominated:
                table.offset[0] -= total / 2
            for k in range(degree):
                if is_dominated:
                    # The node follows its strongest neighbour, which takes over its couplings.
                    other = strongest
                    value = -values[k] if values[strongest] > 0 else values[k]
                else:
                    # The star-triangle transformation of −|a·s + b·t + c·u|, whose magnitudes
                    # satisfy the triangle inequality: s·t gets ∓(|a| + |b| − |c|) / 2.
                    other = (k + 1) % 3
                    value = total / 2 - abs(values[(k + 2) % 3])
                    if (values[k] > 0) == (values[other] > 0):
                        value = -value
                add_coupling(table, neighbours[k], neighbours[other], value)
        if pass_index and count == previous_count:
            break
    return count


@kernel
def restore_eliminated(eliminations: Eliminations, node_states: State) -> None:
    """Set each eliminated node to its optimal value, from those of the remaining nodes."""
    for index in range(len(eliminations.nodes) - 1, -1, -1):
        field = 0.0
        for k in range(MAX_STAR_DEGREE):
            spin = 2.0 * node_states[eliminations.neighbours[index, k]] - 1
            field += eliminations.values[index, k] * spin
        node_states[eliminations.nodes[index]] = field <= 0
