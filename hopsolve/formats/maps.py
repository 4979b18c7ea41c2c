"""Write tours for maps: GeoJSON (RFC 7946) and GPX."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import batched, chain, islice
from typing import Any
from xml.sax.saxutils import escape

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopsolve.formats.result_table import iterate_solution_rows
from hopsolve.problems.headings import Cell, Row, make_names_unique
from hopsolve.problems.metrics import METRICS, SPHERICAL
from hopsolve.problems.tsp import TSP

Position = Sequence[float]  # longitude, latitude

BATCH_ROWS = 2000
INVALID_XML_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
SURROGATE = re.compile("[\ud800-\udfff]")
LITERAL_TYPES = {int, float, bool, type(None)}


class Geometry(msgspec.Struct, gc=False):
    type: str
    coordinates: Any


class Feature(msgspec.Struct, gc=False, tag="Feature"):
    geometry: Geometry
    properties: dict[str, Cell]


def is_spherical(problem: TSP) -> bool:
    metric = (problem.display or problem).metric
    return metric is not None and METRICS[metric][0] in SPHERICAL


def find_geojson_error(problem: TSP) -> str | None:
    if len(problem.axis_names) not in (0, 2, 3):
        return "GeoJSON needs one point of 2 or 3 coordinates per stop"
    if (points := (problem.display or problem).points) is None:
        return "GeoJSON needs coordinates, and this problem has only distances"
    if is_spherical(problem) or (np.abs(points[:, :2]) <= (180, 90)).all():
        return None
    return (
        "GeoJSON positions are degrees of longitude and latitude, and these x and y are outside "
        "their range. GIS software imports a .csv in any coordinate system"
    )


def find_gpx_error(problem: TSP) -> str | None:
    return None if is_spherical(problem) else "GPX needs latitudes and longitudes"


def list_line_stops(problem: TSP, tour: Sequence[int]) -> list[int]:
    return [*tour] if problem.open else [*tour, tour[0]]


def compute_positions(problem: TSP, cities: ArrayLike) -> NDArray[np.float64]:
    """Return longitude and latitude, or x and y, per city."""
    located = problem.display or problem
    assert located.points is not None
    order = np.asarray(cities)
    if not is_spherical(problem):
        return located.points[order]
    degrees = np.degrees(located.geometry[1]) if located.metric == "GEO" else located.points
    latitudes, longitudes = degrees[order, :2].T
    longitudes = np.where(np.abs(longitudes) > 180, (longitudes + 180) % 360 - 180, longitudes)
    return np.column_stack((longitudes, latitudes))


def split_at_antimeridian(
    array: NDArray[np.float64], positions: list[Position]
) -> list[list[Position]]:
    """Cut a line wherever its shorter direction crosses ±180°, as RFC 7946, 3.1.9 asks.

    `array` and `positions` hold the same line.
    """
    lines: list[list[Position]] = [[]]
    start = 0
    for end in (np.flatnonzero(np.abs(np.diff(array[:, 0])) > 180) + 1).tolist():
        start_longitude, start_latitude = positions[end - 1]
        longitude, latitude = positions[end]
        boundary = math.copysign(180, start_longitude)
        span = longitude + 2 * boundary - start_longitude
        fraction = (boundary - start_longitude) / span if span else 0
        crossing_latitude = start_latitude + fraction * (latitude - start_latitude)
        lines[-1] += [*positions[start:end], (boundary, crossing_latitude)]
        lines.append([(-boundary, crossing_latitude)])
        start = end
    lines[-1] += positions[start:]
    return lines


def convert_cell(cell: Cell) -> Cell:
    """Return a value that JSON holds. A lone surrogate becomes its escape sequence."""
    if type(cell) in LITERAL_TYPES:
        return cell
    if isinstance(cell, np.number | np.bool_):
        return cell.item()
    return str(cell).encode(errors="backslashreplace").decode()


def convert_column(cells: Row) -> Iterable[Cell]:
    types = set(map(type, cells))
    if types <= LITERAL_TYPES or (types == {str} and not SURROGATE.search("".join(cells))):
        return cells
    return map(convert_cell, cells)


def format_geojson(problem: TSP, tour: Sequence[int]) -> bytes:
    """Return the tour as a line, then a point per stop with its row as properties."""
    array = compute_positions(problem, list_line_stops(problem, tour))
    positions: list[Position] = list(zip(*array.T.tolist(), strict=True))
    lines = split_at_antimeridian(array, positions) if is_spherical(problem) else [positions]
    summary = {"name": convert_cell(problem.name), "length": problem.compute_length(tour)}
    skipped_positions = []
    if problem.has_prizes:
        summary["collected_prize"] = problem.summarize_visits(tour).collected_prize
        skipped_positions = compute_positions(problem, problem.find_skipped_cities(tour)).tolist()
    encoder = msgspec.json.Encoder()
    chunks = []
    if len(lines) > 1:
        chunks.append(encoder.encode(Feature(Geometry("MultiLineString", lines), summary)))
    elif len(positions) > 1:
        chunks.append(encoder.encode(Feature(Geometry("LineString", positions), summary)))
    rows = iterate_solution_rows(problem, tour, typed=True)
    header = make_names_unique(list(map(convert_cell, next(rows))))
    geometries = map(
        partial(Geometry, "Point"), chain(islice(positions, len(tour)), skipped_positions)
    )
    for batch in batched(rows, BATCH_ROWS, strict=False):
        converted_rows = zip(*map(convert_column, zip(*batch, strict=True)), strict=True)
        features = [
            Feature(geometry, dict(zip(header, row)))  # noqa: B905 (a keyword slows each call)
            for row, geometry in zip(converted_rows, geometries, strict=False)
        ]
        chunks.append(encoder.encode_lines(features)[:-1].replace(b"\n", b",\n"))
    chunks[0] = b'{"type": "FeatureCollection", "features": [\n' + chunks[0]
    chunks[-1] += b"\n]}\n"
    return b",\n".join(chunks)


def format_gpx(problem: TSP, tour: Sequence[int]) -> str:
    """Return one route with a named point per visit. With prizes, each stop is also a waypoint."""

    def format_name(label: object) -> str:
        return f"<name>{escape(INVALID_XML_CHARACTER.sub('?', str(label)))}</name>"

    def format_points(tag: str, cities: Sequence[int], point_type: str = "") -> Iterator[str]:
        positions = compute_positions(problem, np.array(cities, np.int64)).tolist()
        type_element = point_type and f"<type>{point_type}</type>"
        for (longitude, latitude), label in zip(positions, problem.to_labels(cities), strict=True):
            longitude = -180 if longitude == 180 else longitude  # the schema excludes 180
            attributes = f'lat="{latitude:.9f}" lon="{longitude:.9f}"'
            yield f"<{tag} {attributes}>{format_name(label)}{type_element}</{tag}>"

    waypoints: list[str] = []
    if problem.has_prizes:
        waypoints += format_points("wpt", tour, "visited")
        waypoints += format_points("wpt", problem.find_skipped_cities(tour).tolist(), "skipped")
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<gpx version="1.1" creator="hopsolve" xmlns="http://www.topografix.com/GPX/1/1">',
        *waypoints,
        f"<rte>{format_name(problem.name)}",
        *format_points("rtept", list_line_stops(problem, tour)),
        "</rte></gpx>\n",
    ]
    return "\n".join(lines)
