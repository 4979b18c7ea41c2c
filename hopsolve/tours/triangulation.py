"""Delaunay edges, tile by tile, so that threads share the work and a time limit can interrupt it.

A Qhull call cannot be interrupted, so each gets a bounded number of points. Points that are too
many, or whose triangulation has quadratic size, get nearest-neighbour edges instead.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import batched, combinations
from typing import NamedTuple

import numpy as np
from scipy.spatial import Delaunay, KDTree

from hopsolve.core.context import SolveContext
from hopsolve.jit.types import Doubles, Flags, Ints
from hopsolve.tours.components import label_components

MAX_TILE_POINTS = {2: 8000, 3: 1500}  # by dimension; each takes some tens of milliseconds
MAX_BOUNDARY_POINTS = {2: 16_000, 3: 4000}
BOUNDARY_FRACTION = {2: 0.1, 3: 0.0}  # of all points; the limit if that is more
MIN_PARALLEL_POINTS = 1500
JOINED_TILES = 4  # a power of two, so that they are the parts of one earlier tile

# Lengths relative to the extent of the triangulated points.
JITTER = 1e-7  # separates duplicate, collinear and cocircular points
RESOLUTION = 1e-5  # jitter and rounding distort shorter edges
MAX_GROUP_EXTENT = 1e-2
MIN_GROUP_POINTS = 8  # of a group below the resolution that is triangulated again

MIN_PROBE_POINTS = 40
MAX_SIMPLICES_PER_POINT = 7.5  # uniform points in space have 6.8
NEIGHBOUR_COUNT = 8
SAMPLE_STRIDE = 4
QUERY_BATCH_POINTS = 10_000


class Mesh(NamedTuple):
    pairs: Ints  # (edges, 2) point indices, with duplicates
    is_boundary: Flags  # (points,) whether points outside the bounding box could change its edges


def list_delaunay_pairs(points: Doubles, context: SolveContext) -> Ints:
    """Return the Delaunay edges, with duplicates. They are incomplete if the solve is stopped."""
    point_count, dimensions = points.shape
    points_per_thread = max(MIN_PARALLEL_POINTS, -(-point_count // context.threads))
    max_tile_points = min(MAX_TILE_POINTS[dimensions], points_per_thread)
    depth = ((point_count - 1) // max_tile_points).bit_length()
    tiles = list(split_into_tiles(points, np.arange(point_count, dtype=np.int32), depth))

    def triangulate_tile(indices: Ints) -> tuple[Ints, Ints]:
        if context.stop_flag[0]:
            return np.empty((0, 2), np.int32), indices[:0]
        mesh = triangulate_points(points[indices], context.stop_flag)
        return indices[mesh.pairs], indices[mesh.is_boundary]

    tile_pairs, boundaries = zip(*context.map_tasks(triangulate_tile, tiles), strict=True)
    pair_lists = list(tile_pairs)
    limit = max(MAX_BOUNDARY_POINTS[dimensions], BOUNDARY_FRACTION[dimensions] * point_count)
    while len(boundaries) > 1 and not context.stop_flag[0]:
        boundary_count = sum(map(len, boundaries))
        connect = triangulate_points if boundary_count <= limit else connect_nearest_neighbours
        # Many boundary points are joined level by level, which keeps each Qhull call short.
        is_staged = MAX_BOUNDARY_POINTS[dimensions] < boundary_count <= limit
        groups = batched(boundaries, JOINED_TILES if is_staged else len(boundaries), strict=False)
        join = partial(join_tiles, points, connect, context.stop_flag)
        joining_pairs, boundaries = zip(*context.map_tasks(join, groups), strict=True)
        pair_lists += joining_pairs
    return np.concatenate(pair_lists)


def join_tiles(
    points: Doubles,
    connect: Callable[[Doubles, Flags], Mesh],
    stop_flag: Flags,
    boundaries: Sequence[Ints],
) -> tuple[Ints, Ints]:
    """Return the edges between adjacent tiles, and the boundary points of their union.

    Both ends of an edge between tiles are boundary points.
    """
    tile_indices = np.repeat(np.arange(len(boundaries)), list(map(len, boundaries)))
    boundary = np.concatenate(boundaries)
    pairs, is_boundary = connect(points[boundary], stop_flag)
    pairs = pairs[tile_indices[pairs[:, 0]] != tile_indices[pairs[:, 1]]]
    return boundary[pairs], boundary[is_boundary]


def split_into_tiles(points: Doubles, indices: Ints, depth: int) -> Iterator[Ints]:
    """Halve `indices` across the widest axis, `depth` times. Bounding boxes stay disjoint."""
    if not depth:
        yield indices
        return
    columns = [axis[indices] for axis in points.T]
    order = np.argpartition(max(columns, key=np.ptp), len(indices) // 2)
    for half in np.split(order, [len(indices) // 2]):
        yield from split_into_tiles(points, indices[half], depth - 1)


def normalise_points(points: Doubles) -> Doubles:
    """Return the points scaled into the unit box, with jitter."""
    points = points - points.min(axis=0)
    points /= points.max() or 1.0
    return points + np.random.default_rng(0).uniform(0, JITTER, points.shape)


def run_qhull(points: Doubles) -> Delaunay:
    return Delaunay(points, qhull_options="Qbb Qc Qz Q12")


def has_quadratic_triangulation(points: Doubles) -> bool:
    """Return whether random samples have too many simplices, as curves in space do."""
    if points.shape[1] == 2:
        return False
    shuffled = np.random.default_rng(0).permutation(points)
    return any(
        len(run_qhull(sample).simplices) > MAX_SIMPLICES_PER_POINT * len(sample)
        for sample in (shuffled[:: SAMPLE_STRIDE**2], shuffled[::SAMPLE_STRIDE])
        if len(sample) >= MIN_PROBE_POINTS
    )


def triangulate_points(points: Doubles, stop_flag: Flags) -> Mesh:
    if stop_flag[0]:
        return Mesh(np.empty((0, 2), np.int32), np.zeros(len(points), np.bool_))
    unit_points = normalise_points(points)
    if has_quadratic_triangulation(unit_points):
        return connect_nearest_neighbours(points, stop_flag)
    delaunay = run_qhull(unit_points)
    vertex_pairs = combinations(range(points.shape[1] + 1), 2)
    sides = [delaunay.simplices[:, vertices] for vertices in vertex_pairs]
    coincident_pairs = delaunay.coplanar[:, ::2]  # each omitted point, and the nearest vertex
    pairs = np.concatenate((*sides, coincident_pairs)).astype(np.int32)
    mesh = Mesh(pairs, find_boundary_points(delaunay))
    return refine_dense_groups(points, mesh, stop_flag)


def find_boundary_points(delaunay: Delaunay) -> Flags:
    """Flag the vertices of simplices on the hull, or whose circumsphere leaves the bounding box."""
    points = delaunay.points
    dimensions = points.shape[1]
    # Each simplex lies in a plane of the lifted space, which gives its circumsphere's centre.
    with np.errstate(all="ignore"):
        lift = -2 * delaunay.paraboloid_scale * delaunay.equations[:, dimensions, None]
        centres = delaunay.equations[:, :dimensions] / lift
        radii = np.linalg.norm(centres - points[delaunay.simplices[:, 0]], axis=1, keepdims=True)
        is_contained = ((centres > radii) & (centres + radii < points.max(axis=0))).all(axis=1)
    is_boundary = np.zeros(len(points), np.bool_)
    is_boundary[delaunay.simplices[~is_contained | (delaunay.neighbors < 0).any(axis=1)]] = True
    return is_boundary


def refine_dense_groups(points: Doubles, mesh: Mesh, stop_flag: Flags) -> Mesh:
    """Triangulate each group of points below the resolution again, at its own scale."""
    pairs, is_boundary = mesh
    extent = max(map(np.ptp, points.T))
    short_pairs = pairs
    for axis in points.T:
        steps = np.abs(axis[short_pairs[:, 0]] - axis[short_pairs[:, 1]])
        short_pairs = short_pairs[steps < RESOLUTION * extent]
    if len(short_pairs) < MIN_GROUP_POINTS:
        return mesh
    labels = label_components(short_pairs, len(points))
    is_refined = np.zeros(len(points), np.bool_)
    group_pairs = []
    for label in np.flatnonzero(np.bincount(labels) >= MIN_GROUP_POINTS):
        members = np.flatnonzero(labels == label).astype(np.int32)
        if 0 < np.ptp(points[members], axis=0).max() < MAX_GROUP_EXTENT * extent:
            group_mesh = triangulate_points(points[members], stop_flag)
            group_pairs.append(members[group_mesh.pairs])
            is_boundary[members] = group_mesh.is_boundary
            is_refined[members] = True
    is_replaced = is_refined[pairs[:, 0]] & np.equal(*labels[pairs.T])
    return Mesh(np.concatenate((pairs[~is_replaced], *group_pairs)), is_boundary)


def connect_nearest_neighbours(points: Doubles, stop_flag: Flags) -> Mesh:
    """Join nearest neighbours among all points, and among ever smaller samples to span gaps."""
    rng = np.random.default_rng(0)
    # Duplicates would make the tree's queries quadratic, so each is joined to one equal point.
    order = np.lexsort(points.T)
    is_duplicate = np.append(False, (points[order[1:]] == points[order[:-1]]).all(axis=1))
    pair_lists = [np.column_stack((order, np.roll(order, 1)))[is_duplicate]]
    sample = rng.permutation(order[~is_duplicate])
    neighbour_count = NEIGHBOUR_COUNT
    while len(sample) > 1 and not stop_flag[0]:
        tree = KDTree(points[sample], balanced_tree=False)
        ranks = list(range(2, min(neighbour_count + 1, len(sample)) + 1))
        for batch in np.array_split(sample, len(sample) // QUERY_BATCH_POINTS + 1):
            if stop_flag[0]:
                break
            neighbours = sample[tree.query(points[batch], ranks)[1]]
            pair_lists.append(np.column_stack((batch.repeat(len(ranks)), neighbours.ravel())))
        sample = sample[: len(sample) // SAMPLE_STRIDE]
        neighbour_count = NEIGHBOUR_COUNT // 2
    return Mesh(np.concatenate(pair_lists).astype(np.int32), np.ones(len(points), np.bool_))
