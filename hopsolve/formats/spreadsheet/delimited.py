"""Convert CSV and TSV text to and from rows."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import batched, islice

from hopsolve.common.errors import InputError
from hopsolve.formats.result_table import BATCH_ROWS
from hopsolve.formats.spreadsheet.cells import is_cost, is_number
from hopsolve.formats.spreadsheet.grid import MAX_HEADER_ROWS, Grid, check_cell_count
from hopsolve.formats.spreadsheet.point_cells import split_point
from hopsolve.problems.headings import Row, find_axis_pairs, find_role_columns, format_cell

DELIMITERS = "\t;|,"  # the comma last, as it is also a decimal mark
DELIMITER_DECLARATION = re.compile(r'"?sep=([^\w\s"]|[\t ])', re.IGNORECASE)  # Excel's first line
# Some locales also start a formula with a full-width character.
FORMULA_START = re.compile(r'(?!-\Z|[+-]\d+[.,]?\d*\Z)[\s"]*[=+\-@＝＋－＠]|[\t\r]')
MAX_SAMPLED_LINE_LENGTH = 1000


def iterate_rows(text: str, delimiter: str, *, strict: bool = False) -> Iterator[Row]:
    # Tuples, as the garbage collector would traverse a million lists repeatedly.
    lines = io.StringIO(text)
    return map(tuple, csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict))


def parse_grid(text: str) -> Grid:
    delimiter = detect_delimiter(text)
    check_cell_count(text.count(delimiter) + text.count("\n"))
    rows: list[Row] = []
    try:
        rows.extend(iterate_rows(text, delimiter, strict=True))
    except csv.Error as error:
        line_number = 1 + sum(1 + "".join(row).count("\n") for row in rows)
        raise InputError(
            f"a cell's quotes do not close at its end ({error})", location=f"line {line_number}"
        ) from None
    return Grid(rows, delimiter)


def detect_delimiter(text: str) -> str:
    """Choose the delimiter that gives a header and the most numbers; titles mislead csv.Sniffer."""
    if declaration := DELIMITER_DECLARATION.match(text):
        return declaration[1]
    matches = islice(re.finditer(".+", text), MAX_HEADER_ROWS)
    lines = [match[0][:MAX_SAMPLED_LINE_LENGTH] for match in matches]

    def score_delimiter(delimiter: str) -> tuple[bool, int, int]:
        rows = [row for line in lines for row in iterate_rows(line, delimiter) if len(row) > 1]
        has_header = any(find_axis_pairs(find_role_columns(row)) for row in rows)
        cells = [cell for row in rows for cell in row]
        points = [cell for cell in cells if split_point(cell) and not re.search("[\t;|]", cell)]
        number_count = sum(map(is_cost, cells)) + 2 * len(points)
        return has_header, number_count, len(rows)

    return max(DELIMITERS, key=score_delimiter)


@cache
def compile_foreign_separators(delimiter: str) -> re.Pattern[str]:
    """Match what starts a cell for a reader that expects another delimiter than `delimiter`."""
    return re.compile(rf"([{DELIMITERS.replace(delimiter, '')}\r\n])")


def escape_formula(text: str, delimiter: str = ",") -> str:
    """Insert an apostrophe wherever a spreadsheet application would start a formula.

    A reader that expects another delimiter ignores the quotes around a cell and splits it, so the
    text after each separator is escaped too.
    """

    def escape_start(part: str) -> str:
        return f"'{part}" if FORMULA_START.match(part) and not is_number(part) else part

    separators = compile_foreign_separators(delimiter)
    if not separators.search(text):
        return escape_start(text)
    parts = separators.split(text)
    parts[2::2] = map(escape_start, parts[2::2])
    return escape_start("".join(parts))


def format_column(cells: Row, delimiter: str, decimal_mark: str) -> Row:
    """Return each cell's text. Numbers, and text that needs no escape, avoid a call per cell."""
    types = set(map(type, cells))
    if types <= {int, float}:
        lines = "\n".join([*map(repr, cells), ""])
        return lines.replace(".0\n", "\n").replace(".", decimal_mark).splitlines()
    if types == {str} and not (
        compile_foreign_separators(delimiter).search("".join(cells))
        or any(map(FORMULA_START.match, cells))
    ):
        return cells
    return [
        escape_formula(cell, delimiter)
        if isinstance(cell, str)
        else format_cell(cell).replace(".", decimal_mark)
        for cell in cells
    ]


def format_rows(rows: Iterable[Row], delimiter: str, decimal_mark: str) -> str:
    """Return the text with a byte-order mark, without which Excel misreads non-ASCII names."""

    def needs_quotes(fields: Row) -> bool:
        """Applications that split at several delimiters at once do respect quotes."""
        joined = "".join(fields).replace(decimal_mark, "")
        return bool(compile_foreign_separators(delimiter).search(joined))

    text = io.StringIO()
    text.write("\N{BYTE ORDER MARK}")
    minimal_writer = csv.writer(text, delimiter=delimiter)
    quoting_writer = csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL)
    for batch in batched(rows, BATCH_ROWS, strict=False):
        columns = [
            format_column(cells, delimiter, decimal_mark) for cells in zip(*batch, strict=True)
        ]
        formatted_rows = zip(*columns, strict=True)
        if any(map(needs_quotes, columns)):
            for fields in formatted_rows:
                (quoting_writer if needs_quotes(fields) else minimal_writer).writerow(fields)
        else:
            minimal_writer.writerows(formatted_rows)
    return text.getvalue()
