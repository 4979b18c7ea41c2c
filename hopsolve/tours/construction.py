"""Construction heuristics for the initial tour: a Hilbert curve, and nearest neighbour."""

import numpy as np
from numpy.typing import NDArray

from hopsolve.jit.decorators import kernel
from hopsolve.jit.types import Doubles, Flags, Ints
from hopsolve.tours.distances import Distances, get_distance, is_fixed

AXIS_BITS = 20
INDEX_BITS = 23  # of a sort key, after the curve position
MAX_POINTS_PER_CELL = 64


def sort_along_hilbert_curve(points: Doubles) -> Ints:
    """Return the indices of `points` along a Hilbert curve over their two widest axes."""
    widest_axes = sorted(points.T, key=np.ptp)[-2:]
    extent = np.ptp(widest_axes[1])
    if not extent:
        return np.arange(len(points), dtype=np.int32)
    x, y = (
        ((axis - axis.min()) / extent * (2**AXIS_BITS - 1)).astype(np.int32) for axis in widest_axes
    )
    keys = np.zeros(len(points), np.int64)
    compute_hilbert_keys(x, y, keys)
    # Unique keys give the same order under any platform's unstable sort.
    keys = np.sort(keys << INDEX_BITS | np.arange(len(keys)))
    order = (keys & (2**INDEX_BITS - 1)).astype(np.int32)
    # A far outlier leaves the other points in a few grid cells, which need curves of their own.
    cell_starts = np.flatnonzero(np.diff(keys >> INDEX_BITS, prepend=-1, append=-1))
    for cell in np.flatnonzero(np.diff(cell_starts) > MAX_POINTS_PER_CELL):
        members = order[cell_starts[cell] : cell_starts[cell + 1]]
        members[:] = members[sort_along_hilbert_curve(points[members])]
    return order


@kernel
def compute_hilbert_keys(xs: Ints, ys: Ints, keys: NDArray[np.int64]) -> None:
    """Write each grid cell's position on the curve to `keys`. Overwrites `xs` and `ys`."""
    for bit in range(AXIS_BITS - 1, -1, -1):
        for i in range(len(keys)):
            right, up = (xs[i] >> bit) & 1, (ys[i] >> bit) & 1
            keys[i] = 4 * keys[i] + (3 * right ^ up)
            mirror_mask = -(right & ~up)
            swap_mask = (xs[i] ^ ys[i]) & (up - 1)
            xs[i] ^= mirror_mask ^ swap_mask
            ys[i] ^= mirror_mask ^ swap_mask


@kernel
def sort_by_nearest_neighbour(distances: Distances, order: Ints, stop_flag: Flags) -> None:
    """Permute `order` in place into a nearest-neighbour tour that prefers fixed edges."""
    for position in range(1, len(order)):
        if stop_flag[0]:
            return
        previous = order[position - 1]
        best_index = position
        min_length = np.inf
        for k in range(position, len(order)):
            length = get_distance(distances, previous, order[k])
            length = -np.inf if is_fixed(distances, previous, order[k]) else length
            if length < min_length:
                best_index = k
                min_length = length
        order[position], order[best_index] = order[best_index], order[position]
