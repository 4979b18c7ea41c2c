"""A sheet of stops without coordinates, whose costs come from a separate table."""

from collections.abc import Sequence

from hopsolve.common.errors import InputError, quote_value
from hopsolve.formats.cost_table import Stops, to_key
from hopsolve.formats.source import Source
from hopsolve.formats.spreadsheet.cells import is_number
from hopsolve.formats.spreadsheet.grid import MAX_HEADER_COLUMNS, MAX_HEADER_ROWS, Grid
from hopsolve.formats.spreadsheet.prize_column import list_prize_columns, read_prizes
from hopsolve.formats.spreadsheet.stop_layout import find_requested_columns
from hopsolve.formats.spreadsheet.stop_table import get_column
from hopsolve.formats.spreadsheet.totals import remove_total_rows
from hopsolve.problems.headings import (
    Row,
    convert_names_to_labels,
    find_role_columns,
    normalize_names,
)
from hopsolve.problems.labels import Label
from hopsolve.problems.sheet import Sheet


def count_filled_cells(row: Row) -> int:
    return len(row) - row.count("")


def parse_stops(grid: Grid, source: Source, table_labels: Sequence[Label]) -> Stops:
    table_keys = set(map(to_key, table_labels))
    sample = [row[:MAX_HEADER_COLUMNS] for row in grid.rows[:MAX_HEADER_ROWS]]

    def has_table_name(row: Row) -> bool:
        return not table_keys.isdisjoint(map(to_key, row))

    max_count = max(map(count_filled_cells, sample))
    top = next(
        index
        for index, row in enumerate(sample)
        if 2 * count_filled_cells(row) > max_count or has_table_name(row)
    )
    has_header = not (has_table_name(sample[top]) or any(map(is_number, sample[top])))
    width = len(grid.rows[top]) if has_header else max(map(len, sample))
    header = normalize_names(grid.rows[top]) if has_header else [""] * width
    rows = remove_total_rows(grid.extract_table(top + has_header, width), (), ".")
    if not rows:
        raise grid.create_error("no stops follow this header", top)

    columns = source.options.columns
    indices = (find_requested_columns(header, columns) or find_role_columns(header))["name"]
    if columns and not indices:
        raise InputError(f"there is no column {quote_value(columns['name'])} for name", "--columns")

    prize_columns = [] if columns else list_prize_columns(header, source.options)
    indices = [index for index in indices if index not in prize_columns]

    def count_matches(index: int) -> int:
        return len(table_keys.intersection(map(to_key, get_column(rows, index))))

    name_column = indices[0] if indices else max(range(width), key=count_matches)
    header[name_column] = header[name_column] or "name"
    sheet = Sheet(
        header=header,
        rows=rows,
        roles={"name": name_column},
        delimiter=grid.delimiter,
        decimal_mark="," if grid.delimiter == ";" else ".",
    )
    return Stops(
        name=source.name,
        labels=convert_names_to_labels(normalize_names(get_column(rows, name_column))),
        sheet=read_prizes(grid, top + has_header, sheet, source.options),
        display=None,
        is_name_fixed=bool(columns),
    )
