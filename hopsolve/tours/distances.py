"""A circuit's distances between nodes, in the form that kernels read."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopsolve.jit.decorators import exact_function, inline_function, pass_by_reference
from hopsolve.jit.types import Doubles, Ints, i64, u64
from hopsolve.problems.circuit import Circuit
from hopsolve.problems.metrics import (
    COSINE,
    VECTOR_CHEBYSHEV,
    VECTOR_EUCLIDEAN,
    VECTOR_LANES,
    VECTOR_MANHATTAN,
    compute_distance,
)
from hopsolve.problems.tsp import TSP
from hopsolve.problems.vectors import compute_row_distances

SYMMETRIC_TABLE = -1
DIRECTED_TABLE = -2  # indexed by city, of which each has an entry node and an exit node
# For points: whether nodes 2i and 2i + 1 are a stroke, and whether it must run from the first.
UNPAIRED, REVERSIBLE_PAIRS, DIRECTED_PAIRS = range(3)
DEPOT_SAMPLE_ROWS = 31

compute_point_distance = exact_function(compute_distance)
compute_point_distance_inline = inline_function(compute_distance)


@pass_by_reference
class Distances(NamedTuple):
    """All lengths are in the problem's unit."""

    formula: int  # a code of `problems.metrics`, SYMMETRIC_TABLE or DIRECTED_TABLE
    pairing: int  # UNPAIRED, REVERSIBLE_PAIRS or DIRECTED_PAIRS
    table: Doubles  # (nodes, columns) coordinates, or (cities, cities) distances
    fixed_neighbours: Ints  # (nodes, 2) the other ends of each node's fixed edges, or -1
    depot: int  # the depot's first node if `table` omits the depot, else the node count
    depot_length: float  # of each edge at the depot; a typical length keeps local scales intact
    forbidden_keys: NDArray[np.int64]  # (forbidden edges,) for points; sorted `to_edge_keys`
    max_tour_length: float  # an upper bound on tours without a forbidden edge
    forbidden_length: float  # so large that a tour with such an edge exceeds `max_tour_length`


def build_distances(circuit: Circuit, new_indices: Ints) -> Distances:
    """Renumber the circuit's node i to `new_indices[i]`, which is the identity for a matrix."""
    problem = circuit.problem
    node_count = circuit.node_count
    fixed_neighbours = list_fixed_neighbours(new_indices[circuit.fixed_nodes], node_count)
    depot = node_count - (problem.open and not circuit.directed)
    forbidden_keys = np.empty(0, np.int64)
    max_tour_length = forbidden_length = np.inf
    depot_length = estimate_depot_length(problem)
    is_restricted = circuit.directed or circuit.has_forbidden_edges
    if problem.matrix is None:
        formula, coordinates = problem.geometry
        table = np.empty_like(coordinates)
        depot = len(table)
        table[new_indices[:depot]] = coordinates
        if is_restricted:
            forbidden_pairs = circuit.to_node_pairs(problem.forbidden_edges)
            forbidden_keys = np.sort(to_edge_keys(new_indices[forbidden_pairs]))
            radius = compute_row_distances(formula, coordinates, 0, np.arange(depot)).max()
            # A cosine distance is a square, so twice the radius has 4 times its length.
            radius = 2 * radius if formula == COSINE else radius + problem.is_integral
            max_tour_length = 2.0 * node_count * radius
            forbidden_length = 2 * max_tour_length or 1.0
    elif is_restricted:
        lengths, is_allowed = circuit.build_distance_table()
        formula = DIRECTED_TABLE if circuit.directed else SYMMETRIC_TABLE
        table = np.asarray(lengths, np.float64)
        table[problem.size :] = table[:, problem.size :] = depot_length
        max_tour_length = circuit.size * table.max()
        forbidden_length = 2 * (max_tour_length - circuit.size * table.min()) or 1.0
        table[~is_allowed] = forbidden_length
        np.fill_diagonal(table, 0)
    else:
        formula = SYMMETRIC_TABLE
        table = np.asarray(problem.matrix, np.float64)
    table.flags.writeable = False  # one array type, so one compilation
    return Distances(
        formula=formula,
        pairing=get_pairing(problem),
        table=table,
        fixed_neighbours=fixed_neighbours,
        depot=depot,
        depot_length=depot_length,
        forbidden_keys=forbidden_keys,
        max_tour_length=float(max_tour_length),
        forbidden_length=float(forbidden_length),
    )


def get_pairing(problem: TSP) -> int:
    if not problem.has_endpoint_nodes:
        return UNPAIRED
    return DIRECTED_PAIRS if problem.directed else REVERSIBLE_PAIRS


def list_fixed_neighbours(pairs: Ints, node_count: int) -> Ints:
    """Return the (nodes, 2) other ends of each node's `pairs`, in their order, or -1."""
    neighbours = np.full((node_count, 2), -1, np.int32)
    if len(pairs):
        nodes = pairs.ravel()
        slots = np.ones(len(nodes), np.intp)
        slots[np.unique(nodes, return_index=True)[1]] = 0
        neighbours[nodes, slots] = pairs[:, ::-1].ravel()
    return neighbours


def to_edge_keys(pairs: Ints) -> NDArray[np.int64]:
    """Return lower << 32 | higher for each of the (edges, 2) node `pairs`."""
    lower, higher = np.sort(pairs).astype(np.int64).T
    return lower << 32 | higher


def estimate_depot_length(problem: TSP) -> float:
    """Return the median nearest-neighbour distance of an open route's matrix, else 0."""
    if not problem.open or problem.matrix is None or problem.size == 1:
        return 0.0
    nearest = np.sort(problem.matrix[:DEPOT_SAMPLE_ROWS])[:, 1]
    return float(np.median(np.where(nearest < np.inf, nearest, 0)))


@exact_function
def is_forbidden(forbidden_keys: NDArray[np.int64], a: int, b: int) -> bool:
    key = i64(min(a, b)) << 32 | max(a, b)
    low, high = 0, len(forbidden_keys) - 1
    while low < high:
        middle = (low + high) >> 1
        if forbidden_keys[middle] < key:
            low = middle + 1
        else:
            high = middle
    return bool(forbidden_keys[low] == key)


@exact_function
def compute_vector_distance(formula: int, table: Doubles, a: int, b: int) -> float:
    """Use an accumulator per lane: that is fast, and rounds the same way for every caller."""
    p, q = u64(a), u64(b)
    total_0 = total_1 = total_2 = total_3 = 0.0
    for group in range(u64(table.shape[1] // VECTOR_LANES)):
        k = group * u64(VECTOR_LANES)
        gap_0 = abs(table[p, k] - table[q, k])
        gap_1 = abs(table[p, k + u64(1)] - table[q, k + u64(1)])
        gap_2 = abs(table[p, k + u64(2)] - table[q, k + u64(2)])
        gap_3 = abs(table[p, k + u64(3)] - table[q, k + u64(3)])
        if formula == VECTOR_CHEBYSHEV:
            total_0 = max(total_0, max(max(gap_0, gap_1), max(gap_2, gap_3)))
        elif formula == VECTOR_MANHATTAN:
            total_0 += (gap_0 + gap_1) + (gap_2 + gap_3)
        else:
            total_0 += gap_0 * gap_0
            total_1 += gap_1 * gap_1
            total_2 += gap_2 * gap_2
            total_3 += gap_3 * gap_3
    total = (total_0 + total_1) + (total_2 + total_3)
    if formula == VECTOR_EUCLIDEAN:
        return float(np.sqrt(total))
    return total / 2 if formula == COSINE else total


@exact_function
def get_distance(distances: Distances, a: int, b: int) -> float:
    formula = distances.formula
    table = distances.table
    if formula == DIRECTED_TABLE:
        if (a ^ b) & 1 == 0:  # two entries or two exits
            return distances.forbidden_length * (a != b)
        return float(table[a >> 1, b >> 1] if a & 1 else table[b >> 1, a >> 1])
    if distances.pairing != UNPAIRED:
        if a ^ b == 1:
            return 0.0
        if distances.pairing == DIRECTED_PAIRS and (a ^ b) & 1 == 0:
            return distances.forbidden_length * (a != b)
    if max(a, b) >= distances.depot:
        return distances.depot_length
    if formula == SYMMETRIC_TABLE:
        return float(table[a, b])
    if len(distances.forbidden_keys) and is_forbidden(distances.forbidden_keys, a, b):
        return distances.forbidden_length
    if formula >= VECTOR_EUCLIDEAN:
        return compute_vector_distance(formula, table, a, b)
    return float(
        compute_point_distance(
            formula, table[a, 0], table[a, 1], table[a, 2], table[b, 0], table[b, 1], table[b, 2]
        )
    )


@exact_function
def fill_distances(distances: Distances, a: int, nodes: Ints, lengths: Doubles) -> None:
    """Write `get_distance` from `a` to each of `nodes` to `lengths`, without a call per point."""
    formula = distances.formula
    table = distances.table
    has_depot = distances.depot < len(distances.fixed_neighbours)
    has_point_formula = SYMMETRIC_TABLE < formula < VECTOR_EUCLIDEAN
    has_exceptions = has_depot or len(distances.forbidden_keys) > 0 or distances.pairing != UNPAIRED
    if has_exceptions or not has_point_formula:
        for k in range(len(nodes)):
            lengths[k] = get_distance(distances, a, nodes[k])
        return
    x, y, z = table[a, 0], table[a, 1], table[a, 2]
    for k in range(len(nodes)):
        b = u64(nodes[k])
        lengths[k] = compute_point_distance_inline(
            formula, x, y, z, table[b, 0], table[b, 1], table[b, 2]
        )


@exact_function
def is_fixed(distances: Distances, a: int, b: int) -> bool:
    return bool(distances.fixed_neighbours[a, 0] == b or distances.fixed_neighbours[a, 1] == b)
