"""Lower bounds from any dual values, in integer arithmetic that cannot round or overflow.

For any degree duals y and inequality duals λ ≥ 0, a tour within the edge bounds costs at least

    2 Σ y + Σ λ·rhs + Σ min(r·lower, r·upper),   r = cost − y[a] − y[b] − Σ λ·coefficient.

So the LP solver is never trusted: poor duals give a weak bound, but not a false one. With all
costs 0, a positive bound proves that there is no such tour.
"""

import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hopsolve.exact.tour.graph import Graph
from hopsolve.exact.tour.inequalities import (
    Inequality,
    InequalityTable,
    Longs,
    build_table,
    create_entries,
    list_entries,
)
from hopsolve.jit.decorators import kernel
from hopsolve.jit.types import Doubles, Flags, Ints

MAX_DUAL_TERMS = 2.0**61  # in one reduced cost; the cost itself is smaller


class EdgeSet(NamedTuple):
    pairs: Ints  # (edges, 2)
    graph: Graph
    costs: Longs  # (edges,)


class EdgeBounds(NamedTuple):
    lower: Flags  # (edges,) the edge is in the tour
    upper: Flags  # (edges,) the edge may be in the tour


class Duals(NamedTuple):
    """In the unit of the integer costs."""

    degree: Doubles  # (nodes,)
    inequalities: Sequence[Inequality]
    values: Doubles  # (inequalities,)


class SafeBound(NamedTuple):
    value: int
    reduced_costs: Longs  # (edges,) moving a free edge off its best bound adds the magnitude


def compute_safe_bound(edges: EdgeSet, bounds: EdgeBounds, duals: Duals) -> SafeBound:
    table = build_table(duals.inequalities, len(duals.degree))
    degree = np.nan_to_num(duals.degree).clip(-MAX_DUAL_TERMS, MAX_DUAL_TERMS)
    values = np.nan_to_num(duals.values).clip(0, MAX_DUAL_TERMS)
    # No coefficient of an inequality exceeds its right side.
    magnitude = 2 * np.abs(degree).max() + (values * table.rhs).sum()
    factor = MAX_DUAL_TERMS / max(magnitude, MAX_DUAL_TERMS)
    degree_duals = np.rint(degree * factor).astype(np.int64)
    row_duals = np.rint(values * factor).astype(np.int64)
    reduced_costs = edges.costs - degree_duals[edges.pairs[:, 0]] - degree_duals[edges.pairs[:, 1]]
    subtract_row_duals(table, edges.graph, row_duals, reduced_costs, create_entries(edges.graph))
    is_used = np.where(reduced_costs < 0, bounds.upper, bounds.lower)
    value = 2 * sum(degree_duals.tolist()) + sum(reduced_costs[is_used].tolist())
    value += sum(map(operator.mul, row_duals.tolist(), table.rhs.tolist(), strict=True))
    return SafeBound(value, reduced_costs)


def fix_edges(bounds: EdgeBounds, bound: SafeBound, max_cost: int) -> None:
    """Narrow `bounds` in place to what a tour of up to `max_cost` allows."""
    gap = min(max_cost - bound.value, np.iinfo(np.int64).max)
    is_free = bounds.upper & ~bounds.lower
    bounds.upper[is_free & (bound.reduced_costs > gap)] = False
    bounds.lower[is_free & (bound.reduced_costs < -gap)] = True


@kernel
def subtract_row_duals(
    table: InequalityTable, graph: Graph, duals: Longs, reduced_costs: Longs, entries: Ints
) -> None:
    for row in range(len(duals)):
        for k in range(list_entries(table, row, graph, entries)):
            reduced_costs[entries[k, 0]] -= duals[row] * entries[k, 1]
