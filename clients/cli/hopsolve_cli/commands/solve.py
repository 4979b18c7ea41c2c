"""`hopsolve solve` and `hopsolve jobs submit`, which take the same flags."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hopsolve.formats.registry import PROBLEM_SUFFIXES
from hopsolve_cli import flags
from hopsolve_cli.commands import jobs
from hopsolve_cli.solve_flags import add_solve_flags
lazy from hopsolve_cli import arguments, plot_output
lazy from hopsolve_cli.commands import solve_batch, solve_runner


def list_input_paths(values: dict[str, Any]) -> list[Path]:
    return [Path(path) for name in ("file", "distances") if (path := values[name])]


@add_solve_flags
def solve(
    context: typer.Context,
    file: Annotated[
        list[Path],
        typer.Argument(help=f"One or more {flags.format_choices(PROBLEM_SUFFIXES)} files."),
    ],
    server: flags.Server = None,
    json: flags.Json = False,
    output: flags.Output = None,
    plots: flags.Plots = None,
    view: flags.View = None,
    report: flags.Report = None,
    constraints: flags.Constraints = None,
) -> None:
    """Solve a problem, or several. Without a limit, stop when the objective no longer improves."""
    if len(file) > 1:
        with flags.report_errors():
            raise typer.Exit(solve_batch.run_batch(file, context.params))
    values = context.params | {"file": context.params["file"][0]}
    input_paths = list_input_paths(values)
    with flags.report_errors(values["file"]):
        plot_request = plot_output.PlotRequest(plots or [], view, report, input_paths)
        problem, options = arguments.parse_problem_and_options(values)
        plot_request.check_recordable(problem, options)
        if output:
            solve_runner.check_result_path(output, problem, input_paths)
        constraint_names = solve_runner.select_constraints(problem, constraints)
        result = solve_runner.run_solve(server, problem, options)
        with plot_request.write_on_exit(result):
            solve_runner.output_result(problem, result, json, output, constraint_names)
    raise typer.Exit(flags.FAILURE if result.solution is None else 0)


@add_solve_flags
def submit(
    context: typer.Context, server: jobs.Server = None, request_id: jobs.RequestId = ""
) -> None:
    """Submit a job with the flags of `solve`, and print only its id."""
    with flags.report_errors(context.params["file"]):
        problem, options = arguments.parse_problem_and_options(context.params)
        jobs.submit(server, problem, options, request_id, list_input_paths(context.params))
