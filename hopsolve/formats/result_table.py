"""A solution as a table with one row per stop, variable or facility, for every output."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import singledispatch
from itertools import accumulate, compress, islice

import numpy as np
from numpy.typing import NDArray

from hopsolve.common.errors import quote_value
from hopsolve.problems.base import Problem
from hopsolve.problems.binary import BinaryProblem, MaxCut
from hopsolve.problems.headings import MAX_LISTED_HEADINGS, Cell, Row
from hopsolve.problems.qap import QAP
from hopsolve.problems.sheet import Sheet
from hopsolve.problems.strokes import Strokes
from hopsolve.problems.summation import sum_exactly
from hopsolve.problems.tsp import TSP

VISIT_HEADING = "visit"
PRIZE_HEADINGS = ("running prize", "visit status")
BATCH_ROWS = 2000
MAX_EXACT_CELL_INTEGER = 10**15 - 1
# Numbers that a spreadsheet displays exactly as typed: not 007, 1.10 or a card number.
LOSSLESS_NUMBERS = {
    mark: re.compile(rf"(?=.{{1,15}}\Z)-?(0|[1-9][0-9]*)([{mark}][0-9]*[1-9])?") for mark in ".,"
}


@singledispatch
def iterate_solution_rows(
    problem: Problem, solution: Sequence[int], *, typed: bool = False
) -> Iterator[Row]:
    """Yield the header, then each row. If `typed`, numbers that were read as text are numbers."""
    raise NotImplementedError(f"there is no solution table for a {type(problem).__name__}")


@iterate_solution_rows.register
def iterate_variable_rows(
    problem: BinaryProblem, solution: Sequence[int], *, typed: bool = False
) -> Iterator[Row]:
    return iterate_mapping_rows(("variable", "value"), problem, solution)


@iterate_solution_rows.register
def iterate_node_rows(
    problem: MaxCut, solution: Sequence[int], *, typed: bool = False
) -> Iterator[Row]:
    return iterate_mapping_rows(("node", "side"), problem, solution)


@iterate_solution_rows.register
def iterate_facility_rows(
    problem: QAP, solution: Sequence[int], *, typed: bool = False
) -> Iterator[Row]:
    return iterate_mapping_rows(("facility", "location"), problem, solution)


@iterate_solution_rows.register
def iterate_stop_rows(
    problem: TSP, solution: Sequence[int], *, typed: bool = False
) -> Iterator[Row]:
    order = np.asarray(solution)
    lengths = problem.compute_distances(order, np.roll(order, -1)).tolist()
    if problem.open:
        lengths[-1] = 0
    running_totals = [*accumulate(lengths[:-1]), problem.compute_length(order)]
    unit = " (m)" if problem.metric == "latlon" else ""
    added_headings = [VISIT_HEADING, f"leg to next{unit}", f"running distance{unit}"]
    return iterate_city_rows(problem, order, added_headings, [lengths, running_totals], typed)


@iterate_solution_rows.register
def iterate_stroke_rows(
    problem: Strokes, solution: Sequence[int], *, typed: bool = False
) -> Iterator[Row]:
    is_reversed, travel = problem.compute_moves(solution)
    assert is_reversed is not None
    assert travel is not None
    directions = ["reversed" if flag else "forward" for flag in is_reversed]
    running_totals = [*accumulate(travel[:-1]), math.fsum(travel)]
    added_headings = [VISIT_HEADING, "direction", "travel to next", "running travel"]
    added_columns: list[Row] = [directions, travel, running_totals]
    return iterate_city_rows(problem, np.asarray(solution), added_headings, added_columns, typed)


def iterate_city_rows(
    problem: TSP,
    order: NDArray[np.int64],
    added_headings: Sequence[str],
    added_columns: Sequence[Row],
    typed: bool,
) -> Iterator[Row]:
    """Yield each city's visit number, its own cells, and its cells of `added_columns`.

    Skipped cities follow the tour, with those added cells empty.
    """
    header = get_city_header(problem)
    # A saved tour that is solved again has these columns already, with outdated values.
    outdated = {*added_headings, *PRIZE_HEADINGS} if {*added_headings} <= {*header} else set()
    is_kept = [heading not in outdated for heading in header]
    visits: Row = range(1, len(order) + 1)
    if problem.prizes is not None:
        skipped = problem.find_skipped_cities(order)
        blanks = [None if typed else ""] * len(skipped)
        prizes = problem.prizes[order]
        running_prizes = [*accumulate(prizes[:-1].tolist()), sum_exactly(prizes)]
        visits, *padded = ([*cells, *blanks] for cells in (visits, *added_columns, running_prizes))
        added_columns = [*padded, ["visited"] * len(order) + ["skipped"] * len(skipped)]
        added_headings = [*added_headings, *PRIZE_HEADINGS]
        order = np.concatenate((order, skipped))
    yield added_headings[0], *compress(header, is_kept), *added_headings[1:]
    for start in range(0, len(order), BATCH_ROWS):
        batch = slice(start, start + BATCH_ROWS)
        columns = compress(build_city_columns(problem, order[batch].tolist(), typed=typed), is_kept)
        added = (column[batch] for column in added_columns)
        yield from zip(visits[batch], *columns, *added, strict=True)


def iterate_mapping_rows(header: Row, problem: Problem, solution: Sequence[int]) -> Iterator[Row]:
    yield header
    for label, value in problem.to_labels(solution).items():
        yield convert_label(label), convert_label(value)


def convert_label(label: object) -> Cell:
    return label if isinstance(label, int) and abs(label) <= MAX_EXACT_CELL_INTEGER else str(label)


def get_city_header(problem: TSP) -> Sequence[str]:
    """Return the headings of the problem's sheet, or else those of its names, points and prizes."""
    if problem.sheet:
        return problem.sheet.header
    return ["name", *problem.axis_names, *(["prize"] if problem.has_prizes else [])]


def build_city_columns(problem: TSP, cities: Sequence[int], *, typed: bool) -> list[Row]:
    """Return the cells of `cities` under each heading of `get_city_header`."""
    sheet = problem.sheet
    points = problem.coordinate_rows
    coordinates = [] if points is None else points[np.asarray(cities)].T.tolist()
    if sheet is None:
        prizes = [] if problem.prizes is None else [problem.prizes[np.asarray(cities)].tolist()]
        return [[convert_label(problem.labels[city]) for city in cities], *coordinates, *prizes]
    rows = map(sheet.rows.__getitem__, cities)
    columns: list[Row] = list(islice(zip(*rows, strict=False), len(sheet.header)))
    if not typed:
        return columns
    if sheet.delimiter:
        pattern = LOSSLESS_NUMBERS[sheet.decimal_mark]
        for index in set(range(len(columns))).difference(
            sheet.roles.values(), sheet.vector_columns
        ):
            matches = zip(columns[index], map(pattern.fullmatch, columns[index]), strict=True)
            columns[index] = [convert_number(match) if match else cell for cell, match in matches]
    if len(set(sheet.coordinate_columns)) == len(coordinates):  # unless one cell holds the point
        for index, values in zip(sheet.coordinate_columns, coordinates, strict=True):
            columns[index] = values
    return columns


def convert_number(match: re.Match[str]) -> float:
    return float(match[0].replace(",", ".")) if match[2] else int(match[0])


def get_sheet(problem: Problem) -> Sheet | None:
    """Return the table that `problem` was read from, if it keeps one."""
    return getattr(problem, "sheet", None)


def describe_used_columns(problem: Problem) -> str:
    """Return which columns of its sheet `problem` uses, or "" if it has no further columns."""
    sheet = get_sheet(problem)
    if sheet is None or not (unused := sheet.unused_columns):
        return ""
    used = ", ".join(f"{role}={quote_value(title)}" for role, title in sheet.used_columns.items())
    listed = ", ".join(map(quote_value, unused[:MAX_LISTED_HEADINGS]))
    if len(unused) > MAX_LISTED_HEADINGS:
        listed += f" and {len(unused) - MAX_LISTED_HEADINGS:,} more"
    return f"{used}; not used: {listed}"
