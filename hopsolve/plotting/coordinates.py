"""Compute 2-D drawing coordinates for cities and locations, from points or from distances."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopsolve.problems.metrics import SPHERICAL, is_vector_formula
from hopsolve.problems.tsp import TSP

Points = NDArray[np.float64]
MAX_LANDMARKS = 200
MAX_SAMPLED_VECTORS = 1000
MAX_ASPECT = 5  # of latitude to longitude, near a pole


class Embedding(NamedTuple):
    points: Points  # shape (items, 2)
    is_geographic: bool = False  # if so, `points` are longitude and latitude in degrees
    is_estimated: bool = False  # derived from distances

    @property
    def aspect(self) -> float:
        """The ratio of a y unit to an x unit that preserves shapes at the middle latitude."""
        if not self.is_geographic:
            return 1.0
        middle_latitude = np.radians(self.points[:, 1].min() + self.points[:, 1].max()) / 2
        return 1 / max(np.cos(middle_latitude), 1 / MAX_ASPECT)


def embed_cities(problem: TSP) -> Embedding:
    problem = problem.display or problem
    if problem.matrix is not None:
        return embed_distances(problem.distance_matrix())
    formula, coordinates = problem.geometry
    if is_vector_formula(formula):
        return project_vectors(coordinates)
    if len(coordinates) > problem.size:  # the endpoints of strokes
        coordinates = (coordinates[::2] + coordinates[1::2]) / 2
    if formula in SPHERICAL:
        latitudes, longitudes = np.degrees(coordinates[:, :2]).T
        points = np.column_stack((unwrap_longitudes(longitudes), latitudes))
        return Embedding(points, is_geographic=True)
    narrowest_axis = 2 - np.ptp(coordinates, axis=0)[::-1].argmin()
    return Embedding(np.delete(coordinates, narrowest_axis, axis=1))


def project_vectors(vectors: Points) -> Embedding:
    """Project onto the two principal axes of a sample."""
    sample = vectors[:: -(-len(vectors) // MAX_SAMPLED_VECTORS)]
    axes = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=len(sample) < 2)[2]
    return Embedding(vectors @ axes[:2].T, is_estimated=True)


def unwrap_longitudes(longitudes: Points) -> Points:
    """Return the longitudes as one contiguous range, which may cross the antimeridian."""
    longitudes = (longitudes + 180) % 360 - 180
    sorted_longitudes = np.sort(longitudes)
    gaps = np.diff(sorted_longitudes, prepend=sorted_longitudes[-1] - 360)
    gaps[0] *= 3  # a world map should be cut at the antimeridian
    return np.where(longitudes < sorted_longitudes[gaps.argmax()], longitudes + 360, longitudes)


def embed_distances(distances: NDArray[Any]) -> Embedding:
    """Apply landmark multidimensional scaling; use a circle if many points would coincide."""
    size = len(distances)
    landmarks = np.linspace(0, size - 1, min(size, MAX_LANDMARKS)).astype(int)
    matrix = distances[landmarks] / 2 + distances[:, landmarks].T / 2
    is_finite = np.isfinite(matrix)
    matrix = np.where(is_finite, matrix, matrix[is_finite].max()) - min(matrix.min(), 0)
    matrix[np.arange(len(landmarks)), landmarks] = 0
    squares = (matrix / (matrix.max() or 1)) ** 2
    squares -= squares.mean(axis=0)
    centred = squares[:, landmarks] - squares[:, landmarks].mean(axis=1, keepdims=True)
    eigenvalues, eigenvectors = np.linalg.eigh(-centred / 2)
    if size > 2 and eigenvalues[-1] > 1e-12:
        scales = np.sqrt(eigenvalues[:-3:-1].clip(1e-9 * eigenvalues[-1]))
        points = squares.T @ eigenvectors[:, :-3:-1] / scales
        pixels = np.unique((1000 * points / np.ptp(points, axis=0).max()).round(), axis=0)
        if len(pixels) > 0.7 * len(landmarks):
            return Embedding(points, is_estimated=True)
    return Embedding(compute_circle_points(np.arange(size) / size), is_estimated=True)


def compute_circle_points(turns: Points) -> Points:
    """Return points on the unit circle, at fractions of a turn anticlockwise from the top."""
    return np.column_stack((-np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)))
