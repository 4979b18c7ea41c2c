"""Split coefficients into big-M terms and ordinary ones, so that float32 dynamics resolve both."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopsolve.jit.types import Doubles

MIN_SEPARATION = 100  # the distance between clusters of values over the width of the widest
MIN_CLUSTERED_FRACTION = 0.25  # of the non-zero values; fewer near ties are a coincidence
MAX_MULTIPLE = 10_000
SAMPLE_SIZE = 4096
ROUNDING_NOISE = 1e-12


class BigMSplit(NamedTuple):
    """values = unit · multiples + residuals, where `unit` is far larger than any residual.

    Attributes:
        unit: The size of the smallest big-M term.
        multiples: 0 for an ordinary value.
        residuals: An ordinary value itself, or what was added to a big-M term.
        resolution: The smallest difference between two distinct multiples, at most 1.
        is_commensurate: Whether the multiples are small integers, as in an expanded penalty term.
    """

    unit: float
    multiples: Doubles
    residuals: Doubles
    resolution: float
    is_commensurate: bool

    def rescale_exactly(self, min_difference: float) -> Doubles:
        """Return the values with distinct big-M terms at least `min_difference` apart."""
        return min(min_difference / self.resolution, self.unit) * self.multiples + self.residuals

    def rescale_roughly(self, unit: float) -> Doubles:
        """Return the values with a smaller `unit`, and unrelated big-M terms made similar."""
        multiples = self.multiples
        if not self.is_commensurate:
            multiples = np.sign(multiples) * (1 + np.log(abs(multiples).clip(1)) / 4)
        return min(unit, self.unit) * multiples + self.residuals


def find_clusters(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]] | None:
    """Return the minimum and maximum of each well-separated cluster of `values` and 0, or None."""
    distinct, counts = np.unique(np.append(values, 0), return_counts=True)
    counts[distinct == 0] = 0
    gaps = np.diff(distinct).astype(float)
    if values.dtype.kind == "f":  # rounding errors are not a scale of their own
        gaps[gaps <= 2 * np.spacing(abs(distinct[1:]))] = 0
    sizes = np.unique(gaps[gaps > 0])
    for min_gap in sizes[1:][sizes[1:] >= MIN_SEPARATION * sizes[:-1]]:
        starts = np.flatnonzero(np.append(True, gaps >= min_gap))
        minima, maxima = distinct[starts], np.maximum.reduceat(distinct, starts)
        widths = maxima - minima
        clustered_count = np.add.reduceat(counts, starts)[widths > 0].sum()
        if (
            min_gap >= MIN_SEPARATION * widths.max()
            and clustered_count >= MIN_CLUSTERED_FRACTION * counts.sum()
        ):
            return minima, maxima
    # Unrelated big values can be close together; each is then a cluster of its own.
    magnitudes = np.sort(abs(values[values != 0]))
    is_last_ordinary = magnitudes[1:] / MIN_SEPARATION >= magnitudes[:-1]
    is_last_ordinary[: int(MIN_CLUSTERED_FRACTION * len(magnitudes))] = False
    if not is_last_ordinary.any():
        return None
    is_big = abs(distinct) > magnitudes[is_last_ordinary.argmax()]
    starts = np.flatnonzero(np.append(True, is_big[1:] | is_big[:-1]))
    return distinct[starts], np.maximum.reduceat(distinct, starts)


def split_big_m(values: NDArray[Any]) -> BigMSplit | None:
    """Return the split of the vector `values`, or None if they have a single scale."""
    if values.dtype.kind == "i" and abs(values).max(initial=0) < MIN_SEPARATION:
        return None  # distinct integers are at least 1 apart, so no gap is wide enough
    if len(values) > 2 * SAMPLE_SIZE:  # spares ordinary problems the sort
        sample = values[np.random.default_rng(0).integers(len(values), size=SAMPLE_SIZE)]
        if find_clusters(np.append(sample, (values.min(), values.max()))) is None:
            return None
    if (clusters := find_clusters(values)) is None:
        return None
    minima, maxima = clusters
    bases = np.where(minima > 0, minima, np.where(maxima < 0, maxima, 0))
    unit = abs(bases[bases != 0]).min()
    multiples = bases / unit
    integers = multiples.round()
    tolerances = 2 * (1 + abs(integers)) * (maxima - minima).max()
    is_commensurate = bool(
        abs(integers).max() <= MAX_MULTIPLE and (abs(bases - integers * unit) <= tolerances).all()
    )
    if is_commensurate:
        multiples = integers
        bases = integers.astype(values.dtype) * unit
    indices = np.searchsorted(maxima, values)
    residuals = (values - bases[indices]).astype(float)
    if abs(residuals).max() < ROUNDING_NOISE * min(unit, 1):
        return None
    return BigMSplit(
        unit=float(unit),
        multiples=multiples[indices],
        residuals=residuals,
        resolution=float(np.diff(np.unique(multiples)).min(initial=1)),
        is_commensurate=is_commensurate,
    )
