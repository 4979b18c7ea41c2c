"""The candidate graph, with the local scales that the network's step sizes are measured in."""

from typing import NamedTuple

import numpy as np

from hopsolve.jit.decorators import pass_by_reference
from hopsolve.jit.types import Doubles, Flags, Floats, Ints
from hopsolve.networks.edge import constants
from hopsolve.tours.candidates import Candidates
from hopsolve.tours.distances import Distances

MAX_SCALE = 1e9  # and its reciprocal is the minimum


@pass_by_reference
class Graph(NamedTuple):
    """An edge's cost to the network is (length − discount − offset[a] − offset[b]) / unit.

    Offsets shift every tour equally, and keep the differences between lengths within a float32.
    Discounts do the same for the edges between far clusters.
    """

    distances: Distances
    row_start: Ints  # (nodes + 1,) as in Candidates
    neighbour: Ints  # (entries,)
    length: Doubles  # (entries,) in the problem's unit
    offset: Doubles  # (nodes,) in the problem's unit
    scale: Floats  # (nodes,) the typical cost of the node's cheapest edges
    unit: float  # the median scale, in the problem's unit
    cluster: Ints  # (nodes,) indices into `discount`; empty if that is
    discount: Doubles  # (clusters, clusters) in the problem's unit; usually empty


def build_graph(
    distances: Distances, candidates: Candidates, is_outlier: Flags | bool = False
) -> Graph:
    """Derive offsets and scales from the candidates that are neither forbidden nor outliers."""
    row_start, neighbour, length = candidates
    if (is_ignored := (length >= distances.forbidden_length) | is_outlier).any():
        length = np.where(
            is_ignored, 0 if is_ignored.all() else np.median(length[~is_ignored]), length
        )
    starts = row_start[:-1]
    degrees = np.diff(row_start)
    cheapest = length[starts]
    # A constant added to every distance is not part of their scale, so all of it is subtracted.
    spread = np.median(length[row_start[1:] - 1] - cheapest)
    shift = np.median(cheapest)
    shift = shift - np.clip(shift, 0, 4 * spread) if spread else shift
    fraction = np.where(cheapest > shift, constants.OFFSET_FRACTION, 1)
    offset = (shift + (cheapest - shift) * fraction) / 2
    ranks = np.minimum(np.arange(constants.SCALE_EDGE_COUNT), degrees[:, None] - 1)
    nearest = starts[:, None] + ranks
    scale = (length[nearest] - offset[neighbour[nearest]]).mean(axis=1) - offset
    if not (scale > 0).any():
        scale = np.add.reduceat(length - offset[neighbour], starts) / degrees - offset
    unit = float(np.median(scale[scale > 0])) if (scale > 0).any() else 1.0
    scale = np.clip(np.where(scale > 0, scale / unit, 1.0), 1 / MAX_SCALE, MAX_SCALE)
    neighbour_scale = np.add.reduceat(scale[neighbour], starts) / degrees
    scale += constants.SCALE_SMOOTHING * (neighbour_scale - scale)
    return Graph(
        distances=distances,
        row_start=row_start,
        neighbour=neighbour,
        length=candidates.length,
        offset=offset,
        scale=scale.astype(np.float32),
        unit=unit,
        cluster=np.empty(0, np.int32),
        discount=np.empty((0, 0)),
    )
