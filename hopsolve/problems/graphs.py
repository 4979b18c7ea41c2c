"""Weighted graphs: distances between stops are shortest paths, and a tour expands into a walk."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csr_array
lazy from scipy.sparse.csgraph import dijkstra

from hopsolve.common.arrays import get_input_epsilon, to_numeric_array
from hopsolve.common.errors import InputError, quote_value
from hopsolve.problems.labels import Label, validate_labels
from hopsolve.problems.tables import MAX_MAGNITUDE, MAX_MATRIX_CITIES, are_equal_within_precision

MAX_STOPS_TIMES_NODES = 500_000_000
DIJKSTRA_BATCH_ENTRIES = 10_000_000
NUMERIC_TEXT = re.compile(r"[+-]?\d+(\.\d*)?")  # GraphML readers may leave numbers as text


@dataclass(frozen=True)
class WeightedGraph:
    """Weighted arcs between labelled nodes; each runs both ways unless `directed`."""

    nodes: Sequence[Label]
    tails: NDArray[Any]
    heads: NDArray[Any]
    weights: NDArray[Any]
    directed: bool


@dataclass(frozen=True)
class ShortestPaths:
    """`previous[stop, node]` is the predecessor of `node` on the shortest path from `stop`."""

    nodes: Sequence[Label]
    stops: NDArray[np.int64]
    previous: NDArray[np.int32]

    def expand_walk(self, visits: Sequence[int]) -> list[Label]:
        walk = [int(self.stops[visits[0]])]
        for origin, destination in pairwise(visits):
            predecessors = self.previous[origin]
            reversed_path = [int(self.stops[destination])]
            while reversed_path[-1] != walk[-1]:
                reversed_path.append(int(predecessors[reversed_path[-1]]))
            walk += reversed_path[-2::-1]
        return [self.nodes[node] for node in walk]


def to_weighted_graph(graph: Any, weight: str | None) -> WeightedGraph:
    """Convert a networkx graph, or a scipy sparse matrix whose stored entries are arcs."""
    if isinstance(graph, WeightedGraph):
        return graph
    if hasattr(graph, "tocoo"):
        return convert_sparse_matrix(graph)
    if not hasattr(graph, "is_directed"):
        raise InputError(
            f"must be a networkx graph or a scipy sparse matrix, not a {type(graph).__name__}",
            "graph",
        )
    edges = list_weighted_edges(graph, weight)
    return build_weighted_graph(edges, list(graph), graph.is_directed())


def convert_sparse_matrix(matrix: Any) -> WeightedGraph:
    if len(matrix.shape) != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"must be square, not of shape {matrix.shape}", "graph")
    arcs = matrix.tocoo(copy=True)
    arcs.sum_duplicates()
    # The arcs of one triangle contain no cycle, so they stand for undirected edges.
    has_both_triangles = (arcs.row > arcs.col).any() and (arcs.row < arcs.col).any()
    transposed = np.lexsort((arcs.row, arcs.col))
    is_symmetric = (
        np.array_equal(arcs.row, arcs.col[transposed])
        and np.array_equal(arcs.col, arcs.row[transposed])
        and are_equal_within_precision(
            arcs.data, arcs.data[transposed], get_input_epsilon(matrix)
        ).all()
    )
    return WeightedGraph(
        nodes=range(matrix.shape[0]),
        tails=arcs.row,
        heads=arcs.col,
        weights=arcs.data,
        directed=bool(has_both_triangles and not is_symmetric),
    )


def list_weighted_edges(graph: Any, weight: str | None) -> list[tuple[Label, Label, Any]]:
    """Return the edges of a networkx graph with their attribute `weight`.

    Every edge has weight 1 if `weight` is None, or if no edge has a numeric attribute.
    """
    if weight is None:
        return [(a, b, 1) for a, b in graph.edges()]
    edges = list(graph.edges(data=weight))
    unweighted = [(a, b) for a, b, value in edges if value is None]
    if not unweighted:
        return edges
    if len(unweighted) < len(edges):
        raise InputError(
            f"the edge {quote_value(unweighted[0])} has no {weight!r}, but others do", "graph"
        )
    reason = f"no edge has the attribute {quote_value(weight)}"
    if attributes := list_numeric_attributes(graph):
        raise InputError(
            f"{reason}, but edges have {', '.join(map(quote_value, attributes))}. Pass "
            f"weight={quote_value(attributes[0])} to from_graph, or weight=None to count every "
            "edge as 1",
            "weight",
        )
    if weight != "weight":
        raise InputError(reason, "weight")
    return [(a, b, 1) for a, b in unweighted]


def list_numeric_attributes(graph: Any) -> list[str]:
    """Return the names of the edge attributes that could be weights."""
    names = (
        name
        for *_, attributes in graph.edges(data=True)
        for name, value in attributes.items()
        if (isinstance(value, Real) and not isinstance(value, bool))
        or (isinstance(value, str) and NUMERIC_TEXT.fullmatch(value))
    )
    return list(dict.fromkeys(names))


def build_weighted_graph(
    edges: Iterable[tuple[Label, Label, Any]], nodes: Sequence[Label], directed: bool
) -> WeightedGraph:
    node_indices = {node: index for index, node in enumerate(nodes)}
    arcs = [(node_indices[a], node_indices[b], weight) for a, b, weight in edges]
    return WeightedGraph(
        nodes=validate_labels(nodes, len(nodes)),
        tails=np.array([tail for tail, _, _ in arcs], np.int64),
        heads=np.array([head for _, head, _ in arcs], np.int64),
        weights=to_numeric_array([weight for _, _, weight in arcs], "graph"),
        directed=directed,
    )


def compute_shortest_paths(
    graph: WeightedGraph, stops: NDArray[np.int64]
) -> tuple[NDArray[Any], ShortestPaths]:
    """Return the distances between the stops, inf where there is no path, and the paths."""
    node_count = len(graph.nodes)
    weights = to_numeric_array(graph.weights, "graph")
    if len(stops) > MAX_MATRIX_CITIES or len(stops) * node_count > MAX_STOPS_TIMES_NODES:
        raise InputError(
            f"{len(stops):,} stops among {node_count:,} nodes are past the limits of "
            f"{MAX_MATRIX_CITIES:,} stops and {MAX_STOPS_TIMES_NODES:,} stops × nodes",
            "graph",
        )
    is_valid = (weights >= 0) & ((weights <= MAX_MAGNITUDE) | (weights == np.inf))
    if not is_valid.all():
        index = is_valid.argmin()
        edge = graph.nodes[graph.tails[index]], graph.nodes[graph.heads[index]]
        raise InputError(
            f"the edge {quote_value(edge)} has the weight {weights[index]}; "
            f"weights must be from 0 to {MAX_MAGNITUDE:g}",
            "graph",
        )
    # Of parallel arcs only the shortest counts; a sparse matrix would add them up.
    by_weight = np.argsort(weights, kind="stable")
    keys = graph.tails.astype(np.int64) * node_count + graph.heads
    shortest = by_weight[np.unique(keys[by_weight], return_index=True)[1]]
    arcs = csr_array(
        (weights[shortest].astype(float), (graph.tails[shortest], graph.heads[shortest])),
        (node_count, node_count),
    )
    distances = np.empty((len(stops), len(stops)))
    previous = np.empty((len(stops), node_count), np.int32)
    batch_count = len(stops) * node_count // DIJKSTRA_BATCH_ENTRIES + 1
    for rows in np.array_split(np.arange(len(stops)), batch_count):
        node_distances, previous[rows] = dijkstra(
            arcs, graph.directed, stops[rows], return_predecessors=True
        )
        distances[rows] = node_distances[:, stops]
    paths = ShortestPaths(graph.nodes, stops, previous)
    if weights.dtype.kind == "i" and distances.max(initial=0) < 2**53:
        return distances.astype(np.int64), paths
    return distances, paths
