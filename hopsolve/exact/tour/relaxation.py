"""The one LP of a proof: a changing core of edges and inequalities, warm-started in HiGHS."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, Literal

import highspy
import numpy as np
from scipy.sparse import csr_array

from hopsolve.exact.tour.graph import build_graph
from hopsolve.exact.tour.inequalities import (
    Coefficients,
    Inequality,
    Longs,
    build_table,
    compute_coefficients,
)
from hopsolve.exact.tour.rows import select_rows, sparsify_rows
from hopsolve.exact.tour.safe_bound import Duals, EdgeBounds, EdgeSet
from hopsolve.jit.types import Doubles, Flags, Ints

TYPICAL_LP_COST = 2.0**10  # far above HiGHS's absolute tolerances
MAX_LP_COST = 2.0**32
ITERATION_ROWS_PER_POLL = 500_000  # iterations times rows, between two reads of the stop flag
MAX_ITERATIONS_PER_ROW = 100
MAX_ROW_AGE = 3
RAY_SCALE = 2.0**40
OPTIONS: dict[str, bool | int | float | str] = {
    "output_flag": False,
    # Not "threads": HiGHS refuses a count other than that of the caller's earlier solves.
    "parallel": "off",
    "presolve": "off",
    "solver": "simplex",
    "simplex_scale_strategy": 0,
    "simplex_dual_edge_weight_strategy": 1,  # Devex; steepest edge restarts at each change
}

Outcome = Literal["optimal", "infeasible", "unsolved"]


class Relaxation:
    """The degree equations, followed by one row per inequality.

    Attributes:
        columns: The index in `edges` of each column.
        inequalities: Those in the LP, in row order.
        multipliers: (inequalities, nodes) How often each degree equation was subtracted from a row.
        ages: The number of consecutive solves in which each inequality's slack was basic.
        cost_unit: The integer cost that is 1 in the LP.
    """

    def __init__(self, edges: EdgeSet, stop_flag: Flags) -> None:
        self.edges = edges
        self.stop_flag = stop_flag
        self.node_count = len(edges.graph.row_start) - 1
        self.columns = np.empty(0, np.int64)
        self.inequalities: list[Inequality] = []
        self.multipliers: Coefficients = np.empty((0, self.node_count), np.int16)
        self.ages = np.empty(0, np.int64)
        positive_costs = edges.costs[edges.costs > 0]
        typical_cost = np.quantile(positive_costs, 0.25) if len(positive_costs) else 1.0
        self.cost_unit = float(max(typical_cost / TYPICAL_LP_COST, edges.costs.max() / MAX_LP_COST))
        self.highs = highspy.Highs()
        for name, value in OPTIONS.items():
            self.highs.setOptionValue(name, value)
        degrees = np.full(self.node_count, 2.0)
        self.append_rows(csr_array((self.node_count, 0)), degrees, degrees)

    def append_rows(self, rows: csr_array, lower: Doubles, upper: Doubles) -> None:
        values = rows.data.astype(np.float64)
        self.highs.addRows(len(lower), lower, upper, rows.nnz, rows.indptr, rows.indices, values)

    def add_edges(self, indices: Longs) -> None:
        """Add columns. `set_bounds` must follow if any of them is fixed."""
        pairs = self.edges.pairs[indices]
        count = len(indices)
        table = build_table(self.inequalities, self.node_count)
        entries = compute_coefficients(table, build_graph(pairs, self.node_count))
        entries -= self.multipliers[:, pairs[:, 0]] + self.multipliers[:, pairs[:, 1]]
        rows, columns = np.nonzero(entries)
        matrix: Any = csr_array(
            (
                np.concatenate((np.ones(2 * count), entries[rows, columns])),
                (
                    np.concatenate((np.arange(count).repeat(2), columns)),
                    np.concatenate((pairs.ravel(), self.node_count + rows)),
                ),
            ),
            shape=(count, self.node_count + len(entries)),
        )
        self.highs.addCols(
            count,
            self.edges.costs[indices] / self.cost_unit,
            np.zeros(count),
            np.ones(count),
            matrix.nnz,
            matrix.indptr.astype(np.int32),
            matrix.indices.astype(np.int32),
            matrix.data,
        )
        self.columns = np.concatenate((self.columns, indices))

    def remove_columns(self, is_removed: Flags) -> None:
        """Remove the flagged columns, but for basic ones, so that the basis stays valid."""
        basic = self.get_basic_variables()
        is_removed[basic[basic >= 0]] = False
        if is_removed.any():
            indices = np.flatnonzero(is_removed).astype(np.int32)
            self.highs.deleteCols(len(indices), indices)
            self.columns = self.columns[~is_removed]

    def keep_edges(self, is_kept: Flags) -> None:
        """Drop edges for good, and renumber the rest. All columns must be among those kept."""
        pairs = self.edges.pairs[is_kept]
        self.edges = EdgeSet(pairs, build_graph(pairs, self.node_count), self.edges.costs[is_kept])
        self.columns = (np.cumsum(is_kept) - 1)[self.columns]

    def add_inequalities(self, cuts: Sequence[Inequality], values: Doubles | None = None) -> int:
        """Add `cuts`, or a diverse selection of those that the column `values` violate most.

        Returns:
            The number of rows added.
        """
        present = set(self.inequalities)
        if not (cuts := [cut for cut in dict.fromkeys(cuts) if cut not in present]):
            return 0
        graph = build_graph(self.edges.pairs[self.columns], self.node_count)
        table = build_table(cuts, self.node_count)
        rows, multipliers = sparsify_rows(table, graph)
        rhs = table.rhs - 2.0 * multipliers.sum(axis=1)
        chosen = np.arange(len(cuts)) if values is None else select_rows(rows, rhs - rows @ values)
        self.append_rows(rows[chosen], rhs[chosen], np.full(len(chosen), np.inf))
        self.inequalities += [cuts[index] for index in chosen]
        self.multipliers = np.concatenate((self.multipliers, multipliers[chosen]))
        self.ages = np.concatenate((self.ages, np.zeros(len(chosen), np.int64)))
        return len(chosen)

    def remove_slack_rows(self, max_age: int = MAX_ROW_AGE) -> None:
        """Age the inequalities whose slack is basic, and remove those that reach `max_age`."""
        basic_rows = -1 - self.get_basic_variables() - self.node_count
        is_basic = np.zeros(len(self.ages), np.bool_)
        is_basic[basic_rows[basic_rows >= 0]] = True
        self.ages = np.where(is_basic, self.ages + 1, 0)
        if (is_kept := self.ages < max_age).all():
            return
        indices = self.node_count + np.flatnonzero(~is_kept).astype(np.int32)
        self.highs.deleteRows(len(indices), indices)
        self.inequalities = list(compress(self.inequalities, is_kept))
        self.multipliers = self.multipliers[is_kept]
        self.ages = self.ages[is_kept]

    def get_basic_variables(self) -> Ints:
        """Return the basic columns, and −1 − row for each basic slack."""
        return self.highs.getBasicVariables()[1]

    def set_bounds(self, bounds: EdgeBounds) -> None:
        is_missing = bounds.lower.copy()
        is_missing[self.columns] = False
        if is_missing.any():
            self.add_edges(np.flatnonzero(is_missing))
        count = len(self.columns)
        lower = bounds.lower[self.columns].astype(np.float64)
        upper = bounds.upper[self.columns].astype(np.float64)
        self.highs.changeColsBounds(count, np.arange(count, dtype=np.int32), lower, upper)

    def run_simplex(self, max_iterations: int) -> highspy.HighsModelStatus:
        self.highs.setOptionValue("simplex_iteration_limit", max_iterations)
        self.highs.run()
        return self.highs.getModelStatus()

    def solve(self) -> Outcome:
        """Solve from the current basis, and once more from none if that fails."""
        row_count = self.node_count + len(self.inequalities)
        iterations = max(ITERATION_ROWS_PER_POLL // row_count, 100)
        for _ in range(2):
            for _ in range(MAX_ITERATIONS_PER_ROW * row_count // iterations + 1):
                if self.stop_flag[0]:
                    return "unsolved"
                status = self.run_simplex(iterations)
                if status == highspy.HighsModelStatus.kOptimal:
                    return "optimal"
                if status == highspy.HighsModelStatus.kInfeasible:
                    return "infeasible"
                if status != highspy.HighsModelStatus.kIterationLimit:
                    break
            self.highs.clearSolver()
        return "unsolved"

    def get_solution(self) -> tuple[Doubles, Duals]:
        """Return the column values and the duals."""
        solution = self.highs.getSolution()
        duals = self.convert_duals(np.array(solution.row_dual) * self.cost_unit)
        return np.array(solution.col_value), duals

    def get_dual_ray(self) -> Duals:
        """Return the solver's certificate of infeasibility, or zeros if it has none."""
        _, has_ray, ray = self.highs.getDualRay()
        if not has_ray or not ray.any():
            return self.convert_duals(np.zeros(self.node_count + len(self.inequalities)))
        return self.convert_duals(ray * (RAY_SCALE / np.abs(ray).max()))

    def convert_duals(self, row_duals: Doubles) -> Duals:
        """Undo the subtraction of degree equations, and keep the inequalities with a dual."""
        rows = np.flatnonzero(row_duals[self.node_count :] > 0)
        values = row_duals[self.node_count + rows]
        degree = row_duals[: self.node_count] - np.einsum("i,ij", values, self.multipliers[rows])
        return Duals(degree, [self.inequalities[row] for row in rows], values)

    def probe_column(self, column: int, max_iterations: int) -> tuple[float, float]:
        """Estimate the objective with a free `column` at 0 and at 1. These are not bounds."""
        basis = self.highs.getBasis()
        estimates = []
        for value in (0.0, 1.0):
            self.highs.changeColBounds(column, value, value)
            is_infeasible = self.run_simplex(max_iterations) == highspy.HighsModelStatus.kInfeasible
            objective = self.highs.getObjectiveValue() * self.cost_unit
            estimates.append(np.inf if is_infeasible else objective)
            self.highs.changeColBounds(column, 0.0, 1.0)
            self.highs.setBasis(basis)
        return estimates[0], estimates[1]
