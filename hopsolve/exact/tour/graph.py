"""Adjacency lists, and the shrunk support graph of an LP solution."""

from typing import NamedTuple

import numpy as np

from hopsolve.jit.decorators import kernel
from hopsolve.jit.types import Doubles, Ints

EPSILON = 1e-6  # LP values that are this close count as equal


class Graph(NamedTuple):
    """Each undirected edge is an arc in the rows of both its ends."""

    row_start: Ints  # (nodes + 1,)
    neighbour: Ints  # (arcs,)
    edge: Ints  # (arcs,) an index into the pairs that the graph was built from


class Support(NamedTuple):
    """The edges with a positive LP value, between groups of nodes."""

    graph: Graph
    pairs: Ints  # (edges, 2) groups
    values: Doubles  # (edges,)
    group: Ints  # (original nodes,) numbered in the order of each group's first node

    @property
    def size(self) -> int:
        return len(self.graph.row_start) - 1


def build_graph(pairs: Ints, node_count: int) -> Graph:
    ends = pairs.ravel()
    arcs = np.argsort(ends, kind="stable")
    row_start = np.zeros(node_count + 1, np.int32)
    np.cumsum(np.bincount(ends, minlength=node_count), out=row_start[1:])
    return Graph(row_start, ends[arcs ^ 1].astype(np.int32), (arcs >> 1).astype(np.int32))


def build_support(pairs: Ints, values: Doubles, node_count: int) -> Support:
    is_positive = values > EPSILON
    pairs = pairs[is_positive]
    group = np.arange(node_count, dtype=np.int32)
    return Support(build_graph(pairs, node_count), pairs, values[is_positive], group)


def shrink_support(support: Support) -> Support:
    """Merge u and v while x(u, v) = 1 and some third node t has x(u, t) + x(v, t) = 1.

    Each group keeps degree 2, and a violated subtour constraint remains if there was one. A path
    of edges at 1 becomes a single edge.
    """
    while True:
        size = support.size
        target = np.arange(size, dtype=np.int32)
        if not match_nodes(support.graph, support.values, target, np.zeros(size)):
            return support
        new_index = (np.cumsum(target == np.arange(size), dtype=np.int32) - 1)[target]
        ends = np.sort(new_index[support.pairs]).astype(np.int64)
        is_kept = ends[:, 0] != ends[:, 1]
        keys, inverse = np.unique(ends[is_kept] @ (size, 1), return_inverse=True)
        pairs = np.column_stack(np.divmod(keys, size)).astype(np.int32)
        support = Support(
            graph=build_graph(pairs, int(new_index.max()) + 1),
            pairs=pairs,
            values=np.bincount(inverse, support.values[is_kept]),
            group=new_index[support.group],
        )


@kernel
def match_nodes(graph: Graph, values: Doubles, target: Ints, attachment: Doubles) -> int:
    """Set `target[v] = u` for disjoint pairs u < v that can be merged, and return their count."""
    match_count = 0
    last_matched = -1
    for u in range(len(target)):
        for arc in range(graph.row_start[u], graph.row_start[u + 1]):
            v = graph.neighbour[arc]
            if v < u or target[u] != u or last_matched == u or target[v] != v:
                continue
            if abs(values[graph.edge[arc]] - 1) > EPSILON:
                continue
            for end in (u, np.int64(v)):
                for k in range(graph.row_start[end], graph.row_start[end + 1]):
                    attachment[target[graph.neighbour[k]]] += values[graph.edge[k]]
            has_third_node = False
            for end in (u, np.int64(v)):
                for k in range(graph.row_start[end], graph.row_start[end + 1]):
                    third = target[graph.neighbour[k]]
                    if third != u and third != v and attachment[third] > 1 - EPSILON:
                        has_third_node = True
                    attachment[third] = 0.0
            if has_third_node:
                target[v] = u
                last_matched = u
                match_count += 1
    return match_count
