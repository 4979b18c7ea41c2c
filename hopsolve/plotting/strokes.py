"""Draw strokes with their directions, and the travel between them."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from hopsolve.plotting import maps
from hopsolve.plotting.coordinates import Embedding, Points
from hopsolve.plotting.figure import ORANGE, SKIPPED_COLOUR, TEXT_COLOUR
from hopsolve.problems.strokes import Strokes

MAX_ARROWS = 300
ARROW_INCHES = 0.09


def draw_strokes(problem: Strokes, order: NDArray[np.int64] | None, axes: Axes) -> None:
    points = problem.segments[..., :2].reshape(-1, 2)
    maps.configure_axes(axes, Embedding(points))
    entries = 2 * np.arange(problem.size) if order is None else problem.find_entries(order)
    starts, ends = points[entries], points[entries ^ 1]
    width = maps.compute_line_width(problem.size)
    draw_segments(axes, starts, ends, TEXT_COLOUR, width, "strokes")
    maps.draw_markers(axes, starts[(starts == ends).all(axis=1)])
    if order is None:
        axes.set_title("No tour")
        return
    move_count = len(order) - problem.open
    next_starts = np.roll(starts, -1, axis=0)
    draw_segments(axes, ends[:move_count], next_starts[:move_count], ORANGE, 0.7 * width, "travel")
    axes.plot(*starts[0], "o", ms=9, mfc="none", mec=TEXT_COLOUR, mew=1.2)
    if problem.size <= MAX_ARROWS:
        draw_arrowheads(axes, starts, ends)
    title = "Strokes from the ring, and the travel between them in orange"
    if len(skipped := 2 * problem.find_skipped_cities(order)):
        draw_segments(axes, points[skipped], points[skipped + 1], SKIPPED_COLOUR, width, "skipped")
        is_point = (points[skipped] == points[skipped + 1]).all(axis=1)
        maps.draw_markers(axes, points[skipped[is_point]], SKIPPED_COLOUR)
        title += f"; {len(skipped):,} skipped in grey"
    axes.set_title(title)


def draw_segments(
    axes: Axes, starts: Points, ends: Points, colour: str, width: float, gid: str
) -> None:
    line = np.stack((starts, ends, np.full_like(starts, np.nan)), axis=1).reshape(-1, 2)
    rasterized = len(starts) > maps.MAX_VECTOR_MARKERS
    axes.plot(*line.T, color=colour, lw=width, rasterized=rasterized, gid=gid)


def draw_arrowheads(axes: Axes, starts: Points, ends: Points) -> None:
    lengths = np.hypot(*(ends - starts).T)
    has_direction = lengths > 0
    if not has_direction.any():
        return
    directions = (ends - starts)[has_direction] / lengths[has_direction, None]
    axes.quiver(
        *((starts + ends) / 2)[has_direction].T,
        *directions.T,
        color=TEXT_COLOUR,
        pivot="middle",
        units="inches",
        scale=1 / ARROW_INCHES,
        width=ARROW_INCHES / 5,
        headwidth=4,
        zorder=3,
        gid="directions",
    )
