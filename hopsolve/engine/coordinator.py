"""The main loop: run a network chunk by chunk, and schedule the proof beside it."""

import math
from collections.abc import Callable
from functools import partial
from importlib import import_module

from hopsolve.core.options import ResolvedOptions
from hopsolve.core.result import Result, StoppedBy
from hopsolve.core.search import Search
from hopsolve.engine.incumbent import IncumbentTracker
from hopsolve.engine.stopping import get_stop_reason, is_search_stalled, should_end_search
from hopsolve.problems.base import Problem, Solution
lazy from hopsolve.exact import quadratic_model

LATEST_PROOF_START = 0.25  # as a fraction of the time limit

# Its argument builds the Result so far, samples included, which is too slow to do unasked.
ChunkCallback = Callable[[Callable[[], Result]], object]


class SearchCoordinator:
    """Coordinates a search that needs no local search or bound beside the network's own."""

    def __init__(self, tracker: IncumbentTracker) -> None:
        self.tracker = tracker
        self.context = tracker.context
        self.options = tracker.context.options
        self.is_proof_attempted = False

    @classmethod
    def import_modules(cls, problem: Problem, options: ResolvedOptions) -> None:
        """Import what a solve would otherwise import lazily, after its clock has started."""
        if options.prove:
            import_module("hopsolve.exact.quadratic_model")

    @property
    def search(self) -> Search:
        return self.tracker.search

    @property
    def elapsed_fraction(self) -> float:
        """The fraction of the time limit that is used, or 0 without one."""
        return self.context.elapsed_seconds / (self.options.time_limit or math.inf)

    def run_search(
        self, warm_start: Solution | None, after_chunk: ChunkCallback | None
    ) -> StoppedBy:
        """Search until a stopping criterion holds, and return that criterion."""
        tracker = self.tracker
        if warm_start is not None:
            if tracker.problem.compute_cost(warm_start) < math.inf:
                tracker.update_incumbent(warm_start, "warm_start")
            self.search.set_warm_start(warm_start)
        tracker.raise_bound(self.search.bound)
        if tracker.is_infeasible:
            return "finished"
        for solutions in self.search.run_chunks():
            for found_by, solution in solutions.items():
                if tracker.update_incumbent(solution, found_by):
                    self.on_best_unpolished(solution)
            tracker.raise_bound(self.search.bound)
            self.on_chunk_end()
            if after_chunk and not self.context.cancelled:  # then the final Result follows at once
                after_chunk(partial(tracker.build_result, None))
            if self.should_end_search():
                break
            self.run_between_chunks()
            if self.search.restarts:
                self.context.end_grace_period()
            if self.elapsed_fraction > LATEST_PROOF_START or is_search_stalled(tracker):
                self.attempt_proof()
            if get_stop_reason(tracker):
                break
        tracker.raise_bound(self.search.bound)
        if not get_stop_reason(tracker):
            self.finalize_search()
            self.attempt_proof()
        ran_all_restarts = self.search.restarts == self.options.restarts
        return get_stop_reason(tracker) or ("restarts" if ran_all_restarts else "finished")

    def warm_up_kernels(self) -> None:
        """Call every kernel that a solve of this kind can call."""
        next(self.search.run_chunks())
        self.search.warm_up_kernels()

    def should_end_search(self) -> bool:
        return should_end_search(self.tracker)

    def on_best_unpolished(self, solution: Solution) -> None:
        """Called when the network has improved on its best solution."""

    def on_chunk_end(self) -> None:
        """Called after each chunk, before the stopping criteria are checked."""

    def run_between_chunks(self) -> None:
        """Run local search and bounding beside the network."""

    def finalize_search(self) -> None:
        """Run the last local search and bounding, after the network has stopped."""

    def needs_proof(self) -> bool:
        return self.options.prove

    def attempt_proof(self) -> None:
        if self.needs_proof() and not self.is_proof_attempted and not get_stop_reason(self.tracker):
            self.is_proof_attempted = True
            self.run_proof()

    def run_proof(self) -> None:
        tracker = self.tracker
        if tracker.is_optimal:
            return
        if reason := quadratic_model.get_proof_skip_reason(tracker.problem):
            tracker.messages.append(f"No proof was tried: {reason}.")
            return
        solution, bound = quadratic_model.solve_exactly(
            tracker.problem, tracker.solution, self.context
        )
        if solution is not None:
            tracker.update_incumbent(solution, "proof")
        tracker.raise_bound(bound)
