"""The kernel that each thread runs: anneal windows of its own route, and keep the best rounding."""

from typing import NamedTuple

import numpy as np

from hopsolve.jit.decorators import kernel, kernel_function
from hopsolve.jit.random import draw_factor, draw_uniform
from hopsolve.jit.types import Flags, Ints, i32, i64
from hopsolve.networks.edge.constants import FULL_PRICING_CITIES
from hopsolve.networks.edge.graph import Graph
from hopsolve.networks.edge.optional import constants
from hopsolve.networks.edge.optional.anneal import RouteWorkspace, Schedule, anneal_window
from hopsolve.networks.edge.optional.decoding import apply_cycle
from hopsolve.networks.edge.optional.limit import ascend_dual, compute_merit, rank_route_in_kernel
from hopsolve.networks.edge.optional.rounding import (
    EXTRA_LENGTH,
    MAX_SCANNED_NODES,
    NOISE_AMPLITUDE,
    NOISE_SEED,
    round_route,
)
from hopsolve.networks.edge.optional.route import Route, Stops, compute_totals, set_nodes
from hopsolve.networks.edge.optional.subgraph import (
    add_chord,
    add_depot_edges,
    add_skip_neurons,
    build_ring,
    get_next_node,
    measure_window,
)
from hopsolve.networks.edge.subgraph import add_candidate_edges, add_city_to_window, build_adjacency
from hopsolve.networks.edge.windows import grow_window
from hopsolve.tours.exchange import Tour

ROUNDING_WORK_PER_NODE = 400
MAX_DEPOT_DEGREE = 300


class RouteTask(NamedTuple):
    """One anneal of `nodes` if there are any, else windows until `work_budget` is spent."""

    nodes: Ints
    pairs: Ints  # (edges, 2) of `nodes`, which get neurons instead of the candidates
    is_restart: bool  # whether the result replaces the route even if it is worse
    work_budget: int
    min_window_size: int
    max_window_size: int
    round_count: int  # for `nodes` or the smallest window
    pricing_passes: float  # the mean per anneal
    noise: float
    softness: float  # as in Limit


@kernel_function
def select_window(workspace: RouteWorkspace, graph: Graph, stops: Stops, task: RouteTask) -> int:
    """Add the nodes of the next window, and their partners. Return their count."""
    state, route, local_index = workspace.state, workspace.route, workspace.local_index
    size = i64(0)
    for node in task.nodes:
        size = add_city_to_window(state.window, local_index, size, node)
    if size == 0:
        tour = Tour(route.order[: route.totals.count], route.position)
        centre = tour.order[0]
        for k in range(constants.TOURNAMENT_SIZE):
            node = tour.order[int(draw_uniform(state.random_state) * len(tour.order))]
            if k == 0 or workspace.visits[node] < workspace.visits[centre]:
                centre = node
        growth = (1 - draw_uniform(state.random_state)) ** (-1 / constants.WINDOW_PARETO_EXPONENT)
        max_size = int(min(task.min_window_size * growth, task.max_window_size))
        size = grow_window(state, local_index, graph, tour, centre, max_size)
        successor = i32(get_next_node(route, i64(centre)))
        size = add_city_to_window(state.window, local_index, size, successor)
    for a in range(size):
        node = state.window.city[a]
        workspace.visits[node] += 1
        size = add_city_to_window(state.window, local_index, size, stops.partner[node])
    return size


@kernel_function
def build_window(workspace: RouteWorkspace, graph: Graph, stops: Stops, task: RouteTask) -> int:
    """Build the graph of the next window. Return its visited count, or 0 if nothing can move."""
    state, local_index = workspace.state, workspace.local_index
    size = select_window(workspace, graph, stops, task)
    visited_count = build_ring(state, local_index, graph, stops, workspace.route, size)
    add_skip_neurons(state, graph, stops, local_index, visited_count)
    if visited_count:
        first_edge = state.counts.edges
        if not len(task.pairs):
            add_candidate_edges(state, local_index, graph)
            if size <= MAX_DEPOT_DEGREE:
                add_depot_edges(state, graph, stops)
        for k in range(len(task.pairs)):
            a, b = i64(local_index[task.pairs[k, 0]]), i64(local_index[task.pairs[k, 1]])
            add_chord(state, graph, a, b, state.counts.edges)
        add_chord(state, graph, i64(0), visited_count - 1, first_edge)
    build_adjacency(state.counts, state.window, local_index)
    state.counts.work += 1500 * size
    return visited_count * (size >= 3)


@kernel_function
def update_best_route(
    workspace: RouteWorkspace, graph: Graph, stops: Stops, stop_flag: Flags
) -> None:
    """Round the current route to the limit, and keep the result if it is the best."""
    limit, rounded, best = workspace.limit, workspace.rounded, workspace.best
    count = workspace.route.totals.count
    compute_totals(workspace.route, stops)
    if limit.max_length < np.inf:  # greedy choices alone fill a short route poorly
        random_state = workspace.state.random_state
        noise = workspace.linked.noise
        noise[NOISE_SEED] = draw_uniform(random_state)
        noise[NOISE_AMPLITUDE] = constants.ROUNDING_NOISE / count * draw_uniform(random_state) ** 2
        link_length = min(limit.max_length, workspace.route.totals.length) / count
        link_count = constants.MAX_EXTRA_LINKS * max(2 * draw_uniform(random_state) - 1, 0.0)
        noise[EXTRA_LENGTH] = max(link_length * link_count, 0.0)
    round_route(
        workspace.route, rounded, workspace.linked, stops, graph, limit.max_length, stop_flag
    )
    is_scanned = min(count, rounded.totals.count) <= MAX_SCANNED_NODES
    workspace.state.counts.work += ROUNDING_WORK_PER_NODE * (
        len(stops.prize) if is_scanned else count
    )
    length, prize = rounded.totals.length, rounded.totals.prize
    if rank_route_in_kernel(limit, length, prize) < rank_route_in_kernel(
        limit, best.totals.length, best.totals.prize
    ):
        set_nodes(best, rounded.order[: rounded.totals.count])
        best.totals.length = length
        best.totals.prize = prize


@kernel_function
def measure_shortness(route: Route) -> float:
    """The best short route is often optimal for no value of the dual, so it takes more noise."""
    return float(min(constants.SHORT_ROUTE_NODES / route.totals.count, 1.0))


@kernel_function
def draw_schedule(workspace: RouteWorkspace, task: RouteTask) -> Schedule:
    state = workspace.state
    random_state = state.random_state
    size = state.counts.cities
    growth = 1.0 if len(task.nodes) else size / task.min_window_size
    pass_factor = min(1.0, (FULL_PRICING_CITIES / size) ** 2)
    shortness = measure_shortness(workspace.route)
    max_prize_noise = max(constants.PRIZE_NOISE, shortness)
    octaves = constants.SHORT_ROUTE_OCTAVES * shortness**0.5 * draw_uniform(random_state) ** 2
    return Schedule(
        round_count=int(task.round_count * growth**constants.WINDOW_ROUNDS_EXPONENT) + 1,
        pricing_passes=int(task.pricing_passes * pass_factor + draw_uniform(random_state)),
        noise=task.noise * 2**octaves * draw_factor(random_state, constants.NOISE_OCTAVES),
        prize_noise=max_prize_noise * draw_uniform(random_state),
        dual_step_size=constants.RESTART_DUAL_STEP_SIZE * task.is_restart,
    )


@kernel
def run_route_task(
    workspace: RouteWorkspace, graph: Graph, stops: Stops, task: RouteTask, stop_flag: Flags
) -> bool:
    """Apply each window's cycle unless it loses too much merit. Return if the last converged."""
    state, route, limit = workspace.state, workspace.route, workspace.limit
    state.counts.work = 0
    next_rounding_work = constants.ROUNDING_INTERVAL * ROUNDING_WORK_PER_NODE * route.totals.count
    has_converged = is_last = False
    while not is_last:
        limit.softness = task.softness * draw_factor(state.random_state, constants.SOFTNESS_OCTAVES)
        visited_count = build_window(workspace, graph, stops, task)
        if visited_count:
            length, prize = measure_window(state, stops, visited_count)
            outside_length = route.totals.length - length
            schedule = draw_schedule(workspace, task)
            decoded, has_converged = anneal_window(
                workspace, graph, stops, schedule, outside_length, stop_flag
            )
            gain = compute_merit(limit, outside_length + decoded.length, decoded.prize)
            gain -= compute_merit(limit, outside_length + length, prize)
            temperature = max(
                constants.TEMPERATURE, constants.SHORT_ROUTE_TEMPERATURE * measure_shortness(route)
            )
            gain += temperature * prize / visited_count * draw_uniform(state.random_state)
            if decoded.row_count and (gain >= 0 or task.is_restart):
                apply_cycle(route, workspace.cycles[0][: decoded.row_count], workspace.linked.nodes)
                state.counts.work += 4 * route.totals.count
                route.totals.length = outside_length + decoded.length
                route.totals.prize += decoded.prize - prize
        step_size = min(
            constants.WINDOW_DUAL_STEP_SIZE, constants.DUAL_STEP_NODES / route.totals.count
        )
        ascend_dual(limit, route.totals.length, step_size)
        is_last = len(task.nodes) > 0 or state.counts.work > task.work_budget
        if stop_flag[0]:
            break
        if is_last or state.counts.work >= next_rounding_work:
            start_work = state.counts.work
            update_best_route(workspace, graph, stops, stop_flag)
            rounding_work = state.counts.work - start_work
            next_rounding_work = start_work + constants.ROUNDING_INTERVAL * rounding_work
    return has_converged
