import json

import pytest
from typer.testing import CliRunner

from hopsolve_cli.main import app
from support import ROOT

SHIFTS = ROOT / "examples/shifts.lp"
FILES = {
    "ring.txt": ("5 5\n1 2 1\n2 3 1\n3 4 1\n4 5 1\n5 1 1\n", 4),
    "pair.sparse": ("2 3\n1 1 2\n1 2 -3\n2 2 1\n", -3),
    "rooms.dat": ("3\n0 5 0\n5 0 1\n0 1 0\n\n0 1 4\n1 0 2\n4 2 0\n", 14),
    "shifts.lp": (SHIFTS.read_text(), 13),
}


def invoke_cli(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def solve_to_json(*arguments):
    return json.loads(invoke_cli("solve", *arguments, "--json").stdout)


@pytest.fixture
def directory(tmp_path):
    for name, (text, _) in FILES.items():
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.mark.parametrize("name", FILES)
def test_each_kind_solves_locally_and_remotely(directory, name, server):
    for server_flags in ([], ["--server", server[1]]):
        assert solve_to_json(directory / name, *server_flags)["objective"] == FILES[name][1]


def test_bench_reads_a_directory_of_every_kind(directory):
    runs = json.loads(invoke_cli("bench", directory, "--seeds", 1, "--json").stdout)["runs"]
    assert sorted(row["objective"] for row in runs) == sorted(best for _, best in FILES.values())


def test_clamps_and_samples():
    result = solve_to_json(SHIFTS, "--clamp", "bo_night=1", "--samples", 3)
    assert [sample["objective"] for sample in result["samples"]] == [14, 16, 16]
    assert {sample["labels"]["bo_night"] for sample in result["samples"]} == {1}


def test_too_small_a_weight_fails_and_is_named():
    process = invoke_cli("solve", SHIFTS, "--network", "spin", "--weight", "night=0.1")
    assert process.exit_code == 1
    assert "violated: night=1" in process.stdout
    assert "'night' was violated: raise its weight" in process.stderr


def test_saved_assignment_is_a_valid_warm_start(directory):
    rooms, saved = directory / "rooms.dat", directory / "best.sln"
    clamped_result = solve_to_json(rooms, "--clamp", "2=3", "--output", saved)
    assert saved.read_text() == "3 28\n2 3 1\n"
    warm_result = solve_to_json(rooms, "--warm-start", saved, "--target", 28)
    assert warm_result["trace"][0][1] == clamped_result["objective"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--clamp", "eve=1"], "'eve'"),
        (["--clamp", "bo_late=2"], "must be 0 or 1"),
        (["--weight", "noon=1"], "there is no constraint 'noon'"),
        (["--weight", "night"], "NAME=VALUE"),
        (["--start", "bo_late"], "applies to tours"),
        (["--network", "edge"], "use auto or spin or potts"),
    ],
)
def test_invalid_flag_prints_one_error(flags, message):
    process = invoke_cli("solve", SHIFTS, *flags)
    assert process.exit_code == 2
    assert process.stdout == ""
    assert message in process.stderr


def write_roster(path, max_shifts):
    days = range(12)
    lines = ["Minimize", " + ".join(f"2 ann_{day} + bo_{day}" for day in days), "Subject To"]
    lines += [f"cover_{day}: ann_{day} + bo_{day} >= 1" for day in days]
    for name in ("ann", "bo"):
        lines.append(f"max_{name}: {' + '.join(f'{name}_{day}' for day in days)} <= {max_shifts}")
    lines += ["Binary", " ".join(f"ann_{day} bo_{day}" for day in days), "End"]
    path.write_text("\n".join(lines))
    return path


def get_detail(output, title):
    return next(line for line in output.splitlines() if line.startswith(f"{title}:"))


def test_constraints_are_weighted_and_reported_by_pattern(tmp_path):
    roster = write_roster(tmp_path / "roster.lp", max_shifts=7)
    flags = ["--weight", "cover_*=50", "--weight", "cover_3=60", "--constraints", "cover_1?"]
    output = invoke_cli("solve", roster, "--seed", 1, *flags).stdout
    assert "cover_* (12)=50..60" in get_detail(output, "weights")
    assert "objective=17, cover_* (12)=0" in get_detail(output, "energy")
    values = [item[-1] for item in get_detail(output, "solution").split()[1:]]
    assert values == ["1"] * 12 + ["0"] * 12
    rows = [line.split() for line in output.splitlines() if line.strip().startswith("cover_")]
    assert [row[0] for row in rows] == ["cover_10", "cover_11"]
    for flag, value in (("--weight", "rest_*=1"), ("--constraints", "rest_*")):
        error = invoke_cli("solve", roster, flag, value).stderr
        assert f"{flag}: no constraint matches 'rest_*'" in error


def test_infeasible_roster_is_explained_and_then_repaired(tmp_path):
    roster = write_roster(tmp_path / "roster.lp", max_shifts=5)
    saved = tmp_path / "saved.json"
    report = tmp_path / "report.html"
    run = invoke_cli("solve", roster, "--restarts", 8, "--output", saved, "--report", report)
    assert run.exit_code == 1
    assert get_detail(run.stdout, "conflict").endswith("max_ann max_bo")
    assert "=1" in get_detail(run.stdout, "nearest")
    for heading in ("Conflicting constraints", "Violated constraints", "Least violated state"):
        assert f"<h2>{heading}</h2>" in report.read_text()
    write_roster(roster, max_shifts=6)
    assert solve_to_json(roster, "--warm-start", saved)["objective"] == 18
