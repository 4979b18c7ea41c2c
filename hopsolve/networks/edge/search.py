"""The edge network's search: a large-neighbourhood search whose move is an anneal.

A restart anneals all cities and then re-anneals windows of the resulting tour. The first such
tour is the incumbent. Each later one is recombined with it, by an anneal on only the edges where
they differ. The incumbent's next anneals are on the cities where the recent tours differ from it.
After each batch of anneals, a crossover combines the parts of all their results. On thousands of
cities, a population also breeds offspring from the recent tours.
"""

import math
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from itertools import batched, cycle
from typing import NamedTuple

import numpy as np

from hopsolve.common.interruption import Interrupted
from hopsolve.core.context import SolveContext
from hopsolve.core.network_settings import EdgeNetwork
from hopsolve.core.search import FoundSolutions, Search
from hopsolve.jit.types import Ints
from hopsolve.networks.edge import constants
from hopsolve.networks.edge.crossover import warm_up_crossover
from hopsolve.networks.edge.discounts import GapDiscounter
from hopsolve.networks.edge.energy import (
    Snapshot,
    measure_energy,
    take_snapshot,
    uses_forbidden_edge,
)
from hopsolve.networks.edge.graph import Graph, build_graph
from hopsolve.networks.edge.parallel import ParallelAnnealer, TourState, TourTask, create_tour_state
from hopsolve.networks.edge.population import TourPopulation
from hopsolve.networks.edge.recording import COST_TERM, FRAME_COUNT
from hopsolve.networks.edge.tasks import WORK_PER_CITY, TaskFactory
from hopsolve.problems.base import Solution
from hopsolve.tours.exchange import Tour, compute_exchange, create_tour, list_exclusive_edges
from hopsolve.tours.instance import TourInstance

MIN_CHUNK_WORK = 6e6
MAX_CHUNK_WORK = 1e8
MIN_CHUNK_WORK_PER_CITY = 1500  # copying and scoring the tour after a chunk takes linear time
MIN_WORK = 1e8  # before the stall criterion applies
MIN_WORK_PER_CITY = 1e6
MAX_TINY_NODES = 32
UNCONVERGED_WORK_FACTOR = 5
RESTART_OVERHEAD_WORK = 5e6  # the Python code around one batch of restarts
MAX_COPIED_CITIES = 400_000  # in all threads together, at a few kilobytes each
RESUMED_VISIT_FRACTION = 0.5  # of the visits that the earlier work equals in the smallest windows


class FinalState(NamedTuple):
    """The network's state at the end of a restart's anneal, before any repair."""

    is_valid: bool
    snapshots: list[Snapshot]  # by tile

    @property
    def sort_key(self) -> tuple[bool, float]:
        return not self.is_valid, sum(snapshot.terms[COST_TERM] for snapshot in self.snapshots)


class EdgeSearch(Search):
    recombines_solutions = True

    def __init__(
        self, instance: TourInstance, settings: EdgeNetwork, context: SolveContext
    ) -> None:
        self.instance = instance
        self.context = context
        self.size = instance.size
        self.tasks = TaskFactory(instance, settings, context)
        self.settings = self.tasks.settings
        self.has_windows = self.tasks.base_task.min_window_size < self.size
        self.max_anneal_size = self.tasks.max_anneal_size
        self.incumbent = create_tour_state(instance.initial_order)
        # The constructed tour or the warm start; None once an anneal has changed or reproduced it.
        self.start_tour: Tour | None = create_tour(instance.initial_order)
        self.has_warm_start = False
        self.resumed_tours: list[Tour] = []
        self.annealer: ParallelAnnealer | None = None
        self.discounter: GapDiscounter | None = None
        self.best_state: FinalState | None = None
        self.best_energy: dict[str, float] | None = None
        self.overhead_work = 0.0
        self.offspring_work = 0

    @property
    def work(self) -> float:
        return self.annealer.work + self.overhead_work if self.annealer else 0

    @property
    def min_work(self) -> float:
        min_work = MIN_WORK + MIN_WORK_PER_CITY * min(self.size, 2000)
        # A tiny directed tour on which no restart converges gets its optimum only by sampling.
        is_tiny = self.instance.circuit.directed and self.size <= MAX_TINY_NODES
        return min_work * (UNCONVERGED_WORK_FACTOR if is_tiny and not self.valid_restarts else 1)

    def warm_up_kernels(self) -> None:
        warm_up_crossover(self.instance.distances, self.size)

    def set_warm_start(self, solution: Solution) -> None:
        self.start_tour = create_tour(self.instance.to_order(solution))
        self.incumbent = create_tour_state(self.start_tour.order)
        self.has_warm_start = True

    def resume_from_solutions(self, solutions: Sequence[Solution], work: float) -> None:
        self.resumed_tours = [create_tour(self.instance.to_order(tour)) for tour in solutions]
        self.incumbent.visits[:] = RESUMED_VISIT_FRACTION * work / (WORK_PER_CITY * self.size)
        if solutions:
            self.start_tour = None

    def run_chunks(self) -> Iterator[FoundSolutions]:
        if self.instance.circuit.has_one_tour:
            yield self.report_incumbent()
            return
        annealer = None
        with suppress(Interrupted), self.context.interrupt_on_cancel():
            annealer = self.create_annealer()
        if annealer is None:
            return
        for tour in self.resumed_tours:
            self.recombine_tours(annealer, self.incumbent, [tour])
        if self.context.options.restarts or not self.resumed_tours:
            self.run_restarts(annealer, [self.incumbent])
        yield self.report_incumbent()
        if self.size == self.max_anneal_size:
            annealer.enable_crossover(self.incumbent)
        coverage = constants.FIRST_COVERAGE * (self.size / 1000) ** constants.COVERAGE_EXPONENT
        yield from self.anneal_windows(annealer, [self.incumbent], coverage)
        if self.should_restart():  # otherwise the population would be built for nothing
            yield from self.run_generations(annealer)

    def should_restart(self) -> bool:
        max_restarts = self.context.options.restarts or math.inf
        return self.restarts < max_restarts and not self.context.stop_flag[0]

    def run_generations(self, annealer: ParallelAnnealer) -> Iterator[FoundSolutions]:
        """Restart, recombine and anneal the incumbent in turn, until the restarts end."""
        rng = self.context.rng
        parents: deque[Tour] = deque(maxlen=constants.PARENT_COUNT)
        population = self.create_population(annealer)
        previous_length = math.inf
        while self.should_restart():
            # Low noise repeats the same tours, so its range widens with the restart count.
            octaves = constants.NOISE_OCTAVES_PER_RESTART * self.restarts
            noise_multiplier = 2 ** rng.uniform(0, min(octaves, constants.MAX_NOISE_OCTAVES))
            # Restarts from the incumbent gain faster, but keep its long edges between clusters.
            length = self.instance.compute_length(self.incumbent.tour.order)
            is_improving = length < previous_length
            previous_length = length
            start_order = self.incumbent.tour.order if is_improving else self.instance.initial_order
            if population:
                population.extend_graph(self.incumbent.tour)
            tours = yield from self.anneal_new_tours(annealer, start_order, noise_multiplier)
            parents.extend(tours)
            self.merge_tours(annealer, tours, parents)
            yield self.report_incumbent()
            if population:
                population.add_members(tours)
                yield from self.merge_offspring(annealer, population)
                # The more cities, the less often the anneals below gain as much as offspring.
                if rng.random() * self.size > constants.MIN_POPULATION_CITIES:
                    continue
            yield from self.anneal_disputed_nodes(annealer, parents)
            centres = self.list_disputed_nodes(parents)
            yield from self.anneal_windows(
                annealer, [self.incumbent], constants.INCUMBENT_COVERAGE, noise_multiplier, centres
            )

    def create_population(self, annealer: ParallelAnnealer) -> TourPopulation | None:
        if not constants.MIN_POPULATION_CITIES <= self.size <= self.max_anneal_size:
            return None
        assert self.instance.candidates is not None
        population = TourPopulation(annealer, self.tasks, self.instance.candidates)
        population.add_members([create_tour(self.incumbent.tour.order.copy())])
        return population

    def anneal_new_tours(
        self, annealer: ParallelAnnealer, start_order: Ints, noise_multiplier: float
    ) -> Generator[FoundSolutions, None, list[Tour]]:
        """Run one batch of restarts, each with windows where it differs from the incumbent."""
        targets = [create_tour_state(start_order) for _ in range(self.count_batch_restarts())]
        self.run_restarts(annealer, targets, noise_multiplier, is_forced=True)
        yield {}
        for tour, visits in targets:
            visits[:] = constants.SHARED_CITY_VISITS
            visits[compute_exchange(tour, self.incumbent.tour)] = 0
        yield from self.anneal_windows(annealer, targets, constants.CANDIDATE_COVERAGE)
        return [target.tour for target in targets]

    def merge_tours(
        self, annealer: ParallelAnnealer, new_tours: Sequence[Tour], recent_tours: Sequence[Tour]
    ) -> None:
        """Recombine the incumbent with each of `new_tours`, and then with all `recent_tours`."""
        for tour in new_tours:
            if annealer.crossover:
                annealer.crossover.add_difference(self.incumbent.tour, tour)
            self.recombine_tours(annealer, self.incumbent, [tour])
        self.recombine_tours(annealer, self.incumbent, recent_tours)

    def merge_offspring(
        self, annealer: ParallelAnnealer, population: TourPopulation
    ) -> Iterator[FoundSolutions]:
        """Breed once, if that is within OFFSPRING_WORK_FRACTION of all work."""
        is_due = self.offspring_work < constants.OFFSPRING_WORK_FRACTION * annealer.work
        if is_due and len(population.members) >= constants.MIN_POPULATION_SIZE:
            previous_work = annealer.work
            self.merge_tours(annealer, population.breed_offspring(), population.offspring)
            self.offspring_work += annealer.work - previous_work
            yield self.report_incumbent()

    def anneal_disputed_nodes(
        self, annealer: ParallelAnnealer, parents: Sequence[Tour]
    ) -> Iterator[FoundSolutions]:
        """Anneal all nodes where `parents` differ from the incumbent, as one scattered window."""
        rng = self.context.rng
        end_work = annealer.work + constants.DISPUTED_COVERAGE * WORK_PER_CITY * self.size
        for _ in range(constants.MAX_DISPUTED_ANNEALS):
            region = np.unique(self.list_disputed_nodes(parents))
            if annealer.work >= end_work or len(region) > self.max_anneal_size:
                return
            task = self.tasks.create_anneal(
                constants.DISPUTED_NOISE_FACTOR * 2 ** rng.uniform(-1, 1)
            )
            for graph in self.iterate_graphs(annealer, self.incumbent):
                tour_task = TourTask(self.incumbent, graph, task._replace(region=region))
                has_changed = annealer.run_tasks(
                    [tour_task] * self.context.threads
                ).has_changed_tour
                yield self.report_incumbent() if has_changed else {}

    def list_disputed_nodes(self, parents: Sequence[Tour]) -> Ints:
        """Return the ends of the incumbent's edges that `parents` lack, or else all nodes.

        Each is repeated by the number of such differences, to the power DISPUTE_EXPONENT. They are
        in the initial tour's order, so that a contiguous part is a compact region for one thread.
        """
        order = self.instance.initial_order
        edges = np.concatenate([list_exclusive_edges(self.incumbent.tour, one) for one in parents])
        counts = np.bincount(edges.ravel(), minlength=self.size)[order]
        return order.repeat(counts**constants.DISPUTE_EXPONENT) if counts.any() else order

    def report_incumbent(self) -> FoundSolutions:
        """Return the incumbent under its source. The caller already has an unchanged warm start."""
        start_tour = self.start_tour
        if start_tour is not None and len(compute_exchange(start_tour, self.incumbent.tour)):
            self.start_tour = None
        if self.start_tour is None:
            return {"network": self.get_fallback_solution()}
        return {} if self.has_warm_start else {"construction": self.get_fallback_solution()}

    def create_annealer(self) -> ParallelAnnealer | None:
        """Return None if the solve is stopped, which is polled between uninterruptible steps."""
        context = self.context
        if context.poll_stop_reason() or (candidates := self.instance.candidates) is None:
            return None
        graph = build_graph(self.instance.distances, candidates)
        if not context.poll_stop_reason():
            self.discounter = GapDiscounter.create_if_needed(self.instance, candidates)
        if not context.poll_stop_reason():
            self.annealer = ParallelAnnealer(graph, self.max_anneal_size, context)
        return None if context.poll_stop_reason() else self.annealer

    def iterate_graphs(self, annealer: ParallelAnnealer, target: TourState) -> Iterator[Graph]:
        """Yield the graph and then, if there are far clusters, its version for the current tour."""
        yield annealer.graph
        if self.discounter and not self.context.stop_flag[0]:
            yield self.discounter.build_discounted_graph(target.tour.order)

    def count_batch_restarts(self) -> int:
        """Return how many restarts run at once: one per thread, or one in all if it has tiles."""
        if self.size > self.max_anneal_size:
            return 1
        threads = self.context.threads
        return min(
            threads, self.count_remaining_restarts() or threads, MAX_COPIED_CITIES // self.size
        )

    def run_restarts(
        self,
        annealer: ParallelAnnealer,
        targets: Sequence[TourState],
        noise_multiplier: float = 1.0,
        *,
        is_forced: bool = False,
    ) -> None:
        """Anneal all cities: once on each thread or, if they are too many for that, in tiles.

        The restarts share one target, or have one each. With `is_forced`, a result replaces the
        tour of its target even if it is longer.
        """
        threads = self.context.threads
        restart_count = self.count_batch_restarts()
        tile_count = -(-self.size // self.max_anneal_size)
        if tile_count > 1:
            tile_count += -tile_count % threads
        task = self.tasks.create_restart(
            min(tile_count, threads), noise_multiplier, is_first=not self.restarts
        )
        regions = np.array_split(self.instance.initial_order, tile_count) * restart_count
        tour_tasks = [
            TourTask(target, annealer.graph, task._replace(region=region, is_forced=is_forced))
            for region, target in zip(regions, cycle(targets), strict=False)
        ]
        states = self.anneal_regions(annealer, tour_tasks)
        if tile_count > 1 and len(states) == tile_count:
            snapshots = [snapshot for state in states for snapshot in state.snapshots]
            states = [FinalState(all(state.is_valid for state in states), snapshots)]
        elif tile_count > 1:
            states = []
        for state in states:
            if self.best_state is None or state.sort_key < self.best_state.sort_key:
                self.best_state = state
                self.best_energy = None
        if self.context.stop_flag[0]:
            return
        self.restarts += restart_count
        self.valid_restarts += sum(state.is_valid for state in states)
        if not self.has_windows:  # whose work would dwarf the overhead
            self.overhead_work += RESTART_OVERHEAD_WORK
        if self.discounter:
            graphs = [self.discounter.build_discounted_graph(one.tour.order) for one in targets]
            task = task._replace(pricing_passes=float(constants.THOROUGH_PRICING_PASSES))
            tour_tasks = [
                TourTask(target, graph, task._replace(region=region))
                for region, target, graph in zip(
                    regions, cycle(targets), cycle(graphs), strict=False
                )
            ]
            self.anneal_regions(annealer, tour_tasks)

    def anneal_regions(
        self, annealer: ParallelAnnealer, tour_tasks: Sequence[TourTask]
    ) -> list[FinalState]:
        """Anneal each task's entire region. Return the states of the anneals that started."""
        states = []
        for batch in batched(tour_tasks, self.context.threads, strict=False):
            buffers = [workspace.frames for workspace in annealer.workspaces[: len(batch)]]
            for buffer in buffers:
                buffer.start_recording()
            outcomes, conflicting_threads, _ = annealer.run_tasks(batch)
            for (_, graph, task), outcome, buffer in zip(batch, outcomes, buffers, strict=True):
                if frame_count := buffer.status[FRAME_COUNT]:
                    snapshot = take_snapshot(buffer, frame_count - 1, len(task.region))
                    is_valid = outcome.has_converged and not uses_forbidden_edge(
                        graph.distances, snapshot
                    )
                    states.append(FinalState(is_valid, [snapshot]))
                if outcome.has_reproduced_tour and not self.has_warm_start:
                    self.start_tour = None
            if self.context.stop_flag[0]:
                break
            parents = list(map(annealer.copy_tour, conflicting_threads))  # only of a shared target
            self.recombine_tours(annealer, batch[0].target, parents)
        return states

    def anneal_windows(
        self,
        annealer: ParallelAnnealer,
        targets: Sequence[TourState],
        coverage: float,
        noise_multiplier: float = 1.0,
        centres: Ints | None = None,
    ) -> Iterator[FoundSolutions]:
        """Run chunks of windows until each target's cities have been in about `coverage` of them.

        Their centres are drawn from `centres`, by default from all nodes.
        """
        threads = self.context.threads
        centres = self.instance.initial_order if centres is None else centres
        region_count = min(threads // len(targets), len(centres))
        end_work = annealer.work + coverage * WORK_PER_CITY * self.size * len(targets)
        while self.has_windows and annealer.work < end_work:
            budget = min(annealer.work / 16, end_work - annealer.work, MAX_CHUNK_WORK * threads)
            budget = max(budget / threads, MIN_CHUNK_WORK, MIN_CHUNK_WORK_PER_CITY * self.size)
            mean_visits = float(targets[0].visits.mean())
            task = self.tasks.create_windows(mean_visits, budget, noise_multiplier)
            order = np.roll(centres, self.context.rng.integers(len(centres)))
            tasks = [task._replace(region=one) for one in np.array_split(order, region_count)]
            graph_iterators = [self.iterate_graphs(annealer, target) for target in targets]
            for graphs in zip(*graph_iterators, strict=False):
                batch = [
                    TourTask(target, graph, task)
                    for target, graph in zip(targets, graphs, strict=True)
                    for task in tasks
                ]
                has_changed = annealer.run_tasks(batch).has_changed_tour
                is_reported = has_changed and targets[0] is self.incumbent
                yield self.report_incumbent() if is_reported else {}

    def recombine_tours(
        self, annealer: ParallelAnnealer, target: TourState, parents: Sequence[Tour]
    ) -> None:
        """Set `target` to the shortest tour, and anneal on the edges where the others differ."""
        if self.context.stop_flag[0] or not parents:
            return
        for graph in self.iterate_graphs(annealer, target):
            best, *others = sorted(
                [create_tour(target.tour.order.copy()), *parents],
                key=lambda tour: self.instance.compute_length(tour.order),
            )
            target.tour.order[:], target.tour.position[:] = best
            if task := self.tasks.create_recombination(best, others):
                annealer.run_tasks([TourTask(target, graph, task)] * self.context.threads)

    def get_fallback_solution(self) -> Solution:
        return self.instance.to_solution(self.incumbent.tour.order)

    def get_energy_terms(self, cost: float | None) -> dict[str, float]:
        if self.best_state is None or self.annealer is None:
            return {}
        if self.best_energy is None:
            graph = self.annealer.graph
            tiles = [measure_energy(self.instance, graph, one) for one in self.best_state.snapshots]
            self.best_energy = {term: sum(tile[term] for tile in tiles) for term in tiles[0]}
        return dict(self.best_energy)

    def get_message(self) -> str:
        if self.restarts or not self.context.stop_flag[0]:
            return ""
        return "The solve ended during the first anneal, so the tour may be long. Allow more time."
