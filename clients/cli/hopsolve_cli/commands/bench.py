"""`hopsolve bench`. Imports are lazy, so that `--help` is fast."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
lazy from rich import progress

from hopsolve_cli import flags
from hopsolve_cli.flags import create_option, create_switch
lazy from hopsolve.benchmarking.checkpoint import Checkpoint
lazy from hopsolve.benchmarking.measurement import Measurement
lazy from hopsolve.benchmarking.plan import BenchmarkPlan, create_plan
lazy from hopsolve.benchmarking.references import finalize_references, format_file_names
lazy from hopsolve.benchmarking.runner import run_benchmark
lazy from hopsolve.benchmarking.summary import format_csv, format_json, summarise_runs
lazy from hopsolve.benchmarking.table import build_benchmark_table
lazy from hopsolve.common.errors import InputError
lazy from hopsolve.formats.files import get_suffix, write_file
lazy from hopsolve.plotting import pages
lazy from hopsolve_cli import arguments, plot_output
lazy from hopsolve_cli.output import (
    create_progress_bar,
    print_message,
    print_text_table,
    to_printable,
)
lazy from hopsolve_cli.output_paths import check_output_path

OUTPUT_SUFFIXES = (".csv", ".json")


def bench(
    context: typer.Context,
    paths: Annotated[list[Path], typer.Argument(help="Problem files, or directories of them.")],
    best_known: Annotated[
        Path | None, create_option("FILE", "A table of instance names and best known values.")
    ] = None,
    encoding: Annotated[
        str | None, create_option("NAME", "That table's text encoding; UTF-8 by default.")
    ] = None,
    decimal: Annotated[
        str | None, create_option("MARK", "That table's decimal mark: point or comma.")
    ] = None,
    seeds: Annotated[
        int, create_option("N", "Runs of each solver on each file; 3 by default.")
    ] = 3,
    seed: Annotated[int | None, create_option("K", "The first seed; 1 by default.")] = None,
    min_size: Annotated[int, create_option("N", "Skip files of a smaller size.")] = 1,
    max_size: Annotated[int, create_option("N", "Skip files of a larger size.")] = 2**31,
    time_limit: flags.TimeLimit = None,
    seconds_per_item: Annotated[
        float, create_option("S", "Add this to the limit per city or variable.")
    ] = 0,
    target_gap: Annotated[
        float, create_option("PERCENT", "Time runs to this gap; 0.1 by default.")
    ] = 0.1,
    stop_at_target: Annotated[
        bool, create_switch("--stop-at-target", "End each run at that gap.")
    ] = False,
    restarts: flags.Restarts = None,
    threads: flags.Threads = None,
    device: flags.Device = None,
    network: flags.NetworkName = None,
    a: flags.A = None,
    b: flags.B = None,
    c: flags.C = None,
    d: flags.D = None,
    polish: flags.Polish = None,
    prove: flags.Prove = False,
    compare: flags.Compare = False,
    baselines: flags.Baselines = None,
    json: flags.Json = False,
    output: Annotated[
        list[Path] | None, create_option("FILE", "Save every run as .csv or .json.")
    ] = None,
    report: flags.Report = None,
    fresh: Annotated[bool, create_switch("--fresh", "Discard an interrupted benchmark.")] = False,
    cluster: Annotated[str | None, create_option("ADDRESS", "Run on this Dask cluster.")] = None,
) -> None:
    """Measure gaps to the best known values, and times, beside any baselines."""
    with flags.report_errors():
        options: Any = arguments.parse_solve_options(context.params)
        plan = create_plan(
            paths,
            best_known=best_known,
            encoding=encoding,
            decimal=decimal,
            seeds=seeds,
            min_size=min_size,
            max_size=max_size,
            seconds_per_item=seconds_per_item,
            target_gap=target_gap / 100,
            stop_at_target=stop_at_target,
            cluster=cluster,
            **options,
        )
        sources = [*plan.files, best_known] if best_known else plan.files
        for path in output or []:
            check_output_path(path, OUTPUT_SUFFIXES, sources)
        plot_output.check_report_path(report, sources)
        unlisted_files = [file for file in plan.files if file not in plan.best_known_values]
        if best_known and unlisted_files:
            print_message(f"{best_known} lists no value for {format_file_names(unlisted_files)}.")
        exit_status = run_and_report(
            plan, as_json=json, outputs=output or [], report=report, fresh=fresh
        )
    raise typer.Exit(exit_status)


def run_and_report(
    plan: BenchmarkPlan, *, as_json: bool, outputs: Sequence[Path], report: Path | None, fresh: bool
) -> int:
    """Run `plan`, print and save its measurements, and return the exit status."""
    formatters = {".csv": format_csv, ".json": format_json}
    checkpoint = Checkpoint(plan)
    if fresh:
        checkpoint.delete_file()
    if runs := checkpoint.read_runs():
        print_message(f"Resuming after {len(runs)} completed runs; --fresh discards them.")
    is_complete = append_remaining_runs(plan, checkpoint, runs)
    if is_complete and not runs:
        raise InputError("no file has a size between --min-size and --max-size", "min_size")
    runs, messages = finalize_references(runs, plan.target_gap)
    summary = summarise_runs(runs)
    if summary.failures:
        messages.append(f"{summary.failures} of {summary.runs} runs returned no solution.")
    errors = dict.fromkeys(f"error: {run.message}" for run in runs if run.status == "error")
    messages.extend(errors)

    def write_report(path: Path) -> None:
        pages.write_page(path, pages.render_benchmark_page(runs, plan, messages))

    with plot_output.write_on_exit([(report if is_complete else None, write_report)]):
        if as_json:
            print(format_json(runs), end="")
        else:
            print_text_table(build_benchmark_table(runs, plan.target_gap))
        if is_complete:
            for output in outputs:
                write_file(output, formatters[get_suffix(output)](runs))
    for message in messages:
        print_message(message)
    if not is_complete:
        print_message("Interrupted. Run the same command to resume.")
        return flags.INTERRUPTED
    checkpoint.delete_file()
    return flags.FAILURE if errors else 0


def append_remaining_runs(
    plan: BenchmarkPlan, checkpoint: Checkpoint, runs: list[Measurement]
) -> bool:
    """Append each new measurement to `runs` and `checkpoint`; return False if interrupted."""
    max_solver_count = 1 + len(plan.options.baselines) + (2 if plan.options.compare else 0)
    runs_per_file = len(plan.seeds) * max_solver_count
    with create_progress_bar(
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    ) as bar:
        task = bar.add_task("", total=runs_per_file * len(plan.files))

        def show_file(path: Path) -> None:
            completed = runs_per_file * plan.files.index(path)
            bar.update(task, description=to_printable(path.name), completed=completed)

        try:
            for run in run_benchmark(plan, runs, show_file):
                checkpoint.append_run(run)
                runs.append(run)
                bar.advance(task)
        except KeyboardInterrupt:
            return False
    return True
