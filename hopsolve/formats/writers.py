"""Write results and solutions to files."""

import math
from collections.abc import Iterable

from hopsolve.common.atomic_io import FilePath, add_path_to_errors
from hopsolve.common.errors import InputError
from hopsolve.core.result import Result
from hopsolve.formats import qaplib, tsplib
from hopsolve.formats.files import get_suffix, write_file
from hopsolve.formats.registry import RESULT_SUFFIXES, Format
from hopsolve.problems.base import Problem, check_problem
from hopsolve.problems.binary import BinaryProblem
from hopsolve.problems.labels import Label
from hopsolve.problems.qap import QAP
from hopsolve.problems.tsp import TSP
lazy from hopsolve.formats.lp.writer import format_model


def list_output_suffixes(problem: Problem) -> list[str]:
    """Return the suffixes of the formats that can hold a solution of `problem`."""
    return [
        suffix
        for suffix, entry in RESULT_SUFFIXES.items()
        if entry.accepts_kind(problem.kind) and not entry.find_write_error(problem)
    ]


def get_output_format(path: FilePath, problem: Problem) -> Format:
    """Return the format that the suffix selects. An error's reason continues a file name."""
    entry = RESULT_SUFFIXES.get(get_suffix(path))
    cause = None
    if entry and entry.accepts_kind(problem.kind):
        cause = entry.find_write_error(problem)
        if cause is None:
            return entry
    reason = f"must end in {' or '.join(list_output_suffixes(problem))}"
    raise InputError(f"{reason}. {cause}" if cause else reason)


def write(path: FilePath, problem: Problem, result: Result) -> None:
    """Save a result atomically, in the format that the suffix before any `.gz` selects.

    Args:
        path: The file. `.csv`, `.tsv` and `.xlsx` have a row per stop, variable or facility;
            `.geojson` and `.gpx` are for maps; `.tour` and `.sln` are TSPLIB's and QAPLIB's;
            `.json` holds every field of the result.
        problem: The problem that was solved.
        result: Its result.

    Raises:
        InputError: The format cannot hold this result, the result belongs to another problem, or
            the file cannot be written.
    """
    check_problem(problem)
    try:
        file_format = get_output_format(path, problem)
    except InputError as error:
        raise InputError(f"for this problem the name {error.reason}", location=str(path)) from None
    with add_path_to_errors(path):
        if file_format.needs_solution:
            if result.solution is None:
                raise InputError("there is no solution to save; only .json holds such a result")
            if not math.isclose(problem.objective(result.solution), result.objective or 0):
                raise InputError("this result belongs to another problem")
        assert file_format.format_result is not None
        content = file_format.format_result(problem, result)
    write_file(path, content)


def write_lp(path: FilePath, problem: BinaryProblem) -> dict[str, Label]:
    """Write a problem in LP format, for `read` or for another solver.

    A range becomes two rows, and a soft constraint gets a continuous variable for its violation. A
    spin becomes a binary variable that is 1 where the spin is 1.

    Args:
        path: The `.lp` file. A further `.gz`, `.bz2`, `.xz` or `.zst` compresses it.
        problem: A QuadraticModel, QUBO, Ising or MaxCut.

    Returns:
        The label of each variable, by its name in the file. A label that is no valid name there is
        converted: 3 to `x3`, `("a", 1)` to `x(a,1)` and `"night shift"` to `night_shift`.

    Raises:
        InputError: `problem` is a TSP or a QAP or has no variables, or the file cannot be written.
    """
    check_problem(problem)
    if not isinstance(problem, BinaryProblem) or not problem.size:
        raise InputError(
            f"must be a QuadraticModel, QUBO, Ising or MaxCut with variables, not {problem!r}",
            "problem",
        )
    text, label_by_name = format_model(problem)
    write_file(path, text)
    return label_by_name


def write_tour(path: FilePath, problem: TSP, tour: Iterable[int]) -> None:
    """Write a TSPLIB tour.

    Args:
        path: The `.tour` file.
        problem: The problem whose cities it lists.
        tour: The 0-based positions of the cities, in visiting order.

    Raises:
        InputError: `tour` is no permutation of the cities, or the file cannot be written.
    """
    write_file(path, tsplib.format_tour(problem, tour))


def write_assignment(path: FilePath, problem: QAP, solution: Iterable[int]) -> None:
    """Write a QAPLIB solution.

    Args:
        path: The `.sln` file.
        problem: The problem that it solves.
        solution: The 0-based location of each facility.

    Raises:
        InputError: `solution` is no assignment, or the file cannot be written.
    """
    write_file(path, qaplib.format_assignment(problem, solution))
