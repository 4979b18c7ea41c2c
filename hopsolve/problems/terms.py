"""Coefficients in coordinate format, and the limits on their number and magnitude."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopsolve.common.arrays import to_numeric_array
from hopsolve.common.errors import InputError, quote_value
from hopsolve.problems.labels import Label
from hopsolve.problems.tables import MAX_MAGNITUDE

MAX_VARIABLES = 10_000_000
MAX_CONSTRAINTS = 10_000_000
MAX_TERMS = 200_000_000
MAX_INTEGER_TOTAL = 2.0**62  # of all coefficients, so that int64 scores any solution exactly


class Terms(NamedTuple):
    """Σ value · z[row] · z[column]. A pair may occur any number of times, in either order."""

    rows: NDArray[Any]  # (term_count,)
    columns: NDArray[Any]  # (term_count,)
    values: NDArray[Any]  # (term_count,), int64 or float64

    def select_terms(self, mask: NDArray[np.bool_]) -> Terms:
        return self if mask.all() else Terms(*(array[mask] for array in self))

    def scale_by(self, factor: float) -> Terms:
        return self._replace(values=factor * self.values)


def concatenate_terms(*parts: Terms) -> Terms:
    nonempty = [part for part in parts if len(part.values)] or parts[:1]
    if len(nonempty) == 1:
        return nonempty[0]
    rows, columns, values = zip(*nonempty, strict=True)
    # A few int64 indices must not widen millions. Every valid index fits in int32.
    index_type = np.int32 if max(rows, key=len).dtype == np.int32 else None
    return Terms(
        rows=np.concatenate(rows, dtype=index_type),
        columns=np.concatenate(columns, dtype=index_type),
        values=np.concatenate(values),
    )


def to_diagonal_terms(values: NDArray[Any]) -> Terms:
    return Terms(np.arange(len(values)), np.arange(len(values)), values)


def to_coefficients(values: Any, parameter: str) -> NDArray[Any]:
    """Convert a sequence of numbers to a vector. An empty vector is int64."""
    array = to_numeric_array(values, parameter)
    if array.ndim != 1:
        raise InputError(f"must be a sequence of scalars, not of shape {array.shape}", parameter)
    return array if array.size else array.astype(np.int64)


def check_variable_count(count: int, parameter: str | None = None) -> None:
    if count > MAX_VARIABLES:
        raise InputError(f"{count:,} variables are past the limit of {MAX_VARIABLES:,}", parameter)


def check_constraint_count(count: int, parameter: str | None = "constraints") -> None:
    if count > MAX_CONSTRAINTS:
        raise InputError(f"{count:,} rows are past the limit of {MAX_CONSTRAINTS:,}", parameter)


def check_term_count(count: int, parameter: str | None = None) -> None:
    if count > MAX_TERMS:
        raise InputError(f"{count:,} terms are past the limit of {MAX_TERMS:,}", parameter)


def check_coefficients(terms: Terms, labels: Sequence[Label], parameter: str) -> None:
    is_invalid = ~((terms.values >= -MAX_MAGNITUDE) & (terms.values <= MAX_MAGNITUDE))
    if is_invalid.any():
        row, column, value = (array[is_invalid.argmax()] for array in terms)
        raise InputError(
            f"the coefficient of {format_term(labels, row, column)} is {value}; "
            f"coefficients must be numbers within ±{MAX_MAGNITUDE:g}",
            parameter,
        )
    check_integer_total(terms.values, parameter)


def check_integer_total(values: NDArray[Any], parameter: str) -> None:
    if values.dtype.kind == "i" and np.abs(values, dtype=float).sum() >= MAX_INTEGER_TOTAL / 8:
        raise InputError(
            "the magnitudes of integer coefficients must add up to less than 2^59; use floats",
            parameter,
        )


def format_term(labels: Sequence[Label], row: int, column: int) -> str:
    return quote_value(labels[row] if row == column else (labels[row], labels[column]))
