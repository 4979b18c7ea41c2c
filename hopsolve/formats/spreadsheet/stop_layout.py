"""Find the first row of a sheet's stops, and the columns of their names and coordinates."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from hopsolve.common.errors import InputError, quote_value
from hopsolve.formats.source import Columns, ReadOptions
from hopsolve.formats.spreadsheet.cells import is_column_number, is_counter, is_number, parse_angle
from hopsolve.formats.spreadsheet.grid import MAX_HEADER_COLUMNS, MAX_HEADER_ROWS, Grid, pad_row
from hopsolve.formats.spreadsheet.point_cells import find_point_columns, split_point
from hopsolve.formats.spreadsheet.prize_column import list_prize_columns
from hopsolve.problems import headings
from hopsolve.problems.headings import RoleColumns, Row, normalize_name, normalize_names
from hopsolve.problems.tables import fits_degree_range

MAX_SAMPLED_POINTS = 10_000
COLUMNS_HINT = "Name the columns by heading or number: --columns lat=2,lon=3 or --columns x=2,y=3"


class StopLayout(NamedTuple):
    first_row: int
    header: Row | None
    roles: dict[str, int]
    is_inferred: bool = False  # whether neither a heading nor the user named the coordinates
    is_declared: bool = False  # whether the format says that x and y are planar
    has_point_cells: bool = False  # whether one cell holds both axes, in the order of `roles`


class HeaderCandidate(NamedTuple):
    first_row: int  # after the header
    role_columns: RoleColumns
    axes: list[str]

    def has_coordinates(self, row: Row) -> bool:
        indices = (self.role_columns[axis][0] for axis in self.axes)
        return all(index < len(row) and is_number(row[index]) for index in indices)


def find_layout_by_header(grid: Grid, columns: Columns) -> StopLayout | None:
    """Find a row with the headings in `columns`, and known headings for the other roles."""
    if has_shared_axis_column(columns):
        return None
    if not (candidates := list(iterate_header_candidates(grid, columns))):
        return None
    # A title may contain north and east too, but no stop lies between it and the header.
    end_rows = [*(candidate.first_row for candidate in candidates[1:]), 2 * MAX_HEADER_ROWS]
    with_stops = (
        candidate
        for candidate, end_row in zip(candidates, end_rows, strict=True)
        if any(map(candidate.has_coordinates, grid.rows[candidate.first_row : end_row]))
    )
    chosen = next(with_stops, candidates[0])
    first_row, role_columns, axes = chosen
    if misplaced := [i for i in range(first_row) if chosen.has_coordinates(grid.rows[i])]:
        raise grid.create_skippable_error(
            "this row looks like a stop, but is above the header", misplaced
        )
    header = grid.rows[first_row - 1]
    if reason := headings.describe_ambiguous_axes(header, role_columns, axes):
        raise grid.create_error(f"{reason}. {COLUMNS_HINT}", first_row - 1)
    roles = headings.assign_roles(role_columns, axes)
    if "name" in columns:  # it may also be a coordinate
        roles["name"] = role_columns["name"][0]
    return StopLayout(first_row, header, roles)


def iterate_header_candidates(grid: Grid, columns: Columns) -> Iterator[HeaderCandidate]:
    for first_row, row in enumerate(grid.rows[:MAX_HEADER_ROWS], 1):
        header = row[:MAX_HEADER_COLUMNS]
        requested = find_requested_columns(header, columns)
        if not all(requested.values()):
            continue
        role_columns = headings.find_role_columns(header) | requested
        axes = [
            axis
            for pair in headings.find_axis_pairs(role_columns)
            if requested.keys() - {"name"} <= {*pair, "z"}
            for axis in pair
        ]
        if all(is_column_number(columns.get(axis, "")) for axis in axes):
            continue
        if any(is_number(header[role_columns[axis][0]]) for axis in axes):
            continue
        has_z_values = any(
            stop[index] != ""
            for index in role_columns["z"]
            for stop in grid.rows[first_row : first_row + MAX_HEADER_ROWS]
            if index < len(stop)
        )
        if "x" in axes and ("z" in requested or (has_z_values and "x" not in requested)):
            axes.append("z")
        yield HeaderCandidate(first_row, role_columns, axes)


def find_requested_columns(header: Row, columns: Columns) -> RoleColumns:
    """Resolve the headings and 1-based column numbers in `columns` to indices."""
    keys = [name.casefold() for name in normalize_names(header)]

    def find_indices(column: str | int) -> list[int]:
        if is_column_number(column):
            return [int(column) - 1] if 1 <= int(column) <= len(header) else []
        return [i for i, key in enumerate(keys) if key == normalize_name(column).casefold()]

    return {role: find_indices(column) for role, column in columns.items()}


def has_shared_axis_column(columns: Columns) -> bool:
    axis_columns = [str(column) for role, column in columns.items() if role != "name"]
    return len(axis_columns) == 2 and axis_columns[0] == axis_columns[1]


def find_point_layout(grid: Grid, columns: Columns) -> StopLayout | None:
    """Find a column whose cells hold both coordinates."""
    requested_axes = [role for role in columns if role != "name"]
    if requested_axes and not has_shared_axis_column(columns):
        return None
    rows = [row[:MAX_HEADER_COLUMNS] for row in grid.rows[: 2 * MAX_HEADER_ROWS]]
    first_row = next((i for i, row in enumerate(rows) if any(map(split_point, row))), len(rows))
    if not (candidates := find_point_columns(rows[first_row:])):
        return None
    # A stop without coordinates may precede the first point, so the header is the first full row.
    min_count = min(2, len(rows[first_row]) - rows[first_row].count(""))
    header = None
    for row_index, row in enumerate(rows[:first_row]):
        has_heading = pad_row(row, candidates[0].column + 1)[candidates[0].column] != ""
        if has_heading and len(row) - row.count("") >= min_count:
            header = grid.rows[row_index]
            first_row = row_index + 1
            if min_count > 1:
                break
    titles = pad_row(header or (), max(map(len, rows[first_row:])))
    requested = find_requested_columns(titles, columns)
    if requested_axes:
        candidates = [item for item in candidates if item.column in requested[requested_axes[0]]]
    if not (candidates and all(requested.values())):
        return None
    if len(candidates) > 1:
        numbers = [item.column + 1 for item in candidates]
        raise grid.create_error(
            f"the columns {numbers[0]} and {numbers[1]} both hold points. Give --columns "
            f"lat={numbers[0]},lon={numbers[0]} or the like, with the axes in the cell's order",
            first_row,
        )
    [(column, is_wkt)] = candidates
    axes = requested_axes or choose_point_axes(grid, first_row, column, titles[column], is_wkt)
    if is_wkt:  # its order is fixed
        axes = sorted(axes, key=lambda axis: axis in ("lat", "y"))
    name_columns = (requested if "name" in columns else headings.find_role_columns(titles))["name"]
    names = [index for index in name_columns if index != column][:1]
    roles = dict.fromkeys(axes, column) | ({"name": names[0]} if names else {})
    return StopLayout(first_row, header, roles, is_declared=True, has_point_cells=True)


def choose_point_axes(
    grid: Grid, first_row: int, column: int, heading: str, is_wkt: bool
) -> list[str]:
    """Return the axes in a cell's order: as the heading says, else degrees if they can be."""
    text = " ".join(headings.split_heading(heading))
    if match := re.search(r"(lat)\w*? ?(?:lon|lng)|(?:lon|lng)\w*? ?lat", text):
        return ["lat", "lon"] if match[1] else ["lon", "lat"]
    rows = grid.rows[first_row : first_row + MAX_SAMPLED_POINTS]
    pairs = [pair for row in rows if (pair := split_point(pad_row(row, column + 1)[column]))]
    if any(pair[0][-1] in "NSns" for pair in pairs):
        return ["lat", "lon"]
    values = np.array([[parse_angle(part, "NS") for part in pair] for pair in pairs])
    if not fits_degree_range(values):
        return ["x", "y"]
    if np.abs(values[:, int(is_wkt)]).max() <= 90 and not re.search(r"\bx ?y\b", text):
        return ["lon", "lat"] if is_wkt else ["lat", "lon"]
    number = column + 1
    raise grid.create_error(
        f"these may be degrees with the longitude first, or points in a plane. Give --columns "
        f"lon={number},lat={number} or --columns x={number},y={number}",
        first_row,
    )


def infer_layout(grid: Grid, options: ReadOptions) -> StopLayout:
    """Without known headings, use `options.columns` or else the only pair of numeric columns."""
    columns = options.columns
    if (first_row := grid.first_numeric_row) is None:
        raise InputError(
            "found no table. It needs a row per stop and a column each for latitude and longitude "
            "or x and y, or a distance matrix with the same names above and beside it. For stops "
            "with only names or addresses, give a table of costs as --distances"
        )
    width = len(grid.rows[first_row])
    row_above = pad_row(grid.rows[first_row - 1] if first_row else (), width)
    roles = {}
    for role, indices in find_requested_columns(row_above, columns).items():
        if not indices:
            raise InputError(
                f"there is no column {quote_value(columns[role])} for {role}", "--columns"
            )
        roles[role] = indices[0]
    sample = [row[:MAX_HEADER_COLUMNS] for row in grid.rows[first_row:][:MAX_HEADER_ROWS]]
    numeric_columns = []
    if is_inferred := roles.keys() <= {"name"}:
        numeric_columns = sorted(
            {index for row in sample for index, cell in enumerate(row) if is_number(cell)}
            - {*list_prize_columns(row_above, options)}
        )
        leftmost = min(numeric_columns, default=0)
        if len(numeric_columns) == 3 and is_counter([r[leftmost] for r in sample if r[leftmost:]]):
            roles.setdefault("name", leftmost)
        numeric_columns = [i for i in numeric_columns if i != roles.get("name") and i < width]
        roles |= zip("xy", numeric_columns, strict=False)
    elif not ({"lat", "lon"} <= roles.keys() or {"x", "y"} <= roles.keys()):
        raise InputError("name both lat and lon, or both x and y", "--columns")
    axis_headings = [row_above[i] for role, i in roles.items() if role != "name"]
    has_header = any(cell != "" for cell in axis_headings) and any(c != "" for c in row_above[1:])
    if any(map(is_number, axis_headings)):
        raise grid.create_skippable_error("this row has only one coordinate", [first_row - 1])
    if not has_header:
        check_numbered_header(grid, first_row)
    if is_inferred:
        if has_header:
            listed = ", ".join(map(quote_value, row_above[: headings.MAX_LISTED_HEADINGS]))
            raise grid.create_error(
                f"{listed} has no pair of coordinates. {COLUMNS_HINT}. If the stops have none, "
                "give a table of costs as --distances",
                first_row - 1,
            )
        if is_edge_list(sample, width):
            raise grid.create_error(
                "two columns hold the same names, so each row may be an edge and not a stop. "
                "Give --cost 3 or the like to read each row as an origin, a destination and a "
                "cost, save a road graph as an .edges file, or give --columns x=3,y=4 for stops",
                first_row,
            )
        if len(numeric_columns) == width == len(grid.rows) - first_row > 3:
            raise grid.create_error(
                "this is a square of numbers without an empty diagonal. Give --format dense to "
                f"minimise it as a QUBO, or --matrix if it holds distances. {COLUMNS_HINT}",
                first_row,
            )
        if len(numeric_columns) != 2 or numeric_columns[1] > numeric_columns[0] + 1:
            raise grid.create_error(
                f"no header says which numbers are the coordinates. {COLUMNS_HINT}", first_row
            )
    return StopLayout(first_row, row_above if has_header else None, roles, is_inferred)


def check_numbered_header(grid: Grid, first_row: int) -> None:
    """Reject a first row 0, 1, ...: pandas writes this header for unnamed columns."""
    cells = [name for name in normalize_names(grid.rows[first_row]) if name]
    if len(grid.rows) > first_row + 1 and cells == [str(k) for k in range(len(cells))]:
        raise grid.create_error(
            "this row may be a header that numbers the columns, as pandas writes it. If it is, "
            f"give {grid.format_skip_flag([first_row])}; if it is a stop, add a header such as x,y",
            first_row,
        )


def is_edge_list(rows: Sequence[Row], width: int) -> bool:
    """Return whether two columns look like the endpoints of edges."""
    columns = zip(*(normalize_names(pad_row(row, width)[:width]) for row in rows), strict=True)
    # Integer coordinates repeat too, so numeric endpoints must be exactly the same ids.
    for tails, heads in combinations(list(columns)[:4], 2):
        loops = [tail for tail, head in zip(tails, heads, strict=True) if tail == head]
        shared = {*tails} & {*heads}
        if len(shared) == 1:  # as when one town has its country's name
            shared -= {*loops}
        if "" in shared or 2 * len(loops) > len(rows):
            continue
        if any(map(is_number, shared)):
            is_ring = width == 3 and len(rows) > 3 and not loops and is_counter(tails)
            if is_ring and {*tails} == {*heads}:
                return True
        elif shared and 2 * len(shared) >= min(len({*tails}), len({*heads})):
            return True
    return False
