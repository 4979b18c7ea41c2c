"""Prizes from a column, and skipped stops in every output. No test here runs a search."""

import csv
import json
from dataclasses import replace
from xml.etree import ElementTree

import networkx as nx
import openpyxl
import pandas as pd
import pytest

import hopsolve as hs
from hopsolve.core.batch import create_unsolved_result
from hopsolve.core.options import Options
from hopsolve.formats.readers import read_solution
from hopsolve.v1 import problem_pb2
from hopsolve.v1.codec.problems import decode_problem, encode_problem
from hopsolve.v1.codec.results import encode_result

STOPS = (
    "Name,Lat,Lon,Value,Note\nDepot,59.90,10.70,,open\nMill,59.91,10.72,40,\n"
    "Farm,60.90,11.70,2.5,far\nQuay,59.92,10.70,30,\n"
)
TOUR = [0, 3, 1]


@pytest.fixture
def read_text(tmp_path):
    def read(text, name="stops.csv", **keywords):
        (tmp_path / name).write_text(text)
        return hs.read(tmp_path / name, **keywords)

    return read


@pytest.fixture
def result(read_text):
    problem = read_text(STOPS, prize_column="value", start="Depot", max_length=9000)
    return create_result(problem, TOUR)


def create_result(problem, tour):
    return replace(
        create_unsolved_result(problem, Options(), "finished", ""),
        solution=tour,
        labels=problem.to_labels(tour),
        objective=problem.objective(tour),
        status="feasible",
    )


@pytest.mark.parametrize(
    ("text", "keywords"),
    [
        ("name,x,y,Value\na,0,0,1.5\nb,9,0,1200\n", {}),
        ("name;lat;lon;Value\na;59.9;10.7;1,5\nb;59.8;10.6;1.200\n", {}),
        ('name,x,y,Value\na,0,0,1.5\nb,9,0,"1,200"\nTotal,,,1201.5\n', {}),
        ("Shop,x,y,Customer value\na,0,0,1.5\nb,9,0,1200\n", {"prize_column": "Customer value"}),
        ("a,500,0,1.5\nb,900,0,1200\n", {"prize_column": 4}),
        ("name,Value,p,q,r,s\na,1.5,0,0,0,0\nb,1200,9,0,0,0\n", {"metric": "euclidean"}),
        ("name,x1,y1,x2,y2,Value\na,0,0,1,1,1.5\nb,9,0,9,9,1200\n", {}),
    ],
)
def test_a_prize_column_is_neither_a_coordinate_nor_a_name(read_text, text, keywords):
    problem = read_text(text, **{"prize_column": "Value"} | keywords)
    assert problem.prizes.tolist() == [1.5, 1200]
    assert list(problem.labels) == ["a", "b"]
    assert not {1.5, 1200} & {*problem.coordinate_rows.flat}
    assert not problem.sheet.unused_columns


def test_a_column_headed_prize_is_used_only_on_request(read_text):
    problem = read_text("name,x,y,prize\na,0,0,1\nb,9,0,2\n")
    assert problem.prizes is None
    assert problem.sheet.unused_columns == ["prize"]
    assert problem.with_route(prizes="prize").prizes.tolist() == [1, 2]


@pytest.mark.parametrize("stops", ["name,Value\nb,2\na,1\n", "name,x,y,Value\nb,0,0,2\na,9,0,1\n"])
def test_prizes_stay_with_their_stops_under_a_table_of_distances(read_text, tmp_path, stops):
    (tmp_path / "times.csv").write_text(",a,b\na,0,7\nb,8,0\n")
    problem = read_text(stops, distances=tmp_path / "times.csv", prize_column="Value", open=True)
    assert problem.prizes.tolist() == [2, 1]
    assert problem.objective([0, 1]) == 8
    assert problem.objective([0]) == 1


@pytest.mark.parametrize(
    ("old", "new", "keywords", "message"),
    [
        (",40,", ",-40,", {}, "line 3: the prize '-40' is not from 0 to"),
        (",40,", ",high,", {}, "line 3: the prize 'high' is not a number such as 12.5"),
        (",40,", ",,", {}, "the prize of city 'Mill' is blank"),
        ("", "", {"start": None}, "the prize of city 'Depot' is blank"),
        ("Value", "Worth", {}, "there is no column 'Value'; the headings are 'Name', 'Lat'"),
        ("Note", "Value", {}, "2 columns have the heading 'Value'"),
        ("", "", {"prize_column": "Lat"}, "the column 'Lat' is a coordinate"),
        (STOPS, ",a,b\na,0,7\nb,8,0\n", {}, "applies to a sheet with a row per stop"),
    ],
)
def test_invalid_prize_columns_are_rejected(read_text, old, new, keywords, message):
    with pytest.raises(hs.InputError, match=message):
        read_text(STOPS.replace(old, new), **{"prize_column": "Value", "start": "Depot"} | keywords)


@pytest.mark.parametrize(
    "columns",
    [
        {"a": [0, 9], "b": [0, 0]},
        {"x": [0, 9], "y": [0, 0], "name": [1, 0]},
    ],
)
@pytest.mark.parametrize("by_heading", [True, False])
def test_a_data_frame_gives_its_prizes_in_row_order(columns, by_heading):
    frame = pd.DataFrame({"value": [5, 7]} | columns, index=[1, 0]).iloc[::-1]
    if by_heading:
        problem = hs.TSP.from_points(frame, prizes="value")
    else:
        problem = hs.TSP.from_points(frame[[*columns]], prizes=frame["value"])
    assert problem.prizes.tolist() == [7, 5]
    assert problem.points.tolist() == [[9, 0], [0, 0]]


def test_a_graph_gives_a_node_attribute():
    graph = nx.path_graph("abc")
    graph.nodes["c"]["value"] = 9
    assert hs.TSP.from_graph(graph, prizes="value").prizes.tolist() == [0, 0, 9]
    with pytest.raises(hs.InputError, match="no stop has the node attribute 'worth'"):
        hs.TSP.from_graph(graph, prizes="worth")


def test_the_result_gives_length_prize_and_skipped_labels(result):
    assert result.length == pytest.approx(5378, abs=5)
    assert result.collected_prize == 70
    assert result.skipped == result.to_dict()["skipped"] == ["Farm"]
    message = encode_result(result, result.problem)
    assert message.length == result.length
    assert message.skipped == [2]
    assert message.skipped_labels == ["Farm"]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_sheet_lists_skipped_rows_after_the_tour(result, tmp_path, suffix):
    hs.write(path := tmp_path / f"route{suffix}", result.problem, result)
    if suffix == ".csv":
        header, *rows = csv.reader(path.read_text(encoding="utf-8-sig").splitlines())
    else:
        header, *rows = openpyxl.load_workbook(path).active.values
    columns = {
        heading: [str(cell or "") for cell in cells]
        for heading, *cells in zip(header, *rows, strict=True)
    }
    assert columns["Name"] == ["Depot", "Quay", "Mill", "Farm"]
    assert columns["Note"] == ["open", "", "", "far"]
    assert columns["visit"] == ["1", "2", "3", ""]
    assert columns["visit status"] == ["visited"] * 3 + ["skipped"]
    assert float(columns["running prize"][2]) == 70
    assert float(columns["running distance (m)"][2]) == pytest.approx(result.length)


def test_geojson_has_skipped_stops_as_points_off_the_line(result, tmp_path):
    hs.write(path := tmp_path / "route.geojson", result.problem, result)
    line, *points = json.loads(path.read_text())["features"]
    assert [11.7, 60.9] not in line["geometry"]["coordinates"]
    assert line["properties"]["length"] == result.length
    assert points[3]["geometry"]["coordinates"] == [11.7, 60.9]
    assert points[3]["properties"]["visit status"] == "skipped"
    assert points[3]["properties"]["visit"] is None


def test_gpx_has_skipped_stops_as_waypoints_off_the_route(result, tmp_path):
    hs.write(path := tmp_path / "route.gpx", result.problem, result)
    root = ElementTree.parse(path)
    names = [name.text for name in root.iterfind("{*}rte/{*}rtept/{*}name")]
    assert names == ["Depot", "Quay", "Mill", "Depot"]
    assert [item.text for item in root.findall("{*}wpt")[-1]] == ["Farm", "skipped"]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".geojson", ".gpx", ".json", ".tour"])
def test_a_saved_route_is_a_warm_start_of_the_visited_stops(result, tmp_path, suffix):
    hs.write(path := tmp_path / f"route{suffix}", result.problem, result)
    assert read_solution(path, result.problem) == TOUR


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".geojson", ".gpx"])
def test_a_saved_route_keeps_every_stop_as_a_problem(result, tmp_path, suffix):
    hs.write(path := tmp_path / f"route{suffix}", result.problem, result)
    assert sorted(hs.read(path).labels) == sorted(result.problem.labels)


def test_solving_a_saved_route_again_replaces_the_added_columns(result, tmp_path):
    hs.write(path := tmp_path / "route.csv", result.problem, result)
    header = path.read_text().splitlines()[0]
    problem = hs.read(path, prize_column="Value", start="Depot")
    hs.write(path, problem, create_result(problem, [0, 1]))
    assert path.read_text().splitlines()[0] == header


def test_a_saved_route_gains_only_the_required_stops(result, read_text, tmp_path):
    hs.write(path := tmp_path / "route.csv", result.problem, result)
    text = STOPS + "Home,59.93,10.70,,\nShop,59.94,10.70,9,\n"
    problem = read_text(text, prize_column="Value", start="Depot", end="Home")
    assert read_solution(path, problem) == [*TOUR, 4]


def test_a_tour_file_names_the_skipped_ids(result, tmp_path):
    hs.write(path := tmp_path / "route.tour", result.problem, result)
    assert "COMMENT : Prize 70.0\nCOMMENT : Skipped 3\n" in path.read_text()


def test_the_codec_keeps_prizes_exactly():
    problem = hs.TSP.from_points([(0, 0), (1, 0)], prizes=[2**60 + 1, 0], max_length=0)
    encode_problem(problem, message := problem_pb2.Problem())
    decoded = decode_problem(message)
    assert decoded.prizes.tolist() == [2**60 + 1, 0]
    assert decoded.max_length == 0


def test_the_codec_names_the_field_of_an_invalid_prize():
    message = problem_pb2.Problem(tsp={"points": [{"x": 0}, {"x": 1}], "prizes": [1, -1]})
    with pytest.raises(hs.InputError, match=r"problem\.tsp\.prizes: the prize of city 1 is -1"):
        decode_problem(message)


def test_plots_mark_the_skipped_stops(result):
    strokes = hs.TSP.from_segments([(0, 0, 1, 0), (2, 0, 3, 0), (7, 8, 9, 9)], max_length=5)
    for shown, expected in ((result, [11.7, 60.9]), (create_result(strokes, [0, 1]), [7, 8])):
        axes = shown.plot(view="solution").axes[0]
        [line] = [line for line in axes.lines if line.get_gid() == "skipped"]
        assert line.get_xydata()[0] == pytest.approx(expected)
