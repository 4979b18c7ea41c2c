"""The linear relaxation, by restarted Halpern PDHG. It gives dual variables and a lower bound."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from hopsolve.jit.decorators import kernel
from hopsolve.jit.types import Doubles, Flags, Indices
from hopsolve.problems.program import EPSILON, IntegerProgram, Values

CHECK_INTERVAL = 40  # iterations between restart tests
SUFFICIENT_DECAY = 0.2
MAX_EPOCH_FRACTION = 0.36


class SparseMatrix(NamedTuple):
    starts: Indices  # (rows + 1,)
    indices: Indices  # (entries,)
    values: Doubles  # (entries,)


class Iterate(NamedTuple):
    """One side, primal or dual, of the iteration. All arrays have one entry per variable or row."""

    current: Doubles
    anchor: Doubles  # the start of the epoch
    projected: Doubles  # the last PDHG step from `current`, which is within the bounds
    reflected: Doubles  # 2 · projected − current
    steps: Doubles  # diagonal preconditioner
    lower: Doubles
    upper: Doubles


@kernel
def run_pdhg_iterations(
    matrix: SparseMatrix,
    transposed: SparseMatrix,
    costs: Doubles,
    primal: Iterate,
    dual: Iterate,
    primal_weight: float,
    epoch_length: int,
    stop_flag: Flags,
) -> float:
    """Run CHECK_INTERVAL iterations, and return the last one's fixed-point residual, squared."""
    residual = 0.0
    for iteration in range(epoch_length, epoch_length + CHECK_INTERVAL):
        if stop_flag[0]:
            break
        pull = 1.0 / (iteration + 2)
        residual = 0.0
        for j in range(len(costs)):
            reduced_cost = costs[j]
            for entry in range(transposed.starts[j], transposed.starts[j + 1]):
                reduced_cost += transposed.values[entry] * dual.current[transposed.indices[entry]]
            step, value = primal.steps[j] / primal_weight, primal.current[j]
            projected = min(max(value - step * reduced_cost, primal.lower[j]), primal.upper[j])
            residual += (projected - value) ** 2 / step
            primal.projected[j], primal.reflected[j] = projected, 2 * projected - value
            primal.current[j] = (1 - pull) * primal.reflected[j] + pull * primal.anchor[j]
        for i in range(len(dual.current)):
            activity = 0.0
            for entry in range(matrix.starts[i], matrix.starts[i + 1]):
                activity += matrix.values[entry] * primal.reflected[matrix.indices[entry]]
            step, value = dual.steps[i] * primal_weight, dual.current[i]
            shifted = activity + value / step
            projected = step * (shifted - min(max(shifted, dual.lower[i]), dual.upper[i]))
            residual += (projected - value) ** 2 / step
            dual.projected[i] = projected
            dual.current[i] = (1 - pull) * (2 * projected - value) + pull * dual.anchor[i]
    return residual


def to_sparse_matrix(matrix: csr_array[Any, Any]) -> SparseMatrix:
    return SparseMatrix(
        starts=matrix.indptr.astype(np.uint32),
        indices=matrix.indices.astype(np.uint32),
        values=matrix.data.astype(float),
    )


def create_iterate(start: Values, steps: Values, lower: Values, upper: Values) -> Iterate:
    current, anchor, projected, reflected = (start.copy() for _ in range(4))
    return Iterate(
        current=current,
        anchor=anchor,
        projected=projected,
        reflected=reflected,
        steps=steps,
        lower=lower.copy(),
        upper=upper.copy(),
    )


class Relaxation:
    """Minimise costs · x over the bounds and the plain rows of a program.

    Attributes:
        duals: (rows,) positive where an upper limit binds. The best ones so far.
        bound: The lower bound on costs · x that `duals` prove.
    """

    def __init__(self, program: IntegerProgram, costs: Values, start: Values) -> None:
        rows = program.rows
        self.program = program
        self.costs = costs
        lower = np.where(rows.is_plain, rows.lower, -np.inf)
        upper = np.where(rows.is_plain, rows.upper, np.inf)
        matrix = rows.matrix
        # Pock and Chambolle's preconditioner, for rows that are scaled to a mean entry of 1.
        magnitudes = np.abs(matrix.data) * rows.is_plain[rows.entry_rows]
        row_sums = rows.sum_entries(magnitudes)
        row_scales = np.where(row_sums > 0, row_sums / np.maximum(np.diff(matrix.indptr), 1), 1)
        column_sums = np.bincount(
            matrix.indices, magnitudes / row_scales[rows.entry_rows], program.size
        )
        self.matrices = to_sparse_matrix(matrix), to_sparse_matrix(matrix.T.tocsr())
        self.duals = self.estimate_duals(lower == upper)
        self.primal = create_iterate(
            start, 1 / np.maximum(column_sums, 0.1), program.lower, program.upper
        )
        dual_steps = 1 / (row_scales * np.where(row_sums > 0, row_sums, 1))
        self.dual = create_iterate(self.duals, dual_steps, lower, upper)
        self.bound = self.compute_bound(self.duals)
        nonzero = np.abs(self.reduced_costs)
        nonzero = nonzero[nonzero > 1e-9 * np.abs(costs)]
        self.primal_weight = float(np.median(nonzero)) if len(nonzero) else 1.0
        self.iterations = 0
        self.epoch_length = 0
        self.epoch_residual = math.inf
        self.is_converged = False
        self.iteration_work = 2.0 * matrix.nnz + 8.0 * (program.size + len(rows))

    def estimate_duals(self, is_equality: Flags) -> Values:
        """Return duals that remove a constant shift of the costs along the equalities."""
        rows = self.program.rows
        matrix = rows.matrix
        duals = np.zeros(len(rows))
        entries = np.flatnonzero(is_equality[rows.entry_rows] & (matrix.data != 0))
        variables, entry_rows = matrix.indices[entries], rows.entry_rows[entries]
        degrees = np.bincount(variables, minlength=self.program.size)
        ratios = -(self.costs / np.maximum(degrees, 1))[variables] / matrix.data[entries]
        counts = np.bincount(entry_rows, minlength=len(rows))
        medians = (counts.cumsum() - counts + (counts - 1) // 2)[counts > 0]
        duals[counts > 0] = ratios[np.lexsort((-ratios, entry_rows))][medians]
        return duals

    @property
    def reduced_costs(self) -> Values:
        return self.costs + self.duals @ self.program.rows.matrix

    @property
    def solution(self) -> Values:
        return self.primal.projected

    def compute_bound(self, duals: Values) -> float:
        """Return the Lagrangian bound of `duals`, lowered by a bound on its own rounding error."""
        program = self.program
        matrix = program.rows.matrix
        limits = np.where(duals > 0, self.dual.upper, np.where(duals < 0, self.dual.lower, 0))
        reduced = self.costs + duals @ matrix
        errors = (
            EPSILON
            * (np.diff(self.matrices[1].starts) + 1)
            * (np.abs(self.costs) + np.abs(duals) @ abs(matrix))
        )
        terms: tuple[Values, ...] = (
            np.minimum((reduced - errors) * program.upper, 0),
            -duals * limits,
        )
        terms += (-np.abs(duals) * program.rows.tolerances,)
        total = math.fsum(np.concatenate(terms).data)
        return total - 2 * EPSILON * float(sum(np.abs(part).sum() for part in terms))

    def run_iterations(self, max_work: float, stop_flag: Flags) -> float:
        """Iterate until convergence or for about `max_work`, and return the work done."""
        work = 0.0
        while work < max_work and not (self.is_converged or stop_flag[0]):
            residual = run_pdhg_iterations(
                *self.matrices,
                self.costs,
                self.primal,
                self.dual,
                self.primal_weight,
                self.epoch_length,
                stop_flag,
            )
            self.iterations += CHECK_INTERVAL
            self.epoch_length += CHECK_INTERVAL
            work += CHECK_INTERVAL * self.iteration_work + 5e4
            is_long = self.epoch_length >= MAX_EPOCH_FRACTION * self.iterations
            if is_long or residual <= SUFFICIENT_DECAY**2 * self.epoch_residual:
                self.restart_epoch(residual)
        self.update_bound()
        return work

    def restart_epoch(self, residual: float) -> None:
        distances = []
        for side in (self.primal, self.dual):
            distances.append(math.sqrt(((side.projected - side.anchor) ** 2 / side.steps).sum()))
            side.anchor[:] = side.current[:] = side.projected
        if min(distances) > 1e-9 * min(self.primal_weight, 1):
            self.primal_weight = math.sqrt(self.primal_weight * distances[1] / distances[0])
        self.is_converged = residual < 1e-10 * self.primal_weight
        self.epoch_residual = residual
        self.epoch_length = 0

    def update_bound(self) -> None:
        if (bound := self.compute_bound(self.dual.projected)) > self.bound:
            self.bound = bound
            self.duals = self.dual.projected.copy()
