"""A QAP as the networks see it: square, without its fixed facilities, and centred.

On permutations, its cost is a positive multiple of the problem's, plus a constant:

    Σ_layers Σ flows[i, j] · distances[p(i), p(j)]  +  Σ linear[i, p(i)]
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopsolve.problems.base import Solution
from hopsolve.problems.qap import FREE, QAP

Matrix = NDArray[np.float64]
Permutation = NDArray[np.integer]  # (size,): the location of each facility of a reduction

POWER_ITERATIONS = 20
ZERO_TOLERANCE = 1e-13  # relative to a matrix's largest entry before centring


class Layer(NamedTuple):
    """Two (size, size) matrices with zero row sums and zero diagonals."""

    flows: Matrix
    distances: Matrix
    parity: int  # 1 if both are symmetric, −1 if both are antisymmetric


class Reduction:
    """Costs are in units of the typical field on a neuron under a random permutation.

    Attributes:
        facilities: The free facilities. Dummy facilities pad them to `size`.
        locations: The `size` vacant locations.
        layers: The non-zero ones of the symmetric and the antisymmetric part.
        linear: (size, size), non-negative.
    """

    def __init__(self, problem: QAP) -> None:
        self.problem = problem
        fixed = np.flatnonzero(problem.fixed != FREE)
        occupied = problem.fixed[fixed]
        self.facilities = free = np.flatnonzero(problem.fixed == FREE)
        self.locations = vacant = np.setdiff1d(np.arange(len(problem.locations)), occupied)
        self.size = size = len(vacant)
        dummy_count = size - len(free)
        flow = problem.sign * problem.flow.astype(float)
        distance = problem.distance.astype(float)
        linear = problem.sign * problem.linear[free][:, vacant].astype(float)
        linear += flow[free][:, fixed] @ distance[vacant][:, occupied].T
        linear += flow[fixed][:, free].T @ distance[occupied][:, vacant]
        flow = np.pad(flow[free][:, free], (0, dummy_count))
        distance = distance[vacant][:, vacant]
        linear = np.pad(linear, ((0, dummy_count), (0, 0)))
        linear += np.outer(flow.diagonal(), distance.diagonal())
        layers = []
        for parity in (1, -1):
            flows, distances = (
                (matrix + parity * matrix.T) / 2 * (1 - np.eye(size)) for matrix in (flow, distance)
            )
            linear += 2 * np.outer(compute_row_offsets(flows, parity), distances.sum(axis=1))
            layer = Layer(centre_matrix(flows, parity), centre_matrix(distances, parity), parity)
            if layer.flows.any() and layer.distances.any():
                layers.append(layer)
        if size:
            for axis in (1, 0):  # not the mean, which one big-M cost would dominate
                linear -= linear.min(axis=axis, keepdims=True)
        fields = [
            2 * compute_norm(flows) * compute_norm(distances) / size**1.5
            for flows, distances, _ in layers
        ]
        linear_field = np.median(linear) / 3 if size else 0
        unit = math.hypot(*fields, linear_field) or linear.max(initial=0) or 1
        self.linear = linear / unit
        self.layers = []
        for flows, distances, parity in layers:
            scale = compute_norm(distances) / size
            self.layers.append(Layer(flows * (scale / unit), distances / scale, parity))

    def to_solution(self, permutation: Permutation) -> Solution:
        solution = self.problem.fixed.copy()
        solution[self.facilities] = self.locations[permutation[: len(self.facilities)]]
        return solution

    def to_permutation(self, solution: Solution) -> Permutation:
        used = np.searchsorted(self.locations, solution[self.facilities])
        return np.concatenate((used, np.setdiff1d(np.arange(self.size), used)))

    def compute_cost(self, permutation: Permutation) -> float:
        pair_cost = sum(
            (flows * distances[permutation][:, permutation]).sum()
            for flows, distances, _ in self.layers
        )
        return float(pair_cost + self.linear[np.arange(self.size), permutation].sum())

    def estimate_max_curvature(self) -> float:
        """Return the largest curvature of the cost at the uniform state."""
        return sum(
            2 * estimate_spectral_radius(flows) * estimate_spectral_radius(distances)
            for flows, distances, _ in self.layers
        )


def compute_norm(matrix: Matrix) -> float:
    """Return the Frobenius norm, without BLAS threads."""
    return float(np.sqrt((matrix**2).sum()))


def compute_row_offsets(matrix: Matrix, parity: int) -> Matrix:
    """Return the a for which matrix[i, j] − a[i] − parity · a[j], j ≠ i, has zero row sums."""
    sums = matrix.sum(axis=1)
    size = len(matrix)
    if parity < 0:
        return sums / max(size, 1)
    return (sums - sums.sum() / (2 * size - 2)) / (size - 2) if size > 2 else sums / 2


def centre_matrix(matrix: Matrix, parity: int) -> Matrix:
    """Subtract the row offsets. Return zeros if only rounding error remains."""
    offsets = compute_row_offsets(matrix, parity)
    centred = (matrix - offsets[:, None] - parity * offsets) * (1 - np.eye(len(matrix)))
    if np.abs(centred).max(initial=0) > ZERO_TOLERANCE * np.abs(matrix).max(initial=0):
        return centred
    return np.zeros_like(centred)


def estimate_spectral_radius(matrix: Matrix) -> float:
    """Return the spectral radius of `matrix` on vectors with zero mean, by power iteration."""
    vector = np.random.default_rng(0).normal(size=len(matrix))
    radius = 0.0
    for _ in range(POWER_ITERATIONS):
        vector = np.einsum("ij,j", matrix, vector.mean() - vector)  # BLAS would start threads
        vector -= vector.mean()
        radius = float(np.linalg.norm(vector))
        vector /= radius or 1.0
    return radius
