"""A sheet with one row per stop."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopsolve.common.arrays import find_first_index
from hopsolve.common.errors import InputError, quote_value
from hopsolve.formats.source import ReadOptions
from hopsolve.formats.spreadsheet.cells import DECIMAL_MARKS, is_number, parse_angle, parse_numbers
from hopsolve.formats.spreadsheet.decimal_marks import detect_decimal_mark
from hopsolve.formats.spreadsheet.grid import MAX_HEADER_ROWS, Grid
from hopsolve.formats.spreadsheet.point_cells import split_point
from hopsolve.formats.spreadsheet.prize_column import list_prize_columns, read_prizes
from hopsolve.formats.spreadsheet.stop_layout import StopLayout
from hopsolve.formats.spreadsheet.totals import remove_total_rows
from hopsolve.problems.headings import (
    Row,
    convert_names_to_labels,
    normalize_name,
    normalize_names,
)
from hopsolve.problems.sheet import Sheet
from hopsolve.problems.tables import MAX_MAGNITUDE, fits_degree_range, resembles_gps_positions
from hopsolve.problems.tsp import TSP


class Axis(NamedTuple):
    title: str  # in messages
    hemispheres: str
    max_magnitude: float


AXES = {
    "lat": Axis("latitude", "NS", 90),
    "lon": Axis("longitude", "EW", 360),
    **{axis: Axis(f"{axis} coordinate", "", MAX_MAGNITUDE) for axis in "xyz"},
}
LETTER = re.compile(r"[^\W\d_]")


def parse_problem(grid: Grid, layout: StopLayout, name: str, options: ReadOptions) -> TSP:
    axis_columns = {axis: layout.roles[axis] for axis in AXES if axis in layout.roles}
    if len(set(axis_columns.values())) < len(axis_columns) and not layout.has_point_cells:
        raise InputError("two coordinates cannot come from one column", "--columns")
    width = len(layout.header or grid.rows[layout.first_row])
    rows = grid.extract_table(layout.first_row, width)
    if not rows:
        raise grid.create_error("no stops follow this header", layout.first_row - 1)
    is_spherical = "lat" in axis_columns
    columns = {axis: get_column(rows, index) for axis, index in axis_columns.items()}
    if layout.has_point_cells:
        pairs = [split_point(cell) or ("", "") for cell in next(iter(columns.values()))]
        axes = [axis for axis in layout.roles if axis in AXES]
        columns = {axis: get_column(pairs, axes.index(axis)) for axis in columns}
    decimal_mark = DECIMAL_MARKS.get(options.decimal or "") or detect_decimal_mark(
        grid, list(columns.values()), are_angles=is_spherical or layout.has_point_cells
    )
    rows = remove_total_rows(rows, axis_columns.values(), decimal_mark)
    points = np.column_stack(
        [parse_numbers(columns[axis], decimal_mark, AXES[axis].hemispheres) for axis in columns]
    )[: len(rows)]
    check_points(grid, layout.first_row, axis_columns, points, decimal_mark)
    if is_spherical and (failures := find_geocoding_failures(points)):
        raise grid.create_skippable_error(
            "0, 0 is at sea, far from the other stops, as when an address was not found",
            [layout.first_row + index for index in failures],
        )
    if not (is_spherical or layout.is_declared or "x" in options.columns):
        check_planar(layout, points)

    name_column = select_name_column(layout, rows, axis_columns.values(), options)
    names = [] if name_column is None else normalize_names(get_column(rows, name_column))
    labels = convert_names_to_labels(names) if any(names) else range(1, len(rows) + 1)
    roles = axis_columns if name_column is None else {"name": name_column} | axis_columns
    role_by_column = {index: role for role, index in roles.items()}
    header = layout.header or [role_by_column.get(index, "") for index in range(width)]
    sheet = Sheet(
        header=normalize_names(header),
        rows=rows,
        roles=roles,
        delimiter=grid.delimiter,
        decimal_mark=decimal_mark,
    )
    sheet = read_prizes(grid, layout.first_row, sheet, options)
    metric = "latlon" if is_spherical else "euclidean"
    return replace(TSP.from_points(points, metric=metric, labels=labels, name=name), sheet=sheet)


def get_column(rows: Sequence[Row], index: int) -> Row:
    return tuple(map(itemgetter(index), rows))


def check_points(
    grid: Grid,
    first_row: int,
    axis_columns: dict[str, int],
    points: NDArray[np.float64],
    decimal_mark: str,
) -> None:
    is_invalid = ~(np.abs(points) <= [AXES[axis].max_magnitude for axis in axis_columns])
    if not is_invalid.any():
        return
    row_index, axis_index = find_first_index(is_invalid)
    axis, column = list(axis_columns.items())[axis_index]
    value = points[row_index, axis_index]
    text = "".join(map(normalize_name, grid.rows[first_row + row_index][column : column + 1]))
    if not text:
        predicate = "is missing"
    elif np.isfinite(value):
        limit = AXES[axis].max_magnitude
        predicate = f"{value:.10g} is outside -{limit}..{limit}"
    else:
        predicate = f"{quote_value(text)} is not a number such as 12{decimal_mark}5"
    if axis == "lat" and abs(parse_angle(text, "EW")) <= 180:
        raise grid.create_error(
            f"the latitude {predicate}. If latitude and longitude are swapped, give "
            f"--columns lat={axis_columns['lon'] + 1},lon={column + 1}",
            first_row + row_index,
        )
    invalid_rows = first_row + np.flatnonzero(is_invalid.any(axis=1))
    raise grid.create_skippable_error(f"the {AXES[axis].title} {predicate}", invalid_rows.tolist())


def check_planar(layout: StopLayout, points: NDArray[np.float64]) -> None:
    """Reject x and y that may be degrees. A header that says x and y takes stronger evidence."""
    x, y = layout.roles["x"] + 1, layout.roles["y"] + 1
    if layout.is_inferred and fits_degree_range(points):
        raise InputError(
            "no header says whether these are degrees or points in a plane. "
            f"Give --columns lat={x},lon={y} or --columns x={x},y={y}"
        )
    if not layout.is_inferred and resembles_gps_positions(points):
        raise InputError(
            f"the x and y values look like degrees. Give --columns lat={y},lon={x} if x is the "
            f"longitude, or --columns x={x},y={y} for points in a plane"
        )


def find_geocoding_failures(points: NDArray[np.float64]) -> list[int]:
    """Return the stops at 0, 0, if the others are real positions that all lie far from there."""
    is_located = points.any(axis=1)
    located = points[is_located]
    if not 2 <= len(located) < len(points) or (located == located.round()).all():
        return []
    is_remote = np.hypot(*located.T).min() > np.hypot(*np.ptp(located, axis=0)) / 2
    return np.flatnonzero(~is_located).tolist() if is_remote else []


def select_name_column(
    layout: StopLayout, rows: Sequence[Row], axis_columns: Collection[int], options: ReadOptions
) -> int | None:
    """Return the layout's column of names, or else the one with the most distinct words."""
    prize_columns = list_prize_columns(layout.header or rows[0], options)
    name_column = layout.roles.get("name")
    # A heading such as "Customer value" also suggests names.
    if name_column is not None and ("name" in options.columns or name_column not in prize_columns):
        return name_column
    width = len(layout.header or rows[0])
    return find_text_column(rows[:MAX_HEADER_ROWS], width, {*axis_columns, *prize_columns})


def find_text_column(rows: Sequence[Row], width: int, excluded: Collection[int]) -> int | None:
    """Return the column with the most distinct words, if that is over half of the row count."""

    def count_distinct_words(index: int) -> int:
        texts = {cell for cell in get_column(rows, index) if isinstance(cell, str)}
        return sum(not is_number(text) for text in filter(LETTER.search, texts))

    counts = [0 if index in excluded else count_distinct_words(index) for index in range(width)]
    return counts.index(max(counts)) if 2 * max(counts) > len(rows) else None
