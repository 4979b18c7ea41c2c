"""Heat maps of a sweep's valid fraction and objective over two parameters."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import Colormap, Normalize, PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import NDArray
lazy from scipy.spatial import KDTree

from hopsolve.common.errors import InputError
from hopsolve.core.result import Result
from hopsolve.plotting.charts import compute_plotted_gap, set_decimal_log_ticks
from hopsolve.plotting.coordinates import Points
from hopsolve.plotting.figure import (
    BLUE_COLOURMAP,
    LIGHT_GREY,
    ORANGE,
    TEXT_COLOUR,
    StyledFigure,
    create_figure,
    get_root_figure,
)
from hopsolve.reporting import format_number, get_terminology
from hopsolve.tuning.result import Sweep

MAX_ANNOTATED_CELLS = 12  # along one axis
MAX_TICKS = 12
RASTER_SIZE = 240  # pixels along one axis
GAP_COLOURMAP = colormaps["YlGnBu_r"].with_extremes(bad=LIGHT_GREY)


class HeatMap(NamedTuple):
    title: str
    values: NDArray[np.float64]  # one per trial; NaN if it has none
    colourmap: Colormap
    norm: Normalize


def create_sweep_figure(sweep: Sweep, width: float = 12, *, heading: bool = True) -> StyledFigure:
    with create_figure(width, 0.43 * width) as figure:
        draw_heat_maps(figure.subplots(1, 2), sweep)
        if hidden_parameters := sweep.varied_parameters[2:]:
            label = f"Also varied: {', '.join(hidden_parameters)}. Each cell shows its best trial."
            figure.supxlabel(label, size=9)
        if heading:
            figure.add_heading(sweep.headline)
    return figure


def draw_on_axes(axes: Axes | Sequence[Axes], sweep: Sweep) -> Figure:
    """Draw on the caller's one or two axes, and return their figure."""
    panels = np.ravel(np.array(axes, object)).tolist()
    if len(panels) not in (1, 2):
        raise InputError(f"must be one or two matplotlib Axes, not {len(panels)}", "ax")
    figures = [get_root_figure(panel) for panel in panels]
    draw_heat_maps(panels, sweep)
    return figures[0]


def build_valid_fraction_map(sweep: Sweep, trials: list[Result]) -> HeatMap:
    percentages = np.array([100 * sweep.compute_valid_fraction(trial) for trial in trials])
    title = f"Valid restarts: % of {sweep.restarts}"
    return HeatMap(title, percentages, BLUE_COLOURMAP, Normalize(0, 100))


def build_gap_map(sweep: Sweep, trials: list[Result]) -> HeatMap:
    gaps = np.full(len(trials), np.nan)
    title = "None valid"
    if sweep.best and (best := sweep.best.objective) is not None:
        for index, trial in enumerate(trials):
            if trial.objective is not None:
                gaps[index] = compute_plotted_gap(trial.objective, best, sweep.problem.sign)
        objective_name = get_terminology(sweep.problem).objective_name
        title = f"Best {objective_name}: {'% ' if best else ''}worse than {format_number(best)}"
    finite_gaps = gaps[np.isfinite(gaps)]
    norm = PowerNorm(0.6, finite_gaps.min(initial=0), finite_gaps.max(initial=1))
    return HeatMap(title, gaps, GAP_COLOURMAP, norm)


def draw_heat_maps(panels: Sequence[Axes], sweep: Sweep) -> None:
    """Draw the valid fraction on the first axes, and the objective on any second."""
    if not sweep.trials:
        raise InputError("the sweep has no trials: it ended before the first one finished")
    cells = sweep.build_heat_map_cells()
    points = np.array(list(cells))
    trials = list(cells.values())
    best_indices = [index for index, trial in enumerate(trials) if trial is sweep.best]
    is_scattered = sweep.is_search and len(sweep.varied_parameters) > 1
    draw_cells = draw_voronoi_cells if is_scattered else draw_grid_cells
    x_name, y_name = sweep.heat_map_axes
    heat_maps = build_valid_fraction_map(sweep, trials), build_gap_map(sweep, trials)
    for axes, heat_map in zip(panels, heat_maps, strict=False):
        mesh = draw_cells(axes, points, heat_map, best_indices)
        axes.figure.colorbar(mesh, ax=axes, pad=0.01, aspect=30)
        axes.set(title=heat_map.title, xlabel=x_name, ylabel=y_name)
        if y_name not in sweep.axes:
            axes.set(ylabel="", yticks=[])


def draw_grid_cells(
    axes: Axes, points: Points, heat_map: HeatMap, best_indices: list[int]
) -> QuadMesh:
    x_values, columns = np.unique(points[:, 0], return_inverse=True)
    y_values, rows = np.unique(points[:, 1], return_inverse=True)
    grid = np.full((len(y_values), len(x_values)), np.nan)
    grid[rows, columns] = heat_map.values
    is_annotated = max(grid.shape) <= MAX_ANNOTATED_CELLS
    mesh = axes.pcolormesh(
        grid,
        edgecolors="white",
        lw=1 if is_annotated else 0,
        cmap=heat_map.colourmap,
        norm=heat_map.norm,
    )
    for axis, ticks in ((axes.xaxis, x_values), (axes.yaxis, y_values)):
        indices = np.arange(0, len(ticks), math.ceil(len(ticks) / MAX_TICKS))
        axis.set_ticks(indices + 0.5, [f"{tick:g}" for tick in ticks[indices]])
    for row, column, value in zip(rows, columns, heat_map.values, strict=True):
        if is_annotated and np.isfinite(value):
            is_dark = sum(mesh.cmap(mesh.norm(value))[:3]) < 1.8
            colour = "white" if is_dark else TEXT_COLOUR
            text = f"{value:.0f}" if abs(value) >= 10 or value == 0 else f"{value:.1f}"
            axes.text(column + 0.5, row + 0.5, text, color=colour, ha="center", va="center", size=8)
    for index in best_indices:
        corner = columns[index], rows[index]
        axes.add_patch(Rectangle(corner, 1, 1, fill=False, ec=ORANGE, lw=2.5, clip_on=False))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    return mesh


def draw_voronoi_cells(
    axes: Axes, points: Points, heat_map: HeatMap, best_indices: list[int]
) -> QuadMesh:
    """Draw a search's trials as markers, and colour each pixel by its nearest trial."""
    log_points = np.log(points)
    lower = log_points.min(axis=0)
    extent = np.ptp(log_points, axis=0).clip(0.1)
    fractions = np.linspace(-0.04, 1.04, RASTER_SIZE)
    pixels = np.stack(np.meshgrid(fractions, fractions), axis=2)
    nearest = KDTree((log_points - lower) / extent).query(pixels)[1]
    x, y = np.exp(lower + fractions[:, None] * extent).T
    mesh = axes.pcolormesh(
        x, y, heat_map.values[nearest], rasterized=True, cmap=heat_map.colourmap, norm=heat_map.norm
    )
    axes.plot(*points.T, "o", ms=3.5, mfc="white", mec=TEXT_COLOUR, mew=0.6)
    axes.plot(*points[best_indices].T, "o", ms=11, mfc="none", mec=ORANGE, mew=2.5)
    axes.set(xscale="log", yscale="log")
    set_decimal_log_ticks(axes.xaxis)
    set_decimal_log_ticks(axes.yaxis)
    return mesh
