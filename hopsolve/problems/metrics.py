"""Distances between points. The same formulas serve numpy arrays and compiled kernels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hopsolve.common.arrays import make_read_only

# The formulas of `compute_distance`, on three coordinates.
EUCLIDEAN, EUC, CEIL, ATT, MAN, MAX, MANHATTAN, CHEBYSHEV, GEO, GEOM, LATLON = range(11)
# Those of `problems.vectors`, on any number.
VECTOR_EUCLIDEAN, VECTOR_MANHATTAN, VECTOR_CHEBYSHEV, COSINE = range(11, 15)
VECTOR_LANES = 4  # vectors are padded with zeros to a multiple of this
EARTH_RADIUS = 6_371_008.8  # the mean radius, in metres

# name: (formula, coordinates per point). The upper-case ones are TSPLIB's, and round as it does.
METRICS: dict[str, tuple[int, tuple[int, ...]]] = {
    "euclidean": (EUCLIDEAN, (2, 3)),
    "manhattan": (MANHATTAN, (2, 3)),
    "chebyshev": (CHEBYSHEV, (2, 3)),
    "cosine": (COSINE, (2, 3)),
    "latlon": (LATLON, (2,)),
    "EUC_2D": (EUC, (2,)),
    "EUC_3D": (EUC, (3,)),
    "CEIL_2D": (CEIL, (2,)),
    "ATT": (ATT, (2,)),
    "MAN_2D": (MAN, (2,)),
    "MAN_3D": (MAN, (3,)),
    "MAX_2D": (MAX, (2,)),
    "MAX_3D": (MAX, (3,)),
    "GEO": (GEO, (2,)),
    "GEOM": (GEOM, (2,)),
}
SPHERICAL = (GEO, GEOM, LATLON)
# The metrics that also take any other dimension, and their formulas above 3.
VECTOR_METRICS = {
    "euclidean": VECTOR_EUCLIDEAN,
    "manhattan": VECTOR_MANHATTAN,
    "chebyshev": VECTOR_CHEBYSHEV,
    "cosine": COSINE,
}
UNROUNDED = (*VECTOR_METRICS, "latlon")


def is_vector_formula(formula: int) -> bool:
    return formula >= VECTOR_EUCLIDEAN


def compute_geometry(metric: str, points: NDArray[np.float64]) -> tuple[int, NDArray[np.float64]]:
    """Return the formula for `points`, and the read-only coordinates that it takes."""
    formula = VECTOR_METRICS[metric] if points.shape[1] > 3 else METRICS[metric][0]
    if not is_vector_formula(formula):
        return formula, make_read_only(to_formula_coordinates(formula, points))
    if formula == COSINE:
        # The first division keeps the squares from underflowing.
        points = points / np.maximum(points.max(axis=1), -points.min(axis=1))[:, None]
        points /= np.sqrt(np.einsum("ij,ij->i", points, points))[:, None]
    if padding := -points.shape[1] % VECTOR_LANES:
        points = np.pad(points, ((0, 0), (0, padding)))
    return formula, make_read_only(points)


def to_formula_coordinates(formula: int, points: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return three columns for `compute_distance`: x, y, z, or latitude and longitude (radians)."""
    if formula == GEO:
        # DDD.MM notation, with the truncated pi that TSPLIB's optima were computed with.
        degrees = np.trunc(points)
        points = 3.141592 * (degrees + 5.0 * (points - degrees) / 3.0) / 180.0
    elif formula in SPHERICAL:
        points = np.pi * points / 180.0
    padded = np.zeros((len(points), 3))
    padded[:, : points.shape[1]] = points
    return padded


def compute_distance(formula: int, ax: Any, ay: Any, az: Any, bx: Any, by: Any, bz: Any) -> Any:
    """Return the distance from a to b, for scalars or for arrays that broadcast."""
    dx, dy, dz = np.abs(ax - bx), np.abs(ay - by), np.abs(az - bz)
    if formula <= ATT:
        squared = dx * dx + dy * dy + dz * dz
        if formula == EUC:
            return np.floor(np.sqrt(squared) + 0.5)
        if formula == EUCLIDEAN:
            return np.sqrt(squared)
        return np.ceil(np.sqrt(squared / 10.0 if formula == ATT else squared))
    if formula == MAN:
        return np.floor(dx + dy + dz + 0.5)
    if formula == MAX:
        return np.floor(np.maximum(np.maximum(dx, dy), dz) + 0.5)
    if formula == MANHATTAN:
        return dx + dy + dz
    if formula == CHEBYSHEV:
        return np.maximum(np.maximum(dx, dy), dz)
    if formula == LATLON:
        # Both sums are of squares, which keeps precision for both nearby and antipodal points.
        cosine_product = np.cos(ax) * np.cos(bx)
        haversine = np.sin(dx / 2) ** 2 + cosine_product * np.sin(dy / 2) ** 2
        complement = np.sin((ax + bx) / 2) ** 2 + cosine_product * np.cos(dy / 2) ** 2
        return 2 * EARTH_RADIUS * np.arctan2(np.sqrt(haversine), np.sqrt(complement))
    cos_dy = np.cos(dy)
    cosine = 0.5 * ((1.0 + cos_dy) * np.cos(dx) - (1.0 - cos_dy) * np.cos(ax + bx))
    if formula == GEO:
        return np.floor(6378.388 * np.arccos(np.minimum(np.maximum(cosine, -1.0), 1.0)) + 1.0)
    east = np.cos(bx) * np.sin(dy)
    north = np.cos(ax) * np.sin(bx) - np.sin(ax) * np.cos(bx) * cos_dy
    return np.floor(6378388.0 * np.arctan2(np.sqrt(east * east + north * north), cosine) + 1.0)
