"""Other tools' files: the optimum of each, by enumeration, and the messages for unreadable ones."""

import datetime
import io
import json
import lzma
import math
import zipfile
from compression import bz2, gzip, zstd
from itertools import permutations
from pathlib import Path

import dimod
import numpy as np
import pytest
from dimod.serialization import coo

import hopsolve as hs
from hopsolve.formats import files
from hopsolve.formats.readers import read_solution
from model_files import find_optimum, list_states
from sheet_files import make_workbook, read_content

SAMPLES = Path(__file__).with_name("sample_files")
POINTS = [(45.8, 4.8), (48.9, 2.3), (43.6, 1.4), (47.2, -1.6)]
DISTANCES = [[0, 60, 90, 3600], [60, 0, 120, 30], [90, 120, 0, 45], [3600, 30, 45, 0]]
DENSE = np.array([[-7, 2, 3, 1], [2, -5, 4, 0], [3, 4, -9, -2], [1, 0, -2, -1]])


def find_shortest_length(problem):
    return min(problem.objective([0, *rest]) for rest in permutations(range(1, problem.size)))


def format_rows(rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def save_array(array):
    np.save(data := io.BytesIO(), array)
    return data.getvalue()


def format_points(template, opening="", closing=""):
    lines = (template.format(name=f"s{i}", lat=lat, lon=lon) for i, (lat, lon) in enumerate(POINTS))
    return "\n".join([opening, *lines, closing])


KML = format_points(
    "<Placemark><name>{name}</name><Point><coordinates> {lon},{lat},0 </coordinates></Point>"
    "</Placemark>",
    '<kml xmlns="http://www.opengis.net/kml/2.2"><Document><Placemark><name>road</name>'
    "<LineString><coordinates>1,2 3,4</coordinates></LineString></Placemark><Folder>",
    "</Folder></Document></kml>",
)


def make_archive(name, text):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, text)
    return data.getvalue()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("table.json", 2372),
        ("od_long.csv", 31),
        ("r_matrix.csv", 1761),
        ("stops.geojson", 2336136.099),
        ("one_cell.csv", 2336136.099),
        ("plain_points.tsp", 2031.814),
    ],
)
def test_sample_has_the_known_tour_length(name, expected):
    assert find_shortest_length(hs.read(SAMPLES / name)) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "file_format", "expected"),
    [("qbsolv.qubo", None, -7), ("dense.txt", "dense", -14), ("graph.col", None, 4)],
)
def test_sample_has_the_known_optimum(name, file_format, expected):
    assert find_optimum(hs.read(SAMPLES / name, file_format)) == expected


def test_concorde_tours_are_warm_starts(tmp_path):
    problem = hs.read(SAMPLES / "concorde.tsp")
    tour = read_solution(SAMPLES / "concorde.sol", problem)
    assert tour == [0, 2, 4, 1, 5, 3]
    assert find_shortest_length(problem) == 2035
    edges = [(a, b, 9) for a, b in zip(tour, [*tour[1:], 0], strict=True)]
    (tmp_path / "linkern.sol").write_text("6 6\n" + format_rows(edges, " "))
    assert read_solution(tmp_path / "linkern.sol", problem) == tour


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.csv", format_rows(DENSE)),
        (
            "q.csv",
            format_rows([["", *"abcd"], *([n, *r] for n, r in zip("abcd", DENSE, strict=True))]),
        ),
        ("q.csv", format_rows([["", *range(4)], *([n, *r] for n, r in enumerate(DENSE))])),
        ("q.txt", format_rows(DENSE, " ")),
        ("q.npy", save_array(DENSE)),
    ],
    ids=["csv", "labelled", "pandas", "text", "npy"],
)
def test_dense_qubo_needs_the_format_that_the_message_names(tmp_path, name, content):
    with pytest.raises(hs.InputError, match="--format dense"):
        read_content(tmp_path, content, name)
    assert find_optimum(read_content(tmp_path, content, name, format="dense")) == -14


@pytest.mark.parametrize("vartype", ["BINARY", "SPIN"])
def test_coo_has_the_energies_of_dimod(tmp_path, vartype):
    bqm = dimod.BQM({0: 1.5, 3: -2, 7: 0}, {(0, 3): -1, (3, 7): 4}, 0, vartype)
    with pytest.raises(hs.InputError, match="--format coo-binary"):
        read_content(tmp_path, coo.dumps(bqm), "q.coo")
    for problem in (
        read_content(tmp_path, coo.dumps(bqm, vartype_header=True), "q.coo"),
        read_content(tmp_path, coo.dumps(bqm), "q.txt", format=f"coo-{vartype.lower()}"),
    ):
        for state in list_states(problem):
            assert problem.objective(state) == bqm.energy(problem.to_labels(state))


def test_dimacs_edge_in_both_directions_counts_once(tmp_path):
    text = "p edge 3 4\ne 1 2\ne 2 1\ne 2 3\ne 3 2\n"
    assert find_optimum(read_content(tmp_path, text, "graph.col")) == 2


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.gpx",
            format_points(
                '<wpt lat="{lat}" lon="{lon}"><name>{name}</name></wpt>', "<gpx>", "</gpx>"
            ),
        ),
        ("a.kml", KML),
        ("a.kmz", make_archive("doc.kml", KML)),
        ("a.csv", format_points('{name},"{lat},{lon}"', "name,position")),
        ("a.csv", format_points('{name},"({lon}, {lat})"', 'name,"lng, lat"')),
        ("a.csv", format_points("POINT ({lon} {lat}),{name}", "WKT,name")),
        ("a.csv", format_points("{name};{lat} {lon}").replace(".", ",")),
        (
            "a.json",
            json.dumps([{"name": f"s{i}", "lng": b, "lat": a} for i, (a, b) in enumerate(POINTS)]),
        ),
    ],
    ids=["gpx", "kml", "kmz", "pair", "reversed pair", "wkt", "decimal commas", "records"],
)
def test_points_are_latitudes_and_longitudes(tmp_path, name, content):
    problem = read_content(tmp_path, content, name)
    assert problem.metric == "latlon"
    assert list(problem.labels) == ["s0", "s1", "s2", "s3"]
    assert problem.points.tolist() == list(map(list, POINTS))


def test_longitude_first_needs_columns(tmp_path):
    text = 'name,where\na,"151.2, -33.8"\nb,"144.9, -37.8"\n'
    with pytest.raises(hs.InputError, match="--columns lon=2,lat=2"):
        read_content(tmp_path, text)
    problem = read_content(tmp_path, text, columns={"lon": 2, "lat": 2})
    assert problem.points.tolist() == [[-33.8, 151.2], [-37.8, 144.9]]


def test_projected_geojson_is_planar(tmp_path):
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::25832"}}
    document = {"type": "MultiPoint", "coordinates": [[5e5, 6e6], [500003, 6000004]], "crs": crs}
    assert read_content(tmp_path, json.dumps(document), "a.geojson").objective([0, 1]) == 10


def label_matrix(rows, names="abcd"):
    return [["", *names], *([name, *row] for name, row in zip(names, rows, strict=True))]


def add_totals(rows):
    return [[*row, sum(row)] for row in [*rows, list(map(sum, zip(*rows, strict=True)))]]


DURATIONS = [[datetime.timedelta(seconds=value) for value in row] for row in DISTANCES]
EDGES = [(a, b, DISTANCES[i][j]) for i, a in enumerate("abcd") for j, b in enumerate("abcd")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.csv", format_rows(DISTANCES + 9999 * np.eye(4, dtype=int))),
        ("m.csv", format_rows(label_matrix(DISTANCES + 9999 * np.eye(4, dtype=int)))),
        ("m.csv", format_rows(DURATIONS)),
        ("m.csv", format_rows(label_matrix(DURATIONS))),
        ("m.xlsx", make_workbook(times=label_matrix(DURATIONS))),
        ("m.csv", format_rows([*label_matrix(DISTANCES), ["Total", *map(sum, DISTANCES)]])),
        ("m.csv", format_rows(label_matrix(add_totals(DISTANCES), [*"abcd", "Total"]))),
        ("m.csv", format_rows([("from", "to", "seconds"), *EDGES])),
        (
            "m.csv",
            format_rows([("Origin ID", "Destination ID", "t"), *(e for e in EDGES if e[0] < e[1])]),
        ),
        ("m.json", json.dumps(DISTANCES)),
        ("m.npy", save_array(DISTANCES)),
        ("m.tsp", "4\n" + format_rows(DISTANCES, " ")),
    ],
    ids=[
        "9999",
        "labelled 9999",
        "durations",
        "labelled durations",
        "workbook durations",
        "total row",
        "total row and column",
        "edges",
        "one direction",
        "json",
        "npy",
        "text",
    ],
)
def test_distance_tables_give_the_same_matrix(tmp_path, name, content):
    assert read_content(tmp_path, content, name).matrix.tolist() == DISTANCES


@pytest.mark.parametrize("has_row_names", [False, True])
def test_cities_named_start_and_end_are_no_edge_headings(tmp_path, has_row_names):
    rows = label_matrix(DISTANCES, ["Start", "b", "c", "End"])
    text = format_rows(rows if has_row_names else [row[1:] for row in rows])
    assert read_content(tmp_path, text).matrix.tolist() == DISTANCES


def test_totals_are_removed_despite_one_edited_cell(tmp_path):
    text = format_rows(label_matrix(add_totals(DISTANCES), [*"abcd", "Total"]))
    assert read_content(tmp_path, text.replace("a,0,60", "a,0,inf")).size == 4


def test_invalid_first_cell_of_a_dense_qubo_is_no_corner(tmp_path):
    with pytest.raises(hs.InputError, match="line 1: 'NaN' is not a finite number"):
        read_content(tmp_path, format_rows(DENSE).replace("-7", "NaN"), format="dense")


def test_city_named_total_is_kept(tmp_path):
    assert read_content(tmp_path, format_rows(label_matrix(DISTANCES, [*"abc", "Total"]))).size == 4


def test_null_from_osrm_is_a_missing_edge(tmp_path):
    table = {"durations": [[0, None], [2, 0]], "distances": [[0, 7], [8, 0]]}
    assert read_content(tmp_path, json.dumps(table), "t.json").matrix[0, 1] == math.inf
    assert read_content(tmp_path, json.dumps(table), "t.json", cost="distances").matrix[0, 1] == 7


def test_cost_selects_a_column(tmp_path):
    text = "from,to,km,minutes\na,b,3,5\nb,a,4,6\n"
    with pytest.raises(hs.InputError, match=r"'km' \(3\), 'minutes' \(4\). Give --cost"):
        read_content(tmp_path, text)
    assert read_content(tmp_path, text, cost="Minutes").objective([0, 1]) == 11


@pytest.mark.parametrize(
    ("suffix", "codec"), {"gz": gzip, "bz2": bz2, "xz": lzma, "zst": zstd}.items()
)
def test_compressed_input_stays_within_the_limit(tmp_path, monkeypatch, suffix, codec):
    data = codec.compress(b"x,y\n0,0\n3,4\n" + b"\n" * 5000)
    name = f"stops.csv.{suffix}"
    assert read_content(tmp_path, data, name).objective([0, 1]) == 10
    for invalid in (data[:-12], b"x,y\n0,0\n3,4\n"):
        with pytest.raises(hs.InputError):
            read_content(tmp_path, invalid, name)
    with pytest.raises(hs.InputError, match=f"End its name in .{suffix}"):
        read_content(tmp_path, data)
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1000)
    with pytest.raises(hs.InputError, match="more than the limit"):
        read_content(tmp_path, data, name)


def test_kmz_stays_within_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1000)
    with pytest.raises(hs.InputError, match="unpacks to more than the limit"):
        read_content(tmp_path, make_archive("doc.kml", KML + " " * 1000), "a.kmz")


@pytest.mark.parametrize("root", ["gpx", "kml"])
def test_xml_entities_are_not_expanded(tmp_path, root):
    text = f'<!DOCTYPE {root} [<!ENTITY name "text">]><{root}>&name;</{root}>'
    with pytest.raises(hs.InputError, match="line 1: XML with a DOCTYPE is not read"):
        read_content(tmp_path, text, f"a.{root}")


POLYGON = {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": []}}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"%PDF-1.7\n\xe2\xe3", "looks like a PDF document"),
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1", "looks like an .xls workbook"),
        ("a.csv", make_workbook(a=[[1, 2]]), "looks like a workbook. Give --format xlsx"),
        ("a.zip", make_archive("a.csv", "x,y"), "looks like an archive"),
        ("a.tsp", "<!DOCTYPE html>\n<html><body>404</body></html>", "looks like a web page"),
        ("a.tsp", "version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("a.txt", "NAME: a\nDIMENSION: 3\n", "looks like a TSPLIB file. Give --format tsplib"),
        ("a.lp", "NAME a\nROWS\n N obj\n", "looks like an MPS model. Give --format mps"),
        ("a.txt", "c x\np edge 2 1\ne 1 2\n", "--format dimacs"),
        ("a.txt", "p cnf 2 1\n1 -2 0\n", "looks like a SAT formula"),
        ("a.txt", "C101\n\nVEHICLE\nNUMBER  CAPACITY\n 25 200\n", "vehicle routing instance"),
        ("a.txt", "10.5 20.5\n30.5 40.5\n50.5 5.5\n", "--format text"),
        ("a.xml", KML, "looks like a KML map. Give --format kml"),
        ("a.json", '{"solution": [0, 1]}', "looks like a saved result"),
        ("a.json", '{"code": "NoTable", "message": "No route"}', "error response .*No route"),
        ("a.json", '{"durations": [[0, 1, 2]]}', "row 1 .* without sources="),
        ("a.json", "[" * 200_000, "nested too deeply|not JSON"),
        ("a.geojson", json.dumps(POLYGON), "feature 1: a 'Polygon' is not a stop"),
        ("a.gpx", '<gpx><wpt lat="1" lon="2"/><wpt lon="2"/></gpx>', "point 2: the latitude is"),
        ("a.tsp", "3\n100 200\n300 400\n", "line 1: this line declares 3 rows, but 2 follow"),
        ("a.qubo", "p qubo 0 3 3 2\n0 0 1\n", "line 1: the header declares 5 entries"),
        ("a.col", "p edge 2 1\ne 1 3\n", "line 2: 3 is not an integer from 1 to 2"),
        ("a.npy", save_array(np.zeros((99, 99)))[:200], "cut short"),
        ("a.npy", save_array(np.array([[None]])), "array of numbers"),
        ("a.csv", "from,to,km\na,b,1\na,b,2\n", "line 2: .* also listed with another value"),
        ("a.csv", "from,to,km\na,b,1\nb,a,-1\n", "line 3: .* --missing -1"),
        ("a.csv", ",a,b\na,0,1:30\nb,45,0\n", "mixes durations with the number '45'"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_message_names_the_cause(tmp_path, name, content, message):
    with pytest.raises(hs.InputError, match=message):
        read_content(tmp_path, content, name)


@pytest.mark.parametrize("name", ["tours", "tours.tsp"])
def test_directory_is_reported_as_a_directory(tmp_path, name):
    (tmp_path / name).mkdir()
    with pytest.raises(hs.InputError, match="this is a directory"):
        hs.read(tmp_path / name)
