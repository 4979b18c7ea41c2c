"""Decide whether a table's numbers have decimal points or decimal commas."""

import math
from collections.abc import Sequence
from itertools import chain, islice
from statistics import median

import numpy as np

from hopsolve.common.errors import quote_value
from hopsolve.formats.spreadsheet.cells import parse_number, parse_numbers
from hopsolve.formats.spreadsheet.grid import Grid
from hopsolve.problems.headings import Cell, Row, format_cell

MAX_SAMPLED_NUMBERS = 1000
MIN_SIGNIFICANT_INTEGER = 10


def has_mark(cell: Cell) -> bool:
    return isinstance(cell, str) and ("." in cell or "," in cell)


def detect_decimal_mark(grid: Grid, columns: Sequence[Row], *, are_angles: bool = False) -> str:
    """Return the mark of the first unambiguous cell: 1,5 is one, but 1,500 may be either."""
    default_mark = "," if grid.delimiter == ";" else "."
    ambiguous_cells = []
    for cell in islice(filter(has_mark, chain(*columns)), MAX_SAMPLED_NUMBERS):
        if are_angles:  # these have no thousands
            return "," if "," in cell else "."
        valid_marks = [mark for mark in ".," if not math.isnan(parse_number(cell, mark))]
        if len(valid_marks) == 1:
            return valid_marks[0]
        if valid_marks:
            ambiguous_cells.append(cell)
    if not ambiguous_cells:
        return default_mark
    cell = ambiguous_cells[0]
    if default_mark in cell and grid.delimiter in (",", ";", " "):
        if not suggests_thousands(columns, ambiguous_cells, default_mark):
            return default_mark
    elif all(other == "0" or "." in format_cell(other) for other in chain(*columns)):
        return "."  # three decimals throughout
    raise grid.create_error(
        f"{quote_value(cell)} may be {parse_number(cell, '.'):g} or {parse_number(cell, ','):g}. "
        "Give --decimal point or --decimal comma",
        next(index for index, row in enumerate(grid.rows) if cell in row),
    )


def suggests_thousands(columns: Sequence[Row], ambiguous_cells: Row, decimal_mark: str) -> bool:
    """Return whether the integers beside cells such as 1,500 contradict three decimals.

    They do if they are much larger, or if the column pads decimals with zeros but has integers.
    """
    typical_decimal = median(abs(parse_number(cell, decimal_mark)) for cell in ambiguous_cells)
    for column in columns:
        integers = parse_numbers([cell for cell in column if not has_mark(cell)], decimal_mark)
        largest = np.abs(integers[np.isfinite(integers)]).max(initial=0)
        is_padded = any(has_mark(cell) and cell.rstrip().endswith("0") for cell in column)
        if largest >= MIN_SIGNIFICANT_INTEGER and (is_padded or largest > 3 * typical_decimal):
            return True
    return False
