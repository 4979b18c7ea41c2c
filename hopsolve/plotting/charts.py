"""Charts of one solve: convergence, and the energy by term."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import FigureBase
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from hopsolve.constraint_reports import sum_by_family
from hopsolve.core.frames import Recording
from hopsolve.core.result import Result
from hopsolve.core.status import compute_reference_gap
from hopsolve.plotting.figure import BLUE, GREY, SERIES_COLOURS, TEXT_COLOUR, draw_placeholder
from hopsolve.plotting.text import escape_text
from hopsolve.reporting import format_number, get_best_bound, get_solver_results

MAX_BARS = 12
AXIS_MARGINS = np.array([-0.06, 0.06])
MIN_SECONDS = 1e-4  # the earliest time on a logarithmic axis
MIN_LINEAR_FRACTION = 1e-3  # of the largest gap: the smallest linear range of a symlog axis


def set_decimal_log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis with decimal numbers instead of powers of ten."""
    lower, upper = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if upper < 300 * lower else (1,)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def set_log_time_axis(axes: Axes) -> None:
    axes.set(xscale="log", xlabel="seconds")
    lower, upper = axes.get_xlim()
    axes.set_xlim(min(lower, upper / 10), upper)
    set_decimal_log_ticks(axes.xaxis)


def set_gap_scale(axes: Axes, gaps: Sequence[float], unit: str = "%") -> None:
    """Fit the y axis to `gaps` and 0, on a symlog scale if their magnitudes differ widely."""
    magnitudes = np.abs([gap for gap in gaps if gap])
    if len(magnitudes) and magnitudes.max() > 30 * magnitudes.min():
        smallest = max(magnitudes.min(), MIN_LINEAR_FRACTION * magnitudes.max())
        axes.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(smallest)))
    scale = axes.yaxis.get_transform()
    lower, upper = scale.transform(np.array([min([0, *gaps]), max([0, *gaps])]))
    upper = upper if upper > lower else lower + 1
    limits = np.array([lower, upper]) + (upper - lower) * AXIS_MARGINS
    axes.set_ylim(*scale.inverted().transform(limits))
    axes.yaxis.set_major_formatter(lambda gap, _: f"{gap:g}{unit}".replace("-", "−"))
    axes.grid(axis="y")


def compute_plotted_gap(objective: float, best: float, sign: int) -> float:
    """Return the gap to `best` in percent, or the absolute gap if `best` is 0."""
    gap = compute_reference_gap(objective, best, sign)
    return sign * objective if gap is None else round(100 * gap, 6)


def draw_convergence(axes: Axes, result: Result) -> None:
    """Plot each solver's incumbent over its own elapsed time, relative to the best of all."""
    axes.set_title("Convergence")
    sign = result.problem.sign
    solver_results = get_solver_results(result)
    colours = dict(zip(solver_results, cycle(SERIES_COLOURS)))
    traces = {
        title: entry.trace or [(entry.seconds, entry.objective or 0)]
        for title, entry in solver_results.items()
        if entry.trace or entry.objective is not None
    }
    if not traces:
        return draw_placeholder(axes, "No solution")
    best = min((trace[-1][1] for trace in traces.values()), key=lambda value: sign * value)
    plotted_gaps = []
    for title, trace in traces.items():
        times = [seconds for seconds, _ in trace] + [solver_results[title].seconds]
        gaps = [compute_plotted_gap(objective, best, sign) for _, objective in trace]
        plotted_gaps += gaps
        axes.step(
            np.maximum.accumulate(np.maximum(times, MIN_SECONDS)),
            [*gaps, gaps[-1]],
            where="post",
            label=f"{title}: {format_number(trace[-1][1])}",
            color=colours[title],
            marker="o",
            markersize=4,
            markevery=[len(gaps) - 1],
            zorder=3 if solver_results[title] is result else 2,
        )
    if (bound := get_best_bound(result)) is not None:
        bound_gap = compute_plotted_gap(bound, best, sign)
        plotted_gaps.append(bound_gap)
        label = f"bound: {format_number(bound)}"
        axes.axhline(bound_gap, color=GREY, ls="--", lw=1, zorder=1, label=label)
    set_gap_scale(axes, plotted_gaps, "%" if best else "")
    set_log_time_axis(axes)
    axes.set_ylabel("gap to the best solution")
    axes.legend(loc="best")


def draw_energy_terms(axes: Axes, energy: Mapping[str, float]) -> None:
    energy = sum_by_family(energy)
    names = list(energy)
    title = "Energy of the network's best state"
    if len(names) > MAX_BARS:
        title += f":\nthe largest {MAX_BARS} of {len(names):,} terms"
        names = sorted(names, key=lambda name: -abs(energy[name]))[:MAX_BARS]
    axes.set_title(title)
    if not names:
        return draw_placeholder(axes, "No restart has finished")
    values = [energy[name] for name in names]
    bars = axes.barh(range(len(names)), values, 0.6, color=BLUE)
    axes.bar_label(bars, [*map(format_number, values)], padding=3, fontsize=8)
    axes.set_yticks(range(len(names)), map(escape_text, names), color=TEXT_COLOUR)
    axes.set_ylim(max(len(names), 4) - 0.5, -0.5)
    axes.use_sticky_edges = min(values) >= 0
    axes.margins(x=0.3)
    axes.xaxis.set_major_locator(MaxNLocator(3))


def draw_energy_history(panel: FigureBase, recording: Recording) -> list[Axes]:
    """Plot each energy term on its own axes, because their magnitudes are unrelated."""
    term_axes = list(panel.subplots(len(recording.energy), sharex=True))
    terms = recording.energy.items()
    for axes, (term, values), colour in zip(term_axes, terms, SERIES_COLOURS, strict=False):
        axes.plot(recording.steps, values, color=colour, lw=1.4)
        axes.set_ylabel(term, color=colour, rotation=0, ha="right", va="center")
        axes.yaxis.set_major_locator(MaxNLocator(2))
        axes.ticklabel_format(axis="y", scilimits=(-4, 12))
        axes.margins(x=0.01, y=0.15)
        tail = values[len(values) // 8 :]
        tail_range = np.ptp(tail)
        if 0 < tail_range < np.ptp(values) / 8:  # clip the initial transient
            axes.set_ylim(min(tail) - tail_range / 2, max(tail) + tail_range / 2)
        axes.grid(axis="y")
    term_axes[0].set_title(f"Energy in the first restart{recording.scope}")
    term_axes[-1].set_xlabel(recording.step_name)
    return term_axes
