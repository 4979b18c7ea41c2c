"""What a worker runs: a bounded, self-contained part of a network's search."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from threading import Event
from typing import Any, NamedTuple

from hopsolve.core.context import WORK_PER_SECOND, SolveContext
from hopsolve.core.network_settings import Network
from hopsolve.core.options import ResolvedOptions
from hopsolve.core.result import FoundBy
from hopsolve.core.search import ScoredSolution, Search, SearchStatistics
from hopsolve.engine.registry import create_search
from hopsolve.engine.warmup import prepare_kernels
from hopsolve.problems.base import Problem, Solution
from hopsolve.problems.violations import rank_state

CHUNK_OVERHEAD_WORK = 5e-4 * WORK_PER_SECOND  # in Python; nearly all the work of a tiny problem


class StateReport(NamedTuple):
    """What a Result reports of the network's best state. `cost` is inf unless that is feasible."""

    cost: float
    settings: Network
    energy: dict[str, float]
    best_infeasible: Solution | None
    violation_rank: tuple[float, float]

    @property
    def sort_key(self) -> tuple[float, ...]:
        return self.cost, *self.violation_rank, sum(self.energy.values())

    def rename_constraints(self, names: dict[str, str]) -> StateReport:
        return self._replace(
            settings=rename_weights(self.settings, names),
            energy=rename_keys(self.energy, names),
        )


def rename_keys(values: Mapping[str, float], names: dict[str, str]) -> dict[str, float]:
    return {names.get(key, key): value for key, value in values.items()}


def rename_weights(settings: Any, names: dict[str, str]) -> Network:
    """Return the settings with their constraint weights, if they have any, under other names."""
    weights = getattr(settings, "weights", None)
    return replace(settings, weights=rename_keys(weights, names)) if weights else settings


@dataclass(frozen=True, kw_only=True)
class TaskOutput:
    """A task's return value.

    Attributes:
        solutions: The best solution from each source.
        state: The network's best state, unless the task began from a polished solution.
        is_interrupted: Whether the time limit or a cancellation ended the task.
        is_exhausted: Whether the network had nothing to search.
    """

    solutions: dict[FoundBy, ScoredSolution]
    state: StateReport | None
    statistics: SearchStatistics
    work: float
    is_interrupted: bool
    is_exhausted: bool


@dataclass(frozen=True, kw_only=True)
class SearchTask:
    """A picklable callable that runs one search.

    Attributes:
        options: With the task's own seed, its part of the restarts and the remaining time.
        work_budget: The work after which it returns at the end of a chunk.
        is_start_polished: Whether `warm_start` has been through local search. If so, all that the
            task finds counts as polish.
        parents: The best solutions of the previous round, for `Search.resume_from_solutions`.
        previous_work: The work of all earlier tasks.
    """

    options: ResolvedOptions
    work_budget: float
    warm_start: Solution | None
    is_start_polished: bool
    parents: list[Solution]
    previous_work: float

    def __call__(self, problem: Problem, cancel: Event) -> TaskOutput:
        prepare_kernels(problem, self.options)  # for a worker that has only just joined
        with SolveContext(self.options, cancel, problem.size) as context:
            search = create_search(problem, context)
            if self.warm_start is not None:
                search.set_warm_start(self.warm_start)
            if self.parents:
                search.resume_from_solutions(self.parents, self.previous_work)
            solutions, work, has_ended = self.run_chunks(problem, search)
            cost = solutions["network"].cost if "network" in solutions else None
            state = StateReport(
                cost=math.inf if cost is None else cost,
                settings=search.settings,
                energy=search.get_energy_terms(cost),
                best_infeasible=(best_infeasible := search.get_best_infeasible()),
                violation_rank=rank_state(problem, best_infeasible),
            )
            is_interrupted = bool(context.stop_flag[0])
            return TaskOutput(
                solutions=solutions,
                state=state if state.energy and not self.is_start_polished else None,
                statistics=search.export_statistics(),
                work=work,
                is_interrupted=is_interrupted,
                is_exhausted=has_ended and not (is_interrupted or search.restarts),
            )

    def run_chunks(
        self, problem: Problem, search: Search
    ) -> tuple[dict[FoundBy, ScoredSolution], float, bool]:
        """Return the best solution by source, the work done, and whether the search ended."""
        best: dict[FoundBy, ScoredSolution] = {}
        target = self.options.target
        target_cost = -math.inf if target is None else problem.sign * target
        restart_limit = self.options.restarts
        work = 0.0
        for chunk_count, solutions in enumerate(search.run_chunks(), 1):
            work = search.work + chunk_count * CHUNK_OVERHEAD_WORK
            for found_by, solution in solutions.items():
                source: FoundBy = "polish" if self.is_start_polished else found_by
                cost = problem.compute_cost(solution)
                if cost < (best[source].cost if source in best else math.inf):
                    best[source] = ScoredSolution(cost, solution)
            # The work that follows the last restart is part of it, and no later task would do it.
            may_return = restart_limit is None or 0 < search.restarts < restart_limit
            if (
                search.context.poll_stop_reason()
                or (may_return and work >= self.work_budget)
                or any(scored.cost <= target_cost for scored in best.values())
            ):
                return best, work, False
        return best, work, True
