"""Validate and interpret coordinate tables and distance matrices, from files and arrays alike."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hopsolve.common.arrays import find_first_index
from hopsolve.common.errors import InputError, quote_value
from hopsolve.problems.labels import Label
from hopsolve.problems.metrics import COSINE, LATLON, METRICS, SPHERICAL, UNROUNDED

MAX_CITIES = 5_000_000
MAX_MATRIX_CITIES = 15_000
MAX_MAGNITUDE = 1e100
MAX_ROUNDED_COORDINATE = 1e15  # beyond it a float64 no longer holds a rounded distance exactly

FLOAT64_SYMMETRY_TOLERANCE = 1e-12
FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
FLOAT32_SYMMETRY_TOLERANCE = 16 * FLOAT32_EPSILON
BAND_ROWS = 128  # comparing band by band keeps the transposed side in cache
SAMPLED_CITIES = 500
NEGATIVE_SENTINEL = re.compile(r"-(10*|9+)")
MIN_SENTINEL_ZERO_FRACTION = 0.1
MAX_GPS_FALSE_POSITIVE_RATE = 1e-5


def check_size(array: NDArray[Any], limit: int, parameter: str) -> None:
    if array.size == 0:
        raise InputError("there are no cities", parameter)
    if array.ndim and len(array) > limit:
        raise InputError(f"{len(array):,} cities are more than the limit of {limit:,}", parameter)


def check_coordinates(points: NDArray[np.float64], metric: str, labels: Sequence[Label]) -> None:
    formula = METRICS[metric][0]
    planar_limit = MAX_MAGNITUDE if metric in UNROUNDED else MAX_ROUNDED_COORDINATE
    limit = 360 if formula in SPHERICAL else planar_limit
    if (is_invalid := ~(np.abs(points) <= limit)).any():
        row, column = find_first_index(is_invalid)
        raise InputError(
            f"city {quote_value(labels[row])} has the coordinate {points[row, column]}; "
            f"coordinates must be numbers within ±{limit:g}",
            "points",
        )
    if formula == COSINE and (is_zero := ~points.any(axis=1)).any():
        raise InputError(
            f"city {quote_value(labels[int(is_zero.argmax())])} is the zero vector, which has no "
            "cosine distance",
            "points",
        )
    if formula == LATLON and (is_invalid := np.abs(points[:, 0]) > 90).any():
        row = int(is_invalid.argmax())
        raise InputError(
            f"city {quote_value(labels[row])} has the latitude {points[row, 0]}, "
            "which is outside -90..90. Are latitude and longitude swapped?",
            "points",
        )


def fits_degree_range(points: NDArray[Any]) -> bool:
    """Return whether `points` may be degrees. Integers and the unit square count as planar."""
    smaller, larger = sorted(np.abs(points[:, :2]).max(axis=0))
    return bool(smaller <= 90 and 1 < larger <= 180 and (points != points.round()).any())


def resembles_gps_positions(points: NDArray[Any]) -> bool:
    """Return whether points under the headings x and y are probably degrees.

    Planar data starts near the origin, or has the same range on both axes. Positions on Earth
    have at least two decimals, and either cover a region far from 0, 0 or span the continents.
    """
    points = points[:, :2]
    if len(points) < 3 or not fits_degree_range(points):
        return False
    if any(np.allclose(points * scale, (points * scale).round(), 0, 1e-4) for scale in (4, 10)):
        return False
    lower, upper = points.min(axis=0), points.max(axis=0)
    if lower[0] < -60 and upper[0] > 100 and lower[1] > -60 and upper[1] < 80:
        return True
    extent = upper - lower
    shared_extent = upper.min() - lower.max()
    if extent.min() > 2 and 2 * shared_extent > upper.max() - lower.min():
        return False
    magnitude = np.abs(points).max(axis=0)
    is_off_origin = (2 * extent < magnitude) & (extent > 0) & (magnitude > 2)
    # The probability that points drawn uniformly from 0 to `magnitude` span only `extent`.
    probability = (extent[is_off_origin] / magnitude[is_off_origin]).prod() ** (len(points) - 1)
    return bool(probability < MAX_GPS_FALSE_POSITIVE_RATE)


def check_distances(matrix: NDArray[Any], labels: Sequence[Label]) -> None:
    if matrix.dtype.kind == "i" or -MAX_MAGNITUDE <= matrix.min() <= matrix.max() <= MAX_MAGNITUDE:
        return
    if (is_invalid := ~(np.abs(matrix) <= MAX_MAGNITUDE) & (matrix != np.inf)).any():
        a, b = find_first_index(is_invalid)
        hint = ". If NaN marks a missing edge, pass missing=math.nan"
        raise InputError(
            f"{describe_distance(labels, a, b)} is {matrix[a, b]}; distances must be numbers "
            f"within ±{MAX_MAGNITUDE:g}, or inf for a missing edge"
            + (hint if np.isnan(matrix[a, b]) else ""),
            "matrix",
        )


def describe_distance(labels: Sequence[Label], origin: int, destination: int) -> str:
    names = quote_value(labels[origin]), quote_value(labels[destination])
    return "the distance from city {} to {}".format(*names)


def replace_missing(matrix: NDArray[Any], missing: float) -> NDArray[Any]:
    """Return `matrix` with inf for each off-diagonal entry that equals `missing`."""
    is_missing = np.isnan(matrix) if math.isnan(missing) else matrix == missing
    np.fill_diagonal(is_missing, False)
    return np.where(is_missing, np.inf, matrix) if is_missing.any() else matrix


def find_sentinel(matrix: NDArray[Any]) -> tuple[int, int] | None:
    """Return the index of an entry that probably marks a missing edge. The diagonal must be 0."""
    return find_negative_sentinel(matrix) or find_zero_sentinel(matrix)


def find_negative_sentinel(matrix: NDArray[Any]) -> tuple[int, int] | None:
    """Find a value such as -1 or -999 that is the only negative one among positive distances."""
    minimum = matrix.min()
    if not (minimum < 0 < matrix.max() and NEGATIVE_SENTINEL.fullmatch(f"{minimum:.15g}")):
        return None
    is_negative = matrix < 0
    if matrix[is_negative].max() != minimum:
        return None
    origin, destination = find_first_index(is_negative)
    return origin, destination


def find_zero_sentinel(matrix: NDArray[Any]) -> tuple[int, int] | None:
    """Find the zeros of an adjacency matrix: frequent, symmetric, and between distinct cities."""
    sample = matrix[:SAMPLED_CITIES, :SAMPLED_CITIES]
    is_zero = sample == 0
    min_count = max(4, MIN_SENTINEL_ZERO_FRACTION * len(sample) * (len(sample) - 1))
    if is_zero.sum() - len(sample) < min_count or sample.min() < 0:
        return None
    # A zero is plausible between cities with identical rows, and at a dummy city with only zeros.
    row_ids = np.unique(sample, axis=0, return_inverse=True)[1].ravel()
    is_real_city = ~is_zero.all(axis=1)
    is_suspect = is_zero & is_zero.T & (row_ids[:, None] != row_ids)
    is_suspect &= is_real_city[:, None] & is_real_city
    values, counts = np.unique(sample[~is_zero], return_counts=True)
    if is_suspect.sum() < min_count or len(values) < 3:
        return None
    if values[0] == 1 and is_suspect.sum() < 3 * counts.max():  # small integer costs include 0
        return None
    origin, destination = find_first_index(is_suspect)
    return origin, destination


def has_empty_triangle(matrix: NDArray[Any]) -> bool:
    """Return whether exactly one side of the diagonal is all zeros or all NaN."""
    return is_lower_triangle_empty(matrix) != is_lower_triangle_empty(matrix.T)


def is_lower_triangle_empty(matrix: NDArray[Any]) -> bool:
    def iterate_rows() -> Iterator[NDArray[Any]]:
        return (matrix[index, :index] for index in range(1, len(matrix)))

    is_zero = not any(row.any() for row in iterate_rows())
    # With two cities, one NaN would fill a triangle.
    return is_zero or (len(matrix) > 2 and all(np.isnan(row).all() for row in iterate_rows()))


def mirror_filled_triangle(matrix: NDArray[Any]) -> None:
    """Copy the filled triangle over the empty one, in place."""
    target = matrix if is_lower_triangle_empty(matrix) else matrix.T
    for index in range(1, len(target)):
        target[index, :index] = target[:index, index]


def iterate_asymmetric_bands(
    matrix: NDArray[Any],
) -> Iterator[tuple[int, NDArray[Any], NDArray[Any]]]:
    """Yield (first row, band, transposed band) for each band that differs from its transpose."""
    for start in range(0, len(matrix), BAND_ROWS):
        rows = matrix[start : start + BAND_ROWS, start:]
        columns = matrix[start:, start : start + BAND_ROWS].T
        if (rows != columns).any():
            yield start, rows, columns


def find_first_asymmetry(matrix: NDArray[Any], epsilon: float = 0.0) -> tuple[int, int] | None:
    """Return an entry that differs from its transpose by more than rounding, if there is one.

    `epsilon` is the machine epsilon of the type in which the caller computed the matrix.
    """
    for start, rows, columns in iterate_asymmetric_bands(matrix):
        if (is_different := ~are_equal_within_precision(rows, columns, epsilon)).any():
            a, b = find_first_index(is_different)
            return start + a, start + b
    return None


def are_equal_within_precision(
    forward: NDArray[Any], backward: NDArray[Any], epsilon: float
) -> NDArray[np.bool_]:
    """Compare distances with those of the opposite direction, entry by entry."""
    if forward.dtype.kind != "f":
        return forward == backward
    if epsilon < FLOAT32_EPSILON or (forward == forward.round()).all():  # integers are exact
        return np.isclose(forward, backward, rtol=FLOAT64_SYMMETRY_TOLERANCE, atol=0)
    is_close = np.isclose(forward, backward, rtol=FLOAT32_SYMMETRY_TOLERANCE, atol=0)
    # Distances from a Gram matrix have an absolute error in their squares. Its scale comes from
    # the fractional entries, since big-M values are integers and must not widen the tolerance.
    scale = 2 * np.median(np.abs(forward[forward != forward.round()], dtype=float))
    with np.errstate(invalid="ignore"):  # inf - inf
        squared_error = np.abs(forward - backward) * (np.abs(forward) + np.abs(backward))
    return is_close | (squared_error <= FLOAT32_SYMMETRY_TOLERANCE * scale**2 / 4)


def symmetrize_matrix(matrix: NDArray[Any]) -> None:
    """Make a matrix that is symmetric within rounding exactly symmetric, in place."""
    for _, rows, columns in iterate_asymmetric_bands(matrix):
        rows[:] = columns[:] = np.minimum(rows, columns)
