"""The search for a tour with optional stops: a large-neighbourhood search whose move is an anneal.

Each thread restarts from a route through a random stop, anneals all of it, and then its windows.
The results are recombined with the incumbent, whose windows are annealed next.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched
from operator import attrgetter

from hopsolve.core.context import SolveContext
from hopsolve.core.network_settings import EdgeNetwork
from hopsolve.core.search import FoundSolutions, Search
from hopsolve.jit.types import Ints
from hopsolve.networks.edge.constants import MAX_ANNEAL_CITIES
from hopsolve.networks.edge.energy import Snapshot, measure_energy, take_snapshot
from hopsolve.networks.edge.graph import build_graph
from hopsolve.networks.edge.optional import constants
from hopsolve.networks.edge.optional.construction import SeedSampler, list_tour_prefix
from hopsolve.networks.edge.optional.parallel import RankedRoute, RouteAnnealer
from hopsolve.networks.edge.optional.route import build_stops
from hopsolve.networks.edge.optional.tasks import TaskFactory
from hopsolve.networks.edge.recording import FRAME_COUNT, IS_RECORDING
from hopsolve.problems.base import Solution
from hopsolve.problems.circuit import Circuit, iterate_fixed_chains
from hopsolve.problems.tsp import TSP
from hopsolve.tours.instance import TourInstance

WORK_PER_VISITED_NODE = 24_000  # to anneal it, and the skipped nodes around it, once in a window
MIN_CHUNK_WORK = 2e6
MAX_CHUNK_WORK = 1e8
MIN_CHUNK_WORK_PER_NODE = 3000  # rounding and scoring the route after a chunk take linear time
MIN_WORK = 4e7  # before the stall criterion applies
MIN_WORK_PER_NODE = 1e6
MAX_FINITE_LENGTH = 1e100
LENGTH_TOLERANCE = 1e-11  # relative; covers the rounding of a kernel's sum
WORST_RANK = (math.inf,) * 3


class OptionalStopSearch(Search):
    recombines_solutions = True
    stall_work_scale = 6e8  # restarts keep finding small gains for much longer than on a tour
    settings: EdgeNetwork
    annealer: RouteAnnealer  # these three are set by `prepare_search`
    tasks: TaskFactory
    incumbent: RankedRoute

    def __init__(self, problem: TSP, settings: EdgeNetwork, context: SolveContext) -> None:
        self.problem = problem
        self.context = context
        self.circuit = Circuit(problem)
        self.instance = instance = TourInstance(Circuit(problem.without_prizes()), context)
        self.stops = build_stops(problem, instance)
        self.seed_sampler = SeedSampler(problem, instance, self.stops)
        self.max_length = math.inf
        if problem.max_length is not None:  # it must also exclude forbidden edges
            self.max_length = min(
                problem.max_length + 2 * instance.distances.depot_length,
                instance.distances.max_tour_length,
                MAX_FINITE_LENGTH,
            )
        default_window = max(
            constants.DEFAULT_WINDOW, instance.size // constants.NODES_PER_WINDOW_NODE
        )
        self.settings = replace(
            settings,
            rounds=settings.rounds or constants.DEFAULT_ROUNDS,
            window=settings.window or min(default_window, max(instance.size // 2, 8)),
            noise=constants.DEFAULT_NOISE if settings.noise is None else settings.noise,
        )
        self.start_routes: list[Ints] = []  # a warm start, and the solutions of other searches
        self.is_prepared = False
        self.network_rank: tuple[float, ...] = WORST_RANK
        self.snapshot: Snapshot | None = None  # of the restart with `snapshot_rank`
        self.snapshot_rank: tuple[float, ...] = WORST_RANK

    @property
    def work(self) -> float:
        return self.annealer.work if self.is_prepared else 0

    @property
    def min_work(self) -> float:
        return MIN_WORK + MIN_WORK_PER_NODE * min(self.instance.size, 1000)

    def set_warm_start(self, solution: Solution) -> None:
        self.start_routes.append(self.instance.kernel_nodes[self.circuit.to_nodes(solution)])

    def resume_from_solutions(self, solutions: Sequence[Solution], work: float) -> None:
        for solution in solutions:
            self.set_warm_start(solution)

    def to_solution(self, nodes: Ints) -> Solution:
        return self.circuit.nodes_to_solution(self.instance.circuit_nodes[nodes])

    def run_chunks(self) -> Iterator[FoundSolutions]:
        has_fixed_loop = any(loop for _, loop in iterate_fixed_chains(self.circuit.fixed_nodes))
        if self.problem.has_one_solution or has_fixed_loop:
            yield {"construction": self.get_fallback_solution()}
            return
        if self.instance.size > MAX_ANNEAL_CITIES:  # the greedy route takes seconds
            yield {"construction": self.get_fallback_solution()}
        if not (routes := self.prepare_search()):
            return
        yield {"construction": self.to_solution(self.incumbent.nodes)}
        if self.start_routes:
            yield from self.improve_incumbent(routes)
        while self.count_remaining_restarts() != 0 and not self.context.stop_flag[0]:
            yield self.run_restarts() | self.update_incumbent()
            yield from self.anneal_windows(constants.CANDIDATE_COVERAGE)
            yield from self.improve_incumbent(self.annealer.list_best_routes())

    def prepare_search(self) -> list[RankedRoute]:
        """Return the start routes, rounded to the limit, or none if the solve is stopped."""
        context = self.context
        if context.poll_stop_reason() or (candidates := self.instance.candidates) is None:
            return []
        graph = build_graph(self.instance.distances, candidates)
        max_nodes = min(self.instance.size, MAX_ANNEAL_CITIES)
        tolerance = LENGTH_TOLERANCE * (not self.problem.has_integral_distances)
        max_length = self.max_length * (1 + tolerance)
        self.annealer = annealer = RouteAnnealer(graph, self.stops, max_length, max_nodes, context)
        self.tasks = TaskFactory(
            self.settings, self.instance.initial_order, max_nodes, max(max_length, graph.unit)
        )
        starts = self.start_routes or [self.seed_sampler.first_route]
        while True:
            routes = [
                context.run_task(annealer.fill_route, annealer.workspaces[0], nodes, False)
                for nodes in starts
            ]
            self.incumbent = min(routes, key=attrgetter("rank"))
            if self.verify_length(self.incumbent):
                self.is_prepared = True
                return routes

    def verify_length(self, route: RankedRoute) -> bool:
        """Return False, and tighten the limit, if `route` is within it only by the tolerance."""
        safe_length = self.max_length * (1 - LENGTH_TOLERANCE)
        if self.problem.max_length is None or route.length <= safe_length or route.rank[0] > 0:
            return True
        if self.problem.compute_length(self.to_solution(route.nodes)) <= self.problem.max_length:
            return True
        self.annealer.set_max_length(safe_length)
        return False

    def update_incumbent(self) -> FoundSolutions:
        """Return the threads' best route if the network has found none as good."""
        best = min(self.annealer.list_best_routes(), key=attrgetter("rank"), default=None)
        if best is None or best.rank >= self.network_rank:
            return {}
        if not self.verify_length(best):
            return self.update_incumbent()
        self.network_rank = best.rank
        self.incumbent = min(best, self.incumbent, key=attrgetter("rank"))
        return {"network": self.to_solution(best.nodes)}

    def run_restarts(self) -> FoundSolutions:
        """Anneal a new route on each thread. Return one that was the best even before that."""
        annealer, rng = self.annealer, self.context.rng
        workspaces = annealer.workspaces[: self.count_remaining_restarts()]
        starts = [
            self.seed_sampler.draw_route(rng)
            if self.restarts + index and rng.random() < constants.SEEDED_FRACTION
            else self.seed_sampler.first_route
            for index in range(len(workspaces))
        ]
        routes = self.context.map_tasks(
            annealer.fill_route, workspaces, starts, [True] * len(starts)
        )
        solutions = FoundSolutions()
        for workspace, route in zip(workspaces, routes, strict=True):
            if route.rank < self.incumbent.rank and self.verify_length(route):
                self.incumbent = route
                solutions["construction"] = self.to_solution(route.nodes)
            annealer.set_route(workspace, route.nodes, route.dual)
            workspace.visits[:] = 0
            workspace.frames.start_recording()
        seconds = self.context.remaining_seconds
        tasks = [self.tasks.create_restart(len(route.nodes), seconds) for route in routes]
        has_converged = annealer.run_tasks(tasks)
        for workspace, route in zip(workspaces, annealer.list_best_routes(), strict=False):
            workspace.frames.status[IS_RECORDING] = False
            frame_count = workspace.frames.status[FRAME_COUNT]
            if frame_count and route.rank < self.snapshot_rank:
                node_count = workspace.state.counts.cities
                self.snapshot = take_snapshot(workspace.frames, frame_count - 1, node_count)
                self.snapshot_rank = route.rank
        if not self.context.stop_flag[0]:
            self.restarts += len(tasks)
            self.valid_restarts += sum(has_converged)
        return solutions

    def anneal_windows(self, coverage: float) -> Iterator[FoundSolutions]:
        """Run chunks of windows on each thread's route."""
        annealer = self.annealer
        threads = sum(bool(workspace.route.totals.count) for workspace in annealer.workspaces)
        visited_count = len(self.incumbent.nodes)
        min_budget = max(MIN_CHUNK_WORK, MIN_CHUNK_WORK_PER_NODE * visited_count)
        end_work = self.work + threads * coverage * WORK_PER_VISITED_NODE * visited_count
        while self.work < end_work and not self.context.stop_flag[0]:
            budget = min(self.work / 16, end_work - self.work) / threads
            budget = max(min(budget, MAX_CHUNK_WORK), min_budget)
            annealer.run_tasks([self.tasks.create_windows(visited_count, budget)] * threads)
            yield self.update_incumbent()

    def improve_incumbent(self, parents: Sequence[RankedRoute]) -> Iterator[FoundSolutions]:
        """Recombine it with each of `parents`, and then anneal its windows on all threads."""
        yield from self.recombine_routes(parents)
        self.distribute_incumbent()
        yield from self.anneal_windows(constants.INCUMBENT_COVERAGE)
        yield from self.recombine_routes(self.annealer.list_best_routes())

    def distribute_incumbent(self) -> None:
        for workspace in self.annealer.workspaces:
            self.annealer.set_route(workspace, self.incumbent.nodes, self.incumbent.dual)

    def recombine_routes(self, parents: Sequence[RankedRoute]) -> Iterator[FoundSolutions]:
        for batch in batched(parents, self.context.threads, strict=False):
            tasks = [
                self.tasks.create_recombination(self.incumbent.nodes, one.nodes) for one in batch
            ]
            if any(tasks):
                self.distribute_incumbent()
                self.annealer.run_tasks([task for task in tasks if task])
                yield self.update_incumbent()

    def warm_up_kernels(self) -> None:
        self.run_restarts()

    def get_fallback_solution(self) -> Solution:
        if self.is_prepared:
            return self.to_solution(self.incumbent.nodes)
        prefix = list_tour_prefix(self.problem, self.instance, self.stops)
        routes = [self.seed_sampler.first_route]
        if not self.stops.is_depot[prefix].all():
            routes.append(prefix)
        return min(map(self.to_solution, routes), key=self.problem.compute_cost)

    def measure_energy(self, snapshot: Snapshot) -> dict[str, float]:
        """Return the edge network's terms, and the prizes that the skip neurons forgo."""
        a, b = snapshot.ends.T
        is_skip = (self.stops.partner[a] == b) & ~snapshot.is_clamped
        skipped_prize = float(self.stops.prize[a[is_skip]] @ snapshot.outputs[is_skip])
        terms = measure_energy(self.instance, self.annealer.graph, snapshot)
        return terms | {"skipped": skipped_prize}

    def get_energy_terms(self, cost: float | None) -> dict[str, float]:
        return self.measure_energy(self.snapshot) if self.snapshot else {}

    def get_message(self) -> str:
        if self.restarts or self.start_routes or not self.context.stop_flag[0]:
            return ""
        return "The solve ended during the first anneal, so the tour may be poor. Allow more time."
