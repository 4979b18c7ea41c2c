"""Linear constraints as quadratic penalty terms, with slack variables for inequalities."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy import sparse

from hopsolve.common.errors import InputError, quote_value
from hopsolve.problems.domains import Domains
from hopsolve.problems.labels import Label
from hopsolve.problems.rows import ConstraintRows
from hopsolve.problems.terms import Terms, concatenate_terms, to_diagonal_terms
from hopsolve.problems.weights import compute_coefficient_gcds, tighten_limits

MAX_EXPORTED_TERMS = 60_000_000
PRODUCTS_PER_BLOCK = 250_000  # so that a block's temporary arrays stay in the cache


class PenaltyTerms(NamedTuple):
    terms: Terms  # over the model's variables, followed by the slack variables
    offset: float
    slack_labels: list[Label]


def build_penalty_terms(constraints: ConstraintRows, weights: NDArray[np.float64]) -> PenaltyTerms:
    """Write each constraint as weight · (sum − lower)(sum − upper).

    If two sums are feasible, they are `lower` and `upper`, and the weight is halved. Otherwise
    upper = lower, and slack variables absorb any further feasible sums.
    """
    rows = tighten_limits(constraints)
    gcds = compute_coefficient_gcds(constraints)
    min_sums, max_sums = rows.compute_activity_bounds(
        Domains.from_values((0, 1), rows.matrix.shape[1])
    )
    lower = np.maximum(rows.ranges[0], min_sums)
    upper = np.minimum(rows.ranges[1], max_sums)
    weights = np.where((lower > min_sums) | (upper < max_sums), weights, 0)  # 0 if redundant
    is_range = (lower < upper) & (weights > 0)
    is_off_grid = is_range & (gcds == 0)
    if is_off_grid.any():
        raise InputError(
            f"the inequality {quote_value(rows.names[is_off_grid.argmax()])} has no exact QUBO, "
            "as its coefficients have more than six decimals. Round them"
        )
    steps = np.where(is_range, gcds, 1)
    lower = np.where(is_range, lower, np.minimum(lower, rows.upper))
    step_counts = np.where(is_range, ((upper - lower) / steps).round(), 0).astype(np.int64)

    slack_bits = [
        (row, bit)
        for row in np.flatnonzero(step_counts > 1).tolist()
        for bit in range(int(step_counts[row]).bit_length())
    ]
    slack_coefficients = [
        -steps[row] * min(2**bit, step_counts[row] + 1 - 2**bit) for row, bit in slack_bits
    ]
    slack_rows = np.array([row for row, _ in slack_bits], int)
    slack_matrix = sparse.csr_array(
        (slack_coefficients, (slack_rows, np.arange(len(slack_bits)))),
        shape=(len(rows.names), len(slack_bits)),
        dtype=float,
    )
    matrix = sparse.hstack((rows.matrix, slack_matrix), format="csr")
    check_export_size((np.diff(matrix.indptr).astype(float) ** 2).sum() / 2)

    has_two_sums = step_counts == 1
    upper = np.where(has_two_sums, lower + steps, lower)
    weights = np.where(has_two_sums, weights / 2, weights)
    linear = to_diagonal_terms(-(weights * (lower + upper)) @ matrix)
    return PenaltyTerms(
        terms=concatenate_terms(*iterate_square_terms(matrix, weights), linear),
        offset=float(weights @ (lower * upper)),
        slack_labels=[("slack", rows.names[row], bit) for row, bit in slack_bits],
    )


def iterate_square_terms(
    matrix: sparse.csr_array[Any, Any], weights: NDArray[np.float64]
) -> Iterator[Terms]:
    """Yield Σ weight · (row · z)² for blocks of variables, with each pair once and in order."""
    weighted = sparse.diags_array(weights) @ matrix
    weighted.sort_indices()
    transposed = matrix.T.tocsr()
    size = transposed.shape[0]
    row_lengths = np.diff(matrix.indptr)
    product_counts = np.bincount(matrix.indices, row_lengths.repeat(row_lengths), size)
    # Each multiplication also takes time in proportion to `size`.
    blocks = product_counts.cumsum() // max(PRODUCTS_PER_BLOCK, size)
    for start, end in pairwise([*np.unique(blocks, return_index=True)[1].tolist(), size]):
        block = (transposed[start:end] @ weighted).sorted_indices().tocoo()
        terms = Terms((block.row + start).astype(np.int32), block.col.astype(np.int32), block.data)
        rows, columns, values = terms.select_terms(terms.rows <= terms.columns)
        yield Terms(rows, columns, np.where(rows == columns, values, 2 * values))


def check_export_size(term_count: float) -> None:
    if term_count > MAX_EXPORTED_TERMS:
        raise InputError(
            f"its QUBO has {term_count:,.0f} terms, past the limit of {MAX_EXPORTED_TERMS:,}",
            "problem",
        )
