import csv
import gzip
import io
import re
import unicodedata
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hopsolve as hs
from hopsolve.formats.spreadsheet import grid
from sheet_files import read_content
from support import enumerate_best_length

NAMES = ["Oslo", "São Paulo", "東京", "Köln"]
POINTS = [[59.9, 10.75], [-23.55, -46.625], [35.5, 139.7], [50.9, 7]]
HEADER = "name,lat,lon\n"
ROWS = "Oslo,59.9,10.75\nSão Paulo,-23.55,-46.625\n東京,35.5,139.7\nKöln,50.9,7\n"
CLEAN = HEADER + ROWS
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    return partial(read_content, tmp_path)


def replace_in_lines(pattern, replacement, text=CLEAN):
    return re.sub(pattern, replacement, text, flags=re.MULTILINE)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        GERMAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        GERMAN.replace(";", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " , "),
        replace_in_lines(r"([^;\n]+)", r'"\1"', GERMAN).replace(";", ","),
        "sep=;\n" + GERMAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        "\n,,\n" + CLEAN.replace("\n", "\n\n,,\n"),
        "Route for Monday\nExported 2024-03-01, by Kim\n\n" + CLEAN,
        "North region,East depot\nWeek,12\n" + CLEAN,
        "Stops: lat, lon\n" + GERMAN,
        unicodedata.normalize("NFD", CLEAN),
        CLEAN.replace("-", "−"),
        replace_in_lines(r"^(.+)$", r",\1,,"),
        replace_in_lines(r"^(.+),(.+),(.+)$", r"\3,\1,\2"),
        replace_in_lines(r"^(.+)$", r"EU,\1,7"),
        "NAME,LATITUDE,LONGITUDE\n" + ROWS,
        "stop_name,stop_lat,stopLng\n" + ROWS,
        "Name,GPSLat,GPSLong\n" + ROWS,
        "Ort,Breitengrad (°),Längengrad (°)\n" + ROWS,
        "Название,Широта,Долгота\n" + ROWS,
        "Where,Y (latitude),X (longitude)\n" + ROWS,
        "Town,Customer name,lat,lon\n" + replace_in_lines("^(?=.)", "Here,", ROWS),
        CLEAN + "Total,122.75,110.825\n",
        CLEAN + "Sum:,122.75,110.825\nAverage,30.69,27.71\n",
        replace_in_lines("(?<=\\d)$", ",5", CLEAN.replace("lon", "lon,kg")) + "Total,,,20\n",
        CLEAN.replace("59.9", "59.9° N").replace("-23.55", "S 23.55").replace("10.75", "10.75e"),
        CLEAN.replace("59.9", "59º54′N").replace("-46.625", "46°37'30\"W"),
        GERMAN.replace("-23,55", "23,55° S"),
    ],
)
def test_stop_table_variants(read, content):
    problem = read(content)
    assert list(problem.labels) == NAMES
    assert problem.metric == "latlon"
    np.testing.assert_allclose(problem.points, POINTS, rtol=1e-14)


def test_suffixes_and_encodings(read):
    for problem in (
        read(gzip.compress(CLEAN.encode()), "STOPS.CSV.GZ"),
        read(
            CLEAN.replace(",", "\t").encode("utf-16"), "stops.txt", format="tsv", encoding="utf-16"
        ),
        read(CLEAN.encode("gb18030"), "stops.tsv", encoding="gb18030"),
    ):
        assert list(problem.labels) == NAMES
        assert problem.points.tolist() == POINTS


@pytest.mark.parametrize(
    ("content", "labels", "points"),
    [
        ("0,0\n0,3\n4,0\n", [1, 2, 3], [[0, 0], [0, 3], [4, 0]]),
        ("0,5;0,25\n0,1;1\n", [1, 2], [[0.5, 0.25], [0.1, 1]]),
        ("Title\nN1,1,2\nE 5,3,4\n", ["N1", "E 5"], [[1, 2], [3, 4]]),
        ("0,5,6\n1,7,8\n", [0, 1], [[5, 6], [7, 8]]),
        ("y,x,z\n1,2,\n", [1], [[2, 1]]),
        ("CUST NO.,coordx,Y-Coordinate\n5,1,2\n", [5], [[1, 2]]),
        ("x,y,z,Zone Z\n1,2,3,4\n", [1], [[1, 2, 3]]),
        ("id,x,y\n7.0,1,2\n9.0,3,4\n", [7, 9], [[1, 2], [3, 4]]),
        ("id,x,y\n007,1,2\n7,3,4\n", ["007", "7"], [[1, 2], [3, 4]]),
        ("due,x,y\n2024-03-01,1,2\n2024-03-02,3,4\n", [1, 2], [[1, 2], [3, 4]]),
        ('x,y\n"1,500",2.5\n"2,000,000",1 200\n', [1, 2], [[1500, 2.5], [2e6, 1200]]),
        ("x;y\n1.500;2,5\n1'000;1e3\n", [1, 2], [[1500, 2.5], [1000, 1000]]),
        ("x;y\n1.500;2.125\n", [1], [[1.5, 2.125]]),
        ("name,x,y\nA,1,2\nB,3,4\nTotal,9,9\n", ["A", "B", "Total"], [[1, 2], [3, 4], [9, 9]]),
    ],
)
def test_points_in_a_plane(read, content, labels, points):
    problem = read(content)
    assert list(problem.labels) == labels
    assert problem.points.tolist() == points
    assert problem.metric == "euclidean"


def test_repeated_and_missing_names_are_numbered(read):
    problem = read("name,x,y\nAldi (1),0,0\n,1,0\nAldi,2,0\nAldi,3,0\n")
    assert list(problem.labels) == ["Aldi (1)", "#2", "Aldi (2)", "Aldi (3)"]
    with pytest.raises(hs.InputError, match=r"no city 'aldi'. Did you mean 'Aldi \("):
        problem.with_route(start="aldi")


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (ROWS, "Give --columns lat=2,lon=3 or", {"columns": {"lat": 2, "lon": 3}}),
        (
            "name,a,b\n" + ROWS,
            "line 1: 'name', 'a', 'b' has no pair of coordinates",
            {"columns": {"lat": "A", "lon": "b"}},
        ),
        (
            "name,lon,lat\n" + ROWS,
            "line 4: the latitude 139.7 is outside -90..90. If latitude and longitude are "
            "swapped, give --columns lat=2,lon=3",
            {"columns": {"lat": 2, "lon": 3}},
        ),
        (
            "name,lat,lon,x,y\n" + ROWS,
            "line 1: the coordinates may be any of 'lat' (2), 'lon' (3), 'x' (4), 'y' (5)",
            {"columns": {"lat": "lat"}},
        ),
        (
            HEADER + '"Two\nlines",,3\n' + ROWS + "Prices in euro\n",
            "line 2: the latitude is missing. Correct all 2 such rows, or give --skip 2,8",
            {"skip": [2, 8]},
        ),
        (HEADER + ",deg,deg\n" + ROWS, "line 2: the latitude 'deg' is not a", {"skip": [2]}),
        ("Depot,1,2\n" + CLEAN, "line 1: this row looks like a stop, but", {"skip": [1]}),
        (CLEAN + "Total,,\n", "line 6: the latitude is missing", {"skip": [6]}),
        (CLEAN.encode("gb18030"), "line 3: this is not UTF-8 text", {"encoding": "gb18030"}),
    ],
)
def test_suggested_option_resolves_the_error(read, content, message, options):
    with pytest.raises(hs.InputError, match=re.escape(message)):
        read(content)
    problem = read(content, **options)
    assert list(problem.labels) == NAMES
    assert problem.points.tolist() == POINTS


@pytest.mark.parametrize(
    ("content", "point", "comma"),
    [('x,y\n"1,500",7', 1500, 1.5), ("x;y\n1.500;7", 1.5, 1500), ("x\ty\n1.500\t7", 1.5, 1500)],
)
def test_thousands_or_decimals_are_not_guessed(read, content, point, comma):
    with pytest.raises(hs.InputError, match=r"line 2: '1.500' may be .* Give --decimal"):
        read(content)
    assert read(content, decimal="point").points[0, 0] == point
    assert read(content, decimal="comma").points[0, 0] == comma


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("\ufeff \n", {}, "the file is empty"),
        (",,\n", {}, "every cell is empty"),
        ("Dear reader\n", {}, "found no table"),
        (HEADER, {}, "line 1: no stops follow"),
        (CLEAN.replace("35.5", "NaN"), {}, "line 4: the latitude 'NaN' is not a number"),
        (CLEAN.replace("139.7", "inf"), {}, "line 4: the longitude 'inf' is not a number"),
        (CLEAN.replace("139.7", "1397"), {}, "line 4: the longitude 1397 is outside -360..360"),
        (CLEAN.replace("35.5", "35.5 E"), {}, "swapped, give --columns lat=3,lon=2"),
        (CLEAN.replace("139.7", "3.7 O"), {}, "line 4: the longitude '3.7 O' is not"),
        (CLEAN.replace("35.5", "35,5"), {}, "line 4: this row has more cells"),
        (CLEAN.replace("東京", '"東京'), {}, "line 4: a cell's quotes do not close"),
        (CLEAN.replace("東京", "\0"), {}, "line 4: there is a NUL character"),
        (HEADER + "A,,\n" * 30, {}, "line 2: the latitude is missing. Correct or delete all 30"),
        ("A,,2\nB,3,4\nC,5,6\n", {}, "line 1: this row has only one coordinate"),
        ("A,1,2,9\nB,3,4,8\n", {}, "line 1: no header says which numbers"),
        ("1,5 2,5\n3,5 4,5\n", {}, "line 1: no header says which numbers"),
        ("name,address\nA,1 Mill Lane\nB,The Quay\n", {}, "costs as --distances"),
        (CLEAN, {"columns": {"name": "Town"}}, "there is no column 'Town' for name"),
        (CLEAN, {"columns": {"x": 2}}, "name both lat and lon, or both x and y"),
        (CLEAN, {"columns": {"x": 2, "y": 2}}, "cannot come from one column"),
        (CLEAN, {"columns": {"height": 2}}, "'height' is not one of"),
        (CLEAN, {"skip": [0]}, "skip: must be from 1"),
        (CLEAN, {"sheet": "One"}, "--sheet does not apply to the csv format"),
        (CLEAN, {"encoding": "rot13"}, "'rot13' is not a text encoding"),
    ],
)
def test_invalid_sheet_error_has_location(read, content, options, message):
    with pytest.raises(hs.InputError, match=re.escape(message)):
        read(content, **options)


@pytest.mark.parametrize("content", [CLEAN + "\n" * 1000, "x,y" + "," * 100 + "\n1,2" * 20])
def test_cell_limit_is_enforced(read, monkeypatch, content):
    monkeypatch.setattr(grid, "MAX_CELLS", 1000)
    with pytest.raises(hs.InputError, match="cells, past the limit of 1,000"):
        read(content)


def test_irregular_number_in_a_large_column(read):
    problem = read("x,y\n" + "1.5,2\n" * 2500 + "1 000,−3\n")
    assert problem.points.sum(axis=0).tolist() == [4750, 4997]


names = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\r"), max_size=6)
coordinates = st.floats(-1e9, 1e9).map(lambda value: round(value, 2))


@settings(max_examples=60)
@given(
    st.lists(st.tuples(names, coordinates, coordinates), min_size=1, max_size=5),
    st.sampled_from([",.", ";,", ";.", "\t.", "\t,"]),
    st.permutations(range(3)),
)
def test_names_and_points_round_trip(tmp_path, stops, marks, order):
    rows = [("name", "x", "y")]
    rows += [
        (f"<{k}{name}>", *(str(value).replace(".", marks[1]) for value in point))
        for k, (name, *point) in enumerate(stops)
    ]
    text = io.StringIO()
    csv.writer(text, delimiter=marks[0]).writerows([row[index] for index in order] for row in rows)
    problem = read_content(tmp_path, text.getvalue())
    assert problem.points.tolist() == [point for _, *point in stops]
    assert list(problem.labels) == [unicodedata.normalize("NFC", row[0]) for row in rows[1:]]


cells = st.sampled_from(["", "", "0", "0", "1", "2", "1.500", "a", "b", "x", "y", "Total", "inf"])


@settings(max_examples=150)
@given(st.lists(st.lists(cells, max_size=4), max_size=5), st.booleans())
def test_any_grid_parses_or_raises_input_error(tmp_path, rows, matrix):
    try:
        problem = read_content(tmp_path, "\n".join(map(";".join, rows)), matrix=matrix)
    except hs.InputError:
        return
    assert 1 <= problem.size <= len(rows)


def test_geocoding_failure_is_rejected(read):
    content = HEADER + "Oslo,59.9,10.75\nNowhere,0,0\nKöln,50.9,7\n"
    with pytest.raises(hs.InputError, match=r"line 3: 0, 0 is at sea.*--skip 3"):
        read(content)
    assert list(read(content, skip=[3]).labels) == ["Oslo", "Köln"]
    assert read(HEADER + "Accra,5.6,-0.2\nBuoy,0,0\nLuanda,-8.8,13.2\n").size == 3


def format_points(points, header="X,Y"):
    return "\n".join([header, *(f"{x:.4f},{y:.4f}" for x, y in points)])


@pytest.mark.parametrize(
    ("lower", "upper"),
    [
        ((10.5, 59.8), (10.9, 60)),
        ((-122, 26), (-71, 48)),
        ((-9, 38), (25, 60)),
        ((144, -38), (146, -37)),
    ],
)
def test_degrees_under_x_and_y_require_the_columns_option(read, lower, upper):
    content = format_points(np.random.default_rng(0).uniform(lower, upper, (15, 2)))
    with pytest.raises(hs.InputError, match=r"like degrees. Give --columns lat=2,lon=1 if"):
        read(content)
    assert read(content, columns={"lat": 2, "lon": 1}).metric == "latlon"
    assert read(content, columns={"x": 1, "y": 2}).metric == "euclidean"


def test_tour_of_gps_positions_is_measured_on_the_sphere(read):
    content = (
        "X,Y\n10.792,59.927\n10.717,59.854\n10.874,59.808\n10.826,59.803\n10.501,59.963\n"
        "10.843,59.983\n10.513,59.921\n"
    )
    with pytest.raises(hs.InputError, match="look like degrees"):
        read(content)
    problem = read(content, columns={"lat": "Y", "lon": "X"})
    assert round(enumerate_best_length(problem.distance_matrix())) == 69388


@pytest.mark.parametrize("bounds", [(0, 1), (0, 10), (0, 100), (-50, 50), (40, 60), (0, 1000)])
@pytest.mark.parametrize("size", [3, 5, 10, 200])
def test_planar_points_need_no_option(read, bounds, size):
    for seed in range(5):
        points = np.random.default_rng(seed).uniform(*bounds, (size, 2))
        if bounds == (40, 60) and size < 10:  # too few to show that the axes share a range
            points = np.vstack([points, [(41, 41), (59, 59)]])
        assert read(format_points(points)).metric == "euclidean"


def test_numbered_header_is_not_a_stop(read):
    content = "0,1\n749,168\n243,289\n245,741\n795,565\n131,175\n365,446\n"
    for options in ({}, {"columns": {"x": 1, "y": 2}}):
        with pytest.raises(hs.InputError, match=r"line 1: .*pandas.*--skip 1"):
            read(content, **options)
    matrix = read(content, skip=[1]).distance_matrix()
    assert enumerate_best_length(matrix) == pytest.approx(2272.284, abs=1e-3)
    assert read("x,y\n" + content).size == 7


@pytest.mark.parametrize(
    "content",
    [
        "Mill,Depot,608,406\nQuay,Depot,526,352\nQuay,Mill,184,124\nFarm,Depot,469,315\n",
        "608,406,Mill,Depot\n526,352,Depot,Quay\n184,124,Quay,Mill\n",
        "1,2,10\n2,3,14\n3,4,11\n4,1,6\n",
    ],
)
def test_edge_list_is_not_read_as_points(read, content):
    with pytest.raises(hs.InputError, match=r"may be an edge and not a stop.*\.edges"):
        read(content)


def test_second_text_column_is_not_an_edge_list(read):
    assert read("Oslo,Norway,1,2\nBergen,Norway,3,4\nMonaco,Monaco,5,7\n").size == 3


def test_sheet_lists_used_and_unused_columns(read):
    sheet = read("Shop name,Opens,Lat,Lon,\nA,8:00,1.5,2,\n").sheet
    assert sheet.used_columns == {"name": "Shop name", "lat": "Lat", "lon": "Lon"}
    assert sheet.unused_columns == ["Opens"]
