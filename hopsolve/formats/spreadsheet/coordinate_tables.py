"""Sheets with more coordinates a row than one stop has: strokes, and vectors of any dimension."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hopsolve.common.arrays import find_first_index
from hopsolve.common.errors import InputError, quote_value
from hopsolve.formats.result_table import PRIZE_HEADINGS, VISIT_HEADING
from hopsolve.formats.source import Columns, Source
from hopsolve.formats.spreadsheet.cells import (
    DECIMAL_MARKS,
    is_column_number,
    is_counter,
    is_number,
    parse_numbers,
)
from hopsolve.formats.spreadsheet.decimal_marks import detect_decimal_mark
from hopsolve.formats.spreadsheet.grid import MAX_HEADER_COLUMNS, MAX_HEADER_ROWS, Grid, pad_row
from hopsolve.formats.spreadsheet.prize_column import list_prize_columns, read_prizes
from hopsolve.formats.spreadsheet.stop_layout import (
    StopLayout,
    find_requested_columns,
)
from hopsolve.formats.spreadsheet.stop_table import get_column, select_name_column
from hopsolve.problems.headings import (
    STROKE_ROLES,
    convert_names_to_labels,
    find_role_columns,
    normalize_name,
    normalize_names,
)
from hopsolve.problems.labels import Label
from hopsolve.problems.sheet import Sheet
from hopsolve.problems.stroke_headings import find_stroke_roles
from hopsolve.problems.strokes import build_strokes
from hopsolve.problems.tables import MAX_MAGNITUDE
from hopsolve.problems.tsp import TSP


def find_stroke_layout(grid: Grid, columns: Columns) -> StopLayout | None:
    """Find a header with start and end columns, or use the column numbers in `columns`."""
    if columns.keys() - {"name", *STROKE_ROLES}:
        return None
    has_axes = bool(columns.keys() - {"name"})
    rows = grid.rows[:MAX_HEADER_ROWS]
    if has_axes and all(map(is_column_number, columns.values())):
        first_row = grid.first_numeric_row or 0
        width = len(grid.rows[first_row])
        header = pad_row(grid.rows[first_row - 1], width) if first_row else None
        candidates = [(first_row, header, header or pad_row((), width))]
    else:
        candidates = [(index, row, row[:MAX_HEADER_COLUMNS]) for index, row in enumerate(rows, 1)]
    for first_row, header, titles in candidates:
        requested = find_requested_columns(titles, columns)
        if all(requested.values()) and (
            roles := find_stroke_roles(titles, {role: requested[role][0] for role in requested})
        ):
            return StopLayout(first_row, header, roles)
    if has_axes:
        raise InputError("strokes need a column for each of x1, y1, x2 and y2", "--columns")
    return None


def parse_strokes(grid: Grid, layout: StopLayout, source: Source) -> TSP:
    options = source.options
    if options.missing is not None:
        raise InputError("applies to a distance matrix, but this sheet lists strokes", "--missing")
    if layout.first_row == len(grid.rows):
        raise grid.create_error("no strokes follow this header", layout.first_row - 1)
    coordinates, labels, sheet = parse_rows(grid, layout, source)
    metric = options.metric or "euclidean"
    return build_strokes(coordinates, options.reversible, metric, labels, source.name, sheet)


def parse_vectors(grid: Grid, source: Source) -> TSP:
    """Read every numeric column but the name's as a coordinate."""
    columns = source.options.columns
    first_row = grid.first_numeric_row
    if first_row is None:  # there may be one numeric column
        first_row = int(not any(map(is_number, grid.rows[0])))
    if first_row == len(grid.rows):
        raise InputError("found no row of numbers")
    cells = [name for name in normalize_names(grid.rows[first_row]) if name]
    width = len(grid.rows[first_row])
    numbered_header = list(map(str, range(sum(map(is_number, cells)))))  # as pandas writes it
    has_numbered_header = (
        len(numbered_header) > 1 and [*filter(is_number, cells)] == numbered_header
    )
    if has_numbered_header and first_row == 0 and len(grid.rows) > 1:
        if width <= 3 and len(cells) == width and all(map(is_number, cells)):
            raise grid.create_error(
                "this row may be a header that numbers the columns. If it is, give "
                f"{grid.format_skip_flag([0])}; if it is a point, add a header such as x,y",
                0,
            )
        first_row = 1
    header = pad_row(grid.rows[first_row - 1], width) if first_row else None
    titles = header or pad_row((), width)
    sample = [pad_row(row, width) for row in grid.rows[first_row:][:MAX_HEADER_ROWS]]
    numeric_columns = [
        index
        for index in range(width)
        if 2 * sum(map(is_number, get_column(sample, index))) >= len(sample)
    ]
    prize_columns = list_prize_columns(titles, source.options)
    names = [index for index in find_role_columns(titles)["name"] if index not in prize_columns]
    if "name" in columns and not (names := find_requested_columns(titles, columns)["name"]):
        raise InputError(f"there is no column {quote_value(columns['name'])} for name", "--columns")
    is_index = titles[0] == "" and len(sample) > 2 and is_counter(get_column(sample, 0))
    has_index = is_index and len(numeric_columns) > (2 if header is None else 1)
    excluded = {*names[:1], *prize_columns, *([0] if has_index else [])}
    if titles[0] == VISIT_HEADING and "running distance" in titles:  # as `write` saves a tour
        added_headings = ("leg to next", "running distance", *PRIZE_HEADINGS)
        excluded |= {0, *(index for index, title in enumerate(titles) if title in added_headings)}
    if not (vector_columns := [index for index in numeric_columns if index not in excluded]):
        raise InputError("found no column of coordinates")
    roles = {"name": names[0]} if names else {"name": 0} if has_index else {}
    points, labels, sheet = parse_rows(
        grid, StopLayout(first_row, header, roles), source, vector_columns
    )
    problem = TSP.from_points(points, metric=source.options.metric, labels=labels, name=source.name)
    return replace(problem, sheet=sheet)


def parse_rows(
    grid: Grid, layout: StopLayout, source: Source, vector_columns: Sequence[int] = ()
) -> tuple[NDArray[np.float64], Sequence[Label], Sheet]:
    """Return the coordinates, the labels and the cells of the rows that `layout` describes."""
    width = len(layout.header or grid.rows[layout.first_row])
    role_by_column = {index: role for role, index in layout.roles.items()}
    role_by_column |= {index: f"x{rank}" for rank, index in enumerate(vector_columns, 1)}
    sheet = Sheet(
        header=normalize_names(layout.header or [role_by_column.get(i, "") for i in range(width)]),
        rows=grid.extract_table(layout.first_row, width),
        roles=layout.roles,
        vector_columns=vector_columns,
        delimiter=grid.delimiter,
    )
    indices = sheet.coordinate_columns
    if len(set(indices)) < len(indices):
        raise InputError("two coordinates cannot come from one column", "--columns")
    columns = [get_column(sheet.rows, index) for index in indices]
    mark = DECIMAL_MARKS.get(source.options.decimal or "") or detect_decimal_mark(grid, columns)
    coordinates = np.column_stack([parse_numbers(column, mark) for column in columns])
    if (is_invalid := ~(np.abs(coordinates) <= MAX_MAGNITUDE)).any():
        row, column = find_first_index(is_invalid)
        text = normalize_name(columns[column][row])
        predicate = f"{quote_value(text)} is not a number such as 12{mark}5" if text else "is empty"
        raise grid.create_skippable_error(
            f"under {quote_value(sheet.get_column_title(indices[column]))}, the cell {predicate}",
            (layout.first_row + np.flatnonzero(is_invalid.any(axis=1))).tolist(),
        )
    name_column = select_name_column(layout, sheet.rows, indices, source.options)
    names = [] if name_column is None else normalize_names(get_column(sheet.rows, name_column))
    labels = convert_names_to_labels(names) if any(names) else range(1, len(sheet.rows) + 1)
    axis_columns = {role: index for role, index in layout.roles.items() if role != "name"}
    roles = axis_columns if name_column is None else {"name": name_column} | axis_columns
    sheet = read_prizes(grid, layout.first_row, sheet, source.options)
    return coordinates, labels, replace(sheet, roles=roles, decimal_mark=mark)
