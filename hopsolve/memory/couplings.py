"""Symmetric weights as a product of low-rank factors, whose size is linear in the patterns."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hopsolve.common.errors import InputError

MAX_MATRIX_NEURONS = 2**14
TIE_TOLERANCE = 1e-11  # relative to the maximum field; far above its rounding error


class Couplings:
    """W = leftᵀ right − diag(diagonal); by default the diagonal of W is zero.

    Integer factors give exact fields. With others, a field within `tolerance` of zero is a tie.
    """

    def __init__(
        self, left: NDArray[Any], right: NDArray[Any], diagonal: NDArray[Any] | None = None
    ) -> None:
        self.rank, self.size = left.shape
        self.is_exact = left.dtype.kind == "i"
        max_field = np.abs(right).sum(axis=1, dtype=float) @ np.abs(left).max(axis=1).astype(float)
        self.tolerance = 0.0 if self.is_exact else TIE_TOLERANCE * float(max_field)
        self.dtype: Any = np.float32 if self.is_exact and max_field < 2**23 else np.float64
        self.left: NDArray[Any] = left.astype(self.dtype, copy=False)
        self.right: NDArray[Any] = (
            self.left if right is left else right.astype(self.dtype, copy=False)
        )
        self.diagonal = (
            np.einsum("ki,ki->i", self.left, self.right) if diagonal is None else diagonal
        )

    @classmethod
    def from_matrix(cls, weights: NDArray[np.float64]) -> Self:
        return cls(weights, np.eye(len(weights)), np.zeros(len(weights)))

    @cached_property
    def matrix(self) -> NDArray[Any]:
        if self.size > MAX_MATRIX_NEURONS:
            raise InputError(f"the weight matrix requires at most {MAX_MATRIX_NEURONS:,} neurons")
        weights = self.left.T @ self.right
        np.fill_diagonal(weights, np.einsum("ki,ki->i", self.left, self.right) - self.diagonal)
        return weights

    def copy_weights(self) -> NDArray[Any]:
        """Return an exactly symmetric copy of W."""
        return self.matrix.astype(np.int64) if self.is_exact else (self.matrix + self.matrix.T) / 2

    def compute_fields(self, states: NDArray[Any]) -> NDArray[Any]:
        """Return W x for each row x of `states`."""
        states = states.astype(self.dtype, copy=False)
        if self.size < min(2 * self.rank, MAX_MATRIX_NEURONS):
            return states @ self.matrix
        fields = states @ self.right.T @ self.left
        fields -= states * self.diagonal
        return fields
