import csv
import json

import pytest
from typer.testing import CliRunner

import hopsolve as hs
from hopsolve_cli.main import app
from sheet_files import make_workbook
from support import ROOT

CAPITALS = ROOT / "examples" / "capitals.csv"
BOX = "name,x,y\nKöln,0,0\n[red]B[/red],0,3\n\x1b[2J C,4,3\nD,4,0\n"


def invoke_cli(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def box(tmp_path):
    (tmp_path / "box.csv").write_text(BOX, "utf-8")
    return tmp_path / "box.csv"


@pytest.mark.parametrize("remote", [False, True])
def test_output_has_input_rows_in_visiting_order(tmp_path, server, remote):
    server_flags = ["--server", server[1]] if remote else []
    output = tmp_path / "route.csv"
    process = invoke_cli(
        "solve", CAPITALS, "--start", "Αθήνα", "--json", "--output", output, *server_flags
    )
    result = json.loads(process.stdout)
    rows = list(csv.DictReader(output.read_text("utf-8-sig").splitlines()))
    assert [row["Name"] for row in rows] == result["labels"]
    assert rows[0]["Country"] == "Greece"
    assert rows[0]["Parcels"] == "14"
    assert float(rows[-1]["running distance (m)"]) == result["objective"]
    assert sum(float(row["leg to next (m)"]) for row in rows) == pytest.approx(result["objective"])


def test_a_job_is_saved_with_names_and_coordinates(tmp_path, server, box):
    job = invoke_cli("jobs", "submit", box, "--server", server[1]).stdout.strip()
    invoke_cli("jobs", "wait", job, "--server", server[1], "--output", tmp_path / "route.xlsx")
    saved = hs.read(tmp_path / "route.xlsx")
    assert sorted(saved.labels) == sorted(hs.read(box).labels)
    assert saved.objective(range(4)) == 14


@pytest.mark.parametrize("interface", ["local", "server", "job"])
def test_distances_give_own_rows_on_the_map(tmp_path, server, interface):
    stops = tmp_path / "stops.csv"
    stops.write_text("name,lat,lon,note\nA,59.9,10.7,gate\nB,59.8,10.6,dog\nC,59.7,10.9,bell\n")
    times = tmp_path / "times.csv"
    times.write_text(",C,B,A\nC,0,1,9\nB,9,0,1\nA,1,9,0\n")
    output = tmp_path / "route.geojson"
    arguments = [stops, "--distances", times, "--start", "A"]
    server_flags = [] if interface == "local" else ["--server", server[1]]
    if interface == "job":
        job = invoke_cli("jobs", "submit", *arguments, *server_flags).stdout.strip()
        command = ["jobs", "wait", job, "--rows", stops, *server_flags]
    else:
        command = ["solve", *arguments, *server_flags]
    assert "is an input file" in invoke_cli(*command, "--output", times).stderr
    assert invoke_cli(*command, "--output", output).exit_code == 0
    line, *points = json.loads(output.read_text())["features"]
    assert line["properties"]["length"] == 3
    assert [point["properties"]["note"] for point in points] == ["gate", "bell", "dog"]
    assert points[1]["geometry"]["coordinates"] == [10.9, 59.7]


def test_route_sheet_is_a_warm_start_after_the_stops_change(tmp_path, box):
    route = tmp_path / "route.csv"
    invoke_cli("solve", box, "--output", route)
    box.write_text(BOX.replace("D,4,0\n", "E,2,0\nF,4,0\n"), "utf-8")
    assert (
        json.loads(invoke_cli("solve", box, "--warm-start", route, "--json").stdout)["objective"]
        == 14
    )


def test_a_name_stays_text_on_the_terminal(box):
    stdout = invoke_cli("solve", box, "--start", "Ko\N{COMBINING DIAERESIS}ln", "--end", "D").stdout
    assert "Köln, [red]B[/red], ?[2J C, D" in stdout


def test_the_flags_reach_the_reader(tmp_path):
    rows = [["who", "a", "b"], ["?", "?", "?"], ["p", "1,500", 0], ["q", 0, 0]]
    (tmp_path / "book.xlsx").write_bytes(make_workbook(One=rows, Two=rows))
    flags = "--sheet", "Two", "--columns", "x=a, y=3", "--decimal", "point", "--skip", "2"
    result = json.loads(invoke_cli("solve", tmp_path / "book.xlsx", "--json", *flags).stdout)
    assert result["labels"] == ["p", "q"]
    assert result["objective"] == 3000
    (tmp_path / "roads.csv").write_text("é,9,1\nè,2,9\n", "cp1252")
    process = invoke_cli(
        "solve", tmp_path / "roads.csv", "--json", "--matrix", "--encoding", "cp1252"
    )
    assert json.loads(process.stdout)["labels"] == ["é", "è"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--skip", "two"], "--skip: must be an integer, not 'two'"),
        (["--columns", "x"], "--columns: 'x' is not NAME=VALUE"),
        (["--start", "koln"], "--start: there is no city 'koln'. Did you mean 'Köln'?"),
        (["--output", "route.gpx"], "--output: route.gpx must end in .tour or"),
        (["--output", "box.csv"], "--output: box.csv is an input file"),
        (["--warm-start", "start.json"], "start.json, line 2: this is not JSON"),
    ],
)
def test_invalid_flag_prints_one_error_and_keeps_the_input(box, monkeypatch, flags, message):
    monkeypatch.chdir(box.parent)
    (box.parent / "start.json").write_text('{"solution": [0, 1, 2, 3],\nlength}')
    process = invoke_cli("solve", box, *flags)
    assert process.exit_code == 2
    assert process.stdout == ""
    assert box.read_text("utf-8") == BOX
    assert process.stderr.startswith(f"error: {message}")


def test_bench_takes_spreadsheets_but_not_its_own_output(tmp_path, box, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "book.xlsx").write_bytes(make_workbook(Stops=[["x", "y"], [0, 0], [3, 4]]))
    (tmp_path / "~$book.xlsx").write_text("Excel's lock")
    for _ in range(2):
        process = invoke_cli(
            "bench", tmp_path, "--seeds", 1, "--json", "--output", tmp_path / "runs.csv"
        )
        assert [run["objective"] for run in json.loads(process.stdout)["runs"]] == [10, 14]


def test_warm_start_follows_labels_after_sorting(tmp_path):
    header, *rows = CAPITALS.read_text("utf-8").splitlines()
    (tmp_path / "sorted.csv").write_text("\n".join([header, *sorted(rows)[::-1]]), "utf-8")
    saved = tmp_path / "saved.json"
    assert invoke_cli("solve", CAPITALS, "--output", saved).exit_code == 0
    process = invoke_cli("solve", tmp_path / "sorted.csv", "--warm-start", saved, "--json")
    first_objective = json.loads(process.stdout)["trace"][0][1]
    assert first_objective == pytest.approx(json.loads(saved.read_text("utf-8"))["objective"])
    assert "lat='Latitude', lon='Longitude'; not used: 'Country', 'Parcels'" in process.stderr


def test_missing_flag_reaches_the_reader(tmp_path):
    (tmp_path / "roads.csv").write_text(",a,b,c\na,0,2,-1\nb,-1,0,3\nc,4,-1,0\n")
    assert invoke_cli("solve", tmp_path / "roads.csv").exit_code == 2
    process = invoke_cli("solve", tmp_path / "roads.csv", "--missing", -1, "--json")
    assert json.loads(process.stdout)["objective"] == 9
