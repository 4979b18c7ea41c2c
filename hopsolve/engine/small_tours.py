"""Solve a small tour with a few anneals, and start the general search only if those fall short."""

import math
from typing import cast

from hopsolve.core.context import SolveContext
from hopsolve.core.network_settings import EdgeNetwork
from hopsolve.core.options import ResolvedOptions
from hopsolve.core.result import Progress, StoppedBy
from hopsolve.engine.coordinator import ChunkCallback, SearchCoordinator
from hopsolve.engine.cost_range import estimate_cost_range
from hopsolve.engine.incumbent import IncumbentTracker
from hopsolve.engine.registry import create_search
from hopsolve.engine.stopping import get_stop_reason
from hopsolve.problems.base import Problem, Solution
from hopsolve.problems.circuit import Circuit
from hopsolve.problems.tsp import TSP
lazy from hopsolve.engine.tour_coordinator import TourCoordinator
lazy from hopsolve.networks.edge.small_search import MAX_SMALL_NODES, SmallTourSearch

DEFAULT_SETTINGS = EdgeNetwork()
MIN_SMALL_CITIES = 4
MAX_FAST_RESTARTS = 3
BOUND_STAGE_ROUNDS = (24, 24, 32, 40, 60)  # one stage follows each of the first restarts
# Gaps to the bound, as fractions of the cost range.
NEGLIGIBLE_GAP = 1e-5  # about the error of single-precision dual variables
FULL_STALL_GAP = 0.007  # at which the search ends after one restart per city without a gain
MAX_FINAL_GAP = 0.04  # a stalled search with a larger one is followed by the general search
OUTLIER_GAP = 0.1  # suggests outliers or far clusters, so the general search starts at once


def is_small_tour_solve(problem: Problem, options: ResolvedOptions) -> bool:
    """Return whether SmallTourCoordinator supports the problem and the options."""
    if options.network != DEFAULT_SETTINGS or options.restarts or options.warm_start is not None:
        return False
    return is_small_tour(problem)


def is_small_tour(problem: object) -> bool:
    if not isinstance(problem, TSP) or problem.has_prizes:
        return False
    circuit = Circuit(problem)
    is_small = problem.size >= MIN_SMALL_CITIES and circuit.node_count <= MAX_SMALL_NODES
    return is_small and not circuit.has_one_tour


class SmallTourCoordinator(SearchCoordinator):
    def __init__(self, problem: Problem, context: SolveContext, progress: Progress | None) -> None:
        self.small_search = SmallTourSearch(Circuit(cast(TSP, problem)), context)
        super().__init__(IncumbentTracker(problem, context, self.small_search, progress))

    def run_search(
        self, warm_start: Solution | None, after_chunk: ChunkCallback | None
    ) -> StoppedBy:
        tracker = self.tracker
        can_start = not (tracker.is_infeasible or self.context.stop_flag[0])
        if can_start and (stopped_by := self.run_small_search()):
            return stopped_by
        tracker.search = create_search(tracker.problem, self.context)
        return TourCoordinator(tracker).run_search(warm_start, after_chunk)

    def run_small_search(self) -> StoppedBy | None:
        """Return the criterion that ends the solve, or None if the general search must follow."""
        tracker = self.tracker
        search = self.small_search
        can_stall = not (self.options.time_limit or self.options.prove)
        is_fast = can_stall and self.options.effort == "fast"
        improving_restart = 0
        cost_range = 0.0
        for solutions in search.run_chunks():
            previous_cost = tracker.cost
            for found_by, solution in solutions.items():
                tracker.add_scored_solution(solution, search.compute_cost(solution), found_by)
            if tracker.cost < previous_cost:
                improving_restart = search.restarts
            if stopped_by := get_stop_reason(tracker):
                return stopped_by
            if not search.owns_workspace:
                return None
            if is_fast and tracker.solution is not None:
                if search.valid_restarts or search.restarts >= MAX_FAST_RESTARTS:
                    return "finished"
            elif search.restarts <= len(BOUND_STAGE_ROUNDS):
                search.improve_bound(BOUND_STAGE_ROUNDS[search.restarts - 1])
                tracker.raise_bound(search.bound)
                if tracker.is_optimal:
                    return "finished"
            elif not can_stall or tracker.solution is None:
                return None
            else:
                cost_range = cost_range or estimate_cost_range(tracker.problem, tracker.solution)
                gap = (tracker.cost - tracker.bound) / cost_range if cost_range else math.inf
                if gap > OUTLIER_GAP:
                    return None
                if search.restarts - improving_restart >= get_stall_restarts(gap, tracker.problem):
                    return "finished" if gap <= MAX_FINAL_GAP else None
        return None


def get_stall_restarts(gap: float, problem: Problem) -> float:
    """Return the restarts without an improvement that end the search at this relative gap."""
    if gap <= NEGLIGIBLE_GAP:
        return 0
    return problem.size * min(max(gap / FULL_STALL_GAP, 0.25), 1.5)


def warm_up_small_tour_kernels(problem: Problem, context: SolveContext) -> None:
    """Call the kernels that only SmallTourSearch uses."""
    search = SmallTourSearch(Circuit(cast(TSP, problem)), context)
    for solution in next(search.run_chunks()).values():
        search.compute_cost(solution)
