"""Draw a network's neuron outputs at any frame of a recording."""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.figure import FigureBase

from hopsolve.core.frames import Recording
from hopsolve.plotting import maps
from hopsolve.plotting.coordinates import embed_cities
from hopsolve.plotting.figure import BLUE, BLUE_COLOURMAP, ORANGE
from hopsolve.problems.tsp import TSP

FrameSetter = Callable[[int], Artist]  # updates an artist to a frame index, and returns it
NeuronView = Callable[[Axes, Recording], FrameSetter]
OUTPUT_COLOURMAP = LinearSegmentedColormap.from_list(
    "output", [(0, (ORANGE, 0.1)), (0.5, (ORANGE, 0.85)), (0.8, ORANGE), (1, BLUE)]
)
SNAPSHOT_FRACTIONS = (0.02, 0.3, 0.6, 1)  # of the restart


def draw_output_grid(axes: Axes, recording: Recording) -> FrameSetter:
    """Draw Hopfield-Tank's outputs. They start near 1 / n, so a power norm boosts small ones."""
    norm = PowerNorm(0.4, 0, 1)
    image = axes.imshow(recording.grids[0].T, BLUE_COLOURMAP, norm, interpolation="none")
    x_label, y_label = ("position", "city") if recording.legs else ("facility", "location")
    axes.set(xlabel=x_label, ylabel=y_label, xticks=[], yticks=[])
    axes.spines[:].set_visible(False)

    def set_frame(frame_index: int) -> Artist:
        image.set_data(recording.grids[frame_index].T)
        return image

    return set_frame


def draw_output_edges(axes: Axes, recording: Recording) -> FrameSetter:
    """Draw a tour's edges: blue at an output of 1, and orange at fractional outputs."""
    embedding = embed_cities(cast(TSP, recording.problem))
    maps.configure_axes(axes, embedding, 0.02)
    axes.set(xticks=[], yticks=[])
    scale = min(axes.bbox.width / axes.figure.dpi / 4, 1) ** 0.5  # thinner lines in small axes
    line_width = scale * maps.compute_line_width(len(embedding.points))
    maps.draw_markers(axes, embedding.points, scale=0.7 * scale)
    lines = LineCollection([], capstyle="round", zorder=1)
    axes.add_collection(lines, autolim=False)

    def set_frame(frame_index: int) -> Artist:
        endpoints, outputs = recording.legs[frame_index]
        lines.set(
            segments=[maps.wrap_line(edge, embedding) for edge in embedding.points[endpoints]],
            color=OUTPUT_COLOURMAP(outputs),
            linewidth=line_width * (0.4 + 0.6 * outputs),
        )
        return lines

    return set_frame


def list_neuron_views(recording: Recording) -> list[NeuronView]:
    """Return the drawing functions for which `recording` has data."""
    views: list[NeuronView] = []
    if recording.grids:
        views.append(draw_output_grid)
    if recording.legs:
        views.append(draw_output_edges)
    return views


def draw_snapshots(
    panel: FigureBase, recording: Recording, fractions: Sequence[float] = SNAPSHOT_FRACTIONS
) -> None:
    """Draw one column for each of the `fractions` of the restart."""
    views = list_neuron_views(recording)
    rows = panel.subplots(len(views), len(fractions), squeeze=False)
    frame_indices = np.round(np.multiply(fractions, len(recording.steps) - 1)).astype(int)
    for row, draw_view in zip(rows, views, strict=True):
        for axes, frame_index in zip(row, frame_indices, strict=True):
            set_frame = draw_view(axes, recording)
            set_frame(frame_index)
    for axes, frame_index in zip(rows[0], frame_indices, strict=True):
        axes.set_title(f"{recording.step_name} {recording.steps[frame_index]:,}")
