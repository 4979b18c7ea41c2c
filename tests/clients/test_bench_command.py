import csv
import json
import shlex
import shutil

import numpy as np
import pytest
from typer.testing import CliRunner

from hopsolve.benchmarking import references, trial
from hopsolve_cli.main import app
from support import DATA, EXAMPLE, needs_data

EXAMPLE_OPTIMUM = 3966


def run_bench(path, flags=""):
    arguments = ["bench", str(path), *shlex.split(flags)]
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def write_random_tsplib(path, size, width):
    points = np.random.default_rng(0).integers(width, size=(size, 2))
    header = f"TYPE: TSP\nDIMENSION: {size}\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n"
    rows = (f"{number} {x} {y}\n" for number, (x, y) in enumerate(points, 1))
    path.write_text(header + "".join(rows))


@needs_data
def test_gaps_and_times_are_saved_for_network_and_baseline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("gr17.tsp", "ulysses16.tsp", "gr21.tsp"):
        shutil.copy(DATA / "tsplib" / name, name)
    flags = "--min-size 16 --max-size 17 --seeds 2 --baseline cpsat --output a.csv --output a.json"
    process = run_bench(".", flags)
    runs = json.loads((tmp_path / "a.json").read_text())["runs"]
    assert [(run["best_known"], run["solver"], run["seed"]) for run in runs] == [
        (best_known, solver, seed)
        for best_known in (2085, 6859)
        for seed in (1, 2)
        for solver in ("edge", "cpsat")
    ]
    assert all(run["gap"] == 0 and 0 < run["seconds_to_target"] <= run["seconds"] for run in runs)
    with open("a.csv") as file:
        objectives = [int(row["objective"]) for row in csv.DictReader(file)]
    assert objectives == [run["objective"] for run in runs]
    assert "4/4" in process.stdout


@pytest.mark.parametrize(
    ("name", "size", "width", "message"),
    [
        ("eil51", 51, 30, ""),
        ("st70", 70, 30, "found the better objective"),
        ("st70", 70, 10_000, "proved the bound"),
    ],
)
def test_own_file_named_like_a_public_instance_is_measured_to_its_best_run(
    tmp_path, name, size, width, message
):
    write_random_tsplib(path := tmp_path / f"{name}.tsp", size, width)
    process = run_bench(path, "--seeds 1 --json")
    [run] = json.loads(process.stdout)["runs"]
    assert run["objective"] > 0
    assert run["best_known"] is None
    assert run["reference_source"] == "best_run"
    assert run["reference"] == run["objective"]
    assert f"no best known value for {name}.tsp" in process.stderr
    assert message in process.stderr


def test_table_in_the_instance_directory_supplies_values_and_is_not_overwritten(tmp_path):
    write_random_tsplib(tmp_path / "listed.tsp", 12, 100)
    write_random_tsplib(tmp_path / "unlisted.tsp", 13, 100)
    (table := tmp_path / "values.csv").write_text("Instance;BKS\nlisted;1000\n")
    process = run_bench(tmp_path, f"--best-known {table} --seeds 1 --restarts 1 --json")
    listed, unlisted = json.loads(process.stdout)["runs"]
    assert listed["gap"] == pytest.approx(listed["objective"] / 1000 - 1)
    assert "beats the best known value" in process.stderr
    assert unlisted["reference_source"] == "best_run"
    assert run_bench(tmp_path, f"--best-known {table} --output {table}").exit_code == 2


def test_runs_without_a_solution_are_shown():
    process = run_bench(EXAMPLE, "-A 1 --restarts 1 --seeds 2")
    assert "0/2" in process.stdout
    assert "2 of 2 runs returned no solution" in process.stderr


def test_best_known_value_does_not_affect_the_solver(monkeypatch):
    monkeypatch.setattr(references, "find_best_known", lambda *_: EXAMPLE_OPTIMUM)
    flags = "--restarts 1 -A 20000 -B 20000 --seeds 1 --json --target-gap"
    [reached] = json.loads(run_bench(EXAMPLE, f"{flags} 1000").stdout)["runs"]
    [missed] = json.loads(run_bench(EXAMPLE, f"{flags} 0").stdout)["runs"]
    assert reached["objective"] == missed["objective"]
    assert reached["seconds_to_target"] > 0
    assert missed["seconds_to_target"] is None


def test_stop_at_target_cancels_network_and_baseline(monkeypatch):
    monkeypatch.setattr(references, "find_best_known", lambda *_: EXAMPLE_OPTIMUM)
    flags = "--time-limit 1000 --stop-at-target --target-gap 100 --baseline routing --seeds 1"
    summaries = json.loads(run_bench(EXAMPLE, f"{flags} --json").stdout)["summary"]
    assert [summary["reached"] for summary in summaries.values()] == [1, 1]


def test_interrupted_benchmark_resumes_from_its_checkpoint(monkeypatch, checkpoint_directory):
    measure_trial = trial.measure_trial
    started_seeds = []

    def interrupt_third_trial(pending, cancel):
        started_seeds.append(pending.run.seed)
        if len(started_seeds) == 3:
            raise KeyboardInterrupt
        return measure_trial(pending, cancel)

    monkeypatch.setattr(trial, "measure_trial", interrupt_third_trial)
    assert run_bench(EXAMPLE, "--seeds 4 --restarts 1 --json").exit_code == 130
    [checkpoint] = checkpoint_directory.rglob("*.jsonl")
    checkpoint.write_text(checkpoint.read_text() + '\n{"file": "trunc')
    runs = json.loads(run_bench(EXAMPLE, "--seeds 4 --restarts 1 --json").stdout)["runs"]
    assert [run["seed"] for run in runs] == [1, 2, 3, 4]
    assert started_seeds == [1, 2, 3, 3, 4]
    assert not checkpoint.exists()


def test_invalid_file_does_not_stop_the_others_and_names_are_escaped(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(EXAMPLE, "=1+1.tsp")
    (tmp_path / "broken.tsp").write_text("TYPE: CVRP")
    process = run_bench(".", "--seeds 1 --restarts 1 --output runs.csv")
    assert process.exit_code == 1
    assert "broken.tsp, line 1" in process.stderr
    with open("runs.csv") as file:
        valid_row, invalid_row = csv.DictReader(file)
    assert valid_row["file"] == "'=1+1.tsp"
    assert valid_row["objective"]
    assert invalid_row["status"] == "error"


@pytest.mark.parametrize(
    ("path", "flags", "message"),
    [
        ("absent", "", "no such file"),
        (EXAMPLE, "--seeds 0", "--seeds"),
        (EXAMPLE, "--min-size 999", "no file has a size"),
    ],
)
def test_invalid_arguments_are_rejected(path, flags, message):
    process = run_bench(path, flags)
    assert process.exit_code == 2
    assert message in process.stderr
