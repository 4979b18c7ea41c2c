"""A lower bound from the dual variables of the network's LP relaxation.

Without noise or self-excitation the network solves that relaxation. It runs in stages of growing
length. Each ends by pricing all pairs, which gives a bound and the edges to add for the next.
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from hopsolve.jit.decorators import kernel
from hopsolve.jit.random import create_random_state
from hopsolve.jit.types import Flags, Ints, i64
from hopsolve.networks.edge.anneal import (
    add_priced_edges,
    initialize_state,
    run_round,
    update_variables,
)
from hopsolve.networks.edge.graph import Graph, build_graph
from hopsolve.networks.edge.pricing import PricingResult, estimate_pricing_work, price_all_pairs
from hopsolve.networks.edge.reanneal import ThreadWorkspace, build_window, create_thread_workspace
from hopsolve.problems.base import Solution
from hopsolve.tours.cuts import Cut
from hopsolve.tours.exchange import create_tour
from hopsolve.tours.instance import TourInstance

STAGE_ROUNDS = (40, 40, 40, 60, 80, 120, 160, 240, 320, 480, 640)
ROUND_WORK_PER_CITY = 500
MAX_BOUND_CITIES = 100_000
SPARE_EDGES_PER_CITY = 8  # for the ring and for pricing
FIXING_TOLERANCE = 1e-9  # relative; keeps an edge whose reduced cost is near the limit
NO_CITIES = np.empty(0, np.int32)
NO_PAIRS = np.empty((0, 2), np.int32)


@kernel
def solve_relaxation(
    workspace: ThreadWorkspace,
    graph: Graph,
    cities: Ints,
    round_count: int,
    max_reduced_cost: float,
    unfixed: Ints,
    stop_flag: Flags,
) -> PricingResult:
    """Run `round_count` rounds and price all pairs. Non-empty `cities` start a new relaxation."""
    state = workspace.state
    value = state.duals.value
    value_sum = state.pricing.signed_dual  # unused until pricing
    if len(cities):
        build_window(workspace, graph, cities, i64(0), workspace.log.rows[:0])
        initialize_state(state, graph, 0.0)
    elif round_count:
        add_priced_edges(state, graph, workspace.local_index, 0.0)
    if round_count:
        for round_index in range(round_count * 3 // 4):
            if not stop_flag[0]:
                run_round(state, 0.0, round_index % 2 == 0)
        # The duals oscillate around their optimum, so their mean over the last rounds is nearer.
        sample_count = 0
        row_count = state.counts.constraints
        for row in range(row_count):
            value_sum[row] = 0.0
        while sample_count == 0 or (sample_count < round_count // 4 and not stop_flag[0]):
            update_variables(state, 0.0)
            for row in range(row_count):
                value_sum[row] += value[row]
            sample_count += 1
        for row in range(row_count):
            value[row] = value_sum[row] / sample_count
    return price_all_pairs(state, graph, max_reduced_cost, unfixed, stop_flag)


class LowerBoundSolver:
    """Runs the stages of the relaxation one at a time.

    Attributes:
        remaining_stages: The round counts of the stages that have not run.
        dual_bound: The bound that the current dual variables give, or -inf.
        work: The estimated work of the stages that have run.
    """

    def __init__(self, instance: TourInstance) -> None:
        self.instance = instance
        self.context = instance.context
        self.remaining_stages = list(STAGE_ROUNDS) if instance.size <= MAX_BOUND_CITIES else []
        self.rng = np.random.default_rng(0)  # separate, so that the bound never changes the search
        self.relaxation: tuple[ThreadWorkspace, Graph] | None = None
        self.dual_bound = -math.inf
        self.work = 0.0

    @property
    def next_stage_work(self) -> float:
        if not self.remaining_stages:
            return math.inf
        size = self.instance.size
        distances = self.instance.distances
        pricing_work = estimate_pricing_work(size, distances.formula, distances.table.shape[1])
        return self.remaining_stages[0] * ROUND_WORK_PER_CITY * size + pricing_work

    @cached_property
    def trivial_bound(self) -> float:
        """0 if no distance is negative. Duals that have not converged can give less than that."""
        matrix = self.instance.circuit.problem.matrix
        return 0 if matrix is None or matrix.min() >= 0 else -math.inf

    def run_stage(self, incumbent: Solution | None) -> float:
        """Run the next stage and return its bound. A bound of inf proves that there is no tour."""
        instance = self.instance
        self.work += self.next_stage_work
        round_count = self.remaining_stages.pop(0)
        if instance.circuit.has_one_tour:
            self.remaining_stages.clear()
            return instance.compute_length(instance.initial_order)
        cities = NO_CITIES
        if self.relaxation is None:
            if instance.candidates is None:
                return -math.inf
            graph = build_graph(instance.distances, instance.candidates)
            max_edges = len(graph.length) // 2 + SPARE_EDGES_PER_CITY * instance.size
            workspace = create_thread_workspace(instance.size, instance.size, max_edges)
            cities = instance.initial_order if incumbent is None else instance.to_order(incumbent)
            workspace.tour.order[:], workspace.tour.position[:] = create_tour(cities)
            self.relaxation = workspace, graph
        self.relaxation[0].state.random_state[:] = create_random_state(self.rng)
        bound = self.run_kernel(cities, round_count, 0.0, NO_PAIRS).bound
        if not math.isfinite(bound):  # the solve was stopped, or the duals overflowed
            self.dual_bound = -math.inf
            return -math.inf
        if bound > instance.distances.max_tour_length:
            return math.inf
        self.dual_bound = bound - 2 * instance.distances.depot_length
        bound = max(self.dual_bound, self.trivial_bound)
        return math.ceil(bound) if instance.circuit.problem.is_integral else float(bound)

    def run_kernel(
        self, cities: Ints, round_count: int, max_reduced_cost: float, unfixed: Ints
    ) -> PricingResult:
        assert self.relaxation is not None
        arguments = cities, round_count, max_reduced_cost, unfixed, self.context.stop_flag
        return self.context.run_task(solve_relaxation, *self.relaxation, *arguments)

    def list_unfixed_edges(self, max_length: float, max_count: int) -> Ints | None:
        """Apply reduced-cost fixing.

        Returns:
            The node pairs, besides the problem's fixed edges, that a tour of up to `max_length`
            can use. None if they are more than `max_count`, or if the solve is stopped.
        """
        if self.relaxation is None:
            return None
        workspace, graph = self.relaxation
        if self.dual_bound == -math.inf:
            workspace.state.duals.value[:] = 0  # so that all fields are finite
        max_reduced_cost = max_length - self.dual_bound
        max_reduced_cost += FIXING_TOLERANCE * (abs(max_reduced_cost) + graph.unit)
        pairs = np.empty((max_count, 2), np.int32)
        count = self.run_kernel(NO_CITIES, 0, max_reduced_cost, pairs).unfixed_count
        if count > max_count or self.context.stop_flag[0]:
            return None
        return workspace.state.window.city[pairs[:count]]

    def iterate_active_cuts(self) -> Iterator[Cut]:
        """Yield the cuts whose dual value is positive."""
        assert self.relaxation is not None
        state = self.relaxation[0].state
        window, duals = state.window, state.duals
        size = self.instance.size
        for row in size + np.flatnonzero(duals.value[size : state.counts.constraints] > 0):
            entries = slice(duals.row_start[row], duals.row_start[row + 1])
            edges = duals.edge[entries]
            crossings = np.bincount(edges[edges < size] + 1, minlength=size + 1)
            is_inside = np.empty(size, np.bool_)
            is_inside[window.city] = crossings.cumsum()[:size] % 2
            teeth = edges[duals.sign[entries] < 0]
            ends = np.column_stack((window.tail[teeth], window.head[teeth]))
            yield Cut(is_inside, window.city[ends], int(duals.rhs[row]))
