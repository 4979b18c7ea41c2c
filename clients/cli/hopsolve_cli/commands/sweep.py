"""`hopsolve sweep`. Imports are lazy, so that `--help` is fast."""

from contextlib import ExitStack
from functools import partial
from json import dumps
from pathlib import Path
from typing import Annotated, Any

import typer
lazy import numpy as np
lazy from rich import box, progress
lazy from rich.table import Column, Table
lazy from rich.text import Text

from hopsolve_cli import flags
from hopsolve_cli.flags import create_option
from hopsolve_cli.solve_flags import add_solve_flags
lazy from hopsolve.common.errors import InputError, quote_value
lazy from hopsolve.core.network_settings import MAX_PENALTY, HopfieldTank
lazy from hopsolve.core.result import Result
lazy from hopsolve.plotting.output_formats import IMAGE_SUFFIXES
lazy from hopsolve.reporting import describe_problem, format_number, get_terminology
lazy from hopsolve.tuning import runner
lazy from hopsolve.tuning.result import Sweep
lazy from hopsolve.tuning.space import MAX_TRIALS, PARAMETERS, round_value
lazy from hopsolve_cli import arguments, plot_output
lazy from hopsolve_cli.output import (
    create_console,
    create_progress_bar,
    print_message,
    print_table,
    print_text_table,
    to_printable,
)
lazy from hopsolve_client import Client

EXCLUDED_FLAGS = (
    "target", "network", "rounds", "window", "temperature", "weights", "samples", "polish",
    "warm_start", "prove", "compare", "baselines", "independent",
)  # fmt: skip
FORWARDED_FLAGS = ("search", "restarts", "min_valid", "time_limit", "seed", "threads")
DEFAULT_RANGE_COUNT = 5
MAX_COLUMNS = 10
MAX_ROWS = 40
MAX_ROWS_BELOW_HEAT_MAP = 5
Values = list[str] | None


@partial(add_solve_flags, without=EXCLUDED_FLAGS)
def sweep(
    context: typer.Context,
    a: Annotated[Values, create_option("VALUES", "Penalty: a city at two positions.", "-A")] = None,
    b: Annotated[
        Values, create_option("VALUES", "Penalty: two cities at one position.", "-B")
    ] = None,
    c: Annotated[
        Values, create_option("VALUES", "Penalty: active neurons are not n'.", "-C")
    ] = None,
    d: Annotated[Values, create_option("VALUES", "Weight of the objective.", "-D")] = None,
    n_prime: Annotated[Values, create_option("VALUES", "The target of the C term.")] = None,
    gain: Annotated[Values, create_option("VALUES", "The neurons' slope.")] = None,
    restarts: Annotated[int | None, create_option("N", "For each setting; 10 by default.")] = None,
    time_limit: Annotated[
        float | None, create_option("S", "At most this for each setting.")
    ] = None,
    search: Annotated[int | None, create_option("N", "Try N settings within the ranges.")] = None,
    min_valid: Annotated[
        float | None, create_option("FRACTION", "Required valid restarts; 0.9 by default.")
    ] = None,
    server: flags.Server = None,
    json: flags.Json = False,
    plots: Annotated[
        list[Path] | None,
        create_option("FILE", "Draw the heat maps as .png, .svg or .pdf.", "--plot"),
    ] = None,
    report: flags.Report = None,
) -> None:
    """Try Hopfield-Tank's penalties, n' and gain: valid restarts and tour length over a grid.

    VALUES are one number, a list such as 100,200,500, or a range on a log scale such as 100:1600:5,
    where the count may be left out. By default A and B are varied.
    """
    with flags.report_errors():
        plot_output.check_plot_paths(plots or [], IMAGE_SUFFIXES, [context.params["file"]])
        plot_output.check_report_path(report, [context.params["file"]])
        result = run_sweep(context.params)
        writes: list[plot_output.PendingWrite] = [(path, result.plot) for path in plots or []]
        writes.append((report, result.report))
        with plot_output.write_on_exit(writes if result.trials else []):
            if json:
                print(dumps(result.to_dict()))
            elif result.trials:
                print_sweep(result)
            print_message(result.message)
    if result.interrupted:
        raise typer.Exit(flags.INTERRUPTED)
    raise typer.Exit(flags.FAILURE if result.best is None else 0)


def run_sweep(values: dict[str, Any]) -> Sweep:
    """Run the sweep that the flag `values` describe."""
    keywords: dict[str, Any] = {name: values[name] for name in FORWARDED_FLAGS}
    for name in PARAMETERS:
        texts = [text for argument in values[name.lower()] or () for text in argument.split(",")]
        keywords[name] = [value for text in texts for value in parse_values(text, name)] or None
    overrides = dict.fromkeys([*map(str.lower, PARAMETERS), "warm_start"]) | {
        "network": HopfieldTank.name
    }
    problem, options = arguments.parse_problem_and_options(values | overrides)
    keywords["network"] = options["network"]
    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
    with ExitStack() as stack:
        if values["server"] is not None:
            keywords["solve"] = stack.enter_context(Client(values["server"])).solve
        bar = stack.enter_context(create_progress_bar(*columns))
        task = bar.add_task("", total=None)

        def show_progress(completed: int, total: int) -> None:
            bar.update(task, completed=completed, total=total)

        return runner.sweep(problem, progress=show_progress, **keywords)


def parse_values(text: str, name: str) -> list[float]:
    """Parse one number, or LOW:HIGH[:COUNT] as a geometric sequence, for the parameter `name`."""
    try:
        if ":" not in text:
            return [float(text)]
        parts = text.split(":", 2)
        low, high = map(float, parts[:2])
        count = int(parts[2]) if len(parts) == 3 else DEFAULT_RANGE_COUNT
    except ValueError:
        raise InputError(f"{quote_value(text)} is not a number or LOW:HIGH:COUNT", name) from None
    if not (0 < low < high <= MAX_PENALTY and 2 <= count <= MAX_TRIALS):
        raise InputError(
            f"{quote_value(text)} needs 0 < LOW < HIGH <= {MAX_PENALTY:g}, "
            f"and a COUNT from 2 to {MAX_TRIALS:,}",
            name,
        )
    interior = (round_value(value, low, high) for value in np.geomspace(low, high, count)[1:-1])
    return [low, *(value for value in interior if low < value < high), high]


def print_sweep(result: Sweep) -> None:
    stdout = create_console()
    stdout.print(
        f"{to_printable(describe_problem(result.problem))}, "
        f"{len(result.trials)} settings, {result.restarts} restarts each, seed {result.seed}"
    )
    if heat_map := build_heat_map(result):
        print_table(heat_map)
    print_text_table(result.build_ranking_table(MAX_ROWS_BELOW_HEAT_MAP if heat_map else MAX_ROWS))
    if result.flags:
        stdout.print(f"best: {result.reproduction_flags}")


def build_heat_map(result: Sweep) -> Table | None:
    """Return None unless the sweep is a grid of two or more parameters that fits the terminal."""
    cells = result.build_heat_map_cells()
    x_values, y_values = (sorted(set(values)) for values in zip(*cells, strict=True))
    is_too_large = len(x_values) > MAX_COLUMNS or len(y_values) > MAX_ROWS
    if result.is_search or len(result.varied_parameters) < 2 or is_too_large:
        return None
    x_name, y_name = result.heat_map_axes
    titles = f"{y_name} \\ {x_name}", *map(format_number, x_values)
    table = Table(
        *(Column(title, justify="right") for title in titles),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        caption=f"valid restarts and {get_terminology(result.problem).objective_name}; * is best",
    )
    for y in reversed(y_values):
        table.add_row(format_number(y), *(format_cell(result, cells.get((x, y))) for x in x_values))
    return table


def format_cell(result: Sweep, trial: Result | None) -> Text:
    if trial is None or trial.objective is None:
        return Text("0%" if trial else "", "red")
    valid_fraction = result.compute_valid_fraction(trial)
    colour = "green" if valid_fraction >= result.min_valid else "yellow"
    if trial is result.best:
        return Text(f"{valid_fraction:.0%}*\n{format_number(trial.objective)}", f"{colour} reverse")
    return Text(f"{valid_fraction:.0%}\n{format_number(trial.objective)}", colour)
