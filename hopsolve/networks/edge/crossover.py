"""Combine the parts of many anneals' results: pool their alternating cycles, and apply the best."""

import numpy as np

from hopsolve.networks.edge import constants
from hopsolve.networks.edge.cycle_pool import add_exchanges, clear_cycle_pool, create_cycle_pool
from hopsolve.networks.edge.cycle_search import SearchOutcome, apply_cycles, create_cycle_stack
from hopsolve.tours.distances import Distances
from hopsolve.tours.exchange import ExchangeList, Tour, compute_exchange, create_tour


class CycleCrossover:
    def __init__(self, distances: Distances, node_count: int) -> None:
        self.distances = distances
        row_capacity = min(constants.POOL_ROWS_PER_CITY * node_count, constants.MAX_POOL_ROWS)
        self.pool = create_cycle_pool(node_count, row_capacity)
        self.stack = create_cycle_stack(node_count)

    def add_samples(self, samples: ExchangeList) -> None:
        """Pool the cycles of `samples`. A full pool is cleared, as most of its cycles are stale."""
        cycles = self.pool.cycles
        if cycles.row_count + samples.row_count > len(cycles.rows):
            clear_cycle_pool(self.pool)
        add_exchanges(self.pool, self.distances, samples)

    def add_difference(self, tour: Tour, other: Tour) -> None:
        """Pool the cycles that lead from each tour to the other."""
        exchange = compute_exchange(tour, other)
        rows = np.concatenate((exchange, np.roll(exchange, 2, axis=1)))
        start = np.arange(3, dtype=np.int32) * np.int32(len(exchange))
        self.add_samples(ExchangeList(rows, start, np.array([2], np.int32)))

    def improve_tour(self, tour: Tour, work_budget: float) -> SearchOutcome:
        return apply_cycles(self.pool, tour, self.stack, int(work_budget))


def warm_up_crossover(distances: Distances, node_count: int) -> None:
    crossover = CycleCrossover(distances, node_count)
    tour = create_tour(np.arange(node_count, dtype=np.int32))
    crossover.add_difference(tour, tour)
    crossover.improve_tour(tour, 0)
