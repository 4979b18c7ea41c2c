"""Reduce every kind of route to one closed tour, the only form that solvers handle.

A stop is a city or the depot: an open tour is closed through that extra last stop, at distance 0
from every city. For solvers of undirected tours, each stop of a directed circuit is two nodes, an
entry 2i and an exit 2i + 1, joined by a fixed edge. Reversible strokes become their endpoints,
of which each is a stop. With prizes, a tour is a cycle through some of the stops and the depot.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopsolve.common.errors import InputError, quote_value
lazy from hopsolve.problems.tsp import TSP, Pairs


def rotate_left(values: NDArray[Any], count: int) -> NDArray[Any]:
    """Return `np.roll(values, -count)` for one dimension, with a tenth of its call overhead."""
    return np.concatenate((values[count:], values[:count]))


class Circuit:
    """A TSP as a closed tour.

    Attributes:
        original: The problem whose solutions `to_solution` returns and `to_nodes` takes.
        problem: Its `circuit_problem`, whose cities are the stops.
        size: The number of stops.
        depot: The depot's stop index, or None for a closed route.
        fixed_edges: The (edges, 2) fixed edges between stops, including those at the depot.
    """

    def __init__(self, original: TSP) -> None:
        self.original = original
        self.problem = problem = original.circuit_problem
        self.directed = problem.directed
        self.size = problem.size + problem.open
        self.depot = problem.size if problem.open else None
        self.fixed_edges: Pairs = problem.fixed_edges
        ends = [(self.depot, problem.start), (problem.end, self.depot)]
        if depot_edges := [edge for edge in ends if None not in edge]:
            self.fixed_edges = np.concatenate((self.fixed_edges, np.array(depot_edges, np.int64)))

    @property
    def has_one_tour(self) -> bool:
        return self.size <= (2 if self.directed else 3) or len(self.fixed_edges) >= self.size - 1

    @property
    def has_forbidden_edges(self) -> bool:
        matrix = self.problem.matrix
        has_inf = matrix is not None and matrix.dtype.kind == "f" and matrix.max() == np.inf
        return bool(has_inf or len(self.problem.forbidden_edges))

    @property
    def is_plain(self) -> bool:
        """Whether any order of the cities is a valid closed tour."""
        return not (self.problem.open or len(self.fixed_edges) or self.has_forbidden_edges)

    @property
    def node_count(self) -> int:
        return self.size * (1 + self.directed)

    def to_node_pairs(self, edges: Pairs) -> Pairs:
        return 2 * edges + (1, 0) if self.directed else edges

    @property
    def fixed_nodes(self) -> Pairs:
        if not self.directed:
            return self.fixed_edges
        entry_exit_pairs = np.arange(self.node_count).reshape(-1, 2)
        return np.concatenate((entry_exit_pairs, self.to_node_pairs(self.fixed_edges)))

    def build_distance_table(self) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Return all distances between stops, 0 where forbidden, and the mask of allowed edges."""
        distances = np.pad(self.problem.distance_matrix(), (0, int(self.problem.open)))
        is_allowed = distances != np.inf
        a, b = self.problem.forbidden_edges.T
        is_allowed[a, b] = False
        if not self.directed:
            is_allowed[b, a] = False
        distances[~is_allowed] = 0
        np.fill_diagonal(is_allowed, False)
        return distances, is_allowed

    def get_node_distances(self, pairs: NDArray[Any]) -> NDArray[Any]:
        """Return the lengths of allowed edges, given as (edges, 2) nodes."""
        a, b = pairs[:, 0], pairs[:, 1]
        if self.directed:
            a, b = np.where(a % 2, a, b) // 2, np.where(a % 2, b, a) // 2
        last = self.problem.size - 1
        return np.where(
            np.maximum(a, b) > last,
            0,
            self.problem.compute_distances(a.clip(0, last), b.clip(0, last)),
        )

    def to_solution(self, order: ArrayLike) -> NDArray[np.int64]:
        """Convert a cyclic order of stops to the problem's tour, beginning at its start.

        If both directions are valid, the result is the one that begins with the lower city.
        """
        problem = self.problem
        stops = np.asarray(order, np.int64)
        first_stop = self.depot if problem.open else problem.start
        first_stop = int(stops.min()) if first_stop is None else first_stop
        stops = rotate_left(stops, int((stops == first_stop).argmax()))
        if not self.directed and len(stops) > 2:
            is_reversed = stops[1] > stops[-1]
            if problem.open and problem.start is not None:
                is_reversed = stops[1] != problem.start
            elif problem.end is not None:
                is_reversed = stops[-1] != problem.end
            stops = rotate_left(stops[::-1], -1) if is_reversed else stops
        return self.original.from_circuit_order(stops[1:] if problem.open else stops)

    def nodes_to_solution(self, nodes: NDArray[Any]) -> NDArray[np.int64]:
        if not self.directed:
            return self.to_solution(nodes)
        entry = int(nodes.argmin())
        oriented = nodes if nodes[(entry + 1) % len(nodes)] == nodes[entry] + 1 else nodes[::-1]
        return self.to_solution(oriented[oriented % 2 == 0] // 2)

    def to_stops(self, solution: ArrayLike) -> NDArray[np.int64]:
        stops = self.original.to_circuit_order(np.asarray(solution, np.int64))
        return np.append(stops, self.problem.size) if self.problem.open else stops

    def to_nodes(self, solution: ArrayLike) -> NDArray[np.int64]:
        stops = self.to_stops(solution)
        return (2 * stops[:, None] + (0, 1)).ravel() if self.directed else stops

    def describe_stop(self, stop: int) -> str:
        return (
            "the tour's ends"
            if stop == self.depot
            else f"city {quote_value(self.problem.labels[stop])}"
        )

    def check_fixed_edges(self) -> None:
        """Raise InputError if no tour can contain all fixed edges."""
        if not len(self.problem.fixed_edges):
            return
        pairs = self.fixed_nodes
        if (is_overloaded := np.bincount(pairs.ravel()) > 2).any():
            stop = self.describe_stop(int(is_overloaded.argmax()) >> self.directed)
            raise InputError(f"{stop} has more fixed edges than a tour can contain", "fixed_edges")
        required_count = self.size
        if self.original.prizes is not None:
            required_count = len(self.problem.required_cities) + self.problem.open
        for chain, is_cycle in iterate_fixed_chains(pairs):
            if is_cycle and len(chain) < required_count << self.directed:
                stop = self.describe_stop(min(chain) >> self.directed)
                raise InputError(
                    f"the edges close a loop through {stop} that omits other cities", "fixed_edges"
                )


def iterate_fixed_chains(pairs: Pairs) -> Iterator[tuple[list[int], bool]]:
    """Yield each path that `pairs` form, from its lower end, and whether it is a cycle."""
    neighbours: dict[int, list[int]] = {}
    for a, b in pairs.tolist():
        neighbours.setdefault(a, []).append(b)
        neighbours.setdefault(b, []).append(a)
    for first in sorted(neighbours, key=lambda node: (len(neighbours[node]), node)):
        chain = [first]
        while neighbours[chain[-1]]:
            successor = neighbours[chain[-1]].pop()
            neighbours[successor].remove(chain[-1])
            chain.append(successor)
        if len(chain) > 1:
            is_cycle = chain[-1] == first
            yield chain[:-1] if is_cycle else chain, is_cycle
