"""Derive the three kinds of task from the settings: a restart, windows and a recombination."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hopsolve.core.context import SolveContext
from hopsolve.core.network_settings import EdgeNetwork
from hopsolve.networks.edge import constants
from hopsolve.networks.edge.reanneal import AnnealTask
from hopsolve.tours.distances import to_edge_keys
from hopsolve.tours.exchange import Tour, compute_exchange
from hopsolve.tours.instance import TourInstance

WORK_PER_CITY = 12_000  # to anneal it once in a window
ROUND_SECONDS_PER_CITY = 5e-7  # a pessimistic estimate
MIN_ROUNDS = 5
NO_EXCHANGE = np.empty((0, 4), np.int32)
ENTIRE_REGION = np.zeros(1, np.int32)


class TaskFactory:
    """Creates tasks on all nodes. The caller narrows their `region`.

    Attributes:
        settings: The requested settings, with the defaults filled in.
    """

    def __init__(
        self, instance: TourInstance, settings: EdgeNetwork, context: SolveContext
    ) -> None:
        self.instance = instance
        self.context = context
        self.max_anneal_size = min(instance.size, constants.MAX_ANNEAL_CITIES)
        default_window = min(constants.DEFAULT_WINDOW, max(instance.size // 2, 8))
        self.base_task = AnnealTask(
            parent_exchange=NO_EXCHANGE,
            window_sizes=ENTIRE_REGION,
            region=instance.initial_order,
            work_budget=0,
            round_count=int(settings.rounds or constants.DEFAULT_ROUNDS),
            min_window_size=int(settings.window or default_window),
            noise=float(constants.DEFAULT_NOISE if settings.noise is None else settings.noise),
            pricing_passes=float(constants.WINDOW_PRICING_PASSES),
        )
        self.settings = replace(
            settings,
            rounds=self.base_task.round_count,
            window=self.base_task.min_window_size,
            noise=self.base_task.noise,
        )

    def create_anneal(self, noise_multiplier: float) -> AnnealTask:
        return self.base_task._replace(noise=self.base_task.noise * noise_multiplier)

    def create_restart(
        self, parallel_tiles: int, noise_multiplier: float, *, is_first: bool
    ) -> AnnealTask:
        pricing_passes = 0 if is_first else constants.RESTART_PRICING_PASSES
        if self.instance.points is None:
            pricing_passes = constants.THOROUGH_PRICING_PASSES
        growth = (self.instance.size / 1000) ** constants.RESTART_ROUNDS_EXPONENT
        rounds_factor = 1 if is_first else min(max(growth, 1), constants.MAX_RESTART_ROUNDS_FACTOR)
        # Under a short time limit, a complete short anneal is far better than half of a long one.
        round_seconds = ROUND_SECONDS_PER_CITY * self.instance.size / parallel_tiles
        max_rounds = max(0.6 * self.context.remaining_seconds / round_seconds, MIN_ROUNDS)
        return self.create_anneal(noise_multiplier)._replace(
            pricing_passes=float(pricing_passes),
            round_count=int(min(rounds_factor * self.base_task.round_count, max_rounds)),
        )

    def create_windows(
        self, mean_visits: float, work_budget: float, noise_multiplier: float
    ) -> AnnealTask:
        """Draw window sizes. All threads get the same, largest first, so that they end together."""
        # Small windows improve a tour fastest at first, and larger ones once it is locally optimal.
        growth = 1 + constants.WINDOW_GROWTH * mean_visits
        min_size: float = self.base_task.min_window_size
        grown_size = min(growth, constants.MAX_WINDOW_GROWTH) * min_size
        min_size = max(min(grown_size, self.instance.size / 2), min_size)
        max_size = min(self.max_anneal_size, max(constants.MAX_WINDOW_CITIES, min_size))
        city_budget = work_budget / WORK_PER_CITY
        draw_count = int(city_budget / min_size) + 1
        draws = self.context.rng.pareto(constants.WINDOW_PARETO_EXPONENT, draw_count)
        sizes = np.minimum(min_size * (1 + draws), max_size)
        sizes = np.sort(sizes[: np.searchsorted(sizes.cumsum(), 0.7 * city_budget) + 1])[::-1]
        city_budget = max(city_budget, sizes.sum())
        sizes = np.concatenate((sizes, np.full(int(4 * city_budget / min_size), min_size)))
        return self.create_anneal(noise_multiplier)._replace(
            window_sizes=sizes.astype(np.int32), work_budget=int(city_budget * WORK_PER_CITY)
        )

    def create_recombination(self, tour: Tour, parents: Sequence[Tour]) -> AnnealTask | None:
        """Return None if `parents` equal `tour`, or differ at more nodes than an anneal holds."""
        exchange = np.concatenate([compute_exchange(tour, parent) for parent in parents])
        # Several parents may add the same edge, which must get only one neuron.
        first_rows = np.unique(to_edge_keys(exchange[:, 2:]), return_index=True)[1]
        exchange[np.delete(np.arange(len(exchange)), first_rows), 2] = -1
        if not 0 < len(np.unique(exchange[:, :2])) <= self.max_anneal_size:
            return None
        return self.base_task._replace(parent_exchange=exchange)
