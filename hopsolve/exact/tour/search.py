"""The branch-and-cut tree, on integer costs."""

import heapq
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, count

import numpy as np

from hopsolve.exact.tour.branching import Branch, BranchSelector
from hopsolve.exact.tour.graph import EPSILON, build_support
from hopsolve.exact.tour.inequalities import Inequality, Longs
from hopsolve.exact.tour.relaxation import Relaxation
from hopsolve.exact.tour.safe_bound import (
    EdgeBounds,
    EdgeSet,
    SafeBound,
    compute_safe_bound,
    fix_edges,
)
from hopsolve.exact.tour.separation import Separator
from hopsolve.jit.types import Doubles, Flags, Ints
from hopsolve.tours.components import label_components

INITIAL_DEGREE = 4
ROW_BATCH_SIZE = 500  # rows pass through a dense matrix
CORE_EDGES_PER_NODE = 2.5
PRICING_TOLERANCE = 1e-6  # in the LP's unit, above the solver's own
ROOT_STALL_ROUNDS = 8
ROOT_MIN_PROGRESS = 0.03  # of the gap, over the stall rounds
NODE_STALL_ROUNDS = 2
NODE_MIN_PROGRESS = 0.1
MAX_RELATIVE_GAP = 0.01  # a larger one says more about the incumbent than about the LP

# A tour's (nodes, 2) edges, or None when only the bound may have changed.
Step = Ints | None


@dataclass
class Node:
    """A subproblem that is not solved yet."""

    bound: int
    packed_bounds: bytes  # `EdgeBounds`, a bit each
    cuts: Sequence[Inequality]  # those that were binding in its parent
    is_root: bool = False


class BranchAndCut:
    """Searches for tours that cost up to `max_cost`, which the caller lowers after each tour.

    It dives into the more promising child, and resumes from the lowest bound. Subproblems are
    pruned only by `compute_safe_bound`, or when their fixed edges leave at most one tour.
    """

    def __init__(
        self,
        edges: EdgeSet,
        fixed_count: int,
        cuts: Sequence[Inequality],
        max_cost: int,
        stop_flag: Flags,
    ) -> None:
        """The first `fixed_count` edges are in every tour. No cost may be negative."""
        self.max_cost = max_cost
        self.stop_flag = stop_flag
        self.relaxation = Relaxation(edges, stop_flag)
        self.size = self.relaxation.node_count
        self.separator = Separator(self.size, stop_flag)
        self.selector = BranchSelector(self.relaxation)
        edge_count = len(edges.pairs)
        self.bounds = EdgeBounds(np.arange(edge_count) < fixed_count, np.ones(edge_count, np.bool_))
        self.current: Node | None = Node(0, np.packbits(self.bounds).tobytes(), cuts, is_root=True)
        self.queue: list[tuple[int, int, Node]] = []
        self.serial_numbers = count(0, -1)  # the newest node wins a tie

    @property
    def is_finished(self) -> bool:
        return self.bound > self.max_cost

    @property
    def bound(self) -> int:
        """A lower bound on the tours that were not yielded; above `max_cost` if none is left."""
        bound = self.max_cost + 1
        if self.queue:
            bound = min(bound, self.queue[0][0])
        return bound if self.current is None else min(bound, self.current.bound)

    def run_steps(self) -> Iterator[Step]:
        """Search until finished or stopped, and yield after each LP solve."""
        self.relaxation.add_edges(self.list_initial_edges())
        while not self.is_finished:
            node = self.current = self.current or heapq.heappop(self.queue)[2]
            branch = yield from self.solve_node(node)
            if self.stop_flag[0]:
                return
            self.current = None
            if branch is not None:
                self.current = self.create_child(node, branch.edge, branch.first_value)
                sibling = self.create_child(node, branch.edge, not branch.first_value)
                heapq.heappush(self.queue, (sibling.bound, next(self.serial_numbers), sibling))

    def list_initial_edges(self) -> Longs:
        """Return each node's cheapest edges, and those between consecutive nodes."""
        pairs, graph, costs = self.relaxation.edges
        tails = np.repeat(np.arange(self.size), np.diff(graph.row_start))
        arcs = np.lexsort((costs[graph.edge], tails))
        cheapest = graph.edge[arcs[np.arange(len(arcs)) - graph.row_start[tails] < INITIAL_DEGREE]]
        is_consecutive = np.isin(np.abs(pairs[:, 0] - pairs[:, 1]), (1, self.size - 1))
        return np.union1d(cheapest, np.flatnonzero(is_consecutive))

    def create_child(self, parent: Node, edge: int, value: bool) -> Node:
        bounds = np.array(self.bounds)
        bounds[:, edge] = value
        return Node(parent.bound, np.packbits(bounds).tobytes(), parent.cuts)

    def solve_node(self, node: Node) -> Generator[Step, None, Branch | None]:
        """Price and cut until progress stalls. Return how to branch, or None to prune."""
        relaxation = self.relaxation
        packed = np.frombuffer(node.packed_bounds, np.uint8)
        bits = np.unpackbits(packed, count=2 * len(relaxation.edges.pairs))
        self.bounds = EdgeBounds(*bits.view(np.bool_).reshape(2, -1))
        for batch in batched(node.cuts, ROW_BATCH_SIZE, strict=False):
            if not self.stop_flag[0]:
                relaxation.add_inequalities(batch)
        history: list[int] = []
        while node.bound <= self.max_cost:
            relaxation.set_bounds(self.bounds)
            outcome = relaxation.solve()
            if outcome == "infeasible":
                edges = relaxation.edges
                edges = edges._replace(costs=np.zeros_like(edges.costs))
                certificate = compute_safe_bound(edges, self.bounds, relaxation.get_dual_ray())
                if certificate.value > 0:
                    return None
                if len(priced := self.price_edges(certificate, 0)):
                    relaxation.add_edges(priced)
                    continue
            if outcome != "optimal":
                return (yield from self.branch_without_values())
            values, duals = relaxation.get_solution()
            bound = compute_safe_bound(relaxation.edges, self.bounds, duals)
            node.bound = max(node.bound, bound.value)
            node.cuts = duals.inequalities
            pairs = relaxation.edges.pairs[relaxation.columns]
            tour = pairs[values > 0.5]
            yield tour if self.is_tour(tour) else None
            if node.bound > self.max_cost:
                break
            fix_edges(self.bounds, bound, self.max_cost)
            priced = self.price_edges(bound, PRICING_TOLERANCE * relaxation.cost_unit)
            if len(priced) > self.size // 10:
                relaxation.add_edges(priced)
                continue
            is_free = (self.bounds.upper & ~self.bounds.lower)[relaxation.columns]
            fractional = np.flatnonzero(is_free & (np.abs(values - 0.5) < 0.5 - EPSILON))
            history.append(round((relaxation.edges.costs[relaxation.columns] * values).sum()))
            cuts = []
            if not len(fractional) or not self.is_stalled(node, history):
                support = build_support(pairs, values, self.size)
                cuts = self.separator.find_violated(support, duals.inequalities)
            if not cuts and not len(priced):
                return (yield from self.choose_branch(fractional, values))
            if history[-1] > max(history[:-1], default=-1):  # else removals could cycle
                relaxation.remove_slack_rows()
                values = self.trim_columns(bound, values)
            if not relaxation.add_inequalities(cuts, values) and not len(priced):
                return (yield from self.branch_without_values())
            if len(priced):
                relaxation.add_edges(priced)
            if node.is_root:
                self.drop_fixed_edges()
        return None

    def is_tour(self, pairs: Ints) -> bool:
        has_degree_two = (np.bincount(pairs.ravel(), minlength=self.size) == 2).all()
        return bool(has_degree_two and not label_components(pairs, self.size).any())

    def is_stalled(self, node: Node, history: list[int]) -> bool:
        """Return whether the last rounds of cuts closed too little of the gap."""
        round_count = ROOT_STALL_ROUNDS if node.is_root else NODE_STALL_ROUNDS
        if len(history) <= round_count:
            return False
        min_progress = ROOT_MIN_PROGRESS if node.is_root else NODE_MIN_PROGRESS
        earlier = history[-1 - round_count]
        gap = min(abs(self.max_cost - earlier), MAX_RELATIVE_GAP * earlier)
        return history[-1] - earlier <= min_progress * gap

    def price_edges(self, bound: SafeBound, tolerance: float) -> Longs:
        """Return the edges outside the LP whose reduced costs are the most negative."""
        is_priced = self.bounds.upper & (bound.reduced_costs < -tolerance)
        is_priced[self.relaxation.columns] = False
        edges = np.flatnonzero(is_priced)
        return edges[np.argsort(bound.reduced_costs[edges], kind="stable")[: self.size // 2]]

    def trim_columns(self, bound: SafeBound, values: Doubles) -> Doubles:
        """Remove unused columns that are fixed or unpromising, and return the others' values."""
        relaxation = self.relaxation
        columns = relaxation.columns
        reduced_costs = bound.reduced_costs[columns]
        core_size = min(int(CORE_EDGES_PER_NODE * self.size), len(columns) - 1)
        threshold = max(np.partition(reduced_costs, core_size)[core_size], 0)
        is_useless = ~self.bounds.upper[columns] | (reduced_costs > threshold)
        is_useless &= values < EPSILON
        if is_useless.sum() < self.size // 10:
            return values
        relaxation.remove_columns(is_useless)
        return values[np.isin(columns, relaxation.columns)]

    def drop_fixed_edges(self) -> None:
        """Renumber the edges without those that the root has fixed at 0."""
        is_kept = self.bounds.upper.copy()
        is_kept[self.relaxation.columns] = True
        if is_kept.mean() < 0.9:
            self.relaxation.keep_edges(is_kept)
            self.bounds = EdgeBounds(self.bounds.lower[is_kept], self.bounds.upper[is_kept])

    def choose_branch(
        self, fractional: Longs, values: Doubles
    ) -> Generator[Step, None, Branch | None]:
        if not len(fractional):  # a tour that the duals were too inexact to prune
            used = self.relaxation.columns[values > 0.5]
            return (yield from self.branch_without_values(used))
        self.relaxation.remove_slack_rows(max_age=1)
        return self.selector.select_branch(fractional, values, self.max_cost)

    def branch_without_values(
        self, preferred: Longs | None = None
    ) -> Generator[Step, None, Branch | None]:
        """Enumerate where the LP gives no guidance, so that the search never depends on it."""
        pairs = self.relaxation.edges.pairs
        lower, upper = self.bounds
        degrees = np.bincount(pairs[lower].ravel(), minlength=self.size)
        if degrees.max() > 2 or np.bincount(pairs[upper].ravel(), minlength=self.size).min() < 2:
            return None
        is_free = upper & ~lower & (degrees[pairs] < 2).all(axis=1)
        if not is_free.any():
            if self.is_tour(pairs[lower]):
                yield pairs[lower]
            return None
        candidates = np.flatnonzero(is_free)
        if preferred is not None and is_free[preferred].any():
            candidates = preferred[is_free[preferred]]
        return Branch(int(candidates[self.relaxation.edges.costs[candidates].argmax()]), True)
