"""The flags that specify a problem and how to solve it."""

import inspect
from collections.abc import Callable, Collection
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from hopsolve.formats.registry import PROBLEM_FORMATS, PROBLEM_SUFFIXES, SOLUTION_SUFFIXES
from hopsolve_cli import flags
from hopsolve_cli.flags import create_option, create_switch, format_choices


def declare_solve_flags(
    file: Annotated[
        Path,
        typer.Argument(help=f"A {format_choices(PROBLEM_SUFFIXES)} file."),
    ],
    time_limit: flags.TimeLimit = None,
    restarts: flags.Restarts = None,
    target: Annotated[
        float | None, create_option("OBJECTIVE", "Stop at a solution this good.")
    ] = None,
    effort: Annotated[
        str | None, create_option("LEVEL", "fast or default: how soon to stop without a limit.")
    ] = None,
    seed: Annotated[int | None, create_option("K", "Make the run repeatable.")] = None,
    threads: flags.Threads = None,
    device: flags.Device = None,
    network: flags.NetworkName = None,
    a: flags.A = None,
    b: flags.B = None,
    c: flags.C = None,
    d: flags.D = None,
    n_prime: Annotated[
        float | None, create_option("X", "Hopfield-Tank: the target of the C term.")
    ] = None,
    gain: Annotated[float | None, create_option("X", "Hopfield-Tank: the neurons' slope.")] = None,
    steps: Annotated[int | None, create_option("N", "The length of a restart.")] = None,
    schedule: Annotated[
        str | None, create_option("NAME", "Hopfield-Tank: annealed or classic.")
    ] = None,
    rounds: Annotated[int | None, create_option("N", "Edge network: rounds in an anneal.")] = None,
    window: Annotated[int | None, create_option("N", "Edge network: the smallest window.")] = None,
    noise: Annotated[float | None, create_option("X", "The noise that varies restarts.")] = None,
    temperature: Annotated[
        float | None, create_option("T", "Boltzmann machine: the sampling temperature.")
    ] = None,
    weights: Annotated[
        list[str] | None,
        create_option(
            "NAME=X", "The weight of a constraint, or of a pattern: cover_*.", "--weight"
        ),
    ] = None,
    samples: Annotated[
        int | None, create_option("K", "Report the K best solutions, or K draws.")
    ] = None,
    independent: Annotated[
        bool | None, create_switch("--independent", "The samples are independent restarts.")
    ] = None,
    clamp: Annotated[
        list[str] | None, create_option("NAME=VALUE", "Fix a variable or facility.")
    ] = None,
    polish: flags.Polish = None,
    start: Annotated[str | None, create_option("NAME", "The first city.")] = None,
    end: Annotated[
        str | None, create_option("NAME", "The last city; the tour is then open.")
    ] = None,
    open: Annotated[bool, create_switch("--open", "Do not return to the start.")] = False,
    fix: Annotated[
        list[str] | None, create_option("A,B", "An edge that the tour must use.")
    ] = None,
    forbid: Annotated[
        list[str] | None, create_option("A,B", "An edge that the tour must not use.")
    ] = None,
    prize_column: Annotated[
        str | None,
        create_option(
            "COLUMN", "Make stops optional: skipping one costs its value in this column."
        ),
    ] = None,
    max_length: Annotated[
        float | None,
        create_option("LENGTH", "Collect the most prizes, or stops, within this length."),
    ] = None,
    warm_start: Annotated[
        Path | None,
        create_option("FILE", f"Start from a {format_choices(SOLUTION_SUFFIXES)} file."),
    ] = None,
    prove: flags.Prove = False,
    compare: flags.Compare = False,
    baselines: flags.Baselines = None,
    format: Annotated[
        str | None,
        create_option("NAME", f"{format_choices(PROBLEM_FORMATS)}."),
    ] = None,
    encoding: Annotated[
        str | None, create_option("NAME", "The file's text encoding; UTF-8 by default.")
    ] = None,
    columns: Annotated[
        str | None,
        create_option(
            "ROLE=COLUMN,...",
            "Spreadsheet: name, lat, lon, x, y, z, x1, y1, x2 or y2, by heading or number.",
        ),
    ] = None,
    matrix: Annotated[bool, create_switch("--matrix", "Spreadsheet: it holds distances.")] = False,
    missing: Annotated[
        str | None, create_option("VALUE", "Distance matrix: the value that marks a missing edge.")
    ] = None,
    decimal: Annotated[str | None, create_option("MARK", "Spreadsheet: point or comma.")] = None,
    sheet: Annotated[str | None, create_option("NAME", "Workbook: the sheet to read.")] = None,
    skip: Annotated[str | None, create_option("N,...", "Spreadsheet: the rows to exclude.")] = None,
    cost: Annotated[
        str | None,
        create_option(
            "COLUMN", "Origin-destination rows: the costs. OSRM: durations or distances."
        ),
    ] = None,
    distances: Annotated[
        Path | None, create_option("FILE", "A table of costs between the stops, joined by name.")
    ] = None,
    distances_sheet: Annotated[
        str | None, create_option("NAME", "For --distances: the workbook's sheet.")
    ] = None,
    metric: Annotated[
        str | None,
        create_option("NAME", "euclidean, manhattan, chebyshev or cosine, in any dimension."),
    ] = None,
    reversible: Annotated[
        bool, typer.Option(help="Strokes: whether each may be drawn from its end to its start.")
    ] = True,
) -> None:
    """Only its signature is used."""


def add_solve_flags(
    command: Callable[..., None], without: Collection[str] = ()
) -> Callable[..., None]:
    """Add these flags to a command's own. It finds their values in its context's `params`."""
    own_parameters = inspect.signature(command).parameters
    shared_parameters = inspect.signature(declare_solve_flags).parameters
    merged = {name: shared_parameters[name] for name in shared_parameters if name not in without}
    merged |= own_parameters

    @wraps(command)
    def run(**values: Any) -> None:
        command(**{name: values[name] for name in own_parameters})

    parameters = [item.replace(kind=inspect.Parameter.KEYWORD_ONLY) for item in merged.values()]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
