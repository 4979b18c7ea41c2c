"""Convert scipy's LinearConstraint objects, or tuples (A, lower, upper), to ConstraintArrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
lazy from scipy.sparse import coo_array

from hopsolve.common.arrays import get_input_epsilon, to_numeric_array
from hopsolve.common.errors import InputError, quote_value
from hopsolve.problems.constraints import ConstraintArrays
from hopsolve.problems.domains import broadcast_numbers
from hopsolve.problems.terms import (
    Terms,
    check_constraint_count,
    check_term_count,
    check_variable_count,
    concatenate_terms,
)


def read_matrix_constraints(constraints: Any) -> tuple[ConstraintArrays | None, int | None]:
    """Return the constraints and their number of columns, or two Nones if there are none."""
    if isinstance(constraints, Mapping):
        blocks = list(constraints.items())
    elif isinstance(constraints, list | tuple) and all(map(is_block, constraints)):
        blocks = [(None, block) for block in constraints]
    else:
        blocks = [] if constraints is None else [(None, constraints)]
    names: list[str] = []
    terms = []
    row_parameters = []
    column_counts = set()
    for key, block in blocks:
        matrix, lower, upper = unpack_block(block)
        entries = to_entries(matrix)
        row_count, column_count = entries.shape
        check_constraint_count(len(names) + row_count)
        column_counts.add(column_count)
        values = to_numeric_array(entries.data, "constraints")
        terms.append(Terms(entries.row + len(names), entries.col, values))
        precision = max(map(get_input_epsilon, (matrix, lower, upper)))
        row_parameters.append(
            [
                broadcast_numbers(numbers, row_count, default, "constraints")
                for numbers, default in ((lower, -np.inf), (upper, np.inf), (precision, 0))
            ]
        )
        prefix, start = ("c", len(names)) if key is None else (f"{key}_", 0)
        names += (f"{prefix}{index}" for index in range(start, start + row_count))
    if not blocks:
        return None, None
    if len(column_counts) > 1:
        counts = " and ".join(map(str, sorted(column_counts)))
        raise InputError(f"the matrices have {counts} columns", "constraints")
    lower, upper, precisions = np.hstack(row_parameters)
    arrays = ConstraintArrays(
        names=tuple(names),
        terms=concatenate_terms(*terms),
        lower=lower,
        upper=upper,
        precisions=precisions,
    )
    return arrays, column_counts.pop()


def is_block(source: Any) -> bool:
    return hasattr(source, "lb") or (isinstance(source, tuple) and len(source) == 3)


def unpack_block(block: Any) -> tuple[Any, Any, Any]:
    if hasattr(block, "lb") and hasattr(block, "A"):
        return block.A, block.lb, block.ub
    if isinstance(block, tuple) and len(block) == 3:
        return block
    raise InputError(
        "must be a scipy.optimize.LinearConstraint or a tuple (A, lower, upper), not "
        + quote_value(block),
        "constraints",
    )


def to_entries(matrix: Any) -> coo_array[Any, Any]:
    is_sparse = hasattr(matrix, "tocoo")
    matrix = matrix if is_sparse else to_numeric_array(matrix, "constraints")
    if matrix.ndim == 1:
        matrix = matrix.reshape(1, -1)
    if matrix.ndim != 2:
        raise InputError(f"A must be a matrix, not of shape {matrix.shape}", "constraints")
    check_variable_count(matrix.shape[1], "constraints")
    check_term_count(matrix.nnz if is_sparse else int(np.count_nonzero(matrix)), "constraints")
    return coo_array(matrix)
