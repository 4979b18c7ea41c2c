"""Solve locally or on a server, then print and save the result."""

from collections.abc import Collection, Iterable
from pathlib import Path

import hopsolve
from hopsolve.common.errors import InputError
from hopsolve.core.options import OptionValues, resolve_options, validate_options
from hopsolve.core.result import Result
from hopsolve.formats.result_json import format_json
from hopsolve.formats.result_table import describe_used_columns
from hopsolve.formats.writers import get_output_format, write
from hopsolve.formats.writers import list_output_suffixes as list_output_suffixes
from hopsolve.problems.base import Problem
from hopsolve.problems.name_patterns import select_names
from hopsolve_cli.output import print_message, print_result, show_live_progress
from hopsolve_cli.output_paths import check_output_path
lazy from hopsolve_client import Client


def check_result_path(output: Path, problem: Problem, input_paths: Iterable[Path]) -> None:
    """Raise InputError unless a result of `problem` can be saved as `output`."""
    try:
        file_format = get_output_format(output, problem)
    except InputError as error:
        raise InputError(f"{output} {error.reason}", "output") from None
    check_output_path(output, file_format.suffixes, input_paths)


def select_constraints(problem: Problem, patterns: list[str] | None) -> Collection[str]:
    return dict.fromkeys(
        name
        for pattern in patterns or ()
        for name in select_names(pattern, problem.constraint_names, "constraints")
    )


def run_solve(server: str | None, problem: Problem, options: OptionValues) -> Result:
    with show_live_progress(resolve_options(validate_options(options), problem)) as progress:
        if server is None:
            return hopsolve.solve(problem, progress=progress, **options)
        with Client(server) as client:
            return client.solve(problem, progress=progress, **options)


def output_result(
    problem: Problem,
    result: Result,
    as_json: bool,
    output: Path | None,
    constraint_names: Collection[str],
) -> None:
    try:
        if output and (
            result.solution is not None or not get_output_format(output, problem).needs_solution
        ):
            write(output, problem, result)
    finally:  # a full disk must not lose the result too
        if as_json:
            print(format_json(result.to_dict()))
            if columns := describe_used_columns(problem):
                print_message(f"columns: {columns}")
        else:
            print_result(problem, result, constraint_names)
        print_message(result.message)
