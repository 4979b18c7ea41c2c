"""The entry points that `Result` and `Sweep` call. Importing this module loads no matplotlib."""

from collections.abc import Sequence

lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

lazy from hopsolve.common.atomic_io import FilePath
lazy from hopsolve.core.result import Result
lazy from hopsolve.plotting import frames, heat_maps, output_formats, pages, views
lazy from hopsolve.plotting.animation import Animation as Animation
lazy from hopsolve.plotting.figure import write_figure
lazy from hopsolve.tuning.result import Sweep


def plot_result(
    result: Result, path: FilePath | None, view: str | None, axes: Axes | None = None
) -> Figure:
    """Draw `view` and save it to `path`. Without `axes`, a .gif `path` gets the animation."""
    if path is not None:
        suffixes = output_formats.PLOT_SUFFIXES if axes is None else output_formats.IMAGE_SUFFIXES
        output_formats.check_suffix(path, suffixes)
        if output_formats.is_animation_path(path):
            animate_result(result, path)
            return views.create_result_figure(result, "settling")
    figure: Figure
    if axes is None:
        figure = views.create_result_figure(result, "overview" if view is None else view)
    else:
        figure = views.draw_on_axes(axes, result, "solution" if view is None else view)
    if path is not None:
        write_figure(figure, path)
    return figure


def animate_result(result: Result, path: FilePath | None) -> Animation:
    animation = Animation(frames.record_restart(result))
    if path is not None:
        animation.write_file(path)
    return animation


def write_result_report(result: Result, path: FilePath) -> None:
    pages.write_page(path, pages.render_result_page(result))


def render_result_card(result: Result) -> str:
    return pages.render_result_card(result)


def plot_sweep(sweep: Sweep, path: FilePath | None, axes: Axes | Sequence[Axes] | None) -> Figure:
    figure: Figure
    if axes is None:
        figure = heat_maps.create_sweep_figure(sweep)
    else:
        figure = heat_maps.draw_on_axes(axes, sweep)
    if path is not None:
        write_figure(figure, path)
    return figure


def write_sweep_report(sweep: Sweep, path: FilePath) -> None:
    pages.write_page(path, pages.render_sweep_page(sweep))


def render_sweep_card(sweep: Sweep) -> str:
    return pages.render_sweep_card(sweep)
