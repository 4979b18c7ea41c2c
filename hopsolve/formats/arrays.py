"""Bare arrays: NumPy's .npy files, and the dense matrix of a QUBO in any container."""

import io
import math
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from hopsolve.common.arrays import find_first_index, to_int_if_exact
from hopsolve.common.errors import InputError, quote_value
from hopsolve.formats.source import Source
from hopsolve.formats.spreadsheet import distance_table, sheets
from hopsolve.formats.spreadsheet.cells import DECIMAL_MARKS, is_counter, is_number, parse_numbers
from hopsolve.formats.spreadsheet.decimal_marks import detect_decimal_mark
from hopsolve.formats.spreadsheet.grid import Grid
from hopsolve.formats.text_block import get_truncation_hint
from hopsolve.problems import tables
from hopsolve.problems.binary import QUBO
from hopsolve.problems.headings import convert_names_to_labels, normalize_name
from hopsolve.problems.tsp import TSP


def load_array(data: bytes) -> NDArray[Any]:
    """Return a 2-D array of numbers. Its declared shape is checked before anything is allocated."""
    stream = io.BytesIO(data)
    try:
        is_version_1 = npy_format.read_magic(stream) == (1, 0)
        read_header = (
            npy_format.read_array_header_1_0 if is_version_1 else npy_format.read_array_header_2_0
        )
        shape, _, dtype = read_header(stream)
        if dtype.kind not in "biuf" or len(shape) != 2:
            raise InputError(f"expected a 2-D array of numbers, not {dtype} of shape {shape}")
        if math.prod(shape) * dtype.itemsize > len(data):
            raise InputError(f"the data is less than the shape {shape}. Is the file cut short?")
        return np.load(io.BytesIO(data), allow_pickle=False)
    except InputError:
        raise
    except (ValueError, SyntaxError, TokenError) as error:
        raise InputError(f"this is not a valid .npy file: {quote_value(str(error))}") from None


def parse_npy(source: Source) -> TSP:
    """Parse points or a distance matrix."""
    array = load_array(source.data)
    options = source.options
    if options.missing_text is not None and options.missing_text.lower() != "nan":
        raise InputError("must be a number for an array", "--missing")
    if options.metric is not None and not (options.columns or options.skip):
        labels = range(1, len(array) + 1)
        return TSP.from_points(array, metric=options.metric, labels=labels, name=source.name)
    if (
        (array.shape[0] != array.shape[1] and not options.matrix)
        or options.columns
        or options.metric
    ):
        if array.shape[1] > distance_table.MAX_DIMENSIONS and not (options.columns or options.skip):
            return TSP.from_points(array, labels=range(1, len(array) + 1), name=source.name)
        rows = [tuple(row) for row in array.astype(float).tolist()]
        return sheets.parse_sheet(Grid(rows, item_noun="row"), source)
    is_declared = options.matrix or options.missing is not None
    if not is_declared and (
        array.diagonal().any() or array.min(initial=0) < 0 or tables.has_empty_triangle(array)
    ):
        raise InputError(
            "this square array may not hold distances. Give --format dense to minimise it as "
            "a QUBO, or --matrix if it holds the distances of a tour"
        )
    missing = None if options.missing is None else float(options.missing)
    return TSP.from_matrix(
        array, labels=range(1, len(array) + 1), name=source.name, missing=missing
    )


def parse_dense_qubo(source: Source) -> QUBO:
    """Parse the matrix Q of min xᵀQx, from .npy, a workbook or text."""
    if source.data.startswith(npy_format.MAGIC_PREFIX):
        return QUBO(load_array(source.data), name=source.name)
    is_workbook = source.data.startswith(b"PK\x03\x04")
    grid = (sheets.parse_workbook_grid if is_workbook else sheets.parse_text_grid)(source)
    grid = sheets.apply_skip(grid, source.options)
    layout = find_dense_layout(grid)
    width = max(layout.columns) + 1
    rows = [
        [row[index] if row[index] != "" else "0" for index in layout.columns]
        for row in grid.extract_table(layout.first_row, width)
    ]
    decimal_mark = DECIMAL_MARKS.get(source.options.decimal or "") or detect_decimal_mark(
        grid, rows
    )
    matrix = np.array([parse_numbers(row, decimal_mark) for row in rows])
    if not np.isfinite(matrix).all():
        row, column = find_first_index(~np.isfinite(matrix))
        text = quote_value(normalize_name(rows[row][column]))
        raise grid.create_error(f"{text} is not a finite number", layout.first_row + row)
    labels = convert_names_to_labels(layout.names) if layout.is_named else None
    return QUBO(to_int_if_exact(matrix), labels=labels, name=source.name)


def find_dense_layout(grid: Grid) -> distance_table.MatrixLayout:
    """Find the square of numbers, which may follow its size, a title or a header."""
    last_row = grid.rows[-1]
    size = len(last_row)
    while (
        size > 1
        and last_row[size - 1] == ""
        and all([*row[size - 1 : size]] in ([], [""]) for row in grid.rows)
    ):
        size -= 1  # a trailing delimiter
    first_row = len(grid.rows) - size
    if first_row >= 0:
        rows = grid.rows[first_row:]
        corner, *top_cells = rows[0][:size]
        # With names above and beside it, a matrix is square too.
        has_names = not is_number(corner) and (
            is_counter(top_cells) or not any(map(is_number, top_cells))
        )
        is_complete = all(
            not any(map(is_number, row[1:])) or is_counter(row) for row in grid.rows[:first_row]
        )
        if not has_names and is_complete and all(len(row) >= size for row in rows):
            return distance_table.MatrixLayout(first_row, [""] * size, range(size), is_named=False)
    layout = distance_table.find_labelled_matrix(grid)
    if layout and (is_counter(layout.names) or not all(map(is_number, layout.names))):
        return layout
    row_count = sum(len(row) > 1 for row in grid.rows)
    raise grid.create_error(
        f"expected a square matrix, but this last of {row_count:,} rows has {size:,} cells"
        + get_truncation_hint(row_count, size),
        len(grid.rows) - 1,
    )
