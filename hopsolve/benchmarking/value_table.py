"""Read a user's table of best known values, and match its rows to problem files."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from hopsolve.common.atomic_io import FilePath, add_path_to_errors
from hopsolve.common.errors import InputError, quote_value
from hopsolve.formats.files import get_suffix, read_bytes
from hopsolve.formats.registry import PROBLEM_SUFFIXES
from hopsolve.formats.source import ReadOptions, Source
from hopsolve.formats.spreadsheet import delimited, workbook
from hopsolve.formats.spreadsheet.cells import DECIMAL_MARKS, is_number, parse_number
from hopsolve.formats.spreadsheet.decimal_marks import detect_decimal_mark
from hopsolve.formats.spreadsheet.grid import MAX_HEADER_ROWS, Grid, pad_row
from hopsolve.problems.headings import Cell, Row, normalize_name, split_heading

# The words that identify a heading, in groups of descending priority.
NAME_WORDS = ("name filename", "instance instances file", "problem dataset graph benchmark")
VALUE_WORDS = (
    "known bestknown bks bkv",
    "best opt optimum optimal optima",
    "ub upper",
    "value objective obj cost length cut solution",
)
EXCLUDED_WORDS = {"time", "seconds", "gap", "source", "lower", "lb", "status", "year", "date"}
MISSING_VALUES = {"", "-", "–", "—", "?", "n/a", "#n/a", "na", "nan", "none", "null", "unknown"}
ANNOTATION = re.compile(r"(?<=\d)\s*(\*+|\([^()]*\))\s*\Z")  # as in 7542* or 7542 (optimal)
NAME_VALUE_LINE = re.compile(r"\s*(.+?)\s*[:=]\s*(.*)|\s*(\S+)\s+(.*)")  # TSPLIB: a280 : 2579
MAX_LINE_LENGTH = 1000


class TableLayout(NamedTuple):
    first_row: int
    name_column: int
    value_column: int


class InstanceName(NamedTuple):
    """A case-folded file name. `directories` and `suffix` may be empty."""

    directories: tuple[str, ...]
    stem: str
    suffix: str


def read_best_known_values(
    path: FilePath, files: Iterable[Path], options: ReadOptions
) -> dict[Path, float]:
    """Return the value that the table at `path` lists for each of `files` that it names.

    Rows that name no file, such as notes and totals, are not validated.
    """
    with add_path_to_errors(path):
        grid = read_grid(path, options)
        layout = find_layout(grid)
        grid = strip_value_annotations(grid, layout.value_column)
        width = max(layout.name_column, layout.value_column) + 1
        cells: dict[int, Cell] = {}
        names: dict[str, dict[int, InstanceName]] = defaultdict(dict)
        for index, row in enumerate(grid.rows[layout.first_row :], layout.first_row):
            row = pad_row(row, width)
            cell = row[layout.value_column]
            if str(cell).strip().casefold() not in MISSING_VALUES:
                name = parse_instance_name(normalize_name(row[layout.name_column]))
                names[name.stem][index] = name
                cells[index] = cell
        if options.decimal:
            decimal_mark = DECIMAL_MARKS[options.decimal]
        else:
            decimal_mark = detect_decimal_mark(grid, [list(filter(is_number, cells.values()))])
        values: dict[Path, float] = {}
        for file in files:
            name = parse_instance_name(file.absolute().as_posix())
            for index in select_rows(names[name.stem], name):
                check_row_width(grid, layout, index)
                value = parse_number(cells[index], decimal_mark)
                if not math.isfinite(value):
                    reason = f"the value of {file.name}, {quote_value(cells[index])}, is no number"
                    raise grid.create_error(reason, index)
                value = int(value) if value.is_integer() else value
                if values.setdefault(file, value) != value:
                    reason = f"{file.name} is listed with both {values[file]} and {value}"
                    raise grid.create_error(f"{reason}. Delete one of the rows", index)
        return values


def read_grid(path: FilePath, options: ReadOptions) -> Grid:
    data = read_bytes(path)
    if get_suffix(path) == ".xlsx":
        return workbook.parse_grid(data, options.sheet)
    text = Source(data, options=options).decode_text()
    grid = delimited.parse_grid(text)
    if 2 * sum(len(row) > 1 for row in grid.rows) > len(grid.rows):
        return grid
    return Grid([split_line(line) for line in text.split("\n")], " ")


def split_line(line: str) -> Row:
    """Split a line without delimiters into a name and a value."""
    if match := NAME_VALUE_LINE.fullmatch(line[:MAX_LINE_LENGTH].strip()):
        return [group for group in match.groups() if group is not None]
    return [line.strip()]


def strip_annotation(cell: Cell) -> Cell:
    return ANNOTATION.sub("", cell[:MAX_LINE_LENGTH]).strip() if isinstance(cell, str) else cell


def strip_value_annotations(grid: Grid, value_column: int) -> Grid:
    def strip_row(row: Row) -> Row:
        return [
            strip_annotation(cell)
            if column == value_column and is_number(strip_annotation(cell))
            else cell
            for column, cell in enumerate(row)
        ]

    return replace(grid, all_rows=list(map(strip_row, grid.all_rows)))


def find_columns(header: Row, word_groups: Sequence[str]) -> list[int]:
    """Return the columns whose heading has a word of the first group that any heading has."""
    headings = [set(split_heading(cell)) for cell in header]
    for group in word_groups:
        if columns := [
            index
            for index, words in enumerate(headings)
            if words.intersection(group.split()) and not words & EXCLUDED_WORDS
        ]:
            return columns
    return []


def find_layout(grid: Grid) -> TableLayout:
    """Find the columns by their headings, or else as the only text and the only numeric column."""
    for index, row in enumerate(grid.rows[:MAX_HEADER_ROWS]):
        if any(is_number(strip_annotation(cell)) for cell in row):
            break
        value_columns = find_columns(row, VALUE_WORDS)
        other_cells = ["" if column in value_columns else cell for column, cell in enumerate(row)]
        name_columns = find_columns(other_cells, NAME_WORDS)
        if not name_columns and 0 not in value_columns and len(row) - row.count("") > 1:
            name_columns = [0] if is_named_by_first_column(grid, index) else []
        if name_columns and len(value_columns) > 1:
            headings = " and ".join(quote_value(row[column]) for column in value_columns)
            reason = f"the values may be under {headings}. Name only one column best_known"
            raise grid.create_error(reason, index)
        if name_columns and value_columns:
            return TableLayout(index + 1, name_columns[0], value_columns[0])
    for index, row in enumerate(grid.rows[:MAX_HEADER_ROWS]):
        columns = [column for column, cell in enumerate(row) if cell != ""]
        numeric_columns = [column for column in columns if is_number(strip_annotation(row[column]))]
        if len(columns) == 2 and numeric_columns:
            columns.remove(numeric_columns[-1])
            return TableLayout(index, columns[0], numeric_columns[-1])
        if numeric_columns and len(columns) > 2:
            break
    raise InputError(
        "found no column of instance names with a column of values. "
        "Add a header row with the headings name and best_known"
    )


def is_named_by_first_column(grid: Grid, header_index: int) -> bool:
    """Return whether the row below the header has text in its first cell and in no other."""
    return any(
        [column for column, cell in enumerate(row) if cell != "" and not is_number(cell)] == [0]
        for row in grid.rows[header_index + 1 : header_index + 2]
    )


def check_row_width(grid: Grid, layout: TableLayout, index: int) -> None:
    """Reject a row that an unquoted delimiter has split, as in berlin52,7,542."""
    width = len(grid.rows[max(layout.first_row - 1, 0)])
    if any(map(is_number, grid.rows[index][max(width, layout.value_column + 1) :])):
        raise grid.create_error(
            f"this row has more cells than the table's {width} columns. "
            f"Put quotes around a cell that contains {grid.delimiter!r}",
            index,
        )


def parse_instance_name(text: str) -> InstanceName:
    """Split a name or a path. Only a problem format's suffix is one: be100.5 has none."""
    path = PurePosixPath(normalize_name(text).casefold().replace("\\", "/").removesuffix(".gz"))
    suffix = path.suffix if path.suffix in PROBLEM_SUFFIXES else ""
    return InstanceName(path.parent.parts, path.name.removesuffix(suffix), suffix)


def select_rows(row_names: dict[int, InstanceName], file_name: InstanceName) -> list[int]:
    """Of the rows with the file's stem, return those that match most of its path."""
    scores = {}
    for index, name in row_names.items():
        if name.suffix in ("", file_name.suffix):
            depth = len(name.directories)
            has_same_directory = not depth or file_name.directories[-depth:] == name.directories
            scores[index] = (depth if has_same_directory else -1, bool(name.suffix))
    return [index for index, score in scores.items() if score == max(scores.values())]
