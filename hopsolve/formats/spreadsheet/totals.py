"""Distinguish the total rows under a table from its stops."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from hopsolve.formats.spreadsheet.cells import parse_duration, parse_number, parse_numbers
from hopsolve.problems.headings import Cell, Row, normalize_name

MAX_TOTAL_ROWS = 3
CAPTION = re.compile(
    r"(?:(?P<mean>average|avg|mean|mittelwert|moyenne|promedio)"
    r"|(?:grand )?(?:totals?|totale|totaal|sum|summe|suma|gesamt|итого|合计|合計))\W*"
)


def remove_total_rows(
    rows: list[Row], axis_columns: Collection[int], decimal_mark: str
) -> list[Row]:
    for stop_count in range(max(2, len(rows) - MAX_TOTAL_ROWS), len(rows)):
        if all(
            is_total_row(row, rows, stop_count, axis_columns, decimal_mark)
            for row in rows[stop_count:]
        ):
            return rows[:stop_count]
    return rows


def is_total_row(
    row: Row, rows: Sequence[Row], stop_count: int, axis_columns: Collection[int], decimal_mark: str
) -> bool:
    """The values must match as well as the caption, since Total is also a filling station."""
    captions = (CAPTION.fullmatch(normalize_name(cell).lower()) for cell in row)
    if not (caption := next(filter(None, captions), None)):
        return False

    def matches_column(index: int) -> bool:
        if np.isnan(stated := parse_number(row[index], decimal_mark)):
            return False
        total = np.nansum(parse_numbers([stop[index] for stop in rows[:stop_count]], decimal_mark))
        return bool(np.isclose(stated, total / stop_count if caption["mean"] else total, rtol=0.01))

    if filled_axis_columns := [index for index in axis_columns if row[index] != ""]:
        return all(map(matches_column, filled_axis_columns))
    return any(map(matches_column, range(len(row))))


def is_total_line(caption: str, cells: Sequence[Row], stated_cells: Row) -> bool:
    """Return whether most of `stated_cells` are the total or the mean of their row in `cells`."""
    if not (match := CAPTION.fullmatch(caption.lower())):
        return False

    def matches_values(line: Row, stated_cell: Cell, decimal_mark: str) -> bool:
        values = np.fmax(
            parse_numbers([*line, stated_cell], decimal_mark),
            [*map(parse_duration, (*line, stated_cell))],
        )
        divisors = (len(line), max(len(line) - 1, 1)) if match["mean"] else (1,)
        return bool(
            np.isclose(values[-1], np.nansum(values[:-1]) / np.array(divisors), rtol=0.01).any()
        )

    pairs = list(zip(cells, stated_cells, strict=True))
    return any(2 * sum(matches_values(*pair, mark) for pair in pairs) > len(pairs) for mark in ".,")
