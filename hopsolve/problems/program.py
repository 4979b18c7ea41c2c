"""A bounded integer program in arrays: the form in which presolve and networks see a model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csr_array, vstack

EPSILON = float(np.finfo(float).eps)

type Values = NDArray[np.float64]
type Indices = NDArray[np.integer[Any]]


class RowProducts(NamedTuple):
    """Term k adds `values[k] * x[first[k]] * x[second[k]]` to row `rows[k]`."""

    rows: Indices
    first: Indices
    second: Indices
    values: Values

    def select_terms(self, is_kept: NDArray[np.bool_]) -> RowProducts:
        return RowProducts._make(array[is_kept] for array in self)


NO_PRODUCTS = RowProducts(np.empty(0, int), np.empty(0, int), np.empty(0, int), np.empty(0))


@dataclass(frozen=True, kw_only=True)
class Rows:
    """Constraints `lower <= activity <= upper`, where activity = matrix · x + products.

    A row's violation v adds `linear_penalties · v + square_penalties · v²` to the energy. For a
    soft row that is part of the cost. For a hard row it is a weight that the user has fixed.

    Attributes:
        tolerances: At least the violation that the model's scorer may accept.
        origins: Each row's index in the model, or −1 for a derived row.
    """

    matrix: csr_array[Any, Any]
    products: RowProducts
    lower: Values
    upper: Values
    tolerances: Values
    is_hard: NDArray[np.bool_]
    linear_penalties: Values
    square_penalties: Values
    has_fixed_weight: NDArray[np.bool_]
    origins: Indices

    @classmethod
    def from_matrix(cls, matrix: Any, lower: Values, upper: Values) -> Rows:
        """Return hard linear rows that have no origin."""
        count = len(lower)
        return cls(
            matrix=csr_array(matrix),
            products=NO_PRODUCTS,
            lower=lower,
            upper=upper,
            tolerances=np.zeros(count),
            is_hard=np.ones(count, bool),
            linear_penalties=np.zeros(count),
            square_penalties=np.zeros(count),
            has_fixed_weight=np.zeros(count, bool),
            origins=np.full(count, -1),
        )

    def __len__(self) -> int:
        return len(self.lower)

    @cached_property
    def entry_rows(self) -> Indices:
        """The row of each stored entry of `matrix`."""
        return np.arange(len(self)).repeat(np.diff(self.matrix.indptr))

    @cached_property
    def is_plain(self) -> NDArray[np.bool_]:
        """Whether a row is hard and linear, with no fixed weight, so that presolve may use it."""
        is_linear = np.bincount(self.products.rows, minlength=len(self)) == 0
        return self.is_hard & ~self.has_fixed_weight & is_linear

    def get_row_arrays(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ROW_ARRAYS}

    def sum_entries(self, values: NDArray[Any]) -> Values:
        """Add up one value per stored entry, by row."""
        return np.bincount(self.entry_rows, values, len(self))

    def sum_products(self, values: NDArray[Any]) -> Values:
        """Add up one value per product, by row."""
        return np.bincount(self.products.rows, values, len(self))

    def compute_activities(self, x: Values) -> Values:
        _, first, second, values = self.products
        return self.matrix @ x + self.sum_products(values * x[first] * x[second])

    def compute_violations(self, x: Values) -> Values:
        """Return each row's distance from its range, with no tolerance."""
        activities = self.compute_activities(x)
        return np.abs(activities - activities.clip(self.lower, self.upper))

    def select_rows(self, is_kept: NDArray[np.bool_]) -> Rows:
        products = self.products.select_terms(is_kept[self.products.rows])
        return Rows(
            matrix=self.matrix[np.flatnonzero(is_kept)],
            products=products._replace(rows=(is_kept.cumsum() - 1)[products.rows]),
            **{name: array[is_kept] for name, array in self.get_row_arrays().items()},
        )

    def append_rows(self, other: Rows) -> Rows:
        """Return these rows followed by `other`, which must be linear."""
        arrays = self.get_row_arrays()
        return Rows(
            matrix=vstack((self.matrix, other.matrix), format="csr"),
            products=self.products,
            **{name: np.append(array, getattr(other, name)) for name, array in arrays.items()},
        )


ROW_ARRAYS = (
    "lower",
    "upper",
    "tolerances",
    "is_hard",
    "linear_penalties",
    "square_penalties",
    "has_fixed_weight",
    "origins",
)


@dataclass(frozen=True, kw_only=True)
class IntegerProgram:
    """Minimise offset + linear · x + squares · x² + ½ xᵀ couplings x over integers in bounds.

    Attributes:
        couplings: Symmetric, with an empty diagonal.
    """

    offset: float
    linear: Values
    squares: Values
    couplings: csr_array[Any, Any]
    lower: Values
    upper: Values
    rows: Rows

    @property
    def size(self) -> int:
        return len(self.linear)

    @property
    def is_linear(self) -> bool:
        """Whether the cost is linear: it has no products, squares or soft rows."""
        return not (self.couplings.nnz or self.squares.any() or not self.rows.is_hard.all())

    def compute_cost(self, x: Values) -> float:
        """Return the cost of `x`, soft rows included, whether or not it is feasible."""
        slopes = self.linear + self.squares * x + self.couplings @ x / 2
        cost = self.offset + (slopes * x).sum()  # not `@`, for which BLAS would start threads
        if not (rows := self.rows).is_hard.all():
            violations = rows.compute_violations(x) * ~rows.is_hard
            cost += (
                (rows.linear_penalties + rows.square_penalties * violations) * violations
            ).sum()
        return float(cost)

    def estimate_rounding_error(self) -> float:
        """Return by how much rounding can move a linear cost; 0 if its terms are exact integers."""
        magnitude = (
            abs(self.offset) + (np.abs(self.linear) * np.maximum(-self.lower, self.upper)).sum()
        )
        is_exact = magnitude < 2**53 and not (self.offset % 1 or (self.linear % 1).any())
        return 0.0 if is_exact else float(magnitude) * EPSILON * (4 + np.log2(self.size + 1))

    def substitute_variables(self, base: Values, free: Indices) -> IntegerProgram:
        """Return the program in y, where x = base + y at the indices `free`, else x = base.

        The variables of the new program are in the order of `free`.
        """
        new_indices = np.full(self.size, -1)
        new_indices[free] = np.arange(len(free))
        rows = self.rows
        matrix = rows.matrix
        product_rows, first, second, values = rows.products
        if len(values):
            for own, other in ((first, second), (second, first)):
                matrix = matrix + csr_array(
                    (values * base[other], (product_rows, own)), matrix.shape
                )
        products = RowProducts(product_rows, new_indices[first], new_indices[second], values)
        activities = rows.compute_activities(base)
        fields = self.couplings @ base
        return IntegerProgram(
            offset=self.offset
            + float(((self.linear + self.squares * base + fields / 2) * base).sum()),
            linear=(self.linear + 2 * self.squares * base + fields)[free],
            squares=self.squares[free],
            couplings=self.couplings[free][:, free],
            lower=(self.lower - base)[free],
            upper=(self.upper - base)[free],
            rows=replace(
                rows,
                matrix=matrix[:, free],
                products=products.select_terms((products.first >= 0) & (products.second >= 0)),
                lower=rows.lower - activities,
                upper=rows.upper - activities,
            ),
        )
