"""A mixed-integer quadratic model as a file states it, independent of the file's format."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopsolve.common.errors import InputError, quote_value
from hopsolve.problems.base import Sense
from hopsolve.problems.labels import Label

type Indices = NDArray[np.int32]
type Values = NDArray[np.float64]
type Mask = NDArray[np.bool_]

INFINITE_BOUND = 1e20  # the smallest magnitude that solvers write for infinity


class LinearTerms(NamedTuple):
    """Term k adds `values[k] * x[variables[k]]` to row `rows[k]`. Terms may repeat."""

    rows: Indices
    variables: Indices
    values: Values


class QuadraticTerms(NamedTuple):
    """Term k adds `values[k] * x[first[k]] * x[second[k]]` to row `rows[k]`. Terms may repeat."""

    rows: Indices
    first: Indices
    second: Indices
    values: Values


@dataclass(frozen=True, kw_only=True)
class Variables:
    """One entry per variable. A binary variable is an integer with the bounds 0 and 1."""

    names: Sequence[Label]
    is_integer: NDArray[np.bool_]
    lower: Values  # -inf if unbounded
    upper: Values  # inf if unbounded
    is_spin: Mask | None = None  # of the integers from -1 to 1, those that cannot be 0
    line_numbers: Indices | None = None  # of the first occurrence


@dataclass(frozen=True, kw_only=True)
class Objective:
    """The sum of `offset` and the terms, all of which are in row 0."""

    sense: Sense
    offset: float
    linear: LinearTerms
    quadratic: QuadraticTerms


@dataclass(frozen=True, kw_only=True)
class Constraints:
    """Row i requires `lower[i] <= sum of its terms <= upper[i]`."""

    names: Sequence[str]  # may repeat
    lower: Values  # -inf if unbounded
    upper: Values  # inf if unbounded
    linear: LinearTerms
    quadratic: QuadraticTerms
    penalties: Values | None = None  # per unit of violation
    square_penalties: Values | None = None  # per squared unit; a row with neither penalty is hard
    line_numbers: Indices | None = None  # of the row's start

    @property
    def is_soft(self) -> Mask:
        is_soft = np.zeros(len(self.names), np.bool_)
        for penalties in (self.penalties, self.square_penalties):
            if penalties is not None:
                is_soft |= penalties != 0
        return is_soft


@dataclass(frozen=True, kw_only=True)
class AlgebraicModel:
    """The output of a model file's parser. `to_quadratic_model` converts it to a Problem."""

    variables: Variables
    objective: Objective
    constraints: Constraints


def create_item_error(items: Variables | Constraints, index: int, reason: str) -> InputError:
    noun = "variable" if isinstance(items, Variables) else "constraint"
    return InputError(
        f"the {noun} {quote_value(items.names[index])} {reason}",
        location=None if items.line_numbers is None else f"line {items.line_numbers[index]}",
    )


def select_terms[T: (LinearTerms, QuadraticTerms)](terms: T, mask: Mask) -> T:
    return terms if mask.all() else type(terms)._make(array[mask] for array in terms)


def concatenate_linear_terms(head: LinearTerms, tail: LinearTerms) -> LinearTerms:
    if not len(tail.rows):
        return head
    return LinearTerms._make(np.r_[pair] for pair in zip(head, tail, strict=True))


def sum_by_row(rows: Indices, values: Values, row_count: int) -> Values:
    return np.bincount(rows, values, row_count).astype(np.float64)


def count_occurrences(model: AlgebraicModel) -> NDArray[np.int64]:
    """Return the number of terms that contain each variable."""
    counts = np.zeros(len(model.variables.names), np.int64)
    for part in (model.objective, model.constraints):
        for indices in (part.linear.variables, part.quadratic.first, part.quadratic.second):
            counts += np.bincount(indices, minlength=len(counts))
    return counts
