"""A distance matrix in a sheet, with names above it, beside it, both or neither."""

import math
import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopsolve.common.arrays import find_first_index, to_int_if_exact
from hopsolve.common.errors import InputError, quote_value
from hopsolve.formats.source import ReadOptions, describe_sentinel
from hopsolve.formats.spreadsheet.cells import (
    DECIMAL_MARKS,
    is_cost,
    is_counter,
    is_number,
    parse_duration,
    parse_number,
    parse_numbers,
)
from hopsolve.formats.spreadsheet.decimal_marks import detect_decimal_mark
from hopsolve.formats.spreadsheet.grid import MAX_HEADER_ROWS, Grid, check_cell_count, pad_row
from hopsolve.formats.spreadsheet.totals import CAPTION, is_total_line
from hopsolve.problems import headings, tables
from hopsolve.problems.headings import Row, normalize_name, normalize_names
from hopsolve.problems.tsp import TSP

BLANK_CELLS = {"", "-", "–", "—", "x", "X"}
MAX_DIMENSIONS = 3
MAX_CHECKED_TOTALS = 20
R_HEADING = re.compile(r"[VX](\d+)", re.I)  # R's default, and its prefix for a numeric name
DIAGONAL_SENTINEL = re.compile(
    r"9{3,}(\.0*)?|10{3,}(\.0*)?|1(\.0*)?e\+?\d+|inf|infinity|∞|na|nan|n/a|null"
)


class MatrixLayout(NamedTuple):
    first_row: int  # of distances
    names: Sequence[str]  # of each row's city
    columns: Sequence[int]  # of each row's city
    is_named: bool = True  # if not, `names` count from 1


def get_cell_text(row: Row, index: int) -> str:
    return normalize_name(row[index]) if 0 <= index < len(row) else ""


def find_labelled_matrix(grid: Grid, max_first_row: int = MAX_HEADER_ROWS) -> MatrixLayout | None:
    """Find a matrix by a header and a column that hold the same names."""
    text_columns = (
        index for index, cell in enumerate(grid.rows[-1]) if cell != "" and not is_cost(cell)
    )
    candidates = list(islice(text_columns, 3))
    for first_row in range(1, min(max_first_row + 1, len(grid.rows))):
        leftmost = next(index for index, cell in enumerate(grid.rows[first_row]) if cell != "")
        for name_column in dict.fromkeys([leftmost, *candidates]):
            if header_matches_column(grid, first_row, name_column):
                return build_labelled_layout(grid, first_row, name_column)
        if layout := find_r_matrix(grid, first_row):
            return layout
    return None


def find_r_matrix(grid: Grid, first_row: int) -> MatrixLayout | None:
    """Find the rows 1, 2, ... under the headings V1, V2, ... or X1, X2, ..."""
    header = normalize_names(grid.rows[first_row - 1])
    matches = [R_HEADING.fullmatch(heading) for heading in header if heading]
    if not all(matches) or len(matches) != len(grid.rows) - first_row or len(matches) < 2:
        return None
    names = [f"{parse_number(row[0], '.'):.15g}" for row in grid.rows[first_row:]]
    numbers = [match[1] for match in matches if match]
    if len(grid.rows[first_row]) <= len(names) or {*names} != {*numbers}:
        return None
    return match_layout(grid, first_row, names, dict(enumerate(numbers, 1)))


def header_matches_column(grid: Grid, first_row: int, name_column: int) -> bool:
    header = grid.rows[first_row - 1][: tables.MAX_MATRIX_CITIES]
    sampled_rows = grid.rows[first_row : first_row + MAX_HEADER_ROWS]
    cells = [row[name_column] if name_column < len(row) else "" for row in sampled_rows]
    names = set(map(str.casefold, normalize_names(cells)))
    matches = names & set(map(str.casefold, normalize_names(header))) - {""}
    # One name in common may only be a country that every stop has.
    corner = get_cell_text(header, name_column)
    if 2 * len(matches) <= len(names) or is_cost(corner) or (corner and len(matches) < 2):
        return False
    if not any(map(is_cost, header)):
        return True
    # Numbers in a header are ids; a row of an edge list has numbers beside its names.
    return first_row - 1 == grid.first_numeric_row and any(map(is_cost, matches))


def build_labelled_layout(grid: Grid, first_row: int, name_column: int) -> MatrixLayout:
    header = normalize_names(grid.rows[first_row - 1])
    names = [get_cell_text(row, name_column) for row in grid.rows[first_row:]]
    corner = get_cell_text(header, name_column)
    if corner and corner in names and header.count(corner) == 1:  # R writes no corner
        header.insert(name_column, "")
    # In a symmetric matrix without names, the first column also equals the first row.
    diagonal = get_cell_text(grid.rows[first_row], name_column + 1)
    if diagonal == corner and all(map(is_cost, names)) and not is_counter(names):
        raise grid.create_error(
            "this row may hold names or distances. Write a word in its first cell if they are "
            "names, or else 0 along the diagonal",
            first_row - 1,
        )
    columns_after = range(name_column + 1, len(header))
    columns_before = range(min(name_column, len(header)))
    columns: Sequence[int] = max(columns_after, columns_before, key=len)
    names, columns = remove_totals(grid.rows[first_row:], names, header, columns)
    return match_layout(grid, first_row, names, {index: header[index] for index in columns})


def remove_totals(
    rows: Sequence[Row], names: list[str], header: Sequence[str], columns: Sequence[int]
) -> tuple[list[str], Sequence[int]]:
    """Remove a last row and a column whose caption and values are those of totals."""
    captioned = [index for index in columns if CAPTION.fullmatch(header[index].lower())]
    if not (captioned or CAPTION.fullmatch(names[-1].lower())):
        return names, columns
    rows = [pad_row(row, len(header)) for row in rows]
    others = [index for index in columns if header[index] and index not in captioned]
    checked = others[:MAX_CHECKED_TOTALS]
    has_total_row = is_total_line(
        names[-1], [[row[i] for row in rows[:-1]] for i in checked], [rows[-1][i] for i in checked]
    )
    checked_rows = rows[:-1][:MAX_CHECKED_TOTALS]
    cells = [[row[index] for index in others] for row in checked_rows]
    totals = [i for i in captioned if is_total_line(header[i], cells, [r[i] for r in checked_rows])]
    return names[:-1] if has_total_row else names, [i for i in columns if i not in totals]


def match_layout(
    grid: Grid, first_row: int, names: Sequence[str], header: dict[int, str]
) -> MatrixLayout:
    """Pair each row with the column of its name. A further column must not hold numbers."""
    try:
        columns = headings.match_columns_to_rows(names, header)
    except headings.UnmatchedRowError as error:
        raise grid.create_skippable_error(
            f"in this distance matrix {error}", [first_row + error.row_index]
        ) from None
    check_cell_count(len(names) * len(header))
    for index in sorted(header.keys() - columns):
        if any(is_cost(row[index]) for row in grid.rows[first_row:] if index < len(row)):
            has_row = header[index].casefold() in map(str.casefold, names)
            cause = "has two columns" if has_row else "has a column, but no row"
            raise grid.create_error(
                f"in this distance matrix {quote_value(header[index])} {cause}", first_row - 1
            )
    return MatrixLayout(first_row, names, columns)


def find_unlabelled_matrix(
    grid: Grid, *, is_declared: bool, may_be_points: bool = True
) -> MatrixLayout | None:
    """Find a matrix by its shape and, unless `is_declared`, by an empty diagonal."""
    if (numeric_row := grid.first_numeric_row) is None:
        return None
    outer_rows = (grid.rows[numeric_row], grid.rows[-1])  # a triangle is widest at one of them
    indices = [index for row in outer_rows for index, cell in enumerate(row) if is_cost(cell)]
    columns = range(min(indices), max(indices) + 1)
    # A triangle's first row has only one number, and a header may number the columns.
    first_row = len(grid.rows) - len(columns)
    if first_row < 0 or abs(first_row - numeric_row) > 1:
        return None
    if first_row > numeric_row and not is_counter(grid.rows[numeric_row]):
        return None
    rows = grid.rows[first_row:]
    diagonal = {get_cell_text(row, index) for row, index in zip(rows, columns, strict=True)}
    is_empty = all(cell in BLANK_CELLS or is_zero(cell) for cell in diagonal)
    is_sentinel = len(diagonal) == 1 and DIAGONAL_SENTINEL.fullmatch(min(diagonal).lower())
    if not (is_declared or is_empty or is_sentinel):
        return None
    if may_be_points and not is_declared and len(rows) <= MAX_DIMENSIONS:
        raise grid.create_error(
            "these may be distances or coordinates. Give --matrix or --columns", first_row
        )
    row_names = [get_cell_text(row, columns[0] - 1) for row in rows]
    header = grid.rows[first_row - 1] if first_row else ()
    column_names = [get_cell_text(header, index) for index in columns]
    default_names = [str(index + 1) for index in range(len(rows))]
    name_lists = [names for names in (row_names, column_names) if all(names)] or [default_names]
    layout = match_layout(
        grid, first_row, name_lists[0], dict(zip(columns, name_lists[-1], strict=True))
    )
    return layout._replace(is_named=all(row_names) or not is_default_header(column_names))


def is_default_header(names: Sequence[str]) -> bool:
    """Return whether `names` are absent, or number the columns as pandas and R do."""
    return (
        not all(names)
        or is_counter(names, (0,))
        or is_counter([n.removeprefix("V") for n in names if n[0] == "V"] or [""])
    )


def is_zero(text: str) -> bool:
    return 0 in (parse_number(text, "."), parse_number(text, ","), parse_duration(text))


def parse_problem(grid: Grid, layout: MatrixLayout, name: str, options: ReadOptions) -> TSP:
    header_width = len(grid.rows[layout.first_row - 1]) if layout.first_row else 0
    width = max(max(layout.columns) + 1, header_width)
    rows = grid.extract_table(layout.first_row, width)[: len(layout.names)]
    cells = np.array([row[:width] for row in rows], object)[:, layout.columns]
    diagonal = cells.diagonal().tolist()
    matrix = parse_distances(grid, layout, cells, options)
    if options.missing is None and (entry := tables.find_sentinel(matrix)):
        raise create_entry_error(grid, layout, entry, describe_sentinel(matrix[entry]))
    has_empty_triangle = tables.has_empty_triangle(matrix)
    if not options.matrix:
        check_plausible_distances(grid, layout, matrix, diagonal, options)
        if has_empty_triangle and len(matrix) > 2:
            raise grid.create_error(
                "every distance on one side of the diagonal is 0. Leave those cells empty if the "
                "matrix is symmetric, or give --matrix if they are distances",
                layout.first_row,
            )
    return TSP.from_matrix(
        to_int_if_exact(matrix),
        labels=headings.convert_names_to_labels(layout.names),
        name=name,
        directed=has_empty_triangle,
        missing=math.inf,
    )


def parse_distances(
    grid: Grid, layout: MatrixLayout, cells: NDArray[np.object_], options: ReadOptions
) -> NDArray[np.float64]:
    """Return the numbers in `cells`, which is overwritten, with inf for `options.missing`."""
    np.fill_diagonal(cells, "0")
    upper = ~np.tri(len(cells), dtype=bool)
    for triangle in (upper, upper.T):
        if all(map(BLANK_CELLS.__contains__, cells[triangle])):
            cells[triangle] = cells.T[triangle]
    matrix, decimal_mark = parse_cost_rows(grid, cells, options)
    if options.missing_number is not None:
        matrix = tables.replace_missing(matrix, options.missing_number)
    if (is_invalid := ~(matrix > -np.inf)).any():
        a, b = find_first_index(is_invalid)
        text = quote_value(normalize_name(cells[a, b]))
        raise create_entry_error(
            grid,
            layout,
            (a, b),
            f"is {text}. Write a number such as 12{decimal_mark}5, or give --missing {text} if "
            "that marks a missing edge",
        )
    return matrix


def parse_cost_rows(
    grid: Grid, cells: NDArray[np.object_], options: ReadOptions
) -> tuple[NDArray[np.float64], str]:
    """Return the 2-D `cells` as numbers, with NaN for an invalid one, and the decimal mark.

    Durations are in seconds. Beside them, a plain number other than 0 has no unit and is invalid.
    """
    if (marker := options.missing_text) is not None:
        texts = np.array(normalize_names(cells.ravel().tolist()), object).reshape(cells.shape)
        cells[texts == marker] = "inf"
    rows = cells.tolist()
    decimal_mark = DECIMAL_MARKS.get(options.decimal or "") or detect_decimal_mark(grid, rows)
    values = np.array([parse_numbers(row, decimal_mark) for row in rows])
    is_unparsed = np.isnan(values)
    seconds = np.fromiter(map(parse_duration, cells[is_unparsed]), np.float64)
    if not np.isnan(seconds).all():
        is_unitless = ~np.isin(values, (0, np.inf, options.missing_number or 0)) & ~is_unparsed
        if is_unitless.any():
            text = quote_value(normalize_name(cells[is_unitless][0]))
            raise InputError(
                f"the table mixes durations with the number {text}. Write it as h:mm:ss"
            )
        values[is_unparsed] = seconds
    return values, decimal_mark


def check_plausible_distances(
    grid: Grid,
    layout: MatrixLayout,
    matrix: NDArray[np.float64],
    diagonal: Row,
    options: ReadOptions,
) -> None:
    """Reject negative entries, which suggest the coefficients of an Ising model or a QUBO."""
    hint = (
        "so this may be an Ising or QUBO matrix. Give --format dense to minimise it as a QUBO, "
        "or --matrix if it holds the distances of a tour"
    )
    if options.missing_number == math.inf:
        return
    if matrix.min() < 0:
        a, b = find_first_index(matrix < 0)
        raise create_entry_error(grid, layout, (a, b), f"is negative ({matrix[a, b]:g}), {hint}")
    diagonal_texts = set(normalize_names(diagonal))
    has_negative = any(is_number(text) and text.startswith("-") for text in diagonal_texts)
    if has_negative and len(diagonal_texts) > 1:
        raise grid.create_error(f"the diagonal has negative entries, {hint}", layout.first_row)


def create_entry_error(
    grid: Grid, layout: MatrixLayout, entry: tuple[int, int], predicate: str
) -> InputError:
    origin, destination = (quote_value(layout.names[index]) for index in entry)
    return grid.create_error(
        f"the distance from {origin} to {destination} {predicate}", layout.first_row + entry[0]
    )
