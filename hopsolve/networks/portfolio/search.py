"""Run several networks in turns, and give most of the work to the one that is ahead."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from hopsolve.core.context import SolveContext
from hopsolve.core.network_settings import Network
from hopsolve.core.search import FoundSolutions, Search, SearchStatistics
from hopsolve.problems.base import Problem, Solution
from hopsolve.problems.violations import rank_state

TRAILING_FRACTION = 0.1  # of the work, for a network that is behind

type SearchFactory = Callable[[SolveContext], Search]


class Member:
    """One network with a context of its own, whose clock runs only during its turns.

    Attributes:
        cost: The best cost that it has found, polish included.
        network_cost: The same without polish.
    """

    def __init__(
        self, create_search: SearchFactory, parent: SolveContext, restarts: int | None
    ) -> None:
        self.parent = parent
        self.idle_since: float | None = None
        self.idle_seconds = 0.0
        self.context = context = copy.copy(parent)
        context.options = replace(parent.options, restarts=restarts)
        context.clock = lambda: parent.elapsed_seconds - self.idle_seconds
        context.start_time = 0.0
        # The member's deadline only plans its anneals. Stopping is the parent's decision.
        vars(context).update(poll_stop_reason=parent.poll_stop_reason, map_tasks=parent.map_tasks)
        self.search = create_search(context)
        self.chunks = self.search.run_chunks()
        self.is_finished = restarts == 0
        self.cost = self.network_cost = math.inf

    def run_chunk(self, time_fraction: float) -> FoundSolutions:
        """Run one chunk, planning for `time_fraction` of the solve's remaining time."""
        if self.idle_since is not None:
            self.idle_seconds += self.parent.elapsed_seconds - self.idle_since
        remaining_seconds = time_fraction * self.parent.remaining_seconds
        self.context.deadline = self.context.elapsed_seconds + remaining_seconds
        solutions = next(self.chunks, None)
        self.idle_since = self.parent.elapsed_seconds
        self.is_finished = solutions is None
        return solutions or {}


class PortfolioSearch(Search):
    """The first factory's network starts, and is ahead on a tie."""

    def __init__(
        self, problem: Problem, factories: Sequence[SearchFactory], context: SolveContext
    ) -> None:
        self.problem = problem
        self.context = context
        total = context.options.restarts
        self.members = [
            Member(factory, context, total and len(range(index, total, len(factories))))
            for index, factory in enumerate(factories)
        ]
        self.leader = self.members[0]
        self.stall_work_scale = self.leader.search.stall_work_scale
        self.update_totals()

    @property
    def settings(self) -> Network:  # type: ignore[override]
        return self.leader.search.settings

    @property
    def work(self) -> float:
        return sum(member.search.work for member in self.members)

    @property
    def min_work(self) -> float:
        return max(
            self.leader.search.min_work, min(member.search.min_work for member in self.members)
        )

    @property
    def reporter(self) -> Search:
        """The search whose best state is the network's best."""
        best = min(self.members, key=lambda member: member.network_cost)
        if best.network_cost < math.inf:
            return best.search
        searches = (member.search for member in self.members)
        return min(searches, key=lambda one: rank_state(self.problem, one.get_best_infeasible()))

    def set_warm_start(self, solution: Solution) -> None:
        for member in self.members:
            member.search.set_warm_start(solution)

    def run_chunks(self) -> Iterator[FoundSolutions]:
        while running := [member for member in self.members if not member.is_finished]:
            member = min(running, key=lambda one: one.search.work / self.get_fraction(one))
            solutions = member.run_chunk(self.get_fraction(member) if len(running) > 1 else 1)
            for found_by, solution in solutions.items():
                cost = self.problem.compute_cost(solution)
                member.cost = min(member.cost, cost)
                if found_by == "network":
                    member.network_cost = min(member.network_cost, cost)
            if member.cost < self.leader.cost:
                self.leader = member
            self.update_totals()
            yield solutions

    def get_fraction(self, member: Member) -> float:
        return 1 - TRAILING_FRACTION if member is self.leader else TRAILING_FRACTION

    def update_totals(self) -> None:
        searches = [member.search for member in self.members]
        self.restarts = sum(search.restarts for search in searches)
        self.valid_restarts = sum(search.valid_restarts for search in searches)
        self.bound = max(search.bound for search in searches)

    def export_statistics(self) -> SearchStatistics:
        parts = [member.search.export_statistics() for member in self.members]
        return replace(super().export_statistics(), violation_counts=parts)

    def merge_statistics(self, statistics: SearchStatistics) -> None:
        for member, part in zip(self.members, statistics.violation_counts, strict=True):
            member.search.merge_statistics(part)
        self.update_totals()

    def add_sample(self, solution: Solution) -> None:
        self.leader.search.add_sample(solution)

    def get_samples(self) -> list[Solution]:
        pools = (member.search.get_samples() for member in self.members)
        distinct = {tuple(solution.tolist()): solution for pool in pools for solution in pool}
        return sorted(distinct.values(), key=self.problem.compute_cost)[
            : self.context.options.samples
        ]

    def get_fallback_solution(self) -> Solution | None:
        fallbacks = (member.search.get_fallback_solution() for member in self.members)
        return next((solution for solution in fallbacks if solution is not None), None)

    def get_energy_terms(self, cost: float | None) -> dict[str, float]:
        return self.reporter.get_energy_terms(cost)

    def get_best_infeasible(self) -> Solution | None:
        return self.reporter.get_best_infeasible()

    def get_message(self) -> str:
        return (self.leader.search if self.leader.cost < math.inf else self.reporter).get_message()

    def warm_up_kernels(self) -> None:
        for member in self.members[1:]:
            member.run_chunk(1)
        for member in self.members:
            member.search.warm_up_kernels()
