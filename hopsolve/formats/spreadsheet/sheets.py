"""Decide whether a sheet holds stops, a distance matrix or one row per edge, and parse it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from hopsolve.common.errors import InputError
from hopsolve.formats.cost_table import CostTable, Stops
from hopsolve.formats.source import ReadOptions, Source
from hopsolve.formats.spreadsheet import (
    coordinate_tables,
    delimited,
    distance_table,
    edge_table,
    name_table,
    stop_table,
    workbook,
)
from hopsolve.formats.spreadsheet.cells import is_number
from hopsolve.formats.spreadsheet.grid import MAX_HEADER_ROWS, Grid, check_cell_count
from hopsolve.formats.spreadsheet.stop_layout import (
    StopLayout,
    find_layout_by_header,
    find_point_layout,
    infer_layout,
)
from hopsolve.formats.text_block import COMMENT, get_truncation_hint
from hopsolve.problems.headings import normalize_names
from hopsolve.problems.labels import Label
from hopsolve.problems.tsp import TSP


def parse_delimited_grid(source: Source) -> Grid:
    return delimited.parse_grid(source.decode_text())


def parse_workbook_grid(source: Source) -> Grid:
    return workbook.parse_grid(source.data, source.options.sheet)


def parse_text_grid(source: Source) -> Grid:
    """Split text at whitespace, unless it has a delimiter. A first line may count the rows."""
    text = re.sub(COMMENT, "", source.decode_text(comment=COMMENT))
    last_line = text.rstrip().rpartition("\n")[2]
    words = last_line.split()
    is_numeric = len(words) > 1 and all(map(is_number, words)) and not words[0].endswith(",")
    if re.search("[,;|\t]", last_line) and not is_numeric:
        grid = delimited.parse_grid(text)
    else:
        grid = Grid([tuple(line.split()) for line in text.split("\n")], " ")
        check_cell_count(sum(map(len, grid.all_rows)))
    cells = [cell for cell in grid.rows[0] if cell] if grid.rows else []
    if len(grid.rows) < 2 or len(cells) > 1 or not re.fullmatch("[1-9][0-9]{0,17}", cells[0]):
        return grid
    if (count := len(grid.rows) - 1) != (declared_count := int(cells[0])):
        raise grid.create_error(
            f"this line declares {declared_count:,} rows, but {count:,} follow"
            + get_truncation_hint(count, declared_count),
            0,
        )
    return replace(grid, all_rows=[() if row is grid.rows[0] else row for row in grid.all_rows])


def apply_skip(grid: Grid, options: ReadOptions) -> Grid:
    if options.skip:
        grid = replace(grid, skipped_row_numbers=frozenset(options.skip))
    if not grid.rows:
        raise InputError("every cell is empty")
    return grid


def find_stop_layout(grid: Grid, options: ReadOptions) -> StopLayout | None:
    return find_layout_by_header(grid, options.columns) or find_point_layout(grid, options.columns)


def find_labelled_matrix(
    grid: Grid, edge_layout: edge_table.EdgeLayout | None
) -> distance_table.MatrixLayout | None:
    """Rows under a header of edges are no header, but a matrix may have cities Start and End."""
    max_first_row = edge_layout.first_row if edge_layout else MAX_HEADER_ROWS
    return distance_table.find_labelled_matrix(grid, max_first_row)


def find_stroke_layout(grid: Grid, options: ReadOptions) -> StopLayout | None:
    """Rows that also name an origin and a destination are edges, unless `columns` says strokes."""
    if options.matrix or options.cost is not None:
        return None
    layout = coordinate_tables.find_stroke_layout(grid, options.columns)
    if layout is None or layout.header is None or options.columns:
        return layout
    axes = {index for role, index in layout.roles.items() if role != "name"}
    other_headings = ["" if index in axes else cell for index, cell in enumerate(layout.header)]
    other_columns = Grid([other_headings, *grid.rows[layout.first_row :][:MAX_HEADER_ROWS]])
    return None if edge_table.find_layout_by_header(other_columns) else layout


def parse_points(grid: Grid, source: Source) -> TSP:
    """Parse a sheet that `metric` declares to hold Cartesian coordinates."""
    options = source.options
    if options.missing is not None:
        raise InputError("applies to a distance matrix, but --metric to points", "--missing")
    layout = find_stop_layout(grid, options)
    if not layout and options.columns.keys() - {"name"}:
        layout = infer_layout(grid, options)
    if layout:
        layout = layout._replace(is_declared=True)
        return stop_table.parse_problem(grid, layout, source.name, options)
    if (matrix := find_labelled_matrix(grid, None)) and not all(map(is_number, matrix.names)):
        raise InputError("--metric applies to coordinates, but this sheet is a distance matrix")
    return coordinate_tables.parse_vectors(grid, source)


def parse_sheet(grid: Grid, source: Source) -> TSP:
    options = source.options
    grid = apply_skip(grid, options)
    if stroke_layout := find_stroke_layout(grid, options):
        return coordinate_tables.parse_strokes(grid, stroke_layout, source)
    if options.metric is not None:
        return parse_points(grid, source)
    edge_layout = None if options.columns else edge_table.find_layout_by_header(grid)
    if options.cost is not None:
        edge_layout = edge_layout or edge_table.infer_layout(grid)
        return edge_table.parse_problem(grid, edge_layout, source.name, options)
    matrix_layout = None if options.columns else find_labelled_matrix(grid, edge_layout)
    stop_layout = None
    if not (matrix_layout or options.matrix):
        # The coordinates of an origin and a destination make a header of stops ambiguous.
        with suppress(*([InputError] if edge_layout else [])):
            stop_layout = find_stop_layout(grid, options)
    if not (matrix_layout or stop_layout or options.columns or options.prize_column is not None):
        matrix_layout = distance_table.find_unlabelled_matrix(
            grid, is_declared=options.matrix and not edge_layout, may_be_points=not edge_layout
        )
    if matrix_layout:
        return distance_table.parse_problem(grid, matrix_layout, source.name, options)
    if edge_layout and not stop_layout:
        return edge_table.parse_problem(grid, edge_layout, source.name, options)
    if options.matrix:
        raise InputError("found no distance matrix, which has a row and a column for each city")
    stop_layout = stop_layout or infer_layout(grid, options)
    if options.missing is not None:
        raise InputError("applies to a distance matrix, but this sheet lists stops", "--missing")
    return stop_table.parse_problem(grid, stop_layout, source.name, options)


def parse_cost_table(grid: Grid, source: Source) -> CostTable:
    """Parse a sheet that is known to hold costs."""
    options = source.options
    grid = apply_skip(grid, options)
    edge_layout = edge_table.find_layout_by_header(grid)
    if options.cost is None:
        layout = find_labelled_matrix(grid, edge_layout)
        if not layout:
            layout = distance_table.find_unlabelled_matrix(
                grid, is_declared=options.matrix and not edge_layout, may_be_points=False
            )
        if layout:
            problem = distance_table.parse_problem(grid, layout, source.name, options)
            return CostTable(problem, is_named=layout.is_named)
    if not edge_layout and find_layout_by_header(grid, {}):
        raise InputError("this sheet lists coordinates, not the costs between stops")
    edge_layout = edge_layout or edge_table.infer_layout(grid)
    return CostTable(edge_table.parse_problem(grid, edge_layout, source.name, options))


def parse_stops(grid: Grid, source: Source, table_labels: Sequence[Label]) -> Stops:
    """Parse a sheet that is known to list stops, with or without coordinates."""
    options = source.options
    grid = apply_skip(grid, options)
    layout = find_stop_layout(grid, options)
    if not layout:
        has_axes = bool(options.columns.keys() - {"name"})
        with suppress(*([] if has_axes else [InputError])):
            layout = infer_layout(grid, options)
    if layout:
        stops = Stops.from_problem(
            stop_table.parse_problem(grid, layout, source.name, options), options
        )
    else:
        stops = name_table.parse_stops(grid, source, table_labels)
    skipped_rows = (row for number, row in grid.enumerate_rows() if number in options.skip)
    return replace(stops, skipped_names={n for row in skipped_rows for n in normalize_names(row)})
