"""Find edges whose lengths are of another magnitude: big-M entries, and gaps between clusters."""

from typing import NamedTuple

import numpy as np

from hopsolve.jit.types import Doubles, Flags, Ints
from hopsolve.problems.tsp import TSP
from hopsolve.tours.components import label_components

MIN_BIG_M_OCTAVES = 4  # between ordinary lengths and big-M entries
MIN_CLUSTER_OCTAVES = 2  # between the edges within clusters and those that join them
MIN_CLUSTER_SEPARATION = 4  # in cluster radii
MAX_CLUSTERS = 500
MIN_MEAN_CLUSTER_SIZE = 3


class FarClusters(NamedTuple):
    """A partition of the cities whose parts are far apart. An outlier is a part by itself."""

    labels: Ints  # (cities,) from 0
    radius: float  # the largest distance from a cluster's first city to another of its cities


def list_gap_thresholds(lengths: Doubles, min_octaves: int) -> list[float]:
    """Return, in ascending order, a value in each wide gap between the positive `lengths`."""
    exponents = np.frexp(lengths[lengths > 0])[1]
    if not len(exponents):
        return []
    min_exponent = exponents.min()
    occupied = min_exponent + np.flatnonzero(np.bincount(exponents - min_exponent))
    return np.ldexp(1.0, occupied[:-1][np.diff(occupied) >= min_octaves]).tolist()


def find_big_m_edges(city_pairs: Ints, lengths: Doubles, city_count: int) -> Flags:
    """Flag the edges that are far longer than those which already connect their ends.

    Such entries stand for missing arcs. An edge between two components of the ordinary edges is
    never flagged, since every tour needs some of those. Edges at the depot are ignored.
    """
    is_real = city_pairs.max(axis=1) < city_count
    is_big_m = np.zeros(len(lengths), np.bool_)
    if not is_real.any():
        return is_big_m
    city_pairs = city_pairs[is_real]
    lengths = lengths[is_real]
    shift = lengths.min()  # a constant added to all entries would hide the gap
    thresholds = list_gap_thresholds(lengths, MIN_BIG_M_OCTAVES)
    thresholds += [shift + gap for gap in list_gap_thresholds(lengths - shift, MIN_BIG_M_OCTAVES)]
    for threshold in sorted(thresholds):
        is_ordinary = lengths < threshold
        if 2 * is_ordinary.sum() < city_count:
            continue
        labels = label_components(city_pairs[is_ordinary], city_count)
        if 2 * np.bincount(labels).max() > city_count:
            is_big_m[is_real] = ~is_ordinary & np.equal(*labels[city_pairs.T])
            break
    return is_big_m


def find_far_clusters(
    problem: TSP, city_pairs: Ints, lengths: Doubles, thresholds: list[float]
) -> FarClusters | None:
    """Return the components below the first of `thresholds` that separates them widely, if any."""
    is_real = city_pairs.max(axis=1) < problem.size
    cities = np.arange(problem.size)
    for threshold in thresholds:
        labels = label_components(city_pairs[is_real & (lengths < threshold)], problem.size)
        if not 2 <= labels.max() + 1 <= min(MAX_CLUSTERS, problem.size / MIN_MEAN_CLUSTER_SIZE):
            continue
        first_cities = np.unique(labels, return_index=True)[1]
        radius = float(problem.compute_distances(first_cities[labels], cities).max())
        separations = problem.compute_distances(first_cities[:, None], first_cities)
        min_separation = separations[~np.eye(len(first_cities), dtype=np.bool_)].min()
        if 0 < MIN_CLUSTER_SEPARATION * radius < min_separation:
            return FarClusters(labels, radius)
    return None
