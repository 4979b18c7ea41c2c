"""How Hopfield-Tank's restarts ended: their objectives, and the best one's neuron matrix."""

import math
from collections.abc import Hashable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import PowerNorm
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from hopsolve.core.result import Result
from hopsolve.plotting.figure import BLUE, BLUE_COLOURMAP, GREY, ORANGE, draw_placeholder
from hopsolve.plotting.text import escape_text
from hopsolve.reporting import format_number, get_best_bound, get_terminology

MAX_BINS = 50
MIN_FONT_SIZE = 5  # in typographic points
MAX_FONT_SIZE = 8
MAX_BOUND_DISTANCE = 5  # in widths of the histogram; a farther bound would compress it


def compute_bin_edges(objectives: Sequence[float], *, is_integral: bool) -> NDArray[np.float64]:
    """Return equal bins. For integers each spans as many values, which prevents aliasing."""
    lower, upper = float(min(objectives)), float(max(objectives))
    bin_count = min(math.ceil(2 * math.sqrt(len(objectives))), MAX_BINS)
    if upper - lower <= 1e-9 * abs(upper):  # equal but for rounding
        return lower + (0.005 * abs(lower) or 0.5) * np.array([-1, 1])
    if is_integral:
        width = math.ceil((upper - lower + 1) / bin_count)
        return lower - 0.5 + float(width) * np.arange((upper - lower) // width + 2)
    return np.linspace(lower, upper, bin_count + 1)


def draw_restart_histogram(axes: Axes, result: Result) -> None:
    recorded_count = len(result.restart_objectives)
    objectives = [value for value in result.restart_objectives if value is not None]
    scope = "the first " if recorded_count < result.restarts else ""
    axes.set_title(f"{len(objectives):,} of {scope}{recorded_count:,} restarts were valid")
    if not objectives:
        return draw_placeholder(axes, "No valid restart")
    edges = compute_bin_edges(objectives, is_integral=result.problem.is_integral)
    axes.hist(np.array(objectives, float), edges.tolist(), color=BLUE, ec="white", lw=0.6)
    median = float(np.median(objectives))
    axes.axvline(median, color=GREY, lw=1.2, label=f"median: {format_number(median)}")
    if result.objective is not None:
        is_polished = result.objective != result.network_objective
        source = str(result.found_by).replace("_", " ") if is_polished else "best"
        label = f"{source}: {format_number(result.objective)}"
        axes.axvline(result.objective, color=ORANGE, lw=1.2, label=label)
    bound = get_best_bound(result)
    if bound is not None and abs(bound - median) < MAX_BOUND_DISTANCE * np.ptp(edges):
        axes.axvline(bound, color=GREY, ls="--", lw=1, label=f"bound: {format_number(bound)}")
    if len(edges) == 2:
        axes.margins(x=3)
    axes.set(xlabel=get_terminology(result.problem).objective_name, ylabel="restarts")
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.legend(loc="best")


def set_label_ticks(axis: Axis, labels: Sequence[Hashable], length: float) -> None:
    """Label as many cells as fit along an axis of `length` typographic points."""
    font_size = float(np.clip(0.85 * length / len(labels), MIN_FONT_SIZE, MAX_FONT_SIZE))
    stride = math.ceil(len(labels) * MIN_FONT_SIZE / length)
    texts = ["(dummy)" if label is None else escape_text(label, 22) for label in labels[::stride]]
    axis.set_ticks(range(0, len(labels), stride), texts, size=font_size)


def draw_neuron_matrix(axes: Axes, result: Result) -> None:
    if (neurons := result.neurons) is None:
        return draw_placeholder(axes, "No restart has finished")
    # The norm boosts small outputs, as in the animation.
    image = axes.imshow(neurons.to_array(), BLUE_COLOURMAP, PowerNorm(0.4, 0, 1))
    axes.figure.colorbar(image, ax=axes, shrink=0.6, label="output", ticks=[0, 0.1, 0.5, 1])
    length = 0.9 * 72 * min(axes.bbox.size) / axes.figure.dpi
    set_label_ticks(axes.yaxis, neurons.row_labels, length)
    if hasattr(result.problem, "locations"):
        set_label_ticks(axes.xaxis, neurons.column_labels, length)
        axes.tick_params(axis="x", labelrotation=90)
        axes.set(xlabel="location", ylabel="facility")
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(xlabel="position in the tour", ylabel="city")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    restart = "best restart" if result.valid_restarts else "invalid restart with the lowest energy"
    axes.set_title(f"Final outputs of the {restart}")
