"""Decide a model's feasibility when the networks find no solution, and explain infeasibility."""

import math
from functools import cached_property
from importlib import import_module
from typing import cast

import numpy as np

from hopsolve.common.errors import quote_value
from hopsolve.core.result import StoppedBy
from hopsolve.core.warm_start import get_default_state
from hopsolve.engine.coordinator import ChunkCallback, SearchCoordinator
from hopsolve.engine.incumbent import IncumbentTracker
from hopsolve.engine.stopping import get_stop_reason, should_end_search
from hopsolve.exact.conflicts import ConflictFilter
from hopsolve.problems.base import Solution
from hopsolve.problems.model import QuadraticModel
from hopsolve.problems.violations import rank_state
lazy from hopsolve.exact.feasibility import FeasibilitySolver

# As fractions of the time limit. A round that is planned to end at the reserve ends just before.
RESERVED_FRACTION = 0.3
EARLIEST_CHECK_START = 0.67
# In CP-SAT's deterministic seconds, where no time limit applies.
MAX_CHECK_EFFORT = 5.0
MAX_CONFLICT_EFFORT = 5.0
MAX_NAMED_CONSTRAINTS = 8


class ModelCoordinator(SearchCoordinator):
    def __init__(self, tracker: IncumbentTracker) -> None:
        super().__init__(tracker)
        self.model = cast(QuadraticModel, tracker.problem)
        # A user who fixes weights is studying their effect, which a solution would hide.
        has_fixed_weights = bool(getattr(self.options.network, "weights", None))
        has_constraints = bool(self.model.constraint_names)
        self.is_check_pending = has_constraints and not (self.options.prove or has_fixed_weights)

    @cached_property
    def feasibility_solver(self) -> FeasibilitySolver:
        with self.context.pause_clock():  # as for the imports that every solve needs
            import_module("hopsolve.exact.feasibility")
        state = self.search.get_best_infeasible()
        if state is None:
            state = get_default_state(self.model)
        return FeasibilitySolver(self.model, state, self.context)

    def run_search(
        self, warm_start: Solution | None, after_chunk: ChunkCallback | None
    ) -> StoppedBy:
        if self.is_check_pending and self.options.time_limit:
            self.context.set_reserved_seconds(RESERVED_FRACTION * self.options.time_limit)
        stopped_by = super().run_search(warm_start, after_chunk)
        if self.tracker.is_infeasible:
            self.context.set_reserved_seconds(0)
            self.explain_infeasibility()
        return stopped_by

    def on_chunk_end(self) -> None:
        if self.tracker.solution is not None:
            self.context.set_reserved_seconds(0)
        elif self.elapsed_fraction >= EARLIEST_CHECK_START:
            self.check_feasibility(math.inf)
        elif should_end_search(self.tracker):
            self.check_feasibility(MAX_CHECK_EFFORT)

    def finalize_search(self) -> None:
        self.check_feasibility(MAX_CHECK_EFFORT)

    def check_feasibility(self, max_effort: float) -> None:
        """Run CP-SAT once if there is no solution, and let the search continue from its own."""
        tracker = self.tracker
        self.context.set_reserved_seconds(0)
        if not self.is_check_pending or tracker.solution is not None or get_stop_reason(tracker):
            return
        self.is_check_pending = False
        outcome = self.feasibility_solver.check_all_rows(max_effort)
        if outcome.is_feasible is False:
            tracker.raise_bound(math.inf)
        elif outcome.state is not None:
            tracker.update_incumbent(outcome.state, "proof")
            if not self.search.has_independent_restarts:
                self.search.set_warm_start(outcome.state)

    def explain_infeasibility(self) -> None:
        """Set the tracker's conflict, and its least violated state if no restart has run."""
        tracker = self.tracker
        unsatisfiable = self.model.find_unsatisfiable_rows()[:1]
        hard_rows = np.flatnonzero(~self.model.rows.is_soft)
        conflict = ConflictFilter(unsatisfiable if len(unsatisfiable) else hard_rows)
        try:
            if self.context.poll_stop_reason():
                return
            solver = self.feasibility_solver
            if not self.search.restarts:
                states = (solver.state, solver.find_least_violated_state())
                solver.state = tracker.infeasible_state = min(
                    (state for state in states if state is not None),
                    key=lambda state: rank_state(self.model, state),
                )
            max_effort = math.inf if self.options.time_limit else MAX_CONFLICT_EFFORT
            solver.shrink_conflict(conflict, max_effort)
        finally:  # also after Ctrl-C
            tracker.conflict = [self.model.constraint_names[row] for row in conflict.rows.tolist()]
            if not len(unsatisfiable):  # otherwise the tracker's message names the constraint
                tracker.messages.append(self.describe_conflict(conflict))

    def describe_conflict(self, conflict: ConflictFilter) -> str:
        names = self.tracker.conflict
        listing = ", ".join(map(quote_value, names[:MAX_NAMED_CONSTRAINTS]))
        if len(names) > MAX_NAMED_CONSTRAINTS:
            listing += f" and {len(names) - MAX_NAMED_CONSTRAINTS:,} more"
        clamp_clause = " with the fixed variables" if self.model.clamps.any() else ""
        subject = f"the constraints {listing} cannot all"
        if len(names) == 1:
            subject = f"the constraint {listing} cannot"
        message = f"There is no solution, as it is proven that {subject} hold{clamp_clause}."
        if not conflict.is_irreducible:
            message += " Fewer of them may conflict; a longer `time_limit` can narrow them down."
        return message
