"""One model with every feature, through each interface."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest
from typer.testing import CliRunner

import hopsolve as hs
from hopsolve_cli.main import app

MODEL = hs.QuadraticModel(
    {"lots": 9, "shift": -2, "open": -20, "side": 1},
    {("shift", "shift"): -1},
    {
        "link": hs.Constraint({"lots": 1, "open": -10}, "between", (-10, 295)),
        "area": hs.Constraint(None, ">=", -700, quadratic={("lots", "shift"): 1}),
        "demand": hs.Constraint(["lots"], "<=", 298, penalty=3, square_penalty=1),
    },
    bounds={"lots": (290, 305), "shift": (-3, 2)},
    spins=["side"],
    sense="maximize",
)
BEST = {"lots": 301, "shift": -1, "open": 1, "side": 1}
STATES = list(product(range(290, 306), range(-3, 3), (0, 1), (-1, 1)))
OBJECTIVES = sorted(map(MODEL.objective, STATES), reverse=True)
LP_TEXT = """Maximize
 obj: 9 lots - 2 shift + [ - 2 shift ^ 2 ] / 2
Subject To
 area: [ lots * shift ] >= -200
Bounds
 0 <= lots <= 300
 -3 <= shift <= 2
General
 lots shift
End
"""


def check_result(result):
    assert result.labels == BEST
    assert result.objective == OBJECTIVES[0] == 2673
    assert result.violations == {"link": 0, "area": 0, "demand": 3}
    assert [sample.objective for sample in result.samples] == OBJECTIVES[:3]


@pytest.mark.parametrize("network", [None, "spin", "boltzmann"])
def test_local_solve(network):
    check_result(hs.solve(MODEL, network=network, samples=3, seed=0, threads=1))


@pytest.mark.parametrize("network", [None, "spin"])
def test_solve_on_executor(network):
    with ThreadPoolExecutor(2) as pool:
        check_result(hs.solve(MODEL, network=network, executor=pool, samples=3, seed=0, threads=2))


def test_remote_solve_and_job(client):
    check_result(client.solve(MODEL, samples=3, seed=0))
    job = client.submit_job(MODEL, samples=3, seed=0, warm_start=BEST)
    assert client.wait_job(job.id).solution == [*BEST.values()]


@pytest.mark.parametrize("name", ["cpsat", "scip", "dwave-sa", "dwave-tabu"])
def test_baseline_finds_solution(name):
    model = MODEL.with_clamped({"shift": -1})
    [row] = hs.solve(model, baselines=[name], time_limit=1, seed=0, threads=1).baselines
    assert row.objective == model.objective(row.solution) <= OBJECTIVES[0]
    assert name.startswith("dwave") or (row.status, row.objective) == ("optimal", OBJECTIVES[0])


def test_plot_shows_values():
    result = hs.solve(MODEL, prove=True, seed=0, threads=1)
    [axes] = result.plot(view="solution").axes
    assert [text.get_text() for text in axes.texts] == [f"{k}\n{v}" for k, v in BEST.items()]


def test_command_line_clamps_saves_and_resumes(tmp_path):
    def invoke_cli(*arguments):
        return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False).stdout

    path = tmp_path / "order.lp"
    path.write_text(LP_TEXT)
    invoke_cli("solve", path, "--clamp", "shift=-1", "--prove", "--output", tmp_path / "r.json")
    assert json.loads((tmp_path / "r.json").read_text())["labels"] == {"lots": 200, "shift": -1}
    options = ("--warm-start", tmp_path / "r.json", "--prove", "--output", tmp_path / "r.csv")
    invoke_cli("solve", path, *options)
    assert (tmp_path / "r.csv").read_text().splitlines()[1:] == ["lots,300", "shift,0"]
    [run] = json.loads(invoke_cli("bench", path, "--seeds", 1, "--json"))["runs"]
    assert run["objective"] == 2700
