import csv
import json
import math
from itertools import pairwise, permutations, product

import numpy as np
import pandas as pd
import pytest

import hopsolve as hs
from hopsolve.formats.readers import read_solution
from hopsolve.problems import strokes

NORM_ORDERS = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}
HATCH_SHEET = "pen,name,start x,start y,end x,end y\nred,a,0,0,9,0\nred,c,0,2,9,2\nblue,b,0,1,9,1\n"


def create_segments(count, seed=0, length=1.0):
    rng = np.random.default_rng(seed)
    starts = rng.random((count, 2))
    return np.stack((starts, starts + length * (rng.random((count, 2)) - 0.5)), axis=1)


def list_travel(segments, order, flips, is_open):
    drawn = [segments[i][:: -1 if flip else 1] for i, flip in zip(order, flips, strict=True)]
    travel = [math.dist(a[1], b[0]) for a, b in pairwise([*drawn, drawn[0]])]
    return [*travel[:-1], 0.0] if is_open else travel


def find_least_travel(problem, order):
    choices = [[False] if problem.directed else [False, True] for _ in order]
    for index, stroke in ((0, problem.start), (-1, problem.end)):
        if problem.open and stroke is not None:
            if order[index] != stroke:
                return math.inf
            choices[index] = [False]
    segments = problem.segments.tolist()
    return min(sum(list_travel(segments, order, f, problem.open)) for f in product(*choices))


@pytest.mark.parametrize("reversible", [True, False])
@pytest.mark.parametrize("count", [1, 2, 3, 5])
@pytest.mark.parametrize(
    "route", [{}, {"open": True}, {"start": -1}, {"start": -1, "open": True}, {"end": 0}], ids=str
)
def test_proven_optimum_equals_brute_force(reversible, count, route):
    route = {key: count - 1 if value == -1 else value for key, value in route.items()}
    problem = hs.TSP.from_segments(create_segments(count, count), reversible, **route)
    expected = min(find_least_travel(problem, order) for order in permutations(range(count)))
    result = hs.solve(problem, prove=True, seed=0, threads=1)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(expected)
    assert result.bound == pytest.approx(expected)
    assert result.solution[0] == route.get("start", result.solution[0])
    travel = list_travel(problem.segments, result.solution, result.reversed, problem.open)
    assert result.travel == pytest.approx(travel)


@pytest.mark.parametrize("count", range(1, 11))
@pytest.mark.parametrize("is_open", [False, True])
def test_objective_uses_the_best_directions(count, is_open):
    problem = hs.TSP.from_segments(create_segments(count), open=is_open)
    order = np.random.default_rng(1).permutation(count).tolist()
    assert problem.objective(order) == pytest.approx(find_least_travel(problem, order))


@pytest.mark.parametrize("metric", NORM_ORDERS)
def test_metric_applies_to_travel(metric):
    problem = hs.TSP.from_segments([(0, 0, 0, 1, 2, 3)], metric=metric)
    assert problem.objective([0]) == pytest.approx(np.linalg.norm([1, 2, 3], NORM_ORDERS[metric]))


@pytest.mark.parametrize("route", [{}, {"open": True}, {"start": 3, "end": 9}], ids=str)
@pytest.mark.parametrize("reversible", [True, False])
def test_shuffled_polyline_is_reassembled_without_a_matrix(monkeypatch, reversible, route):
    monkeypatch.setattr(strokes, "MAX_TABULATED_STROKES", 0)
    monkeypatch.delattr(hs.TSP, "distance_matrix")
    angles = np.linspace(0, 2 * np.pi, 601)[:-1]
    ends = np.column_stack((np.cos(angles), np.sin(angles))).reshape(-1, 2, 2)
    order = np.random.default_rng(0).permutation(300)
    if "start" in route:
        order = np.r_[np.arange(3) + 1, 0, np.arange(4, 9), 299, np.arange(9, 299)]
    problem = hs.TSP.from_segments(ends[order], reversible, **route)
    result = hs.solve(problem, restarts=1, seed=0, threads=1)
    expected = (300 - problem.open) * 2 * math.sin(math.pi / 600)
    assert result.objective == pytest.approx(expected)
    assert 0.9 * expected < result.bound <= result.objective


def test_irreversible_points_and_matrix_prove_the_same_optimum(monkeypatch):
    segments = create_segments(210, length=0.1)
    edges = {"fixed_edges": [(0, 1)], "forbidden_edges": [(2, 3)]}
    options = {"prove": True, "seed": 0, "threads": 1}
    expected = hs.solve(hs.TSP.from_segments(segments, False, **edges), **options)
    monkeypatch.setattr(strokes, "MAX_TABULATED_STROKES", 0)
    result = hs.solve(hs.TSP.from_segments(segments, False, **edges), **options)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(expected.objective)


@pytest.mark.parametrize("reversible", [True, False])
def test_exact_baseline_agrees(reversible):
    problem = hs.TSP.from_segments(create_segments(8), reversible, open=True)
    result = hs.solve(problem, prove=True, baselines=["cpsat"], seed=0, threads=1)
    assert result.baselines[0].objective == pytest.approx(result.objective)


def test_input_forms_are_equivalent():
    expected = [[[0, 0], [2, 1]], [[5, 5], [6, 7]]]
    frame = pd.DataFrame({"y2": [1, 7], "x1": [0, 5], "id": [*"ab"], "x2": [2, 6], "y1": [0, 5]})
    polylines = [[(0, 0), (9, 9), (2, 1)], np.array([(5, 5), (6, 7)])]
    for segments in (expected, [(0, 0, 2, 1), (5, 5, 6, 7)], polylines, frame):
        assert hs.TSP.from_segments(segments).segments.tolist() == expected
    assert list(hs.TSP.from_segments(frame).labels) == ["a", "b"]


@pytest.mark.parametrize(
    ("segments", "keywords", "message"),
    [
        ([], {}, "there are no strokes"),
        ([(0, 1), (2, 3)], {}, r"not shape \(2, 2\)"),
        ([(0, 0, 1, 1), (0, 0, math.nan, 1)], {}, "stroke 1 has the coordinate nan"),
        ([(0, 0, 1, 1)], {"metric": "cosine"}, "metric"),
        ([(0, 0, 1, 1)], {"reversible": "no"}, "True or False"),
        (create_segments(4), {"fixed_edges": [(0, 1)]}, "only with reversible=False"),
        (pd.DataFrame({"x": [1], "y": [2]}), {}, "no start and end columns"),
    ],
)
def test_invalid_input_is_rejected(segments, keywords, message):
    with pytest.raises(hs.InputError, match=message):
        hs.TSP.from_segments(segments, **keywords)


def test_hopfield_tank_takes_only_irreversible_strokes():
    segments = create_segments(5)
    with pytest.raises(hs.InputError, match="no neuron for a stroke's direction"):
        hs.solve(hs.TSP.from_segments(segments), network="hopfield-tank")
    problem = hs.TSP.from_segments(segments, reversible=False)
    result = hs.solve(problem, network="hopfield-tank", restarts=4, seed=0, threads=1)
    assert result.objective == pytest.approx(find_least_travel(problem, result.solution))


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("x1,y1,x2,y2\n1,2,3,4\n", None),
        ("x0,x1,y0,y1\n1,3,2,4\n", None),
        ("Plot 7\nEnd X (m);End Y (m);StartX;StartY\n3,0;4,0;1,0;2,0\n", None),
        ("from_x,from_y,to_x,to_y\n1,2,3,4\n", None),
        ("a,b,c,d\n1,2,3,4\n", {"x1": "a", "y1": "b", "x2": "c", "y2": "d"}),
        ("4,3,2,1\n", {"x1": 4, "y1": 3, "x2": 2, "y2": 1}),
    ],
)
def test_sheet_headings_are_recognized(tmp_path, text, columns):
    (tmp_path / "plot.csv").write_text(text)
    assert hs.read(tmp_path / "plot.csv", columns=columns).segments.tolist() == [[[1, 2], [3, 4]]]


@pytest.mark.parametrize(
    ("text", "keywords", "message"),
    [
        ("x1,y1,x2,y2\n1,2,3,4\n1,2,,4\n", {}, "line 3.*under 'x2', the cell is empty"),
        ("x1,y1,x2,y2\n", {}, "no strokes follow"),
        ("a,b\n1,2\n", {"columns": {"x1": "a"}}, "each of x1, y1, x2 and y2"),
        ("x,y\n1,2\n", {"reversible": False}, "--no-reversible applies to"),
    ],
)
def test_invalid_sheet_is_rejected(tmp_path, text, keywords, message):
    (tmp_path / "plot.csv").write_text(text)
    with pytest.raises(hs.InputError, match=message):
        hs.read(tmp_path / "plot.csv", **keywords)


def test_outputs_have_directions_and_travel(tmp_path):
    (tmp_path / "hatch.csv").write_text(HATCH_SHEET)
    problem = hs.read(tmp_path / "hatch.csv").with_route(start="a", open=True)
    result = hs.solve(problem, seed=0, threads=1)
    for name in ("out.csv", "out.json", "out.xlsx"):
        hs.write(tmp_path / name, problem, result)
        assert read_solution(tmp_path / name, problem) == [0, 2, 1]
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [row["pen"] for row in rows] == ["red", "blue", "red"]
    assert [row["direction"] for row in rows] == ["forward", "reversed", "forward"]
    assert [float(row["running travel"]) for row in rows] == [1, 2, 2]
    saved = json.loads((tmp_path / "out.json").read_text())
    assert saved["reversed"] == [False, True, False]
    assert saved["travel"] == [1, 1, 0]
    assert list(hs.read(tmp_path / "out.csv").labels) == ["a", "b", "c"]
    lines = {line.get_gid(): line for line in result.plot(view="solution").axes[0].lines}
    travel = lines["travel"].get_xydata().reshape(-1, 3, 2)[:, :2]
    assert travel.tolist() == [[[9, 0], [9, 1]], [[0, 1], [0, 2]]]
