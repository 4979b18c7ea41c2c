"""Prove a tour optimal or find a shorter one, given the edges that it may use and their lengths."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopsolve.core.status import RELATIVE_TOLERANCE, is_within_tolerance
from hopsolve.exact.tour.costs import TourCosts, sum_exactly
from hopsolve.exact.tour.graph import build_graph, build_support
from hopsolve.exact.tour.inequalities import (
    HANDLE,
    MAX_DOMINOES,
    Inequality,
    build_table,
    encode_inequality,
)
from hopsolve.exact.tour.rows import sparsify_rows
from hopsolve.exact.tour.safe_bound import Duals, EdgeBounds, EdgeSet, compute_safe_bound
from hopsolve.exact.tour.search import BranchAndCut
from hopsolve.exact.tour.separation import Separator
from hopsolve.jit.decorators import warn_when_compiling
from hopsolve.jit.types import Flags, Ints
from hopsolve.problems.base import Problem
from hopsolve.problems.circuit import iterate_fixed_chains
from hopsolve.tours.cuts import Cut

RESCALE_RATIO = 1024  # of the highest cost, before and after a cutoff has excluded edges


class TourGraph(NamedTuple):
    """The edges that a tour may use."""

    order: Ints  # (nodes,) a good tour; it need not be feasible, and only affects speed
    pairs: Ints  # (edges, 2) without duplicates
    lengths: NDArray[Any]  # (edges,) integers or floats
    fixed_count: int  # the first edges, which are in every tour; fewer than the nodes


class TourProof:
    """Searches for ever shorter tours, until `bound` reaches `cutoff`.

    Attributes:
        cutoff: Only shorter tours are of interest; inf for any tour.
        bound: A lower bound on the graph's tours; at most `cutoff`, so inf only if there is none.
    """

    def __init__(
        self, graph: TourGraph, get_cutoff: Callable[[Fraction], Fraction], stop_flag: Flags
    ) -> None:
        """`get_cutoff` maps a known tour's length to the cutoff, which must not exceed it."""
        self.order = graph.order
        self.pairs = np.argsort(graph.order).astype(np.int32)[graph.pairs]
        self.lengths = graph.lengths
        self.fixed_count = graph.fixed_count
        self.get_cutoff = get_cutoff
        self.stop_flag = stop_flag
        self.cutoff: Fraction | float = math.inf
        self.bound: Fraction | float = -math.inf

    def lower_cutoff(self, edge_lengths: NDArray[Any]) -> bool:
        """Account for a tour with `edge_lengths`. Return whether it is below the cutoff."""
        length = sum_exactly(edge_lengths)
        if length >= self.cutoff:
            return False
        self.cutoff = self.get_cutoff(length)
        self.bound = min(self.bound, self.cutoff)
        return True

    def run_steps(self, cuts: Iterable[Cut]) -> Iterator[list[Ints]]:
        """Search until finished or stopped. After each LP, yield any shorter tour's node order.

        `cuts` are inequalities to begin with. Invalid ones are ignored.
        """
        size = len(self.order)
        seeds = [seed for cut in cuts if (seed := convert_cut(cut, self.order))]
        while np.bincount(self.pairs.ravel(), minlength=size).min() >= 2:
            costs = TourCosts(self.pairs, self.lengths, self.fixed_count, size)
            if (yield from self.search_with_costs(costs, seeds)):
                break
            if self.stop_flag[0]:
                return
            is_usable = costs.values <= costs.to_max_cost(self.cutoff)
            self.pairs = self.pairs[is_usable]
            self.lengths = self.lengths[is_usable]
        self.bound = self.cutoff
        yield []

    def search_with_costs(
        self, costs: TourCosts, seeds: list[Inequality]
    ) -> Generator[list[Ints], None, bool]:
        """Return True when finished; False if stopped, or if excluded edges dominate `costs`."""
        size = len(self.order)
        edges = EdgeSet(self.pairs, build_graph(self.pairs, size), costs.values)
        max_cost = costs.to_max_cost(self.cutoff)
        search = BranchAndCut(edges, self.fixed_count, seeds, max_cost, self.stop_flag)
        steps = search.run_steps()
        highest_cost = int(costs.values.max())
        key_weights = np.array([size, 1])
        while not search.is_finished:
            if self.stop_flag[0] or highest_cost > RESCALE_RATIO * search.max_cost:
                return False
            orders = []
            if (tour := next(steps, None)) is not None:
                is_used = np.isin(self.pairs @ key_weights, tour @ key_weights)
                if self.lower_cutoff(self.lengths[is_used]):
                    [(cycle, _)] = iterate_fixed_chains(tour.astype(np.int64))
                    orders.append(self.order[cycle])
            self.bound = min(max(self.bound, costs.to_length_bound(search.bound)), self.cutoff)
            yield orders
            search.max_cost = costs.to_max_cost(self.cutoff)
        return True


def convert_cut(cut: Cut, order: Ints) -> Inequality | None:
    """Return the subtour constraint or blossom with nodes numbered along `order`."""
    if len(cut.teeth) > MAX_DOMINOES:
        return None
    labels = cut.is_inside * np.int64(HANDLE)
    for index, (a, b) in enumerate(cut.teeth.tolist()):
        labels[a] |= 1 << index
        labels[b] |= 1 << MAX_DOMINOES + index
    return encode_inequality(labels[order])


def compute_cutoff(problem: Problem, length: Fraction) -> Fraction:
    """Return a low bound that still gives a tour of `length` the status `optimal`."""
    if problem.is_integral:
        return length
    cost = float(length)
    tolerance = RELATIVE_TOLERANCE * abs(cost) / 2
    while not is_within_tolerance(problem, cost, cost - 2 * tolerance):
        tolerance /= 4
    bound = cost - tolerance
    spacing = Fraction(bound) - Fraction(math.nextafter(bound, -math.inf))
    return min(length, Fraction(bound) - spacing * Fraction(499, 1000))  # it rounds to `bound`


@cache
def compile_kernels() -> None:
    """Load or compile the proof's kernels, on two triangles that violate a blossom."""
    pairs = np.array([0, 1, 1, 2, 0, 2, 3, 4, 4, 5, 3, 5, 0, 3, 1, 4, 2, 5], np.int32).reshape(
        -1, 2
    )
    support = build_support(pairs, np.repeat([0.5, 1.0], (6, 3)), 6)
    edges = EdgeSet(pairs, support.graph, np.zeros(len(pairs), np.int64))
    bounds = EdgeBounds(support.values == 1, support.values > 0)
    with warn_when_compiling():
        cuts = Separator(6, np.zeros(1, np.bool_)).find_violated(support, [])
        sparsify_rows(build_table(cuts, 6), support.graph)
        compute_safe_bound(edges, bounds, Duals(np.zeros(6), cuts, np.ones(len(cuts))))
