"""Column generation: price every pair of cities against the dual variables.

That finds the missing edges with a negative reduced cost. It also gives a Lagrangian bound: for
any degree duals y and cut duals λ ≥ 0, no tour is shorter than

    2 Σ y + Σ λ·rhs − Σ_pairs max(field, 0),   field = y[a] + y[b] + Σ sign·λ − cost.
"""

from typing import NamedTuple

import numpy as np

from hopsolve.jit.decorators import kernel_function
from hopsolve.jit.types import Flags, Ints, i64, u64
from hopsolve.networks.edge import constants
from hopsolve.networks.edge.dynamics import ONE, ZERO
from hopsolve.networks.edge.graph import Graph
from hopsolve.networks.edge.separation import clear_cuts
from hopsolve.networks.edge.state import Counts, DualVariables, NetworkState, PricingWorkspace
from hopsolve.networks.edge.subgraph import add_edge
from hopsolve.problems.metrics import GEO, VECTOR_EUCLIDEAN
from hopsolve.tours.distances import fill_distances, get_distance

ROUNDING_ERROR = 4e-16  # relative, per operation, with a safety factor


class PricingResult(NamedTuple):
    bound: float  # on a tour through the window, in the problem's unit, less the rounding error
    unfixed_count: int  # the pairs whose reduced cost is within the limit


def estimate_pricing_work(city_count: int, formula: int, column_count: int) -> int:
    if formula >= VECTOR_EUCLIDEAN:
        return city_count * city_count * (4 + column_count // 3)
    return city_count * city_count * (50 if formula >= GEO else 4)  # trigonometry is slow


estimate_pricing_work_in_kernel = kernel_function(estimate_pricing_work)


@kernel_function
def list_crossings(counts: Counts, duals: DualVariables, pricing: PricingWorkspace) -> None:
    """List the active cuts that each ring edge crosses, and sum each edge's duals as a tooth."""
    row_start = pricing.row_start
    for a in range(counts.cities + 2):
        row_start[a] = 0
    for e in range(counts.edges):
        pricing.tooth_dual[e] = 0.0
    for is_filling in range(2):  # a counting sort: the first pass only counts
        for row in range(counts.cities, counts.constraints):
            for k in range(duals.row_start[row], duals.row_start[row + 1]):
                e = i64(duals.edge[k])
                if is_filling and duals.sign[k] < ZERO:
                    pricing.tooth_dual[e] += duals.value[row]
                if e < counts.cities and duals.value[row] > ZERO:
                    if is_filling:
                        pricing.crossing_cut[row_start[e + 1]] = row
                        pricing.crossing_edge[row_start[e + 1]] = e
                    row_start[e + 2 - is_filling] += 1
        if not is_filling:
            for a in range(counts.cities):
                row_start[a + 2] += row_start[a + 1]


@kernel_function
def compute_pair_fields(state: NetworkState, graph: Graph, a: int) -> None:
    """Compute the field of each pair (a, b) with b > a, as if none were a tooth.

    A cut separates two cities when the ring crosses it an odd number of times between them.
    """
    city = state.window.city
    value = state.duals.value
    pricing = state.pricing
    signed_dual, field = pricing.signed_dual, pricing.field
    size = u64(state.counts.cities)
    for row in range(size, u64(state.counts.constraints)):
        signed_dual[row] = value[row]
    for b in range(a, size):
        field[b + u64(1)] = 0.0
    for k in range(pricing.row_start[a], pricing.row_start[size]):
        row = pricing.crossing_cut[k]
        field[pricing.crossing_edge[k] + u64(1)] += signed_dual[row]
        signed_dual[row] = -signed_dual[row]
    dual_sum = float(value[a])
    p = city[a]
    inverse_unit = 1.0 / graph.unit
    offset = graph.offset[p]
    fill_distances(graph.distances, p, city[a + u64(1) : size], pricing.length[a + u64(1) :])
    for b in range(a + u64(1), size):
        dual_sum += field[b]
        length = pricing.length[b] - offset - graph.offset[u64(city[b])]
        field[b] = dual_sum + value[b] - length * inverse_unit
    if len(graph.discount):
        for b in range(a + u64(1), size):
            field[b] += graph.discount[graph.cluster[p], graph.cluster[city[b]]] * inverse_unit


@kernel_function
def price_all_pairs(
    state: NetworkState, graph: Graph, max_reduced_cost: float, unfixed: Ints, stop_flag: Flags
) -> PricingResult:
    """Compute the bound, and each city's best pair without a neuron.

    Pairs within `max_reduced_cost`, in the problem's unit, are written to the (capacity, 2) array
    `unfixed` as far as they fit. The bound requires a graph without discounts.
    """
    counts, window, duals, pricing = state.counts, state.window, state.duals, state.pricing
    size = u64(counts.cities)
    city = window.city
    field = pricing.field
    list_crossings(counts, duals, pricing)
    bound = magnitude = 0.0
    unfixed_count = 0
    min_field = -max_reduced_cost / graph.unit
    for row in range(counts.constraints):
        term = float(duals.value[row]) * (2.0 if row < counts.cities else float(duals.rhs[row]))
        offset = 2 * graph.offset[city[row]] / graph.unit if row < counts.cities else 0.0
        bound += term + offset
        magnitude += 2 * abs(term) + abs(offset) + abs(duals.value[row])
    for a in range(size):
        pricing.best_field[a] = -constants.PRICING_MARGIN * graph.scale[city[a]]
        pricing.best_neighbour[a] = -1
    for a in range(size):
        if stop_flag[0]:
            return PricingResult(-np.inf, 0)
        compute_pair_fields(state, graph, a)
        field_sum = 0.0
        for k in range(window.row_start[a], window.row_start[a + u64(1)]):
            other = window.neighbour[k]
            e = window.incident_edge[k]
            if other > a:
                field[other] -= 2 * pricing.tooth_dual[e]
                if window.is_clamped[e]:  # it is in every tour, whatever its field
                    field_sum += field[other]
                    magnitude += abs(field[other])
                    field[other] = -np.inf
        for b in range(a + u64(1), size):
            field_sum += max(field[b], 0.0)
        bound -= field_sum
        magnitude += abs(field_sum)
        if len(unfixed):
            forbidden_length = graph.distances.forbidden_length
            for b in range(a + u64(1), size):
                if (
                    field[b] > min_field
                    and get_distance(graph.distances, city[a], city[b]) < forbidden_length
                ):
                    index = min(unfixed_count, len(unfixed) - 1)
                    unfixed[index, 0], unfixed[index, 1] = a, b
                    unfixed_count += 1
        for k in range(window.row_start[a], window.row_start[a + u64(1)]):
            field[window.neighbour[k]] = -np.inf
        for b in range(a + u64(1), size):
            if field[b] > pricing.best_field[a]:
                pricing.best_field[a] = field[b]
                pricing.best_neighbour[a] = b
            if field[b] > pricing.best_field[b]:
                pricing.best_field[b] = field[b]
                pricing.best_neighbour[b] = a
    counts.work += estimate_pricing_work_in_kernel(
        counts.cities, graph.distances.formula, graph.distances.table.shape[1]
    )
    operation_count = counts.constraints + pricing.row_start[size] + 16
    rounding_error = ROUNDING_ERROR * operation_count * magnitude
    return PricingResult((bound - rounding_error) * graph.unit, unfixed_count)


@kernel_function
def insert_priced_edges(state: NetworkState, graph: Graph) -> None:
    """Add each city's best priced pair to the window, and to the cuts that it crosses."""
    counts, window, duals = state.counts, state.window, state.duals
    best_neighbour = state.pricing.best_neighbour
    first_new_edge = u64(counts.edges)
    for a in range(counts.cities):
        b = i64(best_neighbour[a])
        if b >= 0 and (a < b or best_neighbour[b] != a) and counts.edges < len(window.tail):
            length = get_distance(graph.distances, window.city[a], window.city[b])
            add_edge(state, graph, a, b, length)
    # These arrays are unused between rounds.
    new_edge = state.active.entry_slot
    new_sign = state.active.entry_sign
    side = state.forest.is_odd
    start = end = u64(0)
    capacity = u64(len(duals.edge) - 1)
    for row in range(counts.cities, counts.constraints):
        for a in range(u64(counts.cities)):
            side[a] = False
        for k in range(start, u64(duals.row_start[row + 1])):
            new_edge[end] = duals.edge[k]
            new_sign[end] = duals.sign[k]
            end = min(end + u64(1), capacity)
            if duals.edge[k] < counts.cities - 1:
                side[duals.edge[k] + 1] = True
        is_inside = False
        for a in range(u64(counts.cities)):
            is_inside = side[a] = is_inside ^ side[a]
        for e in range(first_new_edge, u64(counts.edges)):
            new_edge[end] = e
            new_sign[end] = ONE
            end = min(end + u64(side[window.tail[e]] != side[window.head[e]]), capacity)
        start = u64(duals.row_start[row + 1])
        duals.row_start[row + 1] = end
    for k in range(end):
        duals.edge[k] = new_edge[k]
        duals.sign[k] = new_sign[k]
    if end == capacity:  # a cut that lacks an entry would be invalid
        clear_cuts(counts, duals)
