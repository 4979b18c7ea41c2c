"""Turn inequalities into sparse LP rows, and choose which to add."""

import numpy as np
from scipy.sparse import csr_array

from hopsolve.exact.tour.graph import Graph
from hopsolve.exact.tour.inequalities import (
    Coefficients,
    InequalityTable,
    Longs,
    compute_coefficients,
)
from hopsolve.jit.decorators import kernel
from hopsolve.jit.types import Doubles

MAX_ROWS = 100
MAX_COSINE = 0.7
SPARSIFY_PASSES = 3


def sparsify_rows(table: InequalityTable, graph: Graph) -> tuple[csr_array, Coefficients]:
    """Return the rows less multiples of the degree equations, and these (rows, nodes) multiples."""
    matrix = compute_coefficients(table, graph)
    multipliers = np.zeros((len(matrix), len(table.labels)), np.int16)
    subtract_degree_equations(table, graph, matrix, multipliers)
    indices = np.flatnonzero(matrix != 0)
    row_start = np.searchsorted(indices, np.arange(len(matrix) + 1) * matrix.shape[1])
    columns = (indices % matrix.shape[1]).astype(np.int32)
    entries = matrix.ravel()[indices].astype(np.float64), columns, row_start.astype(np.int32)
    return csr_array(entries, shape=matrix.shape), multipliers


def select_rows(rows: csr_array, violations: Doubles) -> Longs:
    """Choose the rows that cut deepest, skipping any that is nearly parallel to a chosen one."""
    products = (rows @ rows.T).toarray()
    norms = np.sqrt(products.diagonal().clip(1))
    is_blocked = violations <= 0
    chosen: list[int] = []
    for row in np.argsort(-violations / norms, kind="stable").tolist():
        if not is_blocked[row] and len(chosen) < MAX_ROWS:
            chosen.append(row)
            is_blocked |= products[row] > MAX_COSINE * norms[row] * norms
    return np.array(chosen, np.int64)


@kernel
def subtract_degree_equations(
    table: InequalityTable, graph: Graph, matrix: Coefficients, multipliers: Coefficients
) -> None:
    """Subtract a labelled node's equation from a row whenever that leaves fewer nonzeros."""
    for row in range(len(matrix)):
        for _ in range(SPARSIFY_PASSES):
            for run in range(table.run_start[row], table.run_start[row + 1]):
                for node in range(table.runs[run, 0], table.runs[run, 1]):
                    arcs = range(graph.row_start[node], graph.row_start[node + 1])
                    # A majority vote finds the coefficient that is worth cancelling, if any is.
                    candidate = votes = 0
                    for arc in arcs:
                        if votes == 0:
                            candidate = matrix[row, graph.edge[arc]]
                        votes += 1 if matrix[row, graph.edge[arc]] == candidate else -1
                    if candidate == 0:
                        continue
                    gain = 0
                    for arc in arcs:
                        gain += matrix[row, graph.edge[arc]] == candidate
                        gain -= matrix[row, graph.edge[arc]] == 0
                    if gain > 0:
                        multipliers[row, node] += candidate
                        for arc in arcs:
                            matrix[row, graph.edge[arc]] -= candidate
