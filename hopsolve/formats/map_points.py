"""Read the points of GeoJSON, GPX and KML files as a table with one row per stop."""

import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from hopsolve.common.errors import InputError, quote_value
from hopsolve.formats.files import check_archive_size
from hopsolve.formats.source import Source
from hopsolve.formats.spreadsheet import stop_table
from hopsolve.formats.spreadsheet.grid import Grid, check_cell_count
from hopsolve.formats.spreadsheet.stop_layout import StopLayout, find_requested_columns
from hopsolve.formats.xml_documents import parse_xml
from hopsolve.problems.headings import Cell, find_role_columns, make_names_unique
from hopsolve.problems.tsp import TSP

DEGREE_SYSTEMS = re.compile(r"CRS:?8[34]|\b(4326|4258|4269|4283|4674|6668|7844|4979)\b")
GPX_FIELDS = ("name", "cmt", "desc", "sym", "type", "ele", "time")
KML_FIELDS = ("name", "description", "address")
LINE_TYPES = ("LineString", "MultiLineString")


class MapPoint(NamedTuple):
    east: Cell  # the longitude or x; "" if the feature has no point
    north: Cell
    properties: dict[str, Any]


class PointTable(NamedTuple):
    grid: Grid  # the first row is the header
    axes: dict[str, int]  # the column of lat and lon, or of x and y


def build_table(points: Iterable[MapPoint], *, is_spherical: bool = True) -> PointTable:
    """Return the properties as columns, then the coordinates unless properties repeat them."""
    stops = list(points)
    if not stops:
        raise InputError("the file has no points")
    keys = list(dict.fromkeys(key for stop in stops for key in stop.properties))
    check_cell_count(len(stops) * (len(keys) + 2))
    columns = [[convert_property(stop.properties.get(key)) for stop in stops] for key in keys]
    easts, norths = [stop.east for stop in stops], [stop.north for stop in stops]
    new_columns = (
        [("lat", "latitude", norths), ("lon", "longitude", easts)]
        if is_spherical
        else [("x", "x", easts), ("y", "y", norths)]
    )
    role_columns = find_role_columns(keys)
    axes = {}
    for axis, heading, values in new_columns:
        axes[axis] = next((i for i in role_columns[axis] if columns[i] == values), len(keys))
        if axes[axis] == len(keys):
            keys.append(heading)
            columns.append(values)
    rows = [tuple(make_names_unique(keys)), *zip(*columns, strict=True)]
    return PointTable(
        Grid(rows, item_noun="point", first_row_number=0, keeps_empty_rows=True), axes
    )


def convert_property(value: Any) -> Cell:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else value


def find_layout(table: PointTable, source: Source) -> tuple[Grid, StopLayout]:
    grid = replace(table.grid, skipped_row_numbers=frozenset(source.options.skip))
    header = grid.rows[0]
    columns = source.options.columns
    if columns.keys() - {"name"}:
        raise InputError("only name applies to a map, whose points have coordinates", "--columns")
    names = (find_requested_columns(header, columns) or find_role_columns(header))["name"]
    if columns and not names:
        raise InputError(f"there is no property {quote_value(columns['name'])}", "--columns")
    roles = table.axes | ({"name": names[0]} if names else {})
    return grid, StopLayout(1, header, roles, is_declared=True)


def build_problem(table: PointTable, source: Source) -> TSP:
    return stop_table.parse_problem(*find_layout(table, source), source.name, source.options)


def read_geojson(document: Any) -> PointTable:
    """Take the points. The vertices of a line count only if it is the only geometry."""
    if not isinstance(document, dict) or "type" not in document:
        raise InputError('this is JSON, but not GeoJSON: it has no "type"')
    features = document.get("features") if document["type"] == "FeatureCollection" else [document]
    points: list[MapPoint] = []
    lines = []
    if not isinstance(features, list):
        raise InputError('"features" is not a list')
    for number, feature in enumerate(features, 1):
        try:
            geometry = feature.get("geometry", feature) or {"type": "Point", "coordinates": []}
            properties = dict(feature.get("properties") or {})
            if "id" in feature:
                properties.setdefault("id", feature["id"])
            for part in geometry.get("geometries", [geometry]):
                if part["type"] in LINE_TYPES:
                    lines.append(part)
                else:
                    points += (create_point(item, properties) for item in list_positions(part))
        except InputError as error:
            raise InputError(error.reason, location=f"feature {number}") from None
        except AttributeError, KeyError, TypeError, ValueError:
            raise InputError(
                f"{quote_value(feature)} is not a GeoJSON feature", location=f"feature {number}"
            ) from None
    if not points and lines:
        vertices = lines[0].get("coordinates")
        if len(lines) > 1 or lines[0]["type"] != "LineString" or not isinstance(vertices, list):
            raise InputError("the file has lines but no points. Export the stops as points")
        points = remove_closing_point([create_point(vertex, {}) for vertex in vertices])
    system = json.dumps(document.get("crs") or "CRS84")
    return build_table(points, is_spherical=bool(DEGREE_SYSTEMS.search(system)))


def list_positions(geometry: dict[str, Any]) -> list[Any]:
    if geometry["type"] not in ("Point", "MultiPoint"):
        raise InputError(
            f"a {quote_value(geometry['type'])} is not a stop. Export points, such as centroids"
        )
    return [geometry["coordinates"]] if geometry["type"] == "Point" else geometry["coordinates"]


def create_point(position: Any, properties: dict[str, Any]) -> MapPoint:
    east, north = position[:2] if isinstance(position, list) and len(position) > 1 else ("", "")
    return MapPoint(convert_property(east), convert_property(north), properties)


def remove_closing_point(points: list[MapPoint]) -> list[MapPoint]:
    return points[:-1] if len(points) > 1 and points[0][:2] == points[-1][:2] else points


def parse_document(source: Source, root_tag: str, data: bytes) -> Element:
    encoding = source.options.encoding
    if encoding:
        data = replace(source, data=data).decode_text().encode()
    root = parse_xml(data, "utf-8" if encoding else None)
    if root.tag != root_tag:
        raise InputError(f"the root element is {quote_value(root.tag)}, not {root_tag!r}")
    return root


def get_child_texts(element: Element, tags: Iterable[str]) -> dict[str, Any]:
    return {tag: text.strip() for tag in tags if (text := element.findtext(tag))}


def convert_coordinate(text: str) -> Cell:
    try:
        return float(text)
    except ValueError:
        return text


def read_gpx(source: Source, *, prefers_route: bool = False) -> PointTable:
    """Take the waypoints, or else the points of the routes, or else those of the tracks."""
    root = parse_document(source, "gpx", source.data)
    route_points = root.findall("rte/rtept")
    waypoints = [] if prefers_route and route_points else root.findall("wpt")
    elements = waypoints or route_points or root.findall("trk/trkseg/trkpt")
    points = [
        MapPoint(
            convert_coordinate(element.get("lon", "")),
            convert_coordinate(element.get("lat", "")),
            get_child_texts(element, GPX_FIELDS),
        )
        for element in elements
    ]
    return build_table(points if waypoints else remove_closing_point(points))


def read_kml(source: Source) -> PointTable:
    data = extract_kml(source.data) if source.data.startswith(b"PK") else source.data
    return build_table(iterate_placemarks(parse_document(source, "kml", data)))


def extract_kml(data: bytes) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_archive_size(archive)
            for member in archive.infolist():
                if member.filename.lower().endswith(".kml"):
                    with archive.open(member) as file:
                        return file.read(member.file_size)
    except (zipfile.BadZipFile, RuntimeError) as error:
        raise InputError(f"this KMZ archive is damaged: {quote_value(str(error))}") from None
    raise InputError("the archive has no .kml file")


def iterate_placemarks(root: Element) -> Iterator[MapPoint]:
    """Yield each point. A placemark with no geometry at all yields one without coordinates."""
    for placemark in root.iter("Placemark"):
        properties = get_child_texts(placemark, KML_FIELDS)
        for field in placemark.iterfind("ExtendedData//*[@name]"):
            text = field.findtext("value") or field.text or ""
            properties.setdefault(field.attrib["name"], text.strip())
        texts = [point.findtext("coordinates", "") for point in placemark.iter("Point")]
        has_shape = any(element.tag in ("coordinates", "coord") for element in placemark.iter())
        for text in texts or ([] if has_shape else [""]):
            yield create_point(list(map(convert_coordinate, text.split(","))), properties)
