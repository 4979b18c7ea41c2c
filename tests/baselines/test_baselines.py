import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from threading import Event, Timer

import numpy as np
import pytest

import hopsolve as hs
from hopsolve.baselines.runner import run_baseline
from hopsolve.core.baseline_catalog import CATALOG, get_baseline
from oracles import make_case
from support import compute_tour_length, enumerate_best_length, make_random_tsp

FLOATS = make_random_tsp(7).distance_matrix()
INTEGERS = np.random.default_rng(0).integers(0, 100, (7, 7))
CASES = {
    "unit square": (FLOATS, {}),
    "huge": ((FLOATS * 2**60).astype(np.int64), {}),
    "route": (FLOATS, {"start": 2, "end": 4, "fixed_edges": [(0, 1)], "forbidden_edges": [(2, 3)]}),
    "asymmetric": (INTEGERS - 20, {"directed": True, "start": 3, "fixed_edges": [(1, 0)]}),
}


def run_briefly(name, problem, seconds=0.2, cancel=None):
    return run_baseline(name, problem, seconds, 2, 1, cancel or Event())


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("name", [one.name for one in CATALOG if "tsp" in one.problem_kinds])
def test_each_baseline_solves_the_problem_as_stated(name, case):
    baseline, (matrix, route) = get_baseline(name, "tsp"), CASES[case]
    if not find_spec(baseline.package):
        pytest.skip(f"{baseline.package} is not installed")
    row = run_briefly(name, hs.TSP.from_matrix(matrix, **route), 30 if name == "cpsat" else 0.3)
    if route.get("directed") and name in ("fast-tsp", "christofides"):
        assert row.solution is None
        assert row.message == "skipped: it supports only symmetric distances"
        return
    if (
        name == "christofides" and route
    ):  # penalties break the triangle inequality that it relies on
        assert row.solution is None or compute_tour_length(matrix, row.solution, **route) < np.inf
        return
    best = enumerate_best_length(matrix.tolist(), **route)
    assert row.objective == pytest.approx(
        compute_tour_length(matrix.tolist(), row.solution, **route)
    )
    assert row.objective == pytest.approx(best, rel=0.5 if name == "christofides" else 1e-6)
    assert row.solution[0] == route.get("start", 0)
    assert row.trace[-1][1] == row.objective
    if name == "cpsat":
        assert best - abs(best) * 1e-8 <= row.bound <= best
        assert row.status == ("feasible" if case == "huge" else "optimal")


def test_compare_runs_both_and_leaves_the_network_alone():
    problem = hs.TSP.from_points(make_random_tsp(20).points * 1000, metric="EUC_2D")
    alone, compared = (hs.solve(problem, seed=1, compare=compare) for compare in (False, True))
    routing, cpsat = compared.baselines
    assert (routing.name, routing.status, routing.bound) == ("routing", "feasible", None)
    assert (cpsat.name, cpsat.status, cpsat.bound) == ("cpsat", "optimal", alone.objective)
    assert (compared.solution, compared.bound) == (alone.solution, alone.bound)


def test_a_baseline_that_cannot_take_the_size_says_so():
    result = hs.solve(make_random_tsp(7000), time_limit=0.3, compare=True)
    assert result.status == "feasible"
    assert all("too large" in row.message and row.solution is None for row in result.baselines)


def test_cpsat_without_a_tour_reports_no_objective():
    row = run_briefly("cpsat", make_random_tsp(150), 0.001)
    assert (row.status, row.objective, row.bound) == ("no_solution", None, None)


def test_cpsat_does_not_overlook_a_city_without_arcs():
    assert (
        run_briefly(
            "cpsat", make_random_tsp(5, forbidden_edges=[(0, b) for b in range(1, 5)])
        ).status
        == "infeasible"
    )


def test_cancelling_stops_a_running_baseline():
    cancel = Event()
    Timer(1, cancel.set).start()
    assert run_briefly("routing", make_random_tsp(50), 1000, cancel).message == "cancelled"


def test_a_missing_or_crashing_baseline_is_a_row_not_an_error(monkeypatch):
    missing = replace(get_baseline("lkh", "tsp"), package="absent")
    crashing = replace(get_baseline("routing", "tsp"), function="absent:solve")
    monkeypatch.setattr("hopsolve.core.baseline_catalog.CATALOG", [missing, crashing, *CATALOG])
    assert (
        run_briefly("lkh", make_random_tsp(5)).message
        == "skipped: the package absent is not installed"
    )
    assert run_briefly("routing", make_random_tsp(5)).message.startswith(
        "failed: ModuleNotFoundError"
    )


def test_a_script_needs_no_main_guard_and_keeps_its_ctrl_c(tmp_path):
    (tmp_path / "json.py").write_text("raise SystemExit('a file of the user was imported')")
    script = tmp_path / "scripts" / "script.py"
    script.parent.mkdir()
    script.write_text(
        "import signal, hopsolve as hs\n"
        "square = hs.TSP.from_points([(0, 0), (1, 1), (0, 1), (1, 0)])\n"
        "print(hs.solve(square, baselines=['cpsat']).baselines[0].objective)\n"
        "print(signal.getsignal(signal.SIGINT) is signal.default_int_handler)\n"
    )
    assert (
        subprocess.check_output([sys.executable, script], cwd=tmp_path, text=True) == "4.0\nTrue\n"
    )


@pytest.mark.parametrize(
    ("name", "kind"),
    [(one.name, kind) for one in CATALOG for kind in one.problem_kinds if kind != "tsp"],
)
def test_each_baseline_solves_the_other_kinds(name, kind):
    case = make_case(kind, seed=4)
    is_exact = name in ("cpsat", "scip")
    row = run_briefly(name, case.problem, 30 if is_exact else 0.1)
    assert row.objective == case.scores[tuple(row.solution)] == row.trace[-1][1]
    assert row.objective in case.ranked[: 10 if name == "scipy-faq" else 1]
    assert (row.bound, row.status) == (
        (row.objective, "optimal") if is_exact else (None, "feasible")
    )


def test_compare_runs_the_baselines_of_the_kind_and_others_say_why_not():
    result = hs.solve(make_case("max_cut").problem, compare=True, baselines=["routing"])
    assert [(row.name, row.status, row.message) for row in result.baselines] == [
        ("cpsat", "optimal", ""),
        ("routing", "no_solution", "skipped: it does not solve a MaxCut"),
    ]
