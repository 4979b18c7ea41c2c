"""A quadratic function of integer variables: the objective of every binary problem and model."""

import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csr_array

from hopsolve.common.arrays import make_read_only
from hopsolve.problems.summation import (
    MAX_EXACT_TERMS,
    is_well_conditioned,
    sum_accurately,
    sum_products,
)
from hopsolve.problems.terms import Terms, concatenate_terms, to_diagonal_terms


class Quadratic(NamedTuple):
    """offset + linear · z + zᵀ couplings z. All three are integers, or all are floats."""

    linear: NDArray[Any]  # (size,)
    couplings: csr_array[Any, Any]  # (size, size), upper triangular; the diagonal holds squares
    offset: float

    @classmethod
    def from_terms(
        cls, terms: Terms, size: int, offset: float = 0, squares: Terms | None = None
    ) -> Quadratic:
        """Sum repeated terms. The diagonal of `terms` is linear, and that of `squares` is not."""
        pairs = terms.select_terms(terms.rows != terms.columns)
        rows, columns, values = pairs if squares is None else concatenate_terms(pairs, squares)
        is_integral = isinstance(offset, int | np.integer) and all(
            array.dtype.kind == "i" for array in (terms.values, values)
        )
        linear = np.zeros(size, np.int64 if is_integral else np.float64)
        is_diagonal = terms.rows == terms.columns
        np.add.at(linear, terms.rows[is_diagonal], terms.values[is_diagonal])
        upper_rows = np.minimum(rows, columns).astype(np.int32, copy=False)
        upper_columns = np.maximum(rows, columns).astype(np.int32, copy=False)
        couplings = csr_array((values, (upper_rows, upper_columns)), (size, size), linear.dtype)
        couplings.eliminate_zeros()
        make_read_only(couplings.data)
        return cls(make_read_only(linear), couplings, int(offset) if is_integral else float(offset))

    @property
    def pairs(self) -> Terms:
        couplings = self.couplings
        rows = np.arange(len(self.linear), dtype=np.int32).repeat(np.diff(couplings.indptr))
        return Terms(rows, couplings.indices, couplings.data)

    @property
    def squares(self) -> Terms:
        diagonal = self.couplings.diagonal()
        return to_diagonal_terms(diagonal).select_terms(diagonal != 0)

    @property
    def terms(self) -> Terms:
        """All terms but `squares`, with the linear ones on the diagonal."""
        pairs = self.pairs
        return concatenate_terms(
            to_diagonal_terms(self.linear).select_terms(self.linear != 0),
            pairs.select_terms(pairs.rows != pairs.columns),
        )

    def evaluate_state(self, state: NDArray[Any]) -> float:
        """Return the value at `state`, whose entries are integers."""
        if not state.any():  # which a float sum would otherwise take for cancellation
            return self.offset
        if self.linear.dtype.kind == "f" and np.abs(state).max(initial=0) > 1:
            return self.sum_monomials(state, self.multiply_pairs(state))
        # Not `@` for the last product: BLAS would start threads.
        value = self.offset + ((self.couplings @ state + self.linear) * state).sum().item()
        if self.is_sum_accurate(value):
            return value
        row_states, column_states = self.gather_pair_states(state)
        pair_terms = self.couplings.data * (row_states * column_states)
        return sum_accurately(np.array([self.offset]), self.linear * state, pair_terms)

    def multiply_pairs(self, state: NDArray[Any]) -> NDArray[np.int64]:
        """Return the product of the two variables of each coupling."""
        rows, columns, _ = self.pairs
        return state[rows].astype(np.int64) * state[columns]

    def sum_monomials(self, values: NDArray[Any], products: NDArray[Any], *addends: Any) -> float:
        """Add `addends` to the function at a value per variable and a product per coupling."""
        return sum_products(
            np.append(self.linear, self.couplings.data),
            np.append(values, products).astype(self.linear.dtype),
            np.hstack((self.offset, *addends)),
        )

    def gather_pair_states(self, state: NDArray[Any]) -> tuple[NDArray[np.int8], NDArray[np.int8]]:
        """Return the states of the first and the second variable of each coupling."""
        compact = state.astype(np.int8)
        return compact.repeat(np.diff(self.couplings.indptr)), compact[self.couplings.indices]

    def is_sum_accurate(self, value: float) -> bool:
        """Return whether `value`, a plain sum of some of the terms, needs no recomputation."""
        if self.linear.dtype.kind == "i":
            return True
        data = self.couplings.data
        if len(data) <= MAX_EXACT_TERMS:
            return False
        magnitude = len(data) * max(data.max(), -data.min()) + np.abs(self.linear).sum()
        return is_well_conditioned(value, magnitude)

    def sum_couplings(self) -> NDArray[Any]:
        """Return the sum of each variable's couplings."""
        ones = np.ones_like(self.linear)
        return self.couplings @ ones + ones @ self.couplings

    def scale_by(self, factor: float) -> Quadratic:
        if factor == 1:
            return self
        couplings = copy.copy(self.couplings)  # `*` would check and copy the indices
        couplings.data = factor * couplings.data
        return Quadratic(factor * self.linear, couplings, factor * self.offset)

    def substitute_variables(self, scale: float, shift: float) -> Quadratic:
        """Return the same function of u, where z = scale · u + shift.

        Float coefficients are rounded, so the result guides a search but never scores or bounds.
        """
        constant = shift * (self.linear.sum() + shift * self.couplings.data.sum()).item()
        linear = scale * (self.linear + shift * self.sum_couplings())
        return Quadratic(linear, self.scale_by(scale * scale).couplings, self.offset + constant)
