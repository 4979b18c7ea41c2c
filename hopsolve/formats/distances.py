"""Read a file of stops and a table of costs as one problem: `distances=` of `hopsolve.read`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice

from hopsolve.common.errors import InputError
from hopsolve.formats import json_problems
from hopsolve.formats.cost_table import CostTable, Stops, format_names
from hopsolve.formats.registry import Format
from hopsolve.formats.source import ReadOptions, Source
from hopsolve.formats.spreadsheet import name_table, sheets
from hopsolve.problems.headings import convert_names_to_labels, normalize_names
from hopsolve.problems.labels import Label
from hopsolve.problems.sheet import Sheet
from hopsolve.problems.tsp import TSP


def split_options(options: ReadOptions) -> tuple[ReadOptions, ReadOptions]:
    """Return the options that apply to the stops, and those that apply to the table."""
    table_options = ReadOptions(
        encoding=options.encoding,
        decimal=options.decimal,
        matrix=options.matrix,
        missing=options.missing,
        cost=options.cost,
        sheet=options.distances_sheet,
    )
    return replace(options, matrix=False, missing=None, cost=None), table_options


def parse_tour_problem(file_format: Format, source: Source) -> TSP:
    assert file_format.parse_problem is not None
    if not file_format.holds_tours:
        raise InputError(f"applies to tours, not to the {file_format.name} format", "--distances")
    problem = file_format.parse_problem(source)
    assert isinstance(problem, TSP)
    return problem


def parse_cost_table(file_format: Format, source: Source) -> CostTable:
    if file_format.parse_grid:
        return sheets.parse_cost_table(file_format.parse_grid(source), source)
    if file_format.name == "json":
        return json_problems.parse_cost_table(
            replace(source, options=replace(source.options, encoding=None))
        )
    problem = parse_tour_problem(file_format, source)
    if problem.matrix is None:
        raise InputError("this file lists coordinates, not the costs between stops")
    return CostTable(problem, is_named=not isinstance(problem.labels, range))


def parse_stops(file_format: Format, source: Source, table_labels: Sequence[Label]) -> Stops:
    if file_format.parse_grid:
        return sheets.parse_stops(file_format.parse_grid(source), source, table_labels)
    problem = parse_tour_problem(file_format, source)
    if problem.points is None:
        raise InputError("this file holds distances already, and not a list of stops")
    if problem.has_prizes:
        raise InputError("applies to a list of stops, not to an OPLib problem", "--distances")
    return Stops.from_problem(problem, source.options)


def parse_rows(file_format: Format, source: Source, labels: Sequence[Label]) -> Sheet:
    """Return the row of each of `labels`, which were read from this file earlier."""
    if file_format.parse_grid:
        grid = sheets.apply_skip(file_format.parse_grid(source), source.options)
        stops = name_table.parse_stops(grid, source, labels)
    else:
        stops = parse_stops(file_format, source, labels)
    if (sheet := stops.sheet) is None:
        raise InputError("this file has no rows besides its coordinates")
    columns = islice(zip(*sheet.rows, strict=False), len(sheet.header))
    candidates = chain(
        [stops.labels],
        (convert_names_to_labels(normalize_names(column)) for column in columns),
        [range(1, len(labels) + 1)] if len(labels) == len(sheet.rows) else [],
    )
    for row_labels in candidates:
        row_by_label = dict(zip(row_labels, sheet.rows, strict=True))
        if all(map(row_by_label.__contains__, labels)):
            return replace(sheet, rows=[row_by_label[label] for label in labels])
    known_labels = set(stops.labels)
    absent = [str(label) for label in labels if label not in known_labels]
    raise InputError(f"the sheet lacks the route's {format_names(absent)}")
