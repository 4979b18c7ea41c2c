"""Draw the points of an embedding, their labels, and paths through them."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from hopsolve.plotting.coordinates import Embedding, Points
from hopsolve.plotting.figure import TEXT_COLOUR, TOUR_COLOURMAP
from hopsolve.plotting.text import escape_text, estimate_width_in_ems

MAX_TEXT_LABELS = 100
MAX_INTEGER_LABELS = 40
MAX_VECTOR_MARKERS = 2000  # more are rasterised
MAX_VECTOR_EDGES = 200_000
COLOUR_STEPS = 256
LABEL_FONT_SIZE = 8  # in typographic points
LABEL_OFFSET = 4
LABEL_DIRECTIONS = np.array([(1, 1), (1, -1), (-1, 1), (-1, -1), (1, 0), (-1, 0), (0, 1), (0, -1)])


def compute_line_width(point_count: int) -> float:
    return min(6.5 / point_count**0.24, 1.8)


def format_degrees(value: float, hemispheres: str) -> str:
    """Format an angle. `hemispheres` has the letters for positive and negative, such as "NS"."""
    value = round(float(value + 180) % 360 - 180, 6)
    hemisphere = "" if abs(value) in (0, 180) else hemispheres[int(value < 0)]
    return f"{abs(value):.9g}°{hemisphere}"


def configure_axes(axes: Axes, embedding: Embedding, margin: float = 0.04) -> None:
    """Fit the axes to the points without distortion, with a graticule if they are geographic."""
    lower, upper = embedding.points.min(axis=0), embedding.points.max(axis=0)
    padding = margin * ((upper - lower).max() or 1)
    axes.update_datalim([lower - padding, upper + padding])
    axes.margins(0)
    axes.set_aspect(embedding.aspect, "datalim")
    axes.spines[:].set_visible(False)
    if not embedding.is_geographic:
        axes.set(xticks=[], yticks=[])
        return
    axes.grid()
    axes.tick_params(length=0)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 3, 5, 6, 10]))
    axes.xaxis.set_major_formatter(lambda value, _: format_degrees(value, "EW"))
    axes.yaxis.set_major_formatter(
        lambda value, _: format_degrees(value, "NS") if abs(value) <= 90 else ""
    )


def wrap_line(line: Points, embedding: Embedding) -> Points:
    """Split each segment that spans over 180° of longitude, so it wraps around the map's edges."""
    if not embedding.is_geographic:
        return line
    indices = np.flatnonzero(np.abs(np.diff(line[:, 0])) > 180)
    if not len(indices):
        return line
    starts, ends = line[indices], line[indices + 1]
    shifts = np.sign(starts - ends) * (360, 0)
    insertions = np.stack((ends + shifts, np.full_like(shifts, np.nan), starts - shifts), axis=1)
    return np.insert(line, (indices + 1).repeat(3), insertions.reshape(-1, 2), axis=0)


def draw_path(axes: Axes, embedding: Embedding, order: NDArray[np.int64]) -> None:
    """Draw a line through the points in `order`, coloured from indigo to orange."""
    line = embedding.points[order]
    boundaries = np.unique(np.linspace(0, len(line) - 1, COLOUR_STEPS + 1).astype(int))
    segments = [wrap_line(line[start : end + 1], embedding) for start, end in pairwise(boundaries)]
    collection = LineCollection(
        segments,
        colors=TOUR_COLOURMAP(np.linspace(0, 1, len(segments))),
        linewidths=compute_line_width(len(embedding.points)),
        capstyle="round",
        joinstyle="round",
        rasterized=len(embedding.points) > MAX_VECTOR_EDGES,
        gid="tour",
    )
    axes.add_collection(collection, autolim=False)


def draw_markers(
    axes: Axes,
    points: Points,
    colour: str = TEXT_COLOUR,
    scale: float = 1,
    *,
    count: int = 1,
    gid: str | None = None,
) -> None:
    """Draw `points` at the size that suits them, or `count` markers if that is more."""
    size = scale * min(22 / max(len(points), count) ** 0.35, 4.5)
    rasterized = len(points) > MAX_VECTOR_MARKERS
    axes.plot(
        *points.T, "o", ms=size, mew=0, color=colour, zorder=3, rasterized=rasterized, gid=gid
    )


def should_draw_labels(labels: Sequence[object]) -> bool:
    return len(labels) <= (MAX_INTEGER_LABELS if isinstance(labels[0], int) else MAX_TEXT_LABELS)


def draw_labels(
    axes: Axes, points: Points, labels: Sequence[object], preferred_directions: Points
) -> None:
    """Put each label in the free direction closest to its preferred one; omit it if none is."""
    figure = axes.get_figure(root=True)
    assert figure is not None
    aspect = (1, float(axes.get_aspect()))
    extent = np.ptp(axes.dataLim.get_points(), axis=0) * aspect
    scale = (72 * np.array(axes.bbox.size) / figure.dpi / extent).min()
    anchors = points * aspect * scale  # in typographic points
    occupied_boxes = [np.append(anchor - 2, anchor + 2) for anchor in anchors]
    for index, (label, anchor) in enumerate(zip(labels, anchors, strict=True)):
        text = escape_text(label)
        half_size = np.array([estimate_width_in_ems(text), 1.1]) * LABEL_FONT_SIZE / 2
        alignments = LABEL_DIRECTIONS @ preferred_directions[index] / np.hypot(*LABEL_DIRECTIONS.T)
        boxes = np.array(occupied_boxes)
        for direction in LABEL_DIRECTIONS[np.argsort(-alignments, kind="stable")]:
            offset = direction * LABEL_OFFSET / np.hypot(*direction)
            centre = anchor + offset + direction * half_size
            box = np.append(centre - half_size, centre + half_size)
            if ((box[:2] < boxes[:, 2:]) & (box[2:] > boxes[:, :2])).all(axis=1).any():
                continue
            occupied_boxes.append(box)
            axes.annotate(
                text,
                points[index],
                offset,
                textcoords="offset points",
                ha=("center", "left", "right")[direction[0]],
                va=("center", "bottom", "top")[direction[1]],
                fontsize=LABEL_FONT_SIZE,
                gid=f"name-{index}",
            )
            break
