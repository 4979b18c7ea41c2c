"""Read problems and solutions from files."""

import os
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, Unpack, cast

from hopsolve.common.atomic_io import FilePath, add_path_to_errors
from hopsolve.common.errors import InputError, add_location_to_errors
from hopsolve.common.validation import check_choice
from hopsolve.formats import qaplib, tsplib
from hopsolve.formats.files import get_suffix, read_bytes, read_prefix, strip_compression_suffix
from hopsolve.formats.registry import (
    PROBLEM_FORMATS,
    PROBLEM_SUFFIXES,
    SOLUTION_SUFFIXES,
    Format,
    get_format,
)
from hopsolve.formats.result_table import get_sheet
from hopsolve.formats.source import Columns, ReadOptions, Source
from hopsolve.problems.base import Problem
from hopsolve.problems.metrics import SPHERICAL
from hopsolve.problems.qap import QAP
from hopsolve.problems.tables import check_coordinates
from hopsolve.problems.tsp import TSP, Route
lazy from hopsolve.formats.cost_table import join_table
lazy from hopsolve.formats.detection import PREFIX_BYTES, describe_mismatch, describe_number_layout
lazy from hopsolve.formats.distances import parse_cost_table, parse_rows, parse_stops, split_options

GENERIC_SUFFIX_FORMATS = ("gset", "qaplib", "qbsolv")  # others' files end in .txt, .dat or .qubo


def read(
    path: FilePath,
    format: str | None = None,
    *,
    encoding: str | None = None,
    columns: Columns | None = None,
    matrix: bool = False,
    missing: float | str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    skip: Collection[int] = (),
    cost: str | int | None = None,
    distances: FilePath | None = None,
    distances_sheet: str | None = None,
    metric: str | None = None,
    reversible: bool = True,
    prize_column: str | int | None = None,
    **route: Unpack[Route],
) -> Any:
    """Read a problem of whatever kind the file holds.

    Args:
        path: The file. A name that ends in `.gz`, `.bz2`, `.xz` or `.zst` is decompressed.
        format: The name of the format. By default the suffix before any of these selects it.
        encoding: The text encoding; UTF-8 by default.
        columns: For a spreadsheet, maps name, lat, lon, x, y or z to a heading or to a 1-based
            column number; for strokes, x1, y1, x2 and y2.
        matrix: Whether a spreadsheet holds a distance matrix.
        missing: The number or text that marks a missing edge in a distance matrix. With
            `math.inf`, every finite value is a distance.
        decimal: A spreadsheet's decimal mark: "point" or "comma".
        sheet: The name of the sheet in a workbook.
        skip: The 1-based lines, or rows of a workbook, to exclude from a spreadsheet.
        cost: For origin-destination rows, the heading or 1-based number of the column of costs.
            For a table from OSRM, "durations" (the default) or "distances".
        distances: A file with the costs between the stops in `path`, joined to them by name: a
            square table, origin-destination rows or a table from OSRM. `matrix`, `missing` and
            `cost` then apply to it, and `encoding` and `decimal` to both files.
        distances_sheet: The name of the sheet, if `distances` is a workbook.
        metric: "euclidean", "manhattan", "chebyshev" or "cosine". A sheet or an array without x
            and y columns then holds a vector per row, in any dimension.
        reversible: For a sheet of strokes, whether each may be drawn from its end to its start.
        prize_column: For a sheet or a map of stops, the heading or 1-based number of the column
            of prizes, which make the stops optional.
        **route: For a tour, the keywords of `TSP.with_route`, such as `start` and `max_length`.

    Returns:
        A TSP, MaxCut, QUBO, Ising, QAP or QuadraticModel.

    Raises:
        InputError: The file is unreadable, invalid or ambiguous. The message names the location
            and the option that resolves an ambiguity.
    """
    if unknown := route.keys() - Route.__optional_keys__:
        raise TypeError(f"read() got an unexpected keyword argument {min(unknown)!r}")
    if isinstance(heading := route.get("prizes"), str) and prize_column is None:
        prize_column, route["prizes"] = heading, None
    options = ReadOptions(
        format=format,
        encoding=encoding,
        columns=columns or {},
        matrix=matrix,
        missing=missing,
        decimal=decimal,
        sheet=sheet,
        skip=skip,
        cost=cost,
        distances=distances,
        distances_sheet=distances_sheet,
        metric=metric,
        reversible=reversible,
        prize_column=prize_column,
    )
    problem = read_problem(path, options)
    if prize_column is not None:
        if route.get("prizes") is not None:
            raise InputError("give prizes or prize_column, but not both", "prizes")
        route["prizes"] = get_sheet_prizes(problem)
    if route and not hasattr(problem, "with_route"):
        raise InputError(f"applies to tours, not to a {type(problem).__name__}", min(route))
    return cast(TSP, problem).with_route(**route) if route else problem


def get_sheet_prizes(problem: Problem) -> Any:
    """Return the values of the `prize_column` that `problem` was read with."""
    if (sheet := get_sheet(problem)) is None or sheet.prizes is None:
        raise InputError(
            "applies to a sheet with a row per stop. Give a table of distances as --distances, "
            "beside such a sheet",
            "prize_column",
        )
    return sheet.prizes


def read_problem(path: FilePath, options: ReadOptions) -> Problem:
    """Read a problem. Its prizes stay in its sheet until the route says which may be blank."""
    if options.format is not None:
        check_choice("format", options.format, PROBLEM_FORMATS)
    if (distances := options.distances) is None:
        return parse_file(path, options, parse_problem)
    stop_options, table_options = split_options(options)
    table = parse_file(distances, table_options, parse_cost_table, is_table=True)
    stops = parse_file(
        path,
        stop_options,
        lambda entry, source: parse_stops(entry, source, table.problem.labels),
    )
    with add_location_to_errors(f"{path} and {distances}"):
        return join_table(stops, table)


def parse_problem(file_format: Format, source: Source) -> Problem:
    assert file_format.parse_problem is not None
    options = source.options
    if options.metric is not None and not file_format.holds_tours:
        raise InputError(f"--metric does not apply to the {file_format.name} format")
    problem = file_format.parse_problem(source)
    if not (options.reversible or getattr(problem, "has_endpoint_nodes", False)):
        raise InputError("--no-reversible applies to a sheet with the columns x1, y1, x2 and y2")
    return problem if options.metric is None else apply_metric(cast(TSP, problem), options.metric)


def apply_metric(problem: TSP, metric: str) -> TSP:
    """Return `problem` with another distance function for its points."""
    if problem.metric == metric:
        return problem
    if problem.points is None or problem.geometry[0] in SPHERICAL:
        content = "distances" if problem.points is None else "latitudes and longitudes"
        raise InputError(f"--metric applies to Cartesian coordinates, but this file has {content}")
    check_coordinates(problem.points, metric, problem.labels)
    return replace(problem, metric=metric)


def parse_file[T](
    path: FilePath,
    options: ReadOptions,
    parse: Callable[[Format, Source], T],
    *,
    is_table: bool = False,
) -> T:
    """Apply `parse` to the file. If that fails, say what else the file looks like."""
    with add_path_to_errors(path):
        if os.path.isdir(path):
            raise InputError("this is a directory; name a file in it")
        format_name = options.format or get_format(path)
        if is_table and format_name in (None, "gset", "qaplib"):  # .txt and .dat say nothing
            format_name = "text"
        if format_name is None:
            os.stat(path)  # a missing file is the more useful error
            prefix = read_prefix(path, PREFIX_BYTES)
            resemblance = describe_mismatch(prefix, None) or describe_number_layout(prefix)
            raise InputError(
                f"the suffix does not tell the format, and {resemblance}"
                if resemblance
                else f"the suffix does not tell the format. End the name in "
                f"{', '.join(PROBLEM_SUFFIXES)}, or give --format: {', '.join(PROBLEM_FORMATS)}"
            )
        file_format = PROBLEM_FORMATS[format_name]
        for option in options.list_specified():
            is_shared = option == "decimal" and (is_table or options.distances is not None)
            if option not in file_format.options and not is_shared:
                raise InputError(f"--{option} does not apply to the {format_name} format")
        source = Source(read_bytes(path), strip_compression_suffix(path).stem, options)
        try:
            return parse(file_format, source)
        except InputError as error:
            prefix = source.data[:PREFIX_BYTES]
            if resemblance := describe_mismatch(prefix, format_name):
                raise InputError(resemblance) from None
            is_guess = options.format is None and format_name in GENERIC_SUFFIX_FORMATS
            if is_guess and (resemblance := describe_number_layout(prefix)):
                raise InputError(
                    f"{error.reason}. If it is not a {format_name} file: {resemblance}",
                    location=error.location,
                ) from None
            raise


def attach_rows(
    problem: Problem, path: FilePath, *, encoding: str | None = None, sheet: str | None = None
) -> TSP:
    """Return a job's tour problem with the rows of its sheet, which a server never receives."""
    if not isinstance(problem, TSP):
        raise InputError("applies only to a tour", "rows")
    options = ReadOptions(encoding=encoding, sheet=sheet)
    rows = parse_file(
        path, options, lambda entry, source: parse_rows(entry, source, problem.labels)
    )
    return replace(problem, sheet=rows)


def read_solution(path: FilePath, problem: Problem) -> list[int]:
    """Read a solution of `problem`, for use as a warm start.

    Args:
        path: A saved `.json` result, a route as a sheet or a map, or a sheet of variables and
            values. These are matched to `problem` by label, and stops or variables may have been
            added or dropped since. Otherwise a tour from TSPLIB, Concorde or OPLib (`.sol`) for a
            TSP, and a QAPLIB solution for a QAP.
        problem: The problem that the solution belongs to.

    Returns:
        The solution by position, as in `Result.solution`.

    Raises:
        InputError: The file is invalid, or it does not match `problem`.
    """
    formats = [entry for entry in SOLUTION_SUFFIXES.values() if entry.accepts_kind(problem.kind)]
    file_format = next((f for f in formats if get_suffix(path) in f.suffixes), formats[0])
    assert file_format.parse_solution is not None
    with add_path_to_errors(path):
        return file_format.parse_solution(Source(read_bytes(path)), problem)


def read_tour(path: FilePath, problem: TSP) -> list[int]:
    """Read a TSPLIB tour.

    Args:
        path: The `.tour` file.
        problem: The problem whose cities it lists.

    Returns:
        The 0-based positions of the cities, in visiting order.

    Raises:
        InputError: The file is no tour of `problem`.
    """
    with add_path_to_errors(path):
        return tsplib.parse_tour(Source(read_bytes(path)), problem)


def read_assignment(path: FilePath, problem: QAP) -> list[int]:
    """Read a QAPLIB solution.

    Args:
        path: The `.sln` file.
        problem: The problem that it solves.

    Returns:
        The 0-based location of each facility.

    Raises:
        InputError: The file is no assignment for `problem`.
    """
    with add_path_to_errors(path):
        return qaplib.parse_assignment(Source(read_bytes(path)), problem)
