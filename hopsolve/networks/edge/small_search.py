"""The edge network on a small tour, where the set-up of `EdgeSearch` would outweigh the anneals.

It calls the same kernels on one thread, in arrays that the thread keeps between solves.
"""

import math
import threading
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from hopsolve.common.arrays import make_read_only
from hopsolve.core.context import SolveContext
from hopsolve.core.network_settings import EdgeNetwork
from hopsolve.core.search import FoundSolutions, Search
from hopsolve.jit.decorators import fix_argument_types
from hopsolve.jit.types import Doubles, Flags, Ints
from hopsolve.networks.edge import constants
from hopsolve.networks.edge.bound import NO_CITIES, NO_PAIRS, solve_relaxation
from hopsolve.networks.edge.graph import Graph
from hopsolve.networks.edge.local_search import create_search_stack, run_descent
from hopsolve.networks.edge.reanneal import (
    AnnealTask,
    ThreadWorkspace,
    create_thread_workspace,
    run_anneal_task,
)
from hopsolve.networks.edge.small_graph import (
    GraphBuffers,
    create_graph_buffers,
    fill_graph,
    measure_final_state,
    tabulate_distances,
    write_canonical_tour,
    write_leg_lengths,
)
from hopsolve.networks.edge.tasks import ENTIRE_REGION, NO_EXCHANGE
from hopsolve.problems.base import Solution
from hopsolve.problems.circuit import Circuit
from hopsolve.problems.metrics import SPHERICAL, is_vector_formula
from hopsolve.problems.tsp import TSP
from hopsolve.tours.construction import sort_by_nearest_neighbour
from hopsolve.tours.distances import SYMMETRIC_TABLE, Distances, build_distances
from hopsolve.tours.exchange import Tour
from hopsolve.tours.instance import enforce_fixed_edges

MAX_SMALL_NODES = 100
MAX_EDGES = 16 * MAX_SMALL_NODES
MIN_WINDOW = 8
FIRST_THOROUGH_RESTART = 6
NOISE_MULTIPLIERS = (1, 4, 2, 8, 4, 16)  # cycled through by restart
NO_DISCOUNT = np.empty((0, 0))
NEVER_STOP = np.zeros(1, np.bool_)  # each kernel call takes at most a few milliseconds
MAX_EXACT_INTEGER = 2**53

# Their arrays are a workspace's, but for `Distances.table`, whose type `tabulate_circuit` fixes.
run_anneal = fix_argument_types(run_anneal_task)
run_polish = fix_argument_types(run_descent)
fill_workspace_graph = fix_argument_types(fill_graph)
measure_state = fix_argument_types(measure_final_state)
construct_tour = fix_argument_types(sort_by_nearest_neighbour)


class SmallWorkspace(NamedTuple):
    """One thread's arrays for one node count."""

    anneal: ThreadWorkspace
    relaxation: ThreadWorkspace  # shares its tour with `anneal`
    buffers: GraphBuffers
    nodes: Ints  # (nodes,) the identity permutation
    table: Doubles  # (nodes, nodes)
    tabulated: Distances  # of `table`, for a tour without a depot or route constraints
    polished_tour: Tour
    is_queued: Flags  # (nodes,)

    def create_graph(self, distances: Distances, unit: float) -> Graph:
        buffers = self.buffers
        return Graph(
            distances=distances,
            row_start=buffers.lists.row_start,
            neighbour=buffers.lists.neighbour,
            length=buffers.lists.length,
            offset=buffers.offset,
            scale=buffers.scale,
            unit=unit,
            cluster=NO_CITIES,
            discount=NO_DISCOUNT,
        )

    def create_task(self, noise_multiplier: float, pricing_passes: int) -> AnnealTask:
        return AnnealTask(
            parent_exchange=NO_EXCHANGE,
            window_sizes=ENTIRE_REGION,
            region=self.nodes,
            work_budget=0,
            round_count=constants.DEFAULT_ROUNDS,
            min_window_size=len(self.nodes),
            noise=constants.DEFAULT_NOISE * noise_multiplier,
            pricing_passes=float(pricing_passes),
        )


class WorkspaceCache(threading.local):
    """Each thread's idle workspaces. Those of all node counts share the network's large arrays."""

    def __init__(self) -> None:
        self.anneal = create_thread_workspace(MAX_SMALL_NODES, MAX_SMALL_NODES, MAX_EDGES)
        self.relaxation = create_thread_workspace(MAX_SMALL_NODES, MAX_SMALL_NODES, MAX_EDGES)
        self.stack = create_search_stack()
        self.by_node_count: dict[int, SmallWorkspace] = {}
        self.user: object = None  # the search whose state the arrays hold

    def get_workspace(self, node_count: int) -> SmallWorkspace:
        if node_count not in self.by_node_count:
            tour = Tour(*np.zeros((2, node_count), np.int32))
            table = np.zeros((node_count, node_count))
            nodes = np.arange(node_count, dtype=np.int32)
            tabulated = build_distances(Circuit(TSP.from_matrix(table)), nodes)
            self.by_node_count[node_count] = SmallWorkspace(
                anneal=self.anneal._replace(tour=tour),
                relaxation=self.relaxation._replace(tour=tour),
                buffers=create_graph_buffers(node_count),
                nodes=nodes,
                table=table,
                tabulated=tabulated._replace(table=make_read_only(table.view())),
                polished_tour=Tour(*np.zeros((2, node_count), np.int32)),
                is_queued=np.zeros(node_count, np.bool_),
            )
        return self.by_node_count[node_count]


WORKSPACE_CACHE = WorkspaceCache()


@cache
def create_settings(node_count: int) -> EdgeNetwork:
    """Return the default settings, with a window of all nodes."""
    return EdgeNetwork(
        rounds=constants.DEFAULT_ROUNDS,
        window=max(node_count, MIN_WINDOW),
        noise=constants.DEFAULT_NOISE,
    )


def compile_anneal() -> None:
    """Compile or load the anneal's kernel, without the kernels that build a graph."""
    workspace = WORKSPACE_CACHE.get_workspace(MIN_WINDOW)
    graph = workspace.create_graph(workspace.tabulated, 1.0)
    run_anneal(workspace.anneal, graph, workspace.create_task(1, 0), np.ones(1, np.bool_))


def has_reproducible_distances(problem: TSP) -> bool:
    """Return whether kernels round each distance as numpy does. Sines and long sums can differ."""
    if problem.matrix is not None:
        return True
    formula = problem.geometry[0]
    return not (formula in SPHERICAL or is_vector_formula(formula))


class SmallTourSearch(Search):
    """Each chunk is one anneal of all cities, recombined with the best tour so far."""

    work = 0  # so that the stall criterion of a search that follows starts afresh
    min_work = math.inf
    uses_warm_start = False

    def __init__(self, circuit: Circuit, context: SolveContext) -> None:
        self.circuit = circuit
        self.context = context
        self.settings = create_settings(circuit.node_count)
        self.best_state: tuple[bool, float, float, float] | None = None
        self.is_relaxation_started = False
        self.workspace = workspace = WORKSPACE_CACHE.get_workspace(circuit.node_count)
        workspace.anneal.state.random_state[0] = context.seed
        WORKSPACE_CACHE.user = self
        workspace.relaxation.state.random_state[0] = 0
        problem = circuit.problem
        self.is_plain = circuit.is_plain and circuit.original is problem and not circuit.directed
        self.has_exact_table = self.is_plain and has_reproducible_distances(problem)
        self.graph = self.build_graph()
        order, position = workspace.anneal.tour
        order[:] = workspace.nodes
        distances = self.graph.distances
        construct_tour(distances, order[: distances.depot], NEVER_STOP)
        if circuit.directed or len(circuit.fixed_edges):
            order[:] = enforce_fixed_edges(order, circuit.fixed_nodes, circuit.directed)
        position[order] = workspace.nodes

    @property
    def owns_workspace(self) -> bool:
        """False once a progress callback has solved another small tour on this thread."""
        return WORKSPACE_CACHE.user is self

    def tabulate_circuit(self) -> Distances:
        """Return the circuit's distances as a table."""
        workspace = self.workspace
        tabulated = workspace.tabulated
        problem = self.circuit.problem
        if self.is_plain:
            if problem.matrix is None:
                formula, coordinates = problem.geometry
                source = tabulated._replace(formula=formula, table=coordinates)
                tabulate_distances(source, workspace.table)
            else:
                workspace.table[:] = problem.matrix
            return tabulated
        distances = build_distances(self.circuit, workspace.nodes)
        if distances.formula < 0:
            table = make_read_only(np.ascontiguousarray(distances.table, np.float64))
            return distances._replace(table=table)
        tabulate_distances(distances, workspace.table)
        return distances._replace(formula=SYMMETRIC_TABLE, table=tabulated.table)

    def build_graph(self) -> Graph:
        distances = self.tabulate_circuit()
        buffers = self.workspace.buffers
        unit = fill_workspace_graph(distances, buffers, NEVER_STOP)
        return self.workspace.create_graph(distances, unit)

    def run_chunks(self) -> Iterator[FoundSolutions]:
        workspace = self.workspace
        problem = self.circuit.problem
        is_closed_geometric = problem.points is not None and not problem.open
        is_constructed = True  # until an anneal changes or reproduces the constructed tour
        while True:
            multiplier = NOISE_MULTIPLIERS[self.restarts % len(NOISE_MULTIPLIERS)]
            # The candidates of a closed tour of points miss few edges.
            is_thorough = not is_closed_geometric or self.restarts >= FIRST_THOROUGH_RESTART
            pricing_passes = constants.THOROUGH_PRICING_PASSES if is_thorough else 1
            task = workspace.create_task(multiplier, pricing_passes)
            workspace.anneal.frames.start_recording()
            outcome = run_anneal(workspace.anneal, self.graph, task, NEVER_STOP)
            self.record_restart(outcome.has_converged)
            is_new = outcome.exchange_count or (is_constructed and outcome.has_reproduced_tour)
            is_constructed &= not is_new
            solutions: FoundSolutions = {}
            if is_new or self.restarts == 1:
                solution = self.to_solution(workspace.anneal.tour.order)
                solutions["construction" if is_constructed else "network"] = solution
                if self.context.options.polish and (polished := self.polish_tour()) is not None:
                    solutions["polish"] = polished
            yield solutions

    def record_restart(self, has_converged: bool) -> None:
        uses_forbidden_edge, length, degree, cuts = measure_state(
            self.workspace.anneal.frames,
            self.graph,
            self.circuit.problem.size << self.circuit.directed,
            self.workspace.buffers.values,
        )
        is_valid = has_converged and not uses_forbidden_edge
        self.restarts += 1
        self.valid_restarts += is_valid
        state = not is_valid, length, degree, cuts
        self.best_state = min(self.best_state or state, state)

    def polish_tour(self) -> Solution | None:
        """Return a local optimum near the network's tour, or None if that tour is one."""
        workspace = self.workspace
        tour = workspace.polished_tour
        tour.order[:], tour.position[:] = workspace.anneal.tour
        workspace.is_queued[:] = True
        run_polish(
            tour,
            self.graph.distances,
            workspace.buffers.lists,
            workspace.is_queued,
            WORKSPACE_CACHE.stack,
            workspace.anneal.exchange_workspace,
            NEVER_STOP,
        )
        if tour.order.tobytes() == workspace.anneal.tour.order.tobytes():
            return None
        return self.to_solution(tour.order)

    def to_solution(self, order: Ints) -> Solution:
        if not self.has_exact_table:
            return self.circuit.nodes_to_solution(order)
        solution = np.empty(len(order), np.int64)
        write_canonical_tour(order, self.circuit.problem.start or 0, solution)
        return solution

    def compute_cost(self, solution: Solution) -> float:
        """Return the problem's objective; if possible from the table, which is ten times faster."""
        problem = self.circuit.original
        if self.has_exact_table and self.owns_workspace:
            lengths = self.workspace.buffers.values
            max_length = write_leg_lengths(solution, self.workspace.table, lengths)
            if len(lengths) * max_length < MAX_EXACT_INTEGER:
                cost = math.fsum(lengths.tolist())
                return int(cost) if problem.is_integral else cost
        return problem.compute_cost(solution)

    def improve_bound(self, round_count: int) -> None:
        """Continue the LP relaxation for `round_count` rounds, and raise `bound`."""
        cities = NO_CITIES if self.is_relaxation_started else self.workspace.nodes
        self.is_relaxation_started = True
        bound = solve_relaxation(
            self.workspace.relaxation, self.graph, cities, round_count, 0.0, NO_PAIRS, NEVER_STOP
        ).bound
        if math.isfinite(bound):  # or else the duals overflowed
            self.bound = max(self.bound, bound - 2 * self.graph.distances.depot_length)

    def get_fallback_solution(self) -> Solution | None:
        order = self.workspace.anneal.tour.order
        return self.circuit.nodes_to_solution(order) if self.owns_workspace else None

    def get_energy_terms(self, cost: float | None) -> dict[str, float]:
        if self.best_state is None:
            return {}
        _, length, degree, cuts = self.best_state
        return {"length": length, "degree": degree, "cuts": cuts}

    def get_message(self) -> str:
        return ""
