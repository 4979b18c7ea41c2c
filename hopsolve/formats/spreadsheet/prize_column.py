"""Read the column that `prize_column` names in a sheet of stops, strokes or vectors."""

import math
from dataclasses import replace

import numpy as np

from hopsolve.common.errors import InputError, quote_value
from hopsolve.formats.source import ReadOptions
from hopsolve.formats.spreadsheet.cells import DECIMAL_MARKS, is_column_number, parse_numbers
from hopsolve.formats.spreadsheet.decimal_marks import detect_decimal_mark, has_mark
from hopsolve.formats.spreadsheet.grid import Grid
from hopsolve.problems.headings import Row, normalize_name
from hopsolve.problems.prize_columns import find_prize_column, list_matching_columns
from hopsolve.problems.sheet import Sheet
from hopsolve.problems.tables import MAX_MAGNITUDE


def list_prize_columns(header: Row, options: ReadOptions) -> list[int]:
    """Return the columns that `prize_column` matches, which are neither coordinates nor names."""
    if (column := options.prize_column) is None:
        return []
    is_number = is_column_number(column) and 1 <= int(column) <= len(header)
    return [int(column) - 1] if is_number else list_matching_columns(header, column)


def read_prizes(grid: Grid, first_row: int, sheet: Sheet, options: ReadOptions) -> Sheet:
    """Return `sheet` with its `prizes`. Only the route decides whether one may be blank."""
    if options.prize_column is None:
        return sheet
    indices = list_prize_columns(sheet.header, options)
    if len(indices) != 1:
        indices = [find_prize_column(sheet.header, options.prize_column, "--prize-column")]
    [index] = indices
    if index in sheet.coordinate_columns:
        title = quote_value(sheet.get_column_title(index))
        raise InputError(f"the column {title} is a coordinate", "--prize-column")
    cells = [row[index] for row in sheet.rows]
    mark = DECIMAL_MARKS.get(options.decimal or "") or detect_prize_mark(grid, sheet, cells)
    prizes = parse_numbers(cells, mark)
    suspects = np.flatnonzero(~((prizes >= 0) & (prizes <= MAX_MAGNITUDE))).tolist()
    if invalid_rows := [row for row in suspects if normalize_name(cells[row])]:
        text = quote_value(normalize_name(cells[invalid_rows[0]]))
        is_text = math.isnan(prizes[invalid_rows[0]])
        expected = f"a number such as 12{mark}5" if is_text else f"from 0 to {MAX_MAGNITUDE:g}"
        raise grid.create_skippable_error(
            f"the prize {text} is not {expected}", [first_row + row for row in invalid_rows]
        )
    return replace(sheet, prize_column=index, prizes=prizes)


def detect_prize_mark(grid: Grid, sheet: Sheet, cells: Row) -> str:
    """The prizes decide first, as coordinates pasted from a map may have the other mark."""
    if not any(map(has_mark, cells)):
        return "."
    coordinates = ([row[index] for row in sheet.rows] for index in sheet.coordinate_columns[:2])
    return detect_decimal_mark(grid, [cells, *coordinates])
