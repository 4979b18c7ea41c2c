"""`hopsolve jobs`. Slow imports are lazy, so that --help is fast."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from hopsolve_cli import flags
from hopsolve_cli.flags import create_option
lazy from hopsolve.core.options import OptionValues
lazy from hopsolve.formats.readers import attach_rows
lazy from hopsolve.problems.base import Problem
lazy from hopsolve_cli import plot_output
lazy from hopsolve_cli.commands import solve_runner
lazy from hopsolve_cli.commands.jobs_display import print_job, print_jobs, show_job_status
lazy from hopsolve_cli.commands.jobs_outputs import check_not_job_input
lazy from hopsolve_client import Client

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Solve on a server, and fetch the result later.",
)

Id = Annotated[str, typer.Argument(help="The id that `submit` printed.")]
Server = Annotated[
    str | None, create_option("HOST:PORT", "The server; 127.0.0.1:50051 by default.")
]
RequestId = Annotated[
    str, create_option("TEXT", "Submitting again with the same text makes no new job.")
]


@contextmanager
def open_client(server: str | None) -> Iterator[Client]:
    with flags.report_errors(), Client() if server is None else Client(server) as client:
        yield client


def submit(
    server: str | None,
    problem: Problem,
    options: OptionValues,
    request_id: str = "",
    source_files: Sequence[Path] = (),
) -> None:
    """Submit a job, and print only its id."""
    with open_client(server) as client:
        job = client.submit_job(
            problem, request_id=request_id, source_files=source_files, **options
        )
        print(job.id)


@app.command("get")
def get_job(id: Id, server: Server = None, json: flags.Json = False) -> None:
    """Show a job's state; with --json, its best result too."""
    with open_client(server) as client:
        print_job(client.get_job(id, with_result=json), json)


@app.command("list")
def list_jobs(
    server: Server = None,
    state: Annotated[
        str | None,
        create_option("NAME", "Only queued, running, succeeded, failed or cancelled jobs."),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=2**31, help="Only the newest N.")
    ] = None,
    json: flags.Json = False,
) -> None:
    """List your jobs, the newest first."""
    unchecked_state: Any = state
    with open_client(server) as client:
        print_jobs([*islice(client.list_jobs(unchecked_state), limit)], json)


@app.command("wait")
def wait_job(
    id: Id,
    server: Server = None,
    json: flags.Json = False,
    output: Annotated[
        Path | None, create_option("FILE", "Save the result, as `solve` would.")
    ] = None,
    rows: Annotated[
        Path | None,
        create_option("FILE", "The submitted sheet, for --output to keep all of its columns."),
    ] = None,
    sheet: Annotated[str | None, create_option("NAME", "For --rows: the workbook's sheet.")] = None,
    encoding: Annotated[str | None, create_option("NAME", "For --rows: the text encoding.")] = None,
    plots: flags.Plots = None,
    view: flags.View = None,
    report: flags.Report = None,
    constraints: flags.Constraints = None,
) -> None:
    """Wait for a job to end, and print its result as `solve` would. Ctrl-C leaves it running."""
    with open_client(server) as client:
        plot_request = plot_output.PlotRequest(plots or [], view, report, [])
        with show_job_status() as progress:
            result = client.wait_job(id, progress=progress)
        if output or plots or report:
            job = client.get_job(id, with_result=False)
            for flag, paths in (("output", [output]), ("plot", plots or []), ("report", [report])):
                for path in filter(None, paths):
                    check_not_job_input(path, job, flag)
        problem = result.problem
        if rows:
            problem = attach_rows(problem, rows, encoding=encoding, sheet=sheet)
        if output:  # late, as it depends on the problem; the server still has the result
            solve_runner.check_result_path(output, problem, [rows] if rows else [])
        constraint_names = solve_runner.select_constraints(result.problem, constraints)
        with plot_request.write_on_exit(result):
            solve_runner.output_result(problem, result, json, output, constraint_names)
    raise typer.Exit(flags.FAILURE if result.solution is None else 0)


@app.command("cancel")
def cancel_job(id: Id, server: Server = None, json: flags.Json = False) -> None:
    """Stop a job, and keep its best result."""
    with open_client(server) as client:
        print_job(client.cancel_job(id), json)


@app.command("delete")
def delete_job(id: Id, server: Server = None) -> None:
    """Remove a job that has ended."""
    with open_client(server) as client:
        client.delete_job(id)
