"""Problems in JSON: a table from OSRM, GeoJSON, an array of rows, or a list of records."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hopsolve.common.arrays import to_int_if_exact
from hopsolve.common.errors import InputError, quote_value
from hopsolve.formats import map_points
from hopsolve.formats.cost_table import CostTable
from hopsolve.formats.source import Source
from hopsolve.formats.spreadsheet import sheets
from hopsolve.formats.spreadsheet.grid import Grid, check_cell_count
from hopsolve.problems import tables
from hopsolve.problems.tsp import TSP

COST_KEYS = ("durations", "distances")  # in order of preference


def parse_problem(source: Source) -> TSP:
    document = source.decode_json()
    if isinstance(document, list):
        return sheets.parse_sheet(build_grid(document), source)
    if isinstance(document, dict) and "type" in document:
        return map_points.build_problem(map_points.read_geojson(document), source)
    return read_osrm_table(document, source).to_problem(source.name)


def parse_cost_table(source: Source) -> CostTable:
    document = source.decode_json()
    if isinstance(document, list):
        return sheets.parse_cost_table(build_grid(document), source)
    return read_osrm_table(document, source)


def build_grid(items: list[Any]) -> Grid:
    if items and all(isinstance(item, dict) for item in items):
        keys = list(dict.fromkeys(key for item in items for key in item))
        check_cell_count(len(items) * len(keys))
        rows = [keys, *([item.get(key) for key in keys] for item in items)]
    elif all(isinstance(item, list) for item in items):
        rows = items
    else:
        raise InputError("expected a list of rows or of records")
    cells = [tuple(map(map_points.convert_property, row)) for row in rows]
    return Grid(cells, item_noun="item", first_row_number=int(rows is items))


def read_osrm_table(document: Any, source: Source) -> CostTable:
    """Read a response of OSRM's table service, in which null is a missing edge."""
    fields = document if isinstance(document, dict) else {}
    if fields.get("code", "Ok") != "Ok" and fields.keys().isdisjoint(COST_KEYS):
        reason = quote_value(fields.get("message", fields["code"]))
        raise InputError(f"this is an error response from OSRM: {reason}")
    if "solution" in fields:
        raise InputError(
            "this looks like a saved result. Give it as --warm-start, with its problem"
        )
    if not (keys := [key for key in COST_KEYS if key in fields]):
        raise InputError(
            f"this is JSON with the keys {quote_value(list(fields))}. Expected GeoJSON, a list of "
            'rows or records, or a table from OSRM with "durations" or "distances"'
        )
    key = keys[0] if source.options.cost is None else str(source.options.cost).lower()
    if key not in keys:
        raise InputError(f"must be {' or '.join(keys)}, not {quote_value(key)}", "--cost")
    matrix = convert_matrix(fields[key], key)
    if (missing := source.options.missing_number) is not None:
        matrix = tables.replace_missing(matrix, missing)
    sources, destinations = (
        read_waypoints(fields.get(side), len(matrix)) for side in ("sources", "destinations")
    )
    if sources is not None and destinations is not None:
        source_order, destination_order = (
            np.lexsort(side.T[:2]) for side in (sources, destinations)
        )
        if not np.allclose(sources[source_order, :2], destinations[destination_order, :2], 0, 1e-5):
            raise InputError("the sources and the destinations are different locations")
        matrix[:, source_order] = matrix[:, destination_order]
    problem = TSP.from_matrix(
        to_int_if_exact(matrix), labels=range(1, len(matrix) + 1), missing=math.inf
    )
    waypoints = destinations if sources is None else sources
    if waypoints is None:
        return CostTable(problem, is_named=False)
    return CostTable(problem, is_named=False, positions=waypoints[:, :2], offsets=waypoints[:, 2])


def convert_matrix(rows: Any, key: str) -> NDArray[np.float64]:
    if not isinstance(rows, list) or not rows:
        raise InputError(f'"{key}" is not a list of rows')
    for number, row in enumerate(rows, 1):
        location = f'row {number} of "{key}"'
        if not isinstance(row, list) or len(row) != len(rows):
            raise InputError(
                f"expected {len(rows):,} entries, one per row. Request the table without "
                "sources= and destinations=",
                location=location,
            )
        if not set(map(type, row)) <= {int, float, type(None)}:
            entry = next(item for item in row if type(item) not in (int, float, type(None)))
            raise InputError(f"{quote_value(entry)} is not a number or null", location=location)
    try:
        matrix = np.array(rows, np.float64)
    except OverflowError:
        raise InputError(f'"{key}" has an entry beyond {tables.MAX_MAGNITUDE:g}') from None
    matrix[np.isnan(matrix)] = np.inf
    np.fill_diagonal(matrix, 0)
    return matrix


def read_waypoints(waypoints: Any, size: int) -> NDArray[np.float64] | None:
    """Return latitude, longitude and metres from the requested position (or NaN) per waypoint."""
    try:
        rows = [
            (
                item["location"][1],
                item["location"][0],
                item.get("distance", item.get("snapped_distance")),
            )
            for item in waypoints
        ]
        return np.array(rows, np.float64).reshape(size, 3)
    except TypeError, LookupError, ValueError, OverflowError:
        return None
