"""A sheet of stops joined to a table of costs, and saved routes as warm starts."""

import csv
import json
from dataclasses import fields

import numpy as np
import pytest

import hopsolve as hs
from hopsolve.formats import saved_routes
from hopsolve.formats.readers import read_solution
from hopsolve.plotting.coordinates import embed_cities
from hopsolve.v1 import jobs_pb2
from hopsolve.v1.codec.jobs import decode_submitted_problem, encode_naming
from hopsolve.v1.codec.problems import encode_problem
from sheet_files import make_workbook, read_content

STOPS = "Name,Ref,Lat,Lon\nDepot,17,59.91,10.75\nMill,4,59.95,10.7\nQuay,9,59.9,10.6\n"
POINTS = [[59.91, 10.75], [59.95, 10.7], [59.9, 10.6]]
COSTS = [[0, 1, 2], [3, 0, 4], [5, 6, 0]]
SQUARE = ",QUAY,Depot,Mill\nMill,4,3,0\nQUAY,0,5,6\nDepot,2,0,1\n"
EDGES = "Mill,Quay,4\nQuay,Mill,6\nDepot,Mill,1\nMill,Depot,3\nDepot,Quay,2\nQuay,Depot,5\n"


def format_osrm(order, **waypoint):
    waypoints = [{"location": [POINTS[i][1], POINTS[i][0] + 1e-4], **waypoint} for i in order]
    durations = [[COSTS[i][j] for j in order] for i in order]
    return json.dumps({"durations": durations, "sources": waypoints, "destinations": waypoints})


@pytest.fixture
def read_joined(tmp_path):
    def read_joined(stops=STOPS, table=SQUARE, name="times.csv", **options):
        (tmp_path / name).write_bytes(table if isinstance(table, bytes) else table.encode())
        return read_content(tmp_path, stops, distances=tmp_path / name, **options)

    return read_joined


def save_route(path, problem, tour):
    values = dict.fromkeys(field.name for field in fields(hs.Result))
    values |= {"solution": tour, "objective": problem.objective(tour)}
    if path.suffix == ".json":
        path.write_text(json.dumps({"solution": tour, "labels": problem.to_labels(tour)}))
    else:
        hs.write(path, problem, hs.Result(**values))
    return path


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("t.csv", SQUARE),
        ("t.csv", "origin,destination,minutes\n" + EDGES),
        ("t.csv", "A,B,minutes\n" + EDGES),
        ("t.txt", EDGES.replace(",", " ")),
        ("t.csv", ",4,9,17\n4,0,4,3\n9,6,0,5\n17,1,2,0\n"),
        ("t.csv", "0,1,2\n3,0,4\n5,6,0\n"),
        ("t.xlsx", make_workbook(a=list(csv.reader(SQUARE.splitlines())))),
        ("t.json", json.dumps({"code": "Ok", "durations": COSTS})),
        ("t.json", format_osrm([0, 1, 2], distance=11.1)),
        ("t.json", format_osrm([2, 0, 1], distance=11.1)),
        ("t.json", format_osrm([1, 0, 2])),
    ],
    ids=[
        "square", "edges", "unknown headings", "no header", "ids", "no names", "workbook", "OSRM",
        "OSRM with locations", "OSRM in another order", "OSRM without offsets",
    ],
)  # fmt: skip
def test_costs_follow_the_sheet(read_joined, name, table):
    problem = read_joined(table=table, name=name)
    assert list(problem.labels) == ["Depot", "Mill", "Quay"]
    assert problem.matrix.tolist() == COSTS
    assert problem.display.points.tolist() == POINTS


@pytest.mark.parametrize(
    "stops",
    [
        "Monday\n\nCustomer,Address,Boxes\nDepot,1 High St,0\nMill,The Lane,3\nQuay,Pier 4,2\n",
        "Who,Boxes\nDepot,0\nMill,3\nQuay,2\n",
        "Depot\nMill\nQuay\n",
    ],
)
def test_stops_need_no_coordinates(read_joined, stops):
    problem = read_joined(stops)
    assert list(problem.labels) == ["Depot", "Mill", "Quay"]
    assert problem.matrix.tolist() == COSTS
    assert problem.display is None


@pytest.mark.parametrize(
    ("stops", "name", "table", "message"),
    [
        (STOPS + "Farm,2,59.8,10.5\n", "t.csv", SQUARE, "the table lacks the sheet's 'Farm'"),
        (
            STOPS.replace("Mill,4,59.95,10.7\n", ""),
            "t.csv",
            SQUARE,
            "sheet lacks the table's 'Mill'",
        ),
        (STOPS.replace("Mill", "Mil"), "t.csv", SQUARE, "sheet's 'Mil', and .* table's 'Mill'"),
        (STOPS + "Mill,2,59.8,10.5\n", "t.csv", SQUARE, "2 stops of the sheet are named 'Mill'"),
        ("Name\nFarm\nDepot\nMill\nQuay\n", "t.csv", SQUARE, "the table lacks the sheet's 'Farm'"),
        (STOPS, "t.json", format_osrm([0, 2]), "no location near the sheet's 'Mill'"),
        (STOPS, "t.json", '{"durations": [[0, 1], [1, 0]]}', "2 rows for 3 stops"),
        (STOPS, "t.csv", STOPS, "t.csv: this sheet lists coordinates"),
    ],
)
def test_mismatch_is_named(read_joined, stops, name, table, message):
    with pytest.raises(hs.InputError, match=message):
        read_joined(stops, table, name)


def test_skipped_stop_leaves_the_table_too(read_joined):
    assert read_joined(skip=[3]).matrix.tolist() == [[0, 2], [5, 0]]


def test_outputs_have_the_rows_and_coordinates_of_the_sheet(read_joined, tmp_path):
    problem = read_joined()
    text = save_route(tmp_path / "route.csv", problem, [0, 2, 1]).read_text("utf-8-sig")
    assert text.splitlines()[:3] == [
        "visit,Name,Ref,Lat,Lon,leg to next,running distance",
        "1,Depot,17,59.91,10.75,2,2",
        "2,Quay,9,59.9,10.6,6,8",
    ]
    for suffix in ("geojson", "gpx", "xlsx"):
        saved = hs.read(save_route(tmp_path / f"route.{suffix}", problem, [0, 2, 1]))
        assert list(saved.labels) == ["Depot", "Quay", "Mill"]
        assert saved.points.tolist() == [POINTS[0], POINTS[2], POINTS[1]]
    assert embed_cities(problem).points == pytest.approx(np.array(POINTS)[:, ::-1])


def test_job_keeps_the_coordinates(read_joined):
    problem = read_joined()
    request = jobs_pb2.SubmitJobRequest()
    encode_problem(problem, request.problem)
    encode_naming(problem, request.naming)
    restored = decode_submitted_problem(request)
    assert restored.matrix.tolist() == COSTS
    assert restored.display.metric == "latlon"
    assert restored.display.points.tolist() == POINTS


def format_ring(numbers, name="s{}"):
    """Stop k is at k/12 of a turn."""
    angles = np.array(numbers) * np.pi / 6
    points = zip(numbers, 50 + np.sin(angles), 10 + np.cos(angles), strict=True)
    return "name,lat,lon\n" + "".join(f"{name.format(k)},{a:.5f},{b:.5f}\n" for k, a, b in points)


@pytest.mark.parametrize("suffix", ["json", "csv", "tsv", "xlsx", "geojson", "gpx"])
def test_saved_route_survives_added_and_dropped_stops(tmp_path, suffix):
    old = read_content(tmp_path, format_ring([0, 2, 4, 6, 8, 10], "=s{}"))
    path = save_route(tmp_path / f"route.{suffix}", old, [5, 4, 3, 2, 1, 0])
    new = read_content(tmp_path, format_ring([3, 0, 8, 2, 7, 10, 4], "=s{}"))
    expected = [f"=s{k}" for k in (10, 8, 7, 4, 3, 2, 0)]
    assert new.to_labels(read_solution(path, new)) == expected


@pytest.mark.parametrize("name", ["Aldi", ""])
def test_route_sheet_matches_equal_names_by_coordinates(tmp_path, name):
    old = read_content(tmp_path, format_ring([0, 3, 6, 9], name))
    path = save_route(tmp_path / "route.csv", old, [0, 2, 1, 3])
    header, *lines = path.read_text().splitlines()
    path.write_text("\n".join([header, *reversed(lines)]))
    assert read_solution(path, read_content(tmp_path, format_ring([9, 3, 6], name))) == [2, 1, 0]


@pytest.mark.parametrize("max_evaluations", [0, 1000])
@pytest.mark.parametrize("known", [[1, 3, 5], [0, 2, 6], [4]])
def test_completed_tour_keeps_the_ends_of_an_open_route(monkeypatch, known, max_evaluations):
    monkeypatch.setattr(saved_routes, "MAX_INSERTION_EVALUATIONS", max_evaluations)
    problem = hs.TSP.from_points([(x, 0) for x in range(7)], start=0, end=6)
    length = problem.objective(saved_routes.complete_tour(problem, known))
    assert length == 6 if max_evaluations else length < np.inf
