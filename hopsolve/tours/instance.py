"""A tour problem prepared for kernels: renumbered nodes, an initial tour and candidate edges."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hopsolve.core.context import SolveContext
from hopsolve.jit.types import Doubles, Ints
from hopsolve.problems.base import Solution
from hopsolve.problems.circuit import Circuit, iterate_fixed_chains
from hopsolve.problems.tsp import TSP
from hopsolve.tours.candidates import Candidates, build_candidates, list_scanned_pairs
from hopsolve.tours.construction import sort_by_nearest_neighbour
from hopsolve.tours.distances import build_distances
from hopsolve.tours.layout import list_near_pairs, sort_nodes
from hopsolve.tours.outliers import find_big_m_edges
from hopsolve.tours.projection import project_points
lazy from hopsolve.tours.assignment import list_assignment_pairs

MAX_SCANNED_CITIES = 200  # up to this size, scanning all pairs is faster than importing Qhull
MAX_ASSIGNMENT_CITIES = 1500  # the assignment solver cannot be interrupted, and takes cubic time


def is_triangulated(problem: TSP) -> bool:
    """Whether candidates come from the coordinates, and not from a scan of all pairs."""
    stops = problem.circuit_problem
    return stops.matrix is None and stops.size > MAX_SCANNED_CITIES


def uses_assignment_relaxation(problem: TSP) -> bool:
    has_matrix = problem.circuit_problem.matrix is not None
    return problem.directed and has_matrix and problem.size <= MAX_ASSIGNMENT_CITIES


class TourInstance:
    """Triangulated points are renumbered along a Hilbert curve or a tree, for cache locality.

    Attributes:
        size: The node count.
        circuit_nodes: The circuit's index of each kernel node.
        kernel_nodes: The inverse permutation.
        points: The projected points by kernel node if they are triangulated, else None.
        initial_order: The constructed tour, which has all fixed edges.
    """

    def __init__(self, circuit: Circuit, context: SolveContext) -> None:
        self.circuit = circuit
        self.context = context
        self.size = circuit.node_count
        order = np.arange(self.size, dtype=np.int32)
        self.circuit_nodes = order.copy()
        self.kernel_nodes = order.copy()
        self.points: Doubles | None = None
        if is_triangulated(circuit.problem):
            points = project_points(circuit.problem)
            curve_order = sort_nodes(circuit.problem, points, context)
            self.circuit_nodes[: len(points)] = curve_order
            self.kernel_nodes[self.circuit_nodes] = order
        self.distances = build_distances(circuit, self.kernel_nodes)
        if is_triangulated(circuit.problem):
            is_table = points is circuit.problem.geometry[1]
            self.points = self.distances.table if is_table else points.take(curve_order, axis=0)
        else:
            without_depot = order[: self.distances.depot]
            context.run_task(
                sort_by_nearest_neighbour, self.distances, without_depot, context.stop_flag
            )
        fixed_pairs = self.fixed_pairs
        is_paired = self.points is not None and circuit.problem.has_endpoint_nodes
        if not is_paired or (fixed_pairs[:, 0] ^ fixed_pairs[:, 1] != 1).any():
            order = enforce_fixed_edges(order, fixed_pairs, circuit.directed)
        self.initial_order = order

    def to_solution(self, order: Ints) -> Solution:
        return self.circuit.nodes_to_solution(self.circuit_nodes[order])

    def to_order(self, solution: Solution) -> Ints:
        return self.kernel_nodes[self.circuit.to_nodes(solution)]

    def to_cities(self, nodes: Ints) -> Ints:
        """Return each kernel node's city. The depot's is the problem's size."""
        return self.circuit_nodes[nodes] >> self.circuit.directed

    def compute_length(self, order: Ints) -> float:
        return self.circuit.original.objective(self.to_solution(order))

    def get_edge_lengths(self, pairs: Ints) -> NDArray[np.int64] | Doubles:
        """Return the problem's own lengths for (edges, 2) kernel nodes; 0 at the depot."""
        return self.circuit.get_node_distances(self.circuit_nodes[pairs])

    @property
    def fixed_pairs(self) -> Ints:
        return self.kernel_nodes[self.circuit.fixed_nodes]

    @cached_property
    def candidates(self) -> Candidates | None:
        """The candidate edges, or None if the solve was stopped before they were complete."""
        context = self.context
        problem = self.circuit.problem
        if self.points is None:
            pairs = list_scanned_pairs(self.distances, context)
        else:
            pairs = list_near_pairs(problem, self.points, context)
        if uses_assignment_relaxation(problem) and not context.poll_stop_reason():
            pairs = np.concatenate((pairs, context.run_task(list_assignment_pairs, self.distances)))
        if context.poll_stop_reason():
            return None
        if problem.matrix is not None:
            lengths = self.get_edge_lengths(pairs).astype(np.float64)
            pairs = pairs[~find_big_m_edges(self.to_cities(pairs), lengths, problem.size)]
        return build_candidates(pairs, self.distances, context)


def enforce_fixed_edges(order: Ints, fixed_pairs: NDArray[np.integer[Any]], directed: bool) -> Ints:
    """Return `order` with each chain of fixed edges moved to the position of its first node."""
    if not len(fixed_pairs):
        return order
    sort_keys = np.argsort(order).astype(float)
    for chain, _ in iterate_fixed_chains(fixed_pairs.astype(np.int64)):
        if directed and chain[0] % 2:  # it must run from an entry to an exit
            chain.reverse()
        sort_keys[chain] = sort_keys[chain[0]] + np.arange(len(chain)) / len(chain)
    return np.argsort(sort_keys).astype(np.int32)


def get_tour_instance(problem: TSP, context: SolveContext) -> TourInstance:
    """Return the instance that the network, the local search and the bound of a solve share."""
    return context.get_shared(TourInstance, lambda: TourInstance(Circuit(problem), context))
