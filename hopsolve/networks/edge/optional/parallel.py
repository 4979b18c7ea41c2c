"""Run a task on each thread's own route, and collect the best rounded routes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hopsolve.core.context import SolveContext
from hopsolve.jit.random import create_random_state
from hopsolve.jit.types import Doubles, Ints
from hopsolve.networks.edge.graph import Graph
from hopsolve.networks.edge.optional import constants
from hopsolve.networks.edge.optional.anneal import RouteWorkspace, create_route_workspace
from hopsolve.networks.edge.optional.limit import rank_route
from hopsolve.networks.edge.optional.reanneal import RouteTask, run_route_task
from hopsolve.networks.edge.optional.rounding import round_route
from hopsolve.networks.edge.optional.route import Route, Stops, list_nodes, load_route

SPARE_EDGES_PER_NODE = 7  # for the ring, the skip neurons and pricing
TASK_OVERHEAD_WORK = 3e5  # in Python


class RankedRoute(NamedTuple):
    rank: tuple[float, float, float]  # from `rank_route`
    nodes: Ints
    length: float
    dual: float  # of the limit, when the route was found


def to_ranked_route(workspace: RouteWorkspace, route: Route) -> RankedRoute:
    length, prize = float(route.totals.length), float(route.totals.prize)
    rank = rank_route(workspace.limit, length, prize)
    return RankedRoute(rank, list_nodes(route), length, float(workspace.limit.dual))


class RouteAnnealer:
    def __init__(
        self, graph: Graph, stops: Stops, max_length: float, max_nodes: int, context: SolveContext
    ) -> None:
        edges_per_node = len(graph.length) // (2 * len(stops.prize)) + SPARE_EDGES_PER_NODE
        self.graph = graph
        self.stops = stops
        self.context = context
        self.work = 0.0
        self.median_prize = np.median(stops.prize[stops.prize > 0]) if stops.prize.any() else 1.0
        self.workspaces = [
            create_route_workspace(len(stops.prize), max_nodes, max_nodes * edges_per_node)
            for _ in range(context.threads)
        ]
        self.set_max_length(max_length)

    def set_max_length(self, max_length: float) -> None:
        for workspace in self.workspaces:
            workspace.limit.max_length = max_length

    def set_route(self, workspace: RouteWorkspace, nodes: Ints, dual: float) -> None:
        """Continue from `nodes`. The thread then has no best route until an anneal gives one."""
        load_route(workspace.route, self.stops, nodes)
        workspace.best.totals.length = np.inf
        workspace.limit.dual = dual
        # A prize that outweighs all ordinary ones, but does not fit, would spoil every anneal.
        prizes = self.list_positive_prizes(nodes)
        max_ordinary = constants.OUTLIER_FACTOR * np.median(prizes)
        threshold = max(max_ordinary, prizes[prizes <= max_ordinary].sum())
        excludes_outliers = self.context.rng.random() < constants.OUTLIER_EXCLUSION_FRACTION
        workspace.max_new_prize[0] = threshold if excludes_outliers else np.inf

    def list_positive_prizes(self, nodes: Ints) -> Doubles:
        """Return those of `nodes` or, if they have none, one that is typical of the problem."""
        prizes = self.stops.prize[nodes]
        return prizes[prizes > 0] if prizes.any() else np.array([self.median_prize])

    def fill_route(self, workspace: RouteWorkspace, nodes: Ints, keeps_nodes: bool) -> RankedRoute:
        """Round the route through `nodes` to the limit, and estimate its dual variable."""
        stops = self.stops
        load_route(workspace.route, stops, nodes)
        if keeps_nodes and workspace.route.totals.length <= workspace.limit.max_length:
            stops = stops._replace(is_required=workspace.route.position >= 0)
        round_route(
            workspace.route,
            workspace.rounded,
            workspace.linked,
            stops,
            self.graph,
            float(workspace.limit.max_length),
            self.context.stop_flag,
        )
        route = to_ranked_route(workspace, workspace.rounded)
        prizes = self.list_positive_prizes(route.nodes)
        link_length = max(route.length / len(prizes), self.graph.unit)
        return route._replace(dual=float(np.median(prizes)) / link_length)

    def run_tasks(self, tasks: Sequence[RouteTask]) -> list[bool]:
        """Run at most one task per thread. Return whether the last anneal of each converged."""
        workspaces = self.workspaces[: len(tasks)]

        def run_task(workspace: RouteWorkspace, task: RouteTask) -> bool:
            return run_route_task(workspace, self.graph, self.stops, task, self.context.stop_flag)

        for workspace in workspaces:
            workspace.state.random_state[:] = create_random_state(self.context.rng)
        has_converged = self.context.map_tasks(run_task, workspaces, tasks)
        self.work += sum(int(one.state.counts.work) + TASK_OVERHEAD_WORK for one in workspaces)
        return has_converged

    def list_best_routes(self) -> list[RankedRoute]:
        """Return each thread's best route since `set_route`, if it has one."""
        workspaces = [one for one in self.workspaces if one.best.totals.length < np.inf]
        return [to_ranked_route(workspace, workspace.best) for workspace in workspaces]
