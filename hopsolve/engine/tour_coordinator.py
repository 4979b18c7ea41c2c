"""Divide the work on a tour between the network, the polish, the bound and the proof."""

import math
from importlib import import_module
from typing import cast

import numpy as np

from hopsolve.core.context import WORK_PER_SECOND
from hopsolve.core.network_settings import EdgeNetwork
from hopsolve.core.options import ResolvedOptions
from hopsolve.engine.coordinator import SearchCoordinator
from hopsolve.engine.incumbent import IncumbentTracker
from hopsolve.engine.stopping import get_stop_reason
from hopsolve.networks.edge.bound import LowerBoundSolver
from hopsolve.networks.edge.local_search import TourLocalSearch
from hopsolve.problems.base import Problem, Solution
from hopsolve.problems.tsp import TSP
from hopsolve.tours.instance import get_tour_instance, uses_assignment_relaxation
lazy from hopsolve.engine.tour_proof import ProofRunner
lazy from hopsolve.exact.tour.proof import compile_kernels

POLISH_WORK_GROWTH = 1.25  # the factor by which the work grows between two polishes
BOUND_WORK_FRACTION = 0.05  # of the network's work, during the search
NEGLIGIBLE_WORK = 4e6
FINAL_BOUND_WORK_FRACTION = 0.3
MIN_FINAL_BOUND_WORK = 1e8
FINAL_BOUND_START = 0.6  # as a fraction of the time limit
MAX_PROOF_EDGES = 300_000


class TourCoordinator(SearchCoordinator):
    def __init__(self, tracker: IncumbentTracker) -> None:
        super().__init__(tracker)
        self.instance = get_tour_instance(cast(TSP, tracker.problem), self.context)
        self.local_search = TourLocalSearch(self.instance)
        self.bound_solver = LowerBoundSolver(self.instance)
        self.unpolished_solution: Solution | None = None
        self.work_at_last_polish = 0.0
        self.proof: ProofRunner | None = None  # while one is running
        self.is_search_over = False

    @classmethod
    def import_modules(cls, problem: Problem, options: ResolvedOptions) -> None:
        """With `prove`, also load the proof's kernels."""
        if options.prove:
            import_module("hopsolve.engine.tour_proof")
            compile_kernels()
        if uses_assignment_relaxation(cast(TSP, problem)):
            import_module("hopsolve.tours.assignment")

    def warm_up_kernels(self) -> None:
        super().warm_up_kernels()
        solution = self.local_search.polish_solution(np.arange(self.tracker.problem.size))
        self.bound_solver.run_stage(solution)

    def should_end_search(self) -> bool:
        """A stalled network continues beside a proof, which each shorter tour speeds up."""
        if self.proof or (self.needs_proof() and not self.is_proof_attempted):
            return bool(get_stop_reason(self.tracker))
        return super().should_end_search()

    def on_best_unpolished(self, solution: Solution) -> None:
        self.unpolished_solution = solution

    def run_between_chunks(self) -> None:
        work = self.search.work
        if work >= POLISH_WORK_GROWTH * self.work_at_last_polish:
            self.polish_pending_solution()
        if self.elapsed_fraction > FINAL_BOUND_START:
            elapsed_work = self.context.elapsed_seconds * WORK_PER_SECOND
            self.improve_lower_bound(FINAL_BOUND_WORK_FRACTION * FINAL_BOUND_START * elapsed_work)
        elif work > self.search.min_work / 2:
            self.improve_lower_bound(BOUND_WORK_FRACTION * work + NEGLIGIBLE_WORK)
        else:  # the network improves fastest at the start
            self.improve_lower_bound(NEGLIGIBLE_WORK)
        self.advance_proof()

    def finalize_search(self) -> None:
        self.polish_pending_solution()
        work_budget = max(FINAL_BOUND_WORK_FRACTION * self.search.work, MIN_FINAL_BOUND_WORK)
        self.improve_lower_bound(work_budget)
        self.is_search_over = True
        self.advance_proof()

    def polish_pending_solution(self) -> None:
        if self.options.polish and self.unpolished_solution is not None:
            polished = self.local_search.polish_solution(self.unpolished_solution)
            self.tracker.update_incumbent(polished, "polish")
            self.unpolished_solution = None
            self.work_at_last_polish = self.search.work

    def improve_lower_bound(self, work_budget: float) -> None:
        """Run stages of the bound while its total work stays within `work_budget`."""
        solver = self.bound_solver
        tracker = self.tracker
        while solver.remaining_stages and solver.work + solver.next_stage_work <= work_budget:
            if tracker.is_optimal or get_stop_reason(tracker):
                return
            tracker.raise_bound(solver.run_stage(tracker.solution))

    def needs_proof(self) -> bool:
        """Also without `prove` if the edge network finds no tour, to decide feasibility."""
        has_failed = self.tracker.solution is None and isinstance(self.options.network, EdgeNetwork)
        return self.options.prove or has_failed

    def run_proof(self) -> None:
        tracker = self.tracker
        instance = self.instance
        self.polish_pending_solution()
        self.improve_lower_bound(math.inf)
        if instance.circuit.has_one_tour:
            tracker.update_incumbent(instance.to_solution(instance.initial_order), "proof")
            return
        if tracker.is_optimal or get_stop_reason(tracker):
            return
        max_length = tracker.cost - 1 if tracker.problem.is_integral else tracker.cost
        free_edges = self.bound_solver.list_unfixed_edges(max_length, MAX_PROOF_EDGES)
        if free_edges is None:
            if not self.context.stop_flag[0]:
                tracker.messages.append(
                    f"No proof was tried: more than {MAX_PROOF_EDGES:,} edges remain after "
                    "reduced-cost fixing."
                )
            return
        cuts = self.bound_solver.iterate_active_cuts()
        self.proof = ProofRunner(tracker, instance, free_edges, cuts)
        self.advance_proof()

    def advance_proof(self) -> None:
        """Give the proof its turn, or all the remaining time once the network has ended."""
        while self.proof and (self.is_search_over or self.proof.is_behind_network):
            if get_stop_reason(self.tracker) or not self.needs_proof() or not self.proof.run_step():
                self.proof = None
