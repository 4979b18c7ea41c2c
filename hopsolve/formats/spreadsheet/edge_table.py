"""A sheet with one row per origin, destination and cost."""

import math
from typing import NamedTuple

import numpy as np

from hopsolve.common.arrays import to_int_if_exact
from hopsolve.common.errors import InputError, quote_value
from hopsolve.formats.source import ReadOptions, describe_sentinel
from hopsolve.formats.spreadsheet.cells import is_cost, normalize_typography
from hopsolve.formats.spreadsheet.distance_table import parse_cost_rows
from hopsolve.formats.spreadsheet.grid import MAX_HEADER_COLUMNS, MAX_HEADER_ROWS, Grid, pad_row
from hopsolve.formats.spreadsheet.stop_layout import find_requested_columns
from hopsolve.formats.spreadsheet.stop_table import LETTER, get_column
from hopsolve.formats.spreadsheet.totals import remove_total_rows
from hopsolve.problems import tables
from hopsolve.problems.headings import (
    MAX_LISTED_HEADINGS,
    ROLE_SPELLINGS,
    Row,
    convert_names_to_labels,
    normalize_names,
    split_heading,
)
from hopsolve.problems.tsp import TSP

ENDPOINT_WORDS = (
    {
        "from",
        "origin",
        "origins",
        "orig",
        "source",
        "src",
        "input",
        "start",
        "von",
        "origen",
        "origine",
        "depart",
        "van",
        "fra",
    },
    {
        "to",
        "destination",
        "destinations",
        "dest",
        "dst",
        "target",
        "end",
        "nach",
        "ziel",
        "destino",
        "arrivee",
        "naar",
        "til",
    },
)
ENDPOINT_QUALIFIERS = {*ROLE_SPELLINGS["name"].split(), "index", "point", "zone", "fid", "oid"}
NON_COST_WORDS = {
    *(word for axis in ("lat", "lon", "x", "y") for word in ROLE_SPELLINGS[axis].split()),
    *("id", "fid", "oid", "objectid", "index", "rank"),
}


class EdgeLayout(NamedTuple):
    first_row: int
    header: Row  # blank if the sheet has none
    origin: int
    destination: int


def find_endpoint_column(header: Row, words: set[str]) -> int | None:
    for index, heading in enumerate(header[:MAX_HEADER_COLUMNS]):
        if not LETTER.search(str(heading)):  # a fast path for a matrix
            continue
        heading_words = set(split_heading(heading))
        joined = {word.removesuffix("id") for word in heading_words}  # as in ORIGINID
        if joined & words and heading_words <= words | ENDPOINT_QUALIFIERS | {
            f"{w}id" for w in words
        }:
            return index
    return None


def find_layout_by_header(grid: Grid) -> EdgeLayout | None:
    for first_row, header in enumerate(grid.rows[:MAX_HEADER_ROWS], 1):
        origin, destination = (find_endpoint_column(header, words) for words in ENDPOINT_WORDS)
        if origin is None or destination is None or origin == destination:
            continue
        # Stops with a start and an end time have these headings too.
        sample = grid.rows[first_row : first_row + MAX_HEADER_ROWS]
        cells = [pad_row(row, len(header))[origin] for row in sample]
        if sample and not all(":" in str(cell) and str(cell)[:1].isdigit() for cell in cells):
            return EdgeLayout(first_row, header, origin, destination)
    return None


def infer_layout(grid: Grid) -> EdgeLayout:
    """Without known headings, the first two columns are the origin and the destination."""
    for first_row, row in enumerate(grid.rows[:MAX_HEADER_ROWS]):
        filled = [index for index, cell in enumerate(row) if cell != ""]
        if len(filled) > 2 and any(is_cost(row[index]) for index in filled[2:]):
            header = pad_row(grid.rows[first_row - 1] if first_row else (), len(row))
            return EdgeLayout(first_row, header, filled[0], filled[1])
    raise InputError(
        "found no table of costs. It needs a row and a column for each stop, or a row for each "
        "origin, destination and cost"
    )


def choose_cost_column(grid: Grid, layout: EdgeLayout, options: ReadOptions) -> int:
    header = layout.header
    if options.cost is not None:
        indices = find_requested_columns(header, {"cost": options.cost})["cost"]
        if not indices or indices[0] in (layout.origin, layout.destination):
            raise InputError(f"there is no column of costs {quote_value(options.cost)}", "--cost")
        return indices[0]
    sample = [pad_row(row, len(header)) for row in grid.rows[layout.first_row :][:MAX_HEADER_ROWS]]
    indices = [
        index
        for index, heading in enumerate(header[:MAX_HEADER_COLUMNS])
        if index not in (layout.origin, layout.destination)
        and (heading != "" or index > layout.origin)  # pandas writes its index first
        and NON_COST_WORDS.isdisjoint(split_heading(heading))
        and any(is_cost(row[index]) for row in sample)
    ]
    if len(indices) == 1:
        return indices[0]
    if not indices:
        raise grid.create_error(
            "each row has an origin and a destination, but no column holds numbers as costs",
            layout.first_row,
        )
    choices = ", ".join(
        f"{quote_value(header[index])} ({index + 1})" if header[index] != "" else str(index + 1)
        for index in indices[:MAX_LISTED_HEADINGS]
    )
    raise grid.create_error(
        f"the costs may be in any of the columns {choices}. Give --cost with a heading or a number",
        layout.first_row,
    )


def parse_problem(grid: Grid, layout: EdgeLayout, name: str, options: ReadOptions) -> TSP:
    """An unlisted pair is a missing edge. If no pair is listed both ways, costs are symmetric."""
    cost_column = choose_cost_column(grid, layout, options)
    rows = remove_total_rows(grid.extract_table(layout.first_row, len(layout.header)), (), ".")
    endpoints = [normalize_names(get_column(rows, i)) for i in (layout.origin, layout.destination)]
    if blank_rows := [i for i, pair in enumerate(zip(*endpoints, strict=True)) if not all(pair)]:
        raise grid.create_skippable_error(
            "the origin or the destination is missing", [layout.first_row + i for i in blank_rows]
        )
    index_by_name = {key: i for i, key in enumerate(dict.fromkeys(endpoints[0] + endpoints[1]))}
    size = len(index_by_name)
    tables.check_size(np.empty(size, np.bool_), tables.MAX_MATRIX_CITIES, "matrix")
    origins, destinations = (
        np.fromiter(map(index_by_name.__getitem__, column), np.int64) for column in endpoints
    )

    def create_error(index: int, predicate: str) -> InputError:
        origin, destination = (quote_value(column[index]) for column in endpoints)
        return grid.create_error(
            f"the cost from {origin} to {destination} {predicate}", layout.first_row + index
        )

    cells = np.array(get_column(rows, cost_column), object)
    cells[origins == destinations] = "0"
    [costs], decimal_mark = parse_cost_rows(grid, cells[None, :], options)
    if options.missing_number is not None:
        costs[(costs == options.missing_number) & (origins != destinations)] = np.inf
    if (is_invalid := ~(costs > -np.inf)).any():
        text = quote_value(normalize_typography(cells[is_invalid.argmax()]))
        raise create_error(
            int(is_invalid.argmax()),
            f"is {text}. Write a number such as 12{decimal_mark}5, or give --missing {text} if "
            "that marks a missing edge",
        )
    if options.missing is None and costs.min() < 0:
        raise create_error(int(costs.argmin()), describe_sentinel(costs.min()))

    matrix = np.full((size, size), np.nan)
    matrix[origins, destinations] = costs
    if (is_conflict := matrix[origins, destinations] != costs).any():
        raise create_error(int(is_conflict.argmax()), "is also listed with another value")
    if np.isnan(matrix[destinations, origins][origins != destinations]).all():
        matrix[destinations, origins] = costs
    matrix[np.isnan(matrix)] = np.inf
    np.fill_diagonal(matrix, 0)
    return TSP.from_matrix(
        to_int_if_exact(matrix),
        labels=convert_names_to_labels(list(index_by_name)),
        name=name,
        directed=tables.has_empty_triangle(matrix),
        missing=math.inf,
    )
