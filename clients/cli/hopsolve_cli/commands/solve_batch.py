"""`hopsolve solve` with several files."""

from collections.abc import Sequence
from contextlib import nullcontext
from itertools import groupby
from pathlib import Path
from typing import Any

import hopsolve
from hopsolve.common.errors import InputError
from hopsolve.core.batch import create_unsolved_result
from hopsolve.core.options import Options, OptionValues
from hopsolve.core.result import BaselineResult, Result
from hopsolve.formats.result_json import format_json
from hopsolve.problems.base import Problem
from hopsolve.reporting import TextTable, format_number
from hopsolve_cli import arguments, flags
from hopsolve_cli.output import print_message, print_text_table
lazy from hopsolve_client import Client

SINGLE_FILE_FLAGS = ("output", "plots", "view", "report", "constraints", "warm_start")


def run_batch(paths: Sequence[Path], values: dict[str, Any]) -> int:
    """Solve and print the files with the flags of `solve`. Return the exit status."""
    for name in SINGLE_FILE_FLAGS:
        if values[name]:
            raise InputError(f"applies to one file, not {len(paths)}; --json prints them all", name)
    arguments.parse_solve_options(values)
    results = solve_files(paths, values)
    if values["json"]:
        rows = zip(paths, results, strict=True)
        print(format_json([{"file": str(path)} | result.to_dict() for path, result in rows]))
    else:
        print_text_table(build_batch_table(paths, results))
    for path, result in zip(paths, results, strict=True):
        if result.message:
            prefix = "error: " if result.stopped_by == "error" else ""
            location = "" if str(path) in result.message else f"{path}: "
            print_message(f"{prefix}{location}{result.message}")
    if any(result.stopped_by == "error" for result in results):
        return flags.BAD_INPUT
    return flags.FAILURE if any(result.solution is None for result in results) else 0


def solve_files(paths: Sequence[Path], values: dict[str, Any]) -> list[Result]:
    results: dict[int, Result] = {}
    parsed: dict[int, tuple[Problem, OptionValues]] = {}
    for index, path in enumerate(paths):
        try:
            parsed[index] = arguments.parse_problem_and_options(values | {"file": path})
        except InputError as error:
            with flags.problem_file.set(path):
                parameter = error.parameter and flags.format_parameter(error.parameter)
            message = error.format_message(parameter)
            results[index] = create_unsolved_result(None, Options(), "error", message)
    with Client(values["server"]) if values["server"] else nullcontext(hopsolve) as solver:
        # A flag such as --steps selects a different network for each kind of problem.
        for options, group in groupby(parsed, key=lambda index: parsed[index][1]):
            indices = list(group)
            batch = solver.solve_batch([parsed[index][0] for index in indices], **options)
            results.update(zip(indices, batch, strict=True))
            if batch[-1].stopped_by == "cancelled":
                break
    return [
        results.get(index) or create_unsolved_result(parsed[index][0], Options(), "cancelled")
        for index in range(len(paths))
    ]


def build_batch_table(paths: Sequence[Path], results: Sequence[Result]) -> TextTable:
    """Return a row per file, followed by one for each of its baselines."""
    rows = []
    for path, result in zip(paths, results, strict=True):
        if result.stopped_by == "error":
            rows.append([str(path), "", "", "", "error"])
            continue
        outcomes: list[tuple[str, Result | BaselineResult]] = [(str(path), result)]
        outcomes += [(f"  {baseline.name}", baseline) for baseline in result.baselines]
        rows += [
            [
                name,
                format_number(outcome.objective),
                format_number(outcome.bound),
                f"{outcome.seconds:.3f} s",
                outcome.status,
            ]
            for name, outcome in outcomes
        ]
    header = ["file", "objective", "bound", "time", "status"]
    return TextTable(header=header, numeric_columns=[1, 2, 3], rows=rows)
