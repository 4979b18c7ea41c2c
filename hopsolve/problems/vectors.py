"""Distances between rows of coordinates in any dimension, in bounded memory."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from scipy.spatial.distance import cdist

from hopsolve.problems.metrics import (
    COSINE,
    VECTOR_CHEBYSHEV,
    VECTOR_EUCLIDEAN,
    VECTOR_MANHATTAN,
    compute_distance,
    is_vector_formula,
)

BATCH_VALUES = 2**16  # coordinates per temporary array, which then stays in cache
BATCH_POINTS = 2**13
SCIPY_METRICS: dict[int, Any] = {
    VECTOR_EUCLIDEAN: "euclidean",
    VECTOR_MANHATTAN: "cityblock",
    VECTOR_CHEBYSHEV: "chebyshev",
    COSINE: "sqeuclidean",
}


def compute_row_distances(
    formula: int, coordinates: NDArray[np.float64], origins: ArrayLike, destinations: ArrayLike
) -> NDArray[Any]:
    """Return the distances between two arrays of row indices, which broadcast."""
    a, b = np.asarray(origins), np.asarray(destinations)
    if not is_vector_formula(formula):
        if a.size > BATCH_POINTS and a.shape == b.shape == (a.size,):
            batches = (
                slice(start, start + BATCH_POINTS) for start in range(0, a.size, BATCH_POINTS)
            )
            return np.concatenate(
                [compute_row_distances(formula, coordinates, a[one], b[one]) for one in batches]
            )
        tails = coordinates.take(a, axis=0).transpose(-1, *range(a.ndim))
        heads = coordinates.take(b, axis=0).transpose(-1, *range(b.ndim))
        return np.asarray(compute_distance(formula, *tails, *heads))
    a, b = np.broadcast_arrays(a, b)
    lengths = np.empty(a.shape)
    batch_size = -(-BATCH_VALUES // coordinates.shape[1])
    for start in range(0, a.size, batch_size):
        batch = slice(start, start + batch_size)
        differences = coordinates[a.flat[batch]] - coordinates[b.flat[batch]]
        lengths.flat[batch] = compute_norms(formula, differences)
    return lengths


def compute_norms(formula: int, differences: NDArray[np.float64]) -> Any:
    if formula == VECTOR_MANHATTAN:
        return np.abs(differences).sum(axis=1)
    if formula == VECTOR_CHEBYSHEV:
        return np.abs(differences).max(axis=1)
    squares = np.einsum("ij,ij->i", differences, differences)
    # For unit vectors, 1 - cos is half the squared distance, which is precise near 0.
    return squares / 2 if formula == COSINE else np.sqrt(squares)


def compute_vector_matrix(formula: int, coordinates: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the distances between all rows, for a vector formula."""
    matrix: NDArray[np.float64] = cdist(coordinates, coordinates, SCIPY_METRICS[formula])
    if formula == COSINE:
        matrix /= 2
    return matrix
