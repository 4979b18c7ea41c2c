"""Derive the three kinds of task from the settings: a restart, windows and a recombination."""

import math

import numpy as np

from hopsolve.core.network_settings import EdgeNetwork
from hopsolve.jit.types import Ints
from hopsolve.networks.edge.constants import MAX_WINDOW_CITIES
from hopsolve.networks.edge.optional import constants
from hopsolve.networks.edge.optional.reanneal import RouteTask
from hopsolve.tours.distances import to_edge_keys
from hopsolve.tours.exchange import list_edges

MIN_RESTART_NODES = 300
MIN_ROUNDS = 10
ROUND_SECONDS_PER_NODE = 1.5e-6  # a pessimistic estimate
NO_NODES = np.empty(0, np.int32)
NO_PAIRS = np.empty((0, 2), np.int32)


class TaskFactory:
    def __init__(
        self, settings: EdgeNetwork, all_nodes: Ints, max_nodes: int, length_scale: float
    ) -> None:
        assert settings.rounds is not None
        assert settings.window is not None
        assert settings.noise is not None
        self.all_nodes = all_nodes
        # A window also takes each node's partner.
        self.max_size = max_nodes if max_nodes == len(all_nodes) else max_nodes // 2 - 1
        self.length_scale = length_scale
        self.round_count = settings.rounds
        min_size = min(settings.window, self.max_size)
        self.base_task = RouteTask(
            nodes=NO_NODES,
            pairs=NO_PAIRS,
            is_restart=False,
            work_budget=0,
            min_window_size=min_size,
            max_window_size=min(max(MAX_WINDOW_CITIES, min_size), self.max_size),
            round_count=math.ceil(constants.WINDOW_ROUNDS_FACTOR * settings.rounds),
            pricing_passes=float(constants.WINDOW_PRICING_PASSES),
            noise=float(settings.noise),
            softness=0.0,
        )

    def create_windows(self, visited_count: int, work_budget: float) -> RouteTask:
        softness = (
            constants.WINDOW_SOFTNESS
            * self.length_scale
            / visited_count**constants.SOFTNESS_EXPONENT
        )
        return self.base_task._replace(work_budget=int(work_budget), softness=float(softness))

    def create_restart(self, visited_count: int, remaining_seconds: float) -> RouteTask:
        """Anneal all nodes or, if the route visits few of them, those around it."""
        size = max(constants.RESTART_SIZE_FACTOR * visited_count, MIN_RESTART_NODES)
        size = min(size, self.max_size)
        max_rounds = max(0.5 * remaining_seconds / (ROUND_SECONDS_PER_NODE * size), MIN_ROUNDS)
        return self.base_task._replace(
            nodes=self.all_nodes if size == len(self.all_nodes) else NO_NODES,
            is_restart=True,
            min_window_size=size,
            max_window_size=size,
            round_count=int(min(self.round_count, max_rounds)),
            pricing_passes=float(constants.RESTART_PRICING_PASSES),
            softness=float(constants.RESTART_SOFTNESS * self.length_scale),
        )

    def create_recombination(self, route: Ints, parent: Ints) -> RouteTask | None:
        """Anneal the edges where two routes differ. Return None for too few or too many."""
        edges, parent_edges = list_edges(route), list_edges(parent)
        keys, parent_keys = to_edge_keys(edges), to_edge_keys(parent_edges)
        pairs = parent_edges[~np.isin(parent_keys, keys)]
        nodes = np.union1d(pairs, edges[~np.isin(keys, parent_keys)])
        if not (len(pairs) and len(nodes) <= self.max_size):
            return None
        return self.create_windows(len(route), 0)._replace(
            nodes=nodes,
            pairs=pairs,
            round_count=math.ceil(constants.RECOMBINATION_ROUNDS_FACTOR * self.round_count),
            pricing_passes=0.0,
        )
