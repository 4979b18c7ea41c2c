"""The views of `Result.plot`. Each function returns the heading that describes what it drew."""

from collections.abc import Callable

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hopsolve.common.errors import InputError
from hopsolve.common.validation import check_choice
from hopsolve.core.result import Result
from hopsolve.plotting.charts import draw_convergence, draw_energy_history, draw_energy_terms
from hopsolve.plotting.figure import StyledFigure, create_figure, get_root_figure
from hopsolve.plotting.final_state import describe_final_state
from hopsolve.plotting.frames import record_restart, try_record_restart
from hopsolve.plotting.neurons import draw_snapshots, list_neuron_views
from hopsolve.plotting.output_formats import VIEWS, check_view_network
from hopsolve.plotting.restarts import draw_neuron_matrix, draw_restart_histogram
from hopsolve.plotting.solutions import draw_solution
from hopsolve.plotting.text import assign_fallback_fonts
from hopsolve.reporting import describe_problem, format_headline


def draw_overview(figure: StyledFigure, result: Result) -> str:
    left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=(1.35, 1))[0]
    draw_solution(left.subplots(), result)
    recording = try_record_restart(result)
    panel_count = 2 if recording or len(result.energy) > 1 else 1
    panels = right.subfigures(panel_count, squeeze=False)[:, 0]
    draw_convergence(panels[0].subplots(), result)
    if recording:
        draw_energy_history(panels[1], recording)
    elif panel_count > 1:
        draw_energy_terms(panels[1].subplots(), result.energy)
    return format_headline(result)


def draw_solution_view(figure: StyledFigure, result: Result) -> str:
    figure.set_size_inches(8, 7)
    draw_solution(figure.subplots(), result)
    return format_headline(result)


def draw_convergence_view(figure: StyledFigure, result: Result) -> str:
    figure.set_size_inches(8, 4.5)
    draw_convergence(figure.subplots(), result)
    return format_headline(result)


def draw_energy_view(figure: StyledFigure, result: Result) -> str:
    recording = try_record_restart(result)
    figure.set_size_inches(11 if recording else 8, 4.5)
    panels = figure.subfigures(1, 2 if recording else 1, squeeze=False)[0]
    if recording:
        draw_energy_history(panels[0], recording)
    draw_energy_terms(panels[-1].subplots(), result.energy)
    return format_headline(result)


def draw_settling_view(figure: StyledFigure, result: Result) -> str:
    recording = record_restart(result)
    figure.set_size_inches(12, 0.6 + 2.9 * len(list_neuron_views(recording)))
    draw_snapshots(figure, recording)
    if recording.scope:
        figure.supxlabel(f"The first restart{recording.scope} near the first city", size=9)
    restart = f"the first restart{recording.scope} {describe_final_state(recording)}"
    return f"{describe_problem(result.problem)}; {restart}"


def draw_restarts_view(figure: StyledFigure, result: Result) -> str:
    figure.set_size_inches(8, 4.5)
    draw_restart_histogram(figure.subplots(), result)
    return format_headline(result)


def draw_neurons_view(figure: StyledFigure, result: Result) -> str:
    figure.set_size_inches(9, 8)
    draw_neuron_matrix(figure.subplots(), result)
    return format_headline(result)


VIEW_FUNCTIONS = {
    "overview": draw_overview,
    "solution": draw_solution_view,
    "convergence": draw_convergence_view,
    "energy": draw_energy_view,
    "settling": draw_settling_view,
    "restarts": draw_restarts_view,
    "neurons": draw_neurons_view,
}
SINGLE_AXES_FUNCTIONS: dict[str, Callable[[Axes, Result], None]] = {
    "solution": draw_solution,
    "convergence": draw_convergence,
    "energy": lambda axes, result: draw_energy_terms(axes, result.energy),
    "restarts": draw_restart_histogram,
    "neurons": draw_neuron_matrix,
}


def draw_on_axes(axes: Axes, result: Result, view: str) -> Figure:
    """Draw `view` on the caller's axes, in the caller's style, and return their figure."""
    figure = get_root_figure(axes)
    check_choice("view", view, VIEWS)
    if view not in SINGLE_AXES_FUNCTIONS:
        choices = ", ".join(SINGLE_AXES_FUNCTIONS)
        raise InputError(f"{view} has several axes. With ax, use one of {choices}", "view")
    check_view_network(view, result.network)
    SINGLE_AXES_FUNCTIONS[view](axes, result)
    assign_fallback_fonts(axes)
    return figure


def create_result_figure(result: Result, view: str) -> StyledFigure:
    check_choice("view", view, VIEWS)
    check_view_network(view, result.network)
    with create_figure(12, 6.6) as figure:
        figure.add_heading(VIEW_FUNCTIONS[view](figure, result))
    return figure
