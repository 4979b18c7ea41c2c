"""Cartesian coordinates for a problem's points, for triangulating and ordering them."""

import numpy as np

from hopsolve.jit.types import Doubles
from hopsolve.problems.metrics import SPHERICAL, is_vector_formula
from hopsolve.problems.tsp import TSP


def project_points(problem: TSP) -> Doubles:
    """Return (cities, 2) or (cities, 3) coordinates that preserve neighbourhoods, or vectors."""
    formula, coordinates = problem.geometry
    if is_vector_formula(formula):
        return coordinates
    if formula not in SPHERICAL:
        return coordinates if np.ptp(coordinates[:, 2]) else coordinates[:, :2]
    latitude, longitude = coordinates[:, 0], coordinates[:, 1]
    radius = np.cos(latitude)
    vectors = np.column_stack(
        (radius * np.cos(longitude), radius * np.sin(longitude), np.sin(latitude))
    )
    # A stereographic projection preserves circles, and so the triangulation. Its pole is the end
    # of the principal axis that is farther from the points.
    axes = np.linalg.eigh(np.einsum("ij,ik->jk", vectors, vectors))[1].T
    x, y, z = np.einsum("jk,ik->ji", axes, vectors)
    z = z if -z.min() < z.max() else -z
    return np.column_stack((x, y)) / (1.0001 + z[:, None])
