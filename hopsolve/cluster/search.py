"""A network's search as rounds of tasks. The caller keeps the incumbent, the bound and the proof.

Tasks are measured in work and merged in a fixed order, so the result does not depend on which
worker ran a task, or how often.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property

from hopsolve.cluster.executors import Cluster, ClusterError, TaskFuture
from hopsolve.cluster.tasks import SearchTask, StateReport, TaskOutput, rename_weights
from hopsolve.core.context import WORK_PER_SECOND
from hopsolve.core.network_settings import Network
from hopsolve.core.neurons import NeuronState
from hopsolve.core.result import FoundBy
from hopsolve.core.search import FoundSolutions, ScoredSolution, Search
from hopsolve.engine.incumbent import IncumbentTracker
from hopsolve.problems.base import Problem, Solution

MIN_TASK_SECONDS = 0.02
MAX_TASK_SECONDS = 30.0
WORK_GROWTH = 2  # a round's work relative to that of all earlier rounds
MIN_RECOMBINING_ROUNDS = 12  # per time limit, as solutions are recombined only between rounds
MAX_PARENTS = 8
# Reserved from the remaining time, for the last outputs to come back.
RETURN_SECONDS = 0.05
RETURN_FRACTION = 0.03


@contextmanager
def use_cluster_search(
    tracker: IncumbentTracker, cluster: Cluster, task_count: int
) -> Iterator[None]:
    """Replace the tracker's search with one that runs `task_count` tasks at a time."""
    search = ClusterSearch(tracker.problem, tracker.search, cluster, task_count)
    tracker.search = search
    tracker.thread_count = task_count

    def merge_finished_tasks() -> None:
        for found_by, solution in search.close().items():
            tracker.update_incumbent(solution, found_by)
        tracker.raise_bound(search.bound)

    try:
        yield
    except BaseException as error:
        tracker.progress = None  # it may be what raised
        merge_finished_tasks()
        if isinstance(error, ClusterError):
            error.result = tracker.build_final_result("cancelled")
        raise
    merge_finished_tasks()


class ClusterSearch(Search):
    """`local` is the same search in this process. It never runs, and only merges statistics."""

    def __init__(self, problem: Problem, local: Search, cluster: Cluster, task_count: int) -> None:
        self.problem = problem
        self.local = local
        self.cluster = cluster
        self.task_count = task_count
        self.context = local.context
        self.options = local.context.options
        self.stall_work_scale = local.stall_work_scale
        self.uses_warm_start = local.uses_warm_start
        self.bound = local.bound
        self.pending: list[TaskFuture] = []
        self.warm_start: Solution | None = None
        self.best: dict[FoundBy, ScoredSolution] = {}
        self.state: StateReport | None = None
        self.parents: list[Solution] = []
        self.work_per_task = 0.0  # summed over rounds
        self.first_round_work = 0.0
        self.submitted_count = 0
        # Constraint names may hold labels, so workers know constraints by index only.
        names = problem.constraint_names
        self.to_worker_names = {name: str(index) for index, name in enumerate(names)}
        self.to_user_names = {index: name for name, index in self.to_worker_names.items()}

    @property
    def settings(self) -> Network:  # type: ignore[override]
        return (self.state or self.local).settings

    @property
    def work(self) -> float:
        return self.work_per_task

    @property
    def min_work(self) -> float:
        return self.local.min_work

    @cached_property
    def problem_handle(self) -> object:
        return self.cluster.upload_problem(self.problem)

    def set_warm_start(self, solution: Solution) -> None:
        self.local.set_warm_start(solution)
        if self.uses_warm_start:
            self.warm_start = solution
            if (cost := self.problem.compute_cost(solution)) < math.inf:
                self.best["network"] = ScoredSolution(cost, solution)

    def run_chunks(self) -> Iterator[FoundSolutions]:
        yield {}  # a warm start may already reach the target
        while restart_counts := self.split_restarts():
            deadline = self.context.deadline
            self.pending += map(self.submit_task, restart_counts)
            while not all(future.done() for future in self.pending):
                yield from self.poll_cluster()
            outputs = [self.cluster.get_output(future) for future in self.pending]
            self.pending = []
            yield self.merge_outputs(outputs)
            if any(output.is_exhausted for output in outputs):
                return
            # It is too late for another round, unless reserved time is released.
            is_interrupted = any(output.is_interrupted for output in outputs)
            while is_interrupted and self.context.deadline <= deadline:
                yield from self.poll_cluster()

    def poll_cluster(self) -> Iterator[FoundSolutions]:
        """Wait briefly, then yield, unless the coordinator's bound would delay the next round."""
        self.cluster.wait_poll_interval()
        is_stopping = self.context.poll_stop_reason() or self.context.remaining_seconds <= 0
        if is_stopping or self.options.prove or not self.local.recombines_solutions:
            yield {}

    def split_restarts(self) -> list[int | None]:
        """Return the restarts for each task of the next round; None where they are unlimited."""
        remaining = self.local.count_remaining_restarts()
        if remaining is None:
            return [None] * self.task_count
        return [
            len(range(first, remaining, self.task_count))
            for first in range(min(remaining, self.task_count))
        ]

    def submit_task(self, restarts: int | None) -> TaskFuture:
        time_limit = None
        if self.options.time_limit:
            remaining = max(self.context.remaining_seconds, 1e-3)
            time_limit = max((1 - RETURN_FRACTION) * remaining - RETURN_SECONDS, remaining / 2)
        options = replace(
            self.options,
            network=rename_weights(self.local.get_task_settings(), self.to_worker_names),
            seed=int(self.context.rng.integers(2**63)),
            threads=1,
            restarts=restarts,
            time_limit=time_limit,
            warm_start=None,
            prove=False,
        )
        warm_start, is_start_polished = self.select_warm_start()
        task = SearchTask(
            options=options,
            work_budget=self.get_work_budget(),
            warm_start=warm_start,
            is_start_polished=is_start_polished,
            parents=self.parents,
            previous_work=self.work_per_task * self.task_count,
        )
        return self.cluster.submit_task(task, self.problem_handle)

    def select_warm_start(self) -> tuple[Solution | None, bool]:
        """Return a task's start, and whether that is polished.

        Every task of a recombining network continues from the best solution. Of the other
        networks' tasks, every second one does.
        """
        self.submitted_count += 1
        continues = self.local.recombines_solutions or self.submitted_count % 2 == 0
        if self.local.has_independent_restarts or not (self.best and continues):
            return self.warm_start, False
        found_by = min(self.best, key=lambda source: (self.best[source].cost, source != "network"))
        return self.best[found_by].solution, found_by == "polish"

    def get_work_budget(self) -> float:
        if not self.work_per_task:  # the first solution comes back at once
            return 0.0
        max_seconds = MAX_TASK_SECONDS
        if self.local.recombines_solutions and self.options.time_limit:
            max_seconds = min(max_seconds, self.options.time_limit / MIN_RECOMBINING_ROUNDS)
        # Each task builds its network again, which must not be most of its work.
        max_work = max(max_seconds * WORK_PER_SECOND, WORK_GROWTH * self.first_round_work)
        min_work = MIN_TASK_SECONDS * WORK_PER_SECOND
        return min(max(WORK_GROWTH * self.work_per_task, min_work), max_work)

    def merge_outputs(self, outputs: list[TaskOutput]) -> FoundSolutions:
        improvements = FoundSolutions()
        for output in outputs:
            self.local.merge_statistics(output.statistics)
            for found_by, scored in output.solutions.items():
                if found_by not in self.best or scored.cost < self.best[found_by].cost:
                    self.best[found_by] = scored
                    improvements[found_by] = scored.solution
            if output.state and not (self.state and self.state.sort_key <= output.state.sort_key):
                self.state = output.state.rename_constraints(self.to_user_names)
        self.restarts = self.local.restarts
        self.valid_restarts = self.local.valid_restarts
        self.bound = self.local.bound
        self.work_per_task += max((output.work for output in outputs), default=0)
        self.first_round_work = self.first_round_work or self.work_per_task
        if self.local.recombines_solutions:
            by_cost = dict(scored for output in outputs for scored in output.solutions.values())
            self.parents = [by_cost[cost] for cost in sorted(by_cost)[:MAX_PARENTS]]
        return dict(sorted(improvements.items()))  # "network" sorts before "polish"

    def close(self) -> FoundSolutions:
        """Merge the finished tasks of an incomplete round, and cancel the rest."""
        outputs = []
        for future in self.pending:
            if future.done():
                with suppress(Exception):  # its failure is already reported, or no longer matters
                    outputs.append(self.cluster.get_output(future))
        if self.pending:
            self.cluster.cancel_tasks(self.pending)
        return self.merge_outputs(outputs)

    def get_energy_terms(self, cost: float | None) -> dict[str, float]:
        if self.state and (cost is None or self.state.cost <= cost):
            return self.state.energy
        return self.local.get_energy_terms(cost) or (self.state.energy if self.state else {})

    def get_message(self) -> str:
        return self.local.get_message()

    def get_fallback_solution(self) -> Solution | None:
        return self.local.get_fallback_solution()

    def get_best_infeasible(self) -> Solution | None:
        return self.state.best_infeasible if self.state else self.local.get_best_infeasible()

    def get_restart_costs(self) -> list[float]:
        return self.local.get_restart_costs()

    def get_neuron_state(self) -> NeuronState | None:
        return self.local.get_neuron_state()

    def add_sample(self, solution: Solution) -> None:
        self.local.add_sample(solution)

    def get_samples(self) -> list[Solution]:
        return self.local.get_samples()
