import csv
import datetime
import gzip
import json
from dataclasses import replace
from xml.etree import ElementTree

import openpyxl
import pytest

import hopsolve as hs
from sheet_files import make_workbook, read_content

BOX = (
    "Monday\nName;Zip;x;y;Due;Kg\n"
    "Depot;01234;0;0;01.03.2024;1,5\nfar;7;-4,0;3;;1,10\nB;;0;3;2024-03-02;2\nC;;-4;0;;\n"
)
FORMULA_LIKE_NAMES = [
    "=1+1",
    "@SUM(A1)",
    "-2+3",
    "+cmd|x",
    "<r>&</r>",
    'a "b",\nc',
    "\x1b[31m",
    "http://a.b",
]
GPX = "{http://www.topografix.com/GPX/1/1}"


@pytest.fixture(scope="module")
def result():
    return hs.solve(hs.TSP.from_points([(0, 0), (1, 1)]))


@pytest.fixture
def save(tmp_path, result):
    def save_result(name, problem, solution=None):
        solution = solution or [*range(problem.size)]
        tour_result = replace(result, solution=solution, objective=problem.objective(solution))
        hs.write(tmp_path / name, problem, tour_result)
        return tmp_path / name

    return save_result


def read_csv_rows(path, delimiter=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


def read_sheet_rows(path):
    return [[*row] for row in openpyxl.load_workbook(path).active.values]


def test_csv_keeps_input_rows_delimiter_and_decimal_mark(tmp_path, save):
    path = save("out.csv", read_content(tmp_path, BOX), [0, 2, 1, 3])
    assert path.read_text("utf-8").splitlines() == [
        "\ufeffvisit;Name;Zip;x;y;Due;Kg;leg to next;running distance",
        "1;Depot;01234;0;0;01.03.2024;1,5;3;3",
        "2;B;;0;3;2024-03-02;2;4;7",
        "3;far;7;-4,0;3;;1,10;3;10",
        "4;C;;-4;0;;;4;14",
    ]
    assert save("again.csv", hs.read(path)).read_bytes() == path.read_bytes()


def test_workbook_converts_only_lossless_numbers(tmp_path, save):
    problem = read_content(tmp_path, BOX).with_route(open=True)
    assert read_sheet_rows(save("out.xlsx", problem, [0, 2, 1, 3]))[1:] == [
        [1, "Depot", "01234", 0, 0, "01.03.2024", 1.5, 3, 3],
        [2, "B", None, 0, 3, "2024-03-02", 2, 4, 7],
        [3, "far", 7, -4, 3, None, "1,10", 3, 10],
        [4, "C", None, -4, 0, None, None, 0, 10],
    ]


def test_a_workbooks_cells_keep_their_types(tmp_path, save):
    due = datetime.datetime(2024, 3, 1, 8, 30)
    row = ["007", 1.5, 2, due, due.replace(hour=0, minute=0), due.time(), True, "12"]
    content = make_workbook(Stops=[["id", "x", "y", *"abcde"], row])
    problem = read_content(tmp_path, content, "in.xlsx")
    assert read_sheet_rows(save("out.xlsx", problem))[1] == [1, *row, 0, 0]
    assert read_csv_rows(save("out.csv", problem))[1][1:7] == [
        *("007", "1.5", "2", "2024-03-01 08:30:00", "2024-03-01", "08:30:00")
    ]


def test_angles_are_saved_as_typed(tmp_path, save):
    problem = read_content(tmp_path, "lat,lon,note\n-23.5°,46°37'W,-\n")
    assert read_csv_rows(save("out.csv", problem))[1][1:4] == ["-23.5°", "46°37'W", "-"]


def test_a_name_stays_text(save):
    problem = hs.TSP.from_latlon(
        [(k, 0) for k in range(len(FORMULA_LIKE_NAMES))], labels=FORMULA_LIKE_NAMES, name="<&"
    )
    cells = openpyxl.load_workbook(save("out.xlsx", problem)).active["B"][1:]
    assert [openpyxl.utils.escape.unescape(cell.value) for cell in cells] == FORMULA_LIKE_NAMES
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}
    names = [row[1] for row in read_csv_rows(save("out.csv", problem))[1:]]
    assert names == [f"'{name}" for name in FORMULA_LIKE_NAMES[:4]] + FORMULA_LIKE_NAMES[4:]
    features = json.loads(save("out.geojson", problem).read_bytes())["features"]
    assert [feature["properties"]["name"] for feature in features] == ["<&", *FORMULA_LIKE_NAMES]
    names = [name.text for name in ElementTree.parse(save("out.gpx", problem)).iter(f"{GPX}name")]
    assert names == [
        name.replace("\x1b", "?") for name in ["<&", *FORMULA_LIKE_NAMES, FORMULA_LIKE_NAMES[0]]
    ]


@pytest.mark.parametrize("is_open", [False, True])
def test_maps_have_longitude_first_and_return_to_the_start(save, is_open):
    problem = hs.TSP.from_latlon([(60, 10), (-20, 350), (0, 1)], labels="abc", open=is_open)
    path = [[10, 60], [1, 0], [-10, -20], [10, 60]][: 4 - is_open]
    text = gzip.decompress(save("out.geojson.gz", problem, [0, 2, 1]).read_bytes())
    line, *stops = json.loads(text)["features"]
    assert line["geometry"] == {"type": "LineString", "coordinates": path}
    assert [stop["geometry"]["coordinates"] for stop in stops] == path[:3]
    assert stops[-1]["properties"]["running distance (m)"] == problem.objective([0, 2, 1])
    points = ElementTree.parse(save("out.gpx", problem, [0, 2, 1])).iter(f"{GPX}rtept")
    assert [[float(point.get("lon")), float(point.get("lat"))] for point in points] == path


def test_tsplib_minutes_become_degrees_on_a_map(save):
    path = save("out.gpx", hs.TSP.from_points([(10.30, -5.45)], metric="GEO"))
    point = next(ElementTree.parse(path).iter(f"{GPX}rtept"))
    assert [float(point.get("lat")), float(point.get("lon"))] == pytest.approx([10.5, -5.75])


def test_problems_without_a_sheet(save):
    directed = hs.TSP.from_matrix([[0, 1], [5, 0]], labels="ab")
    assert read_csv_rows(save("out.csv", directed))[1:] == [
        ["1", "a", "1", "1"],
        ["2", "b", "5", "6"],
    ]
    qubo = hs.QUBO([[1, 0], [0, -1]], labels="pq")
    assert read_sheet_rows(save("out.xlsx", qubo, [0, 1])) == [
        ["variable", "value"],
        ["p", 0],
        ["q", 1],
    ]


def test_failed_write_keeps_the_old_file(tmp_path, save, result):
    (old := tmp_path / "out.xlsx").write_text("old")
    long_name_problem = hs.TSP.from_points([(0, 0)], labels=["n" * 40_000])
    with pytest.raises(hs.InputError, match="row 2 does not fit a workbook"):
        save("out.xlsx", long_name_problem)
    with pytest.raises(hs.InputError, match="the name must end in"):
        save("out.gpx", long_name_problem)
    with pytest.raises(hs.InputError, match="belongs to another problem"):
        hs.write(old, hs.TSP.from_points([(0, 0), (5, 5)]), result)
    with pytest.raises(hs.InputError, match="no solution to save"):
        hs.write(old, long_name_problem, replace(result, solution=None))
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(old, "old")]


@pytest.mark.parametrize("reader_delimiter", ",;\t|")
def test_no_formula_under_any_delimiter(save, reader_delimiter):
    labels = ["ring;=1+1;", "a\t@x", "a|+b", "a\n=1", 'a;"=1"', "＝1+1", "a; -b"]
    path = save("out.csv", hs.TSP.from_points([(k, 0) for k in range(7)], labels=labels))
    assert '"ring;\'=1+1;"' in path.read_text("utf-8")
    cells = [cell for row in read_csv_rows(path, reader_delimiter) for cell in row]
    assert not [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=@+-＝"))]


def test_geojson_line_is_cut_at_the_antimeridian(save):
    problem = hs.TSP.from_latlon([(-18, 178), (-16, -178), (-20, -179)])
    line = json.loads(save("out.geojson", problem).read_bytes())["features"][0]["geometry"]
    assert line["type"] == "MultiLineString"
    assert line["coordinates"] == [
        [[178, -18], [180, -17]],
        [[-180, -17], [-178, -16], [-179, -20], [-180, pytest.approx(-19 - 1 / 3)]],
        [[180, pytest.approx(-19 - 1 / 3)], [178, -18]],
    ]


def test_geojson_rejects_projected_coordinates(save):
    with pytest.raises(hs.InputError, match="GeoJSON positions are degrees"):
        save("out.geojson", hs.TSP.from_points([(597000, 6643000), (598000, 6644000)]))
