"""Smaller spin graphs whose states expand to states of the same cost in a larger one."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import cache

import numpy as np
from scipy.sparse import csr_array

from hopsolve.common.interruption import Interrupted, interrupt_when
from hopsolve.jit.types import Flags, Indices, Ints
from hopsolve.networks.spin import reduction_kernels as kernels
from hopsolve.networks.spin.annealer import Batch
from hopsolve.networks.spin.graph import MAX_UNTILED_SIZE, SpinGraph, State
from hopsolve.networks.spin.reduction_kernels import EdgeTable, Eliminations
from hopsolve.problems.binary import Ising
from hopsolve.problems.quadratic import Quadratic

MAX_PARENTS = 32  # one bit of a pattern each


def create_edge_table(node_count: int, capacity: int) -> EdgeTable:
    return EdgeTable(
        heads=np.full(node_count, kernels.NO_EDGE, np.int32),
        degrees=np.zeros(node_count, np.int32),
        links=np.empty(2 * capacity, np.int32),
        targets=np.empty(2 * capacity, np.int32),
        values=np.empty(capacity),
        hash_table=np.full(1 << (3 * capacity // 2).bit_length(), kernels.NO_EDGE, np.int32),
        edge_count=np.zeros(1, np.int32),
        offset=np.zeros(1),
    )


@cache
def get_empty_problem() -> Ising:
    return Ising([0.0], None)


def convert_to_graph(table: EdgeTable, nodes: Ints) -> SpinGraph:
    """Return the graph of `nodes`, which are all nodes with edges but the fixed one, in order."""
    size = len(nodes)
    indices = np.full(len(table.heads), size, np.int32)
    indices[nodes] = np.arange(size)
    edges = np.flatnonzero(table.values[: table.edge_count[0]])
    rows = indices[table.targets[2 * edges]]
    columns = indices[table.targets[2 * edges + 1]]
    values = table.values[edges]
    is_pair = columns < size
    fields = np.zeros(size)
    fields[rows[~is_pair]] = values[~is_pair]
    couplings = csr_array((values[is_pair], (rows[is_pair], columns[is_pair])), (size, size))
    # The constructor's validation would take longer than the anneal of a small graph.
    problem = get_empty_problem()._replace_attributes(
        form=Quadratic(fields, couplings, float(table.offset[0])),
        labels=range(size),
        clamps=np.zeros(size, np.int8),
    )
    return SpinGraph(problem)


class Reduction:
    """Merges connected neurons of equal `patterns` into blocks, then eliminates what blocks it can.

    The neurons of a block keep the relative signs that they have in `reference`. Elimination loses
    no optimum. Once `stop_flag` is set, the constructor raises Interrupted.

    Attributes:
        graph: The remaining blocks. One is on where its neurons equal `reference`.
    """

    def __init__(
        self, source: SpinGraph, reference: State, patterns: Indices, stop_flag: Flags
    ) -> None:
        self.reference = reference
        self.blocks = np.full(source.size, -1, np.int32)
        stack = np.empty(source.size, np.int32)
        block_count, edge_count = kernels.label_blocks(
            source.couplings, patterns, self.blocks, stack, stop_flag
        )
        if stop_flag[0]:
            raise Interrupted
        self.node_count = block_count + 1
        # Each block has a field, and elimination adds edges.
        capacity = min(edge_count, block_count**2) + 4 * block_count
        table = create_edge_table(self.node_count, capacity + kernels.MAX_MERGED_DEGREE)
        table.offset[0] = source.offset
        kernels.add_block_couplings(source.couplings, reference, self.blocks, table, stop_flag)
        eliminations = Eliminations(
            nodes=np.empty(block_count, np.int32),
            neighbours=np.empty((block_count, kernels.MAX_STAR_DEGREE), np.int32),
            values=np.empty((block_count, kernels.MAX_STAR_DEGREE)),
        )
        neighbours = np.empty(kernels.MAX_MERGED_DEGREE, np.int64)
        values = np.empty(kernels.MAX_MERGED_DEGREE)
        count = kernels.eliminate_nodes(table, eliminations, neighbours, values, stop_flag)
        if stop_flag[0]:
            raise Interrupted
        self.eliminations = Eliminations._make(array[:count] for array in eliminations)
        nodes = np.flatnonzero(table.degrees[:-1] >= 0).astype(np.int32)
        is_large = block_count > MAX_UNTILED_SIZE
        with interrupt_when(stop_flag.item) if is_large else nullcontext():
            self.graph = convert_to_graph(table, nodes)
        self.nodes = nodes[self.graph.variables]

    def expand_state(self, state: State) -> State:
        """Return the source's state for a `state` of `graph`."""
        node_states = np.ones(self.node_count, np.uint8)
        node_states[self.nodes] = state
        kernels.restore_eliminated(self.eliminations, node_states)
        return (node_states.take(self.blocks) == self.reference).view(np.uint8)

    def expand_batch(self, batch: Batch) -> Batch:
        return batch._replace(get_state=lambda index: self.expand_state(batch.get_state(index)))

    def project_state(self, state: State) -> State:
        """Return the remaining blocks of a source's `state` that splits no block."""
        node_states = np.empty(self.node_count, np.uint8)
        node_states[self.blocks] = state == self.reference
        return node_states[self.nodes]


def reduce_exactly(graph: SpinGraph, stop_flag: Flags) -> Reduction:
    """Return a reduction whose optimum is an optimum of `graph`."""
    patterns = np.arange(graph.size, dtype=np.uint32)
    return Reduction(graph, np.ones(graph.size, np.uint8), patterns, stop_flag)


def contract_parents(graph: SpinGraph, parents: Sequence[State], stop_flag: Flags) -> Reduction:
    """Return the reduction that merges coupled neurons whose relative sign all `parents` share."""
    patterns = np.zeros(graph.size, np.uint32)
    for parent in parents[1:]:
        patterns <<= 1
        patterns |= parent ^ parents[0]
    return Reduction(graph, parents[0], patterns, stop_flag)
