"""Charts of a benchmark: gaps by instance, and the distribution of times to target."""

import math
from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from hopsolve.benchmarking.measurement import Measurement
from hopsolve.benchmarking.summary import (
    group_by_instance,
    select_comparable_runs,
    summarise_by_solver,
)
from hopsolve.plotting.charts import set_gap_scale, set_log_time_axis
from hopsolve.plotting.figure import SERIES_COLOURS, draw_placeholder
from hopsolve.plotting.text import escape_text

MAX_TICKS = 60
MARKERS = "osD^vP<*"


class SeriesStyle(NamedTuple):
    colour: str
    marker: str


def assign_styles(runs: Sequence[Measurement]) -> dict[str, SeriesStyle]:
    """Return a style for each solver that ran."""
    solvers = dict.fromkeys(run.solver for run in runs if run.is_attempted)
    styles = map(SeriesStyle, cycle(SERIES_COLOURS), cycle(MARKERS))
    return dict(zip(solvers, styles, strict=False))


def describe_reference(runs: Sequence[Measurement]) -> str:
    has_best_known = any(run.best_known is not None for run in runs)
    return "the best known value" if has_best_known else "the best run"


def draw_gaps(axes: Axes, runs: Sequence[Measurement]) -> None:
    """Plot each solver's mean gap on each instance.

    A cross on the upper edge marks a solver with a run that returned no solution.
    """
    title = f"Mean gap to {describe_reference(runs)}"
    has_mixed_references = len({run.best_known is None for run in runs if run.reference_source}) > 1
    axes.set_title(f"{title}; * to the best run" if has_mixed_references else title)
    names = []
    instance_gaps = []
    instance_failures = []
    for name, instance_runs in group_by_instance([run for run in runs if run.solver]):
        summaries = summarise_by_solver(instance_runs)
        gaps = {solver: summary.gap for solver, summary in summaries.items()}
        failed_solvers = {solver for solver, summary in summaries.items() if summary.failures}
        if failed_solvers or any(gap is not None for gap in gaps.values()):
            is_marked = has_mixed_references and instance_runs[0].best_known is None
            names.append(escape_text(name, 18) + (" *" if is_marked else ""))
            instance_gaps.append(gaps)
            instance_failures.append(failed_solvers)
    if not names:
        return draw_placeholder(axes, "No solution")
    styles = assign_styles(runs)
    plotted_gaps = []
    for index, (solver, style) in enumerate(styles.items()):
        percentages = 100 * np.array([gaps.get(solver) for gaps in instance_gaps], float)
        x = np.arange(len(names)) + 0.4 * (index - (len(styles) - 1) / 2) / len(styles)
        axes.plot(x, percentages, style.marker, color=style.colour, ms=5, label=solver)
        plotted_gaps += percentages[np.isfinite(percentages)].tolist()
        failed_x = x[[solver in failed_solvers for failed_solvers in instance_failures]]
        if len(failed_x):
            axes.plot(
                failed_x,
                np.full(len(failed_x), 0.98),
                "x",
                color=style.colour,
                transform=axes.get_xaxis_transform(),
                label=f"{solver}: no solution",
            )
    set_gap_scale(axes, plotted_gaps)
    stride = math.ceil(len(names) / MAX_TICKS)
    rotation = 90 if len(names) > 8 else 0
    axes.set_xticks(range(0, len(names), stride), names[::stride], rotation=rotation)
    axes.set_xlim(-0.6, len(names) - 0.4)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def draw_times_to_target(axes: Axes, runs: Sequence[Measurement], target_gap: float) -> None:
    """Plot, for each solver, the fraction of its runs that reached the target by each time."""
    styles = assign_styles(runs)
    runs = select_comparable_runs([run for run in runs if run.is_attempted])
    start = min(run.seconds_to_target or run.seconds for run in runs if run.seconds) / 1.5
    end = max(run.seconds for run in runs)
    for solver in dict.fromkeys(run.solver for run in runs):
        outcomes = [run.seconds_to_target for run in runs if run.solver == solver]
        times = sorted(seconds for seconds in outcomes if seconds)
        fractions = np.array([*range(len(times) + 1), len(times)]) / len(outcomes)
        colour = styles[solver].colour
        axes.step([start, *times, end], fractions, where="post", color=colour, label=solver)
    set_log_time_axis(axes)
    axes.set_title(f"Runs within {100 * target_gap:g}% of {describe_reference(runs)}")
    axes.set_ylim(-0.03, 1.03)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
