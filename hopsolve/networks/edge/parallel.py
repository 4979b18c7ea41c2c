"""Divide the work on one or several tours among threads.

Each thread works on a copy for one chunk, and the exchanges are then replayed in a fixed order.
Chunks are measured in work, not time, so a seed gives the same tour on every run.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hopsolve.core.context import SolveContext
from hopsolve.jit.random import create_random_state
from hopsolve.jit.types import Floats, Ints
from hopsolve.networks.edge import constants
from hopsolve.networks.edge.crossover import CycleCrossover
from hopsolve.networks.edge.graph import Graph
from hopsolve.networks.edge.reanneal import (
    AnnealTask,
    TaskOutcome,
    ThreadWorkspace,
    create_thread_workspace,
    run_anneal_task,
)
from hopsolve.tours.exchange import (
    Tour,
    apply_exchange,
    create_exchange_list,
    create_exchange_workspace,
    create_tour,
)

SPARE_EDGES_PER_CITY = 5  # for the ring and for pricing
SAMPLE_ROWS_PER_CITY = 6


class TourState(NamedTuple):
    """A tour that is being improved."""

    tour: Tour
    visits: Floats  # (nodes,) as in ThreadWorkspace


def create_tour_state(order: Ints) -> TourState:
    return TourState(create_tour(order.copy()), np.zeros(len(order), np.float32))


class TourTask(NamedTuple):
    """One thread's part of a batch. Several may have the same target."""

    target: TourState
    graph: Graph
    task: AnnealTask


class BatchOutcome(NamedTuple):
    outcomes: list[TaskOutcome]  # by task
    conflicting_threads: list[int]  # those with an exchange that could not be replayed
    has_changed_tour: bool


class ParallelAnnealer:
    def __init__(self, graph: Graph, max_window_size: int, context: SolveContext) -> None:
        node_count = len(graph.scale)
        max_edges = max_window_size * (len(graph.length) // (2 * node_count) + SPARE_EDGES_PER_CITY)
        self.graph = graph
        self.context = context
        self.work = 0
        self.workspaces = [
            create_thread_workspace(node_count, max_window_size, max_edges)
            for _ in range(context.threads)
        ]
        self.exchange_workspace = create_exchange_workspace(node_count)
        self.crossover: CycleCrossover | None = None
        self.crossover_target: TourState | None = None

    def enable_crossover(self, target: TourState) -> None:
        """From now on, pool every decoded exchange, and improve `target` after each of its batches.

        Other tours are left alone: the pool would lead them back to `target`.
        """
        self.crossover_target = target
        node_count = len(self.graph.scale)
        self.crossover = CycleCrossover(self.graph.distances, node_count)
        row_capacity = SAMPLE_ROWS_PER_CITY * node_count
        self.workspaces = [
            workspace._replace(samples=create_exchange_list(row_capacity))
            for workspace in self.workspaces
        ]

    def run_tasks(self, batch: Sequence[TourTask]) -> BatchOutcome:
        """Run at most one task per thread, and replay their exchanges on their targets."""
        workspaces = self.workspaces[: len(batch)]
        for workspace in workspaces:
            workspace.state.random_state[:] = create_random_state(self.context.rng)
        outcomes = self.context.map_tasks(self.anneal_copy, workspaces, batch)
        conflicting_threads = []
        batch_work = 0
        for thread, (workspace, tour_task) in enumerate(zip(workspaces, batch, strict=True)):
            tour, visits = tour_task.target
            np.maximum(visits + workspace.visits, 0, out=visits)
            batch_work += int(workspace.state.counts.work)
            spans = pairwise(workspace.log.start[: outcomes[thread].exchange_count + 1].tolist())
            are_applied = [
                apply_exchange(tour, workspace.log.rows[start:end], self.exchange_workspace)
                for start, end in spans
            ]
            if not all(are_applied):
                conflicting_threads.append(thread)
            if self.crossover:
                self.crossover.add_samples(workspace.samples)
        self.work += batch_work
        has_changed_tour = any(outcome.exchange_count for outcome in outcomes)
        target, _, task = batch[0]
        if self.crossover and target is self.crossover_target:
            work_budget = constants.CROSSOVER_WORK_FRACTION * batch_work
            if len(task.parent_exchange):
                work_budget = constants.RECOMBINATION_CROSSOVER_WORK * len(target.tour.order)
                work_budget = min(work_budget, constants.MAX_CROSSOVER_WORK)
            result = self.crossover.improve_tour(target.tour, work_budget)
            self.work += result.work
            has_changed_tour |= result.improvement_count > 0
        return BatchOutcome(outcomes, conflicting_threads, has_changed_tour)

    def anneal_copy(self, workspace: ThreadWorkspace, tour_task: TourTask) -> TaskOutcome:
        """Run on a copy of the target, and leave the change of its visits in `workspace.visits`."""
        target, graph, task = tour_task
        workspace.tour.order[:], workspace.tour.position[:] = target.tour
        workspace.visits[:] = target.visits
        outcome = run_anneal_task(workspace, graph, task, self.context.stop_flag)
        workspace.visits[:] -= target.visits
        return outcome

    def copy_tour(self, thread: int) -> Tour:
        """Return the tour that `thread` ended its last task with."""
        return create_tour(self.workspaces[thread].tour.order.copy())
