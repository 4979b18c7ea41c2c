"""A surrogate for a QAP with big-M entries, whose other terms float32 would round away."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hopsolve.networks.big_m import split_big_m
from hopsolve.problems.qap import QAP

MAX_PENALTY_FRACTION = 0.25  # more unrelated big entries are an objective, whose ratios matter
MAX_LEVEL = 1e4  # a big-M entry over the largest ordinary one; float32 still resolves both


def rescale_matrix(matrix: NDArray[Any], other: NDArray[Any], linear_scale: float) -> NDArray[Any]:
    """Return `matrix` with big-M entries that just outweigh a swap, or itself without any.

    They multiply entries of `other`, so the smallest step between those sets their size.
    """
    is_pair = ~np.eye(len(matrix), dtype=bool)
    split = split_big_m(matrix[is_pair])
    if split is None:
        return matrix
    if not split.is_commensurate and (split.multiples != 0).mean() > MAX_PENALTY_FRACTION:
        return matrix
    other_values = other[~np.eye(len(other), dtype=bool)]
    other_split = split_big_m(other_values)
    factors = np.unique(np.append(other_split.residuals if other_split else other_values, 0.0))
    if len(factors) == 1:
        return matrix
    min_step = max(np.diff(factors).min(), abs(factors[factors != 0]).min() / 10)
    max_residual = abs(split.residuals).max()
    pair_delta = min(len(matrix) / 4 * np.ptp(factors) / min_step, MAX_LEVEL) * max_residual
    rescaled = matrix.astype(float)
    rescaled[is_pair] = split.rescale_roughly(
        max(pair_delta, 4 * max_residual) + 4 * linear_scale / min_step
    )
    return rescaled


def rescale_big_m(problem: QAP) -> QAP:
    """Return `problem` with smaller big-M flows and distances, or itself if it has none."""
    linear_scale = float(np.median(abs(problem.linear))) if problem.linear.size else 0.0
    flow = rescale_matrix(problem.flow, problem.distance, linear_scale)
    distance = rescale_matrix(problem.distance, problem.flow, linear_scale)
    if flow is problem.flow and distance is problem.distance:
        return problem
    return problem._replace_attributes(flow=flow, distance=distance)
