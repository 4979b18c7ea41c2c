"""The kernel that each thread runs: anneal windows of its own copy of the tour again."""

from typing import NamedTuple

import numpy as np

from hopsolve.jit.decorators import kernel, kernel_function, pass_by_reference
from hopsolve.jit.random import draw_factor, draw_uniform
from hopsolve.jit.types import Flags, Floats, Ints, i64
from hopsolve.networks.edge import constants
from hopsolve.networks.edge.anneal import anneal_window
from hopsolve.networks.edge.graph import Graph
from hopsolve.networks.edge.recording import FrameBuffer, create_frame_buffer
from hopsolve.networks.edge.state import NetworkState, create_network_state
from hopsolve.networks.edge.subgraph import (
    OUTSIDE,
    add_candidate_edges,
    add_city_to_window,
    build_adjacency,
    build_difference_graph,
    build_ring,
)
from hopsolve.networks.edge.windows import grow_window, select_centre
from hopsolve.tours.exchange import (
    ExchangeList,
    ExchangeWorkspace,
    Tour,
    append_exchange,
    apply_exchange,
    create_exchange_list,
    create_exchange_workspace,
)

MIN_SEPARABLE_ROWS = 4  # a smaller exchange has no independent parts


@pass_by_reference
class ThreadWorkspace(NamedTuple):
    """One thread's arrays. Its exchanges are logged, to be replayed on the shared tour."""

    state: NetworkState
    tour: Tour
    visits: Floats  # (nodes,) the weighted count of windows that have contained each node
    local_index: Ints  # (nodes,) the index in the window, or OUTSIDE
    exchange_workspace: ExchangeWorkspace
    exchanges: Ints  # (3, window cities, 4) of the window, of the recombination, and scratch
    log: ExchangeList  # the applied exchanges
    samples: ExchangeList  # every decoded exchange, as far as they fit
    frames: FrameBuffer


def create_thread_workspace(node_count: int, max_cities: int, max_edges: int) -> ThreadWorkspace:
    return ThreadWorkspace(
        state=create_network_state(max_cities, max_edges),
        tour=Tour(np.empty(node_count, np.int32), np.empty(node_count, np.int32)),
        visits=np.zeros(node_count, np.float32),
        local_index=np.full(node_count, OUTSIDE, np.int32),
        exchange_workspace=create_exchange_workspace(node_count),
        exchanges=np.empty((3, max_cities, 4), np.int32),
        log=create_exchange_list(2 * max_cities + node_count // 4),
        samples=create_exchange_list(0),
        frames=create_frame_buffer(1, max_cities, max_edges),
    )


class AnnealTask(NamedTuple):
    """One recombination if `parent_exchange` has rows, else a sequence of windows."""

    parent_exchange: Ints  # (rows, 4) from the tour to its parents
    window_sizes: Ints  # (windows,) 0 stands for all of `region`
    region: Ints  # the nodes that a window's centre is drawn from
    work_budget: int  # no window starts after this much work
    round_count: int  # for an anneal of all cities
    min_window_size: int
    noise: float
    pricing_passes: float  # the mean per window
    is_forced: bool = False  # apply each result as it is, even if it lengthens the tour


class TaskOutcome(NamedTuple):
    """The flags are those of the last window's `AnnealOutcome`."""

    exchange_count: int  # in the log
    has_converged: bool
    has_reproduced_tour: bool


@kernel_function
def build_window(
    workspace: ThreadWorkspace, graph: Graph, region: Ints, window_size: int, parent_exchange: Ints
) -> None:
    """Build the window graph. The arguments are as in AnnealTask."""
    state, local_index, tour = workspace.state, workspace.local_index, workspace.tour
    size = i64(0)
    if len(parent_exchange):
        for k in range(2 * len(parent_exchange)):
            city = parent_exchange[k >> 1, k & 1]
            size = add_city_to_window(state.window, local_index, size, city)
    elif window_size:
        centre = select_centre(graph, tour, region, workspace.visits, state.random_state)
        size = grow_window(state, local_index, graph, tour, centre, window_size)
    else:
        for city in region:
            size = add_city_to_window(state.window, local_index, size, city)
    build_ring(state, local_index, graph, tour, size)
    if len(parent_exchange):
        build_difference_graph(state, local_index, graph, tour, parent_exchange)
    else:
        add_candidate_edges(state, local_index, graph)
    build_adjacency(state.counts, state.window, local_index)
    state.counts.work += 1500 * size


@kernel_function
def commit_exchange(workspace: ThreadWorkspace, exchange: Ints, is_improvement: bool) -> None:
    """Apply `exchange` and log it."""
    if not apply_exchange(workspace.tour, exchange, workspace.exchange_workspace):
        return
    append_exchange(workspace.log, exchange)
    if is_improvement:
        for k in range(2 * len(exchange)):
            workspace.visits[exchange[k >> 1, k & 1]] *= constants.VISIT_RETENTION


@kernel
def run_anneal_task(
    workspace: ThreadWorkspace, graph: Graph, task: AnnealTask, stop_flag: Flags
) -> TaskOutcome:
    """Anneal the task's windows, and apply each result that does not lengthen the tour.

    A window's cycle is often better in one part and worse in another. So a second anneal
    recombines it with the current tour, and the better of the two results is used.
    """
    state, exchanges = workspace.state, workspace.exchanges
    has_converged = has_reproduced_tour = False
    log = workspace.log
    state.counts.work = log.size[0] = workspace.samples.size[0] = 0
    for window_size in task.window_sizes:
        is_log_full = log.start[log.size[0]] + exchanges.shape[1] > len(log.rows)
        if stop_flag[0] or is_log_full or state.counts.work > task.work_budget:
            break
        parent_exchange = task.parent_exchange
        best_exchange = parent_exchange[:0]
        best_gain = -np.inf
        for stage in range(2):
            build_window(workspace, graph, task.region, i64(window_size), parent_exchange)
            size = state.counts.cities
            noise = task.noise
            rounds_factor = 1.0
            pricing_passes = 0
            if len(parent_exchange):
                noise *= constants.RECOMBINATION_NOISE_FACTOR
                rounds_factor = constants.RECOMBINATION_ROUNDS_FACTOR
            else:
                if window_size:
                    noise *= draw_factor(state.random_state, constants.WINDOW_NOISE_OCTAVES)
                    growth = (size / task.min_window_size) ** constants.WINDOW_ROUNDS_EXPONENT
                    rounds_factor = constants.WINDOW_ROUNDS_FACTOR * growth
                    visit = (task.min_window_size / size) ** constants.VISIT_EXPONENT
                    for a in range(size):
                        workspace.visits[state.window.city[a]] += visit
                pass_factor = min(1.0, (constants.FULL_PRICING_CITIES / size) ** 2)
                pricing_passes = int(
                    task.pricing_passes * pass_factor + draw_uniform(state.random_state)
                )
            outcome = anneal_window(
                state,
                graph,
                workspace.local_index,
                int(rounds_factor * task.round_count) + 1,
                pricing_passes,
                noise,
                window_size > 0 and stage == 0,
                exchanges[stage],
                exchanges[2],
                workspace.samples,
                workspace.frames,
                stop_flag,
            )
            if stage == 0:
                has_converged = outcome.has_converged
                has_reproduced_tour = outcome.has_reproduced_tour
            parent_exchange = exchanges[stage][: outcome.row_count]
            if outcome.gain > best_gain:
                best_exchange = parent_exchange
                best_gain = outcome.gain
            if outcome.row_count < MIN_SEPARABLE_ROWS or task.is_forced or stop_flag[0]:
                break
        if len(best_exchange) and (best_gain >= 0 or task.is_forced):
            commit_exchange(workspace, best_exchange, best_gain > 0)
    return TaskOutcome(i64(log.size[0]), has_converged, has_reproduced_tour)
