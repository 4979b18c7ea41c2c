"""Render self-contained HTML: report pages, and the cards that Jupyter displays."""

import re
from collections.abc import Callable, Sequence
from typing import Concatenate

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.axes import Axes

from hopsolve.benchmarking.measurement import Measurement
from hopsolve.benchmarking.plan import BenchmarkPlan
from hopsolve.benchmarking.summary import summarise_runs
from hopsolve.benchmarking.table import build_benchmark_table
from hopsolve.common.atomic_io import FilePath, write_atomically
from hopsolve.common.version import VERSION
from hopsolve.constraint_reports import build_report_tables
from hopsolve.core.result import Result
from hopsolve.formats.result_table import describe_used_columns
from hopsolve.plotting.animation import FRAME_MILLISECONDS, Animation, to_data_uri
from hopsolve.plotting.benchmark_charts import draw_gaps, draw_times_to_target
from hopsolve.plotting.charts import draw_convergence, draw_energy_terms
from hopsolve.plotting.figure import StyledFigure, create_figure
from hopsolve.plotting.final_state import describe_final_state
from hopsolve.plotting.frames import try_record_restart
from hopsolve.plotting.heat_maps import create_sweep_figure
from hopsolve.plotting.output_formats import PAGE_SUFFIXES, check_suffix
from hopsolve.plotting.restarts import draw_neuron_matrix, draw_restart_histogram
from hopsolve.plotting.solutions import draw_solution
from hopsolve.reporting import (
    TextTable,
    build_comparison_table,
    build_solution_table,
    describe_final_states,
    describe_visits,
    format_headline,
    format_number,
    format_settings,
    get_terminology,
)
from hopsolve.tuning.result import Sweep

MAX_PAGE_ROWS = 1000
MAX_CARD_ROWS = 5
RASTER_DPI = 300  # for the rasterised parts of an SVG
SVG_METADATA = re.compile("<metadata>.*?</metadata>", re.DOTALL)
TEMPLATES = Environment(
    loader=PackageLoader("hopsolve.plotting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {
    "number": format_number,
    "thousands": "{:,}".format,
    "percent": "{:.2%}".format,
}


def render_template(name: str, **values: object) -> str:
    page = TEMPLATES.get_template(f"{name}.html").render(version=VERSION, **values)
    return page.encode(errors="replace").decode()  # a file name may contain lone surrogates


def write_page(path: FilePath, page: str) -> None:
    check_suffix(path, PAGE_SUFFIXES)
    write_atomically(path, page.encode())


def to_svg_element(figure: StyledFigure) -> Markup:
    """Return an <svg> element. It is safe markup, because matplotlib escapes its text."""
    svg = figure.encode_image("svg", RASTER_DPI).decode()
    return Markup(SVG_METADATA.sub("", svg[svg.index("<svg") :], count=1))


def render_chart[**P](
    size: tuple[float, float],
    draw: Callable[Concatenate[Axes, P], None],
    *arguments: P.args,
    **keywords: P.kwargs,
) -> Markup:
    with create_figure(*size) as figure:
        draw(figure.subplots(), *arguments, **keywords)
    return to_svg_element(figure)


def render_result_page(result: Result) -> str:
    recording = try_record_restart(result)
    has_energy_chart = len(result.energy) > 1
    convergence_width = 6 if has_energy_chart else 10
    return render_template(
        "result",
        result=result,
        problem=result.problem,
        terms=get_terminology(result.problem),
        columns=describe_used_columns(result.problem),
        settings=format_settings(result.network),
        visits=describe_visits(result),
        final_states=describe_final_states(result),
        solver_table=build_comparison_table(result),
        solution_chart=render_chart((10, 6.8), draw_solution, result),
        convergence_chart=render_chart((convergence_width, 3.4), draw_convergence, result),
        energy_chart=has_energy_chart and render_chart((4, 3.4), draw_energy_terms, result.energy),
        restart_chart=result.restart_objectives
        and render_chart((10, 3.2), draw_restart_histogram, result),
        neuron_chart=result.neurons and render_chart((10, 7.5), draw_neuron_matrix, result),
        recording=recording,
        recorded_state=recording and describe_final_state(recording),
        frames=recording and Animation(recording).encode_frame_uris(),
        frame_milliseconds=FRAME_MILLISECONDS,
        constraint_tables=build_report_tables(result, MAX_PAGE_ROWS),
        solution_table=build_solution_table(result, MAX_PAGE_ROWS),
        max_rows=MAX_PAGE_ROWS,
    )


def render_sweep_page(sweep: Sweep) -> str:
    return render_template(
        "sweep",
        sweep=sweep,
        problem=sweep.problem,
        terms=get_terminology(sweep.problem),
        heat_maps=to_svg_element(create_sweep_figure(sweep, 10.5, heading=False)),
        solution_chart=sweep.best and render_chart((10, 5.5), draw_solution, sweep.best),
        ranking=sweep.build_ranking_table(MAX_PAGE_ROWS),
    )


def render_benchmark_page(
    runs: Sequence[Measurement], plan: BenchmarkPlan, messages: Sequence[str]
) -> str:
    summary = summarise_runs(runs)
    time_chart = None
    if summary.seconds_to_target is not None:
        time_chart = render_chart((10, 3.2), draw_times_to_target, runs, plan.target_gap)
    return render_template(
        "bench",
        plan=plan,
        instance_count=len({run.file for run in runs}),
        summary=summary,
        results=build_benchmark_table(runs, plan.target_gap),
        gap_chart=render_chart((10, 3.8), draw_gaps, runs),
        time_chart=time_chart,
        messages=messages,
    )


def render_card(heading: str, message: str, table: TextTable, figure: StyledFigure | None) -> str:
    image = figure and to_data_uri(figure.encode_image("png", 100), "png")
    return render_template("card", heading=heading, message=message, table=table, image=image)


def render_result_card(result: Result) -> str:
    with create_figure(9.5, 4.2) as figure:
        left, right = figure.subplots(1, 2, width_ratios=(1.2, 1))
        draw_solution(left, result)
        draw_convergence(right, result)
    table = build_comparison_table(result)
    return render_card(format_headline(result), result.message, table, figure)


def render_sweep_card(sweep: Sweep) -> str:
    figure = create_sweep_figure(sweep, 9.5, heading=False) if sweep.trials else None
    table = sweep.build_ranking_table(MAX_CARD_ROWS)
    return render_card(sweep.headline, sweep.message, table, figure)
