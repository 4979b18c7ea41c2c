"""Routes to begin from: the required stops with a few random ones, or a prefix of a tour."""

import numpy as np
from numpy.typing import ArrayLike

from hopsolve.jit.types import Ints
from hopsolve.networks.edge.optional.route import Stops, get_cities
from hopsolve.problems.tsp import TSP
from hopsolve.tours.exchange import create_tour, list_edges
from hopsolve.tours.instance import TourInstance

SINGLE_SEED_FRACTION = 0.6
ANY_SEED_FRACTION = 0.15
UNIFORM_SEED_FRACTION = 0.35
PREFIX_LENGTH_FRACTION = 0.9  # of the limit; the rest is for the way back


class SeedSampler:
    """Draws stops with a prize that are near enough to a required stop.

    Attributes:
        first_route: The required stops or, if there are none, the stop with the highest prize.
    """

    def __init__(self, problem: TSP, instance: TourInstance, stops: Stops) -> None:
        self.stops = stops
        self.position = create_tour(instance.initial_order).position
        self.city_nodes = np.flatnonzero(~stops.is_depot)
        self.required_nodes = np.flatnonzero(stops.is_required)
        reach = np.inf if problem.max_length is None else problem.max_length
        is_reachable = ~stops.is_required & (stops.loop_length * (not problem.open) <= reach)
        if len(required := problem.required_cities):
            cities = get_cities(problem, instance).clip(max=problem.size - 1)
            outward = problem.compute_distances(required[0], cities)
            inward = problem.compute_distances(cities, required[0])
            distances = np.minimum(outward, inward) if problem.open else outward + inward
            is_reachable = ~stops.is_required & (distances <= reach)
        self.seeds = np.flatnonzero(is_reachable & (stops.prize > 0))
        self.cumulative_prizes = stops.prize[self.seeds].cumsum()
        best_seed = np.where(is_reachable, stops.prize, -1).argmax()
        self.first_route = self.list_route([] if len(required) else [best_seed])

    def list_route(self, seeds: ArrayLike) -> Ints:
        """Return the nodes in the order of the instance's tour, which has all fixed edges."""
        seeds = np.asarray(seeds, np.int64)
        nodes = np.unique(np.concatenate((self.required_nodes, seeds, self.stops.partner[seeds])))
        return nodes[np.argsort(self.position[nodes])].astype(np.int32)

    def draw_route(self, rng: np.random.Generator) -> Ints:
        seed_count = rng.geometric(SINGLE_SEED_FRACTION)
        return self.list_route([self.draw_seed(rng) for _ in range(seed_count)])

    def draw_seed(self, rng: np.random.Generator) -> int:
        """Not only by prize, as a few may be huge. A stop without one may be a shortcut."""
        draw = rng.random()
        if draw < ANY_SEED_FRACTION or not len(self.seeds):
            return int(rng.choice(self.city_nodes))
        if draw < ANY_SEED_FRACTION + UNIFORM_SEED_FRACTION:
            return int(rng.choice(self.seeds))
        prize_sum = rng.random() * self.cumulative_prizes[-1]
        return int(self.seeds[self.cumulative_prizes.searchsorted(prize_sum)])


def list_tour_prefix(problem: TSP, instance: TourInstance, stops: Stops) -> Ints:
    """Return the required nodes, and a part of the instance's tour that probably fits the limit.

    It needs no candidate edges, so it serves a solve that stops before they are complete.
    """
    order = instance.initial_order
    if problem.max_length is None:
        return order
    order = np.roll(order, -int(stops.is_required[order].argmax()))
    lengths = instance.get_edge_lengths(list_edges(order)).cumsum()
    is_kept = stops.is_required.copy()
    is_kept[order[: lengths.searchsorted(PREFIX_LENGTH_FRACTION * problem.max_length) + 1]] = True
    is_kept |= is_kept[stops.partner]
    return order[is_kept[order]]
