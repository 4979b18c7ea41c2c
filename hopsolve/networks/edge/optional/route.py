"""The stops with their prizes, and a route: a cycle through some of their nodes."""

from typing import Any, NamedTuple

import numpy as np

from hopsolve.jit.decorators import kernel, kernel_function, pass_by_reference
from hopsolve.jit.types import Doubles, Flags, Ints
from hopsolve.problems.tsp import TSP
from hopsolve.problems.vectors import compute_row_distances
from hopsolve.tours.distances import Distances, get_distance
from hopsolve.tours.instance import TourInstance

SKIPPED = -1


@pass_by_reference
class Stops(NamedTuple):
    """Each array is by node, and both nodes of a stop have its values."""

    distances: Distances
    prize: Doubles
    partner: Ints  # the other node of the stop, or the node itself
    is_required: Flags
    is_depot: Flags  # whether it closes an open tour, and so is no city
    loop_length: Doubles  # of the route through this stop alone
    forbidden_penalty: float  # added to a forbidden edge, so that no prize pays for it


def get_cities(problem: TSP, instance: TourInstance) -> Ints:
    """Return each kernel node's city or stroke. The depot's is the problem's size."""
    return instance.circuit_nodes >> (problem.directed or problem.has_endpoint_nodes)


def clip_prizes(problem: TSP, instance: TourInstance) -> Doubles:
    """Return prizes with the same optimal tours, whose sums do not absorb the lengths.

    Without a limit, no optimal tour skips a prize above the length of a tour through all stops.
    """
    assert problem.prizes is not None
    prizes = problem.prizes.astype(np.float64)
    if problem.max_length is not None or (problem.matrix is not None and problem.matrix.min() < 0):
        return prizes
    return np.minimum(prizes, 2 * instance.compute_length(instance.initial_order) or np.inf)


def build_stops(problem: TSP, instance: TourInstance) -> Stops:
    is_paired = problem.directed or problem.has_endpoint_nodes
    nodes = np.arange(instance.size, dtype=np.int32)
    city = get_cities(problem, instance)
    is_required = np.zeros(problem.size + 1, np.bool_)
    is_required[problem.required_cities] = is_required[-1] = True
    loop_length = np.zeros(problem.size + 1)
    if problem.has_endpoint_nodes:
        starts = 2 * np.arange(problem.size)
        loop_length[:-1] = compute_row_distances(*problem.geometry, starts + 1, starts)
    prize = np.append(clip_prizes(problem, instance), 0.0)
    return Stops(
        distances=instance.distances,
        prize=prize[city],
        partner=np.minimum(nodes ^ np.int32(is_paired), instance.size - 1),
        is_required=is_required[city],
        is_depot=city == problem.size,
        loop_length=loop_length[city],
        forbidden_penalty=float(prize.sum()) if problem.max_length is None else 0.0,
    )


@pass_by_reference
class Route(NamedTuple):
    order: Ints  # (nodes,) the first `totals.count` are the visited nodes
    position: Ints  # (nodes,) the index in `order`, or SKIPPED
    totals: Any  # a numpy record of `count`, `length` and `prize`


def create_route(node_count: int) -> Route:
    fields = [("count", np.int64), ("length", np.float64), ("prize", np.float64)]
    return Route(
        order=np.zeros(node_count, np.int32),
        position=np.full(node_count, SKIPPED, np.int32),
        totals=np.array([(0, np.inf, 0.0)], fields).view(np.recarray)[0],
    )


def list_nodes(route: Route) -> Ints:
    return route.order[: route.totals.count].copy()


@kernel_function
def get_link_length(stops: Stops, a: int, b: int) -> float:
    """Return the length of an edge from one stop to the next, which may be the same stop."""
    if stops.partner[a] == b:
        return float(stops.loop_length[a])
    length = get_distance(stops.distances, a, b)
    return length + stops.forbidden_penalty * (length >= stops.distances.forbidden_length)


@kernel_function
def set_nodes(route: Route, nodes: Ints) -> None:
    """Replace the route's nodes, but not its length or prize."""
    for k in range(route.totals.count):
        route.position[route.order[k]] = SKIPPED
    for k in range(len(nodes)):
        route.order[k] = nodes[k]
        route.position[nodes[k]] = k
    route.totals.count = len(nodes)


@kernel_function
def compute_totals(route: Route, stops: Stops) -> None:
    count = route.totals.count
    length = prize = 0.0
    a = route.order[count - 1]
    for k in range(count):
        b = route.order[k]
        if stops.partner[a] != b or (k == 0 and count <= 2):
            length += get_link_length(stops, a, b)
            prize += stops.prize[b]
        a = b
    route.totals.length = length
    route.totals.prize = prize


@kernel
def load_route(route: Route, stops: Stops, nodes: Ints) -> None:
    set_nodes(route, nodes)
    compute_totals(route, stops)
