from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import hopsolve as hs
from hopsolve.formats.readers import read_solution

METRICS = ("euclidean", "manhattan", "chebyshev", "cosine")


def compute_matrix(points, metric):
    return cdist(points, points, metric.replace("manhattan", "cityblock"))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dimensions", [1, 2, 3, 4, 7, 128])
def test_proven_optimum_equals_brute_force(metric, dimensions):
    points = np.random.default_rng(dimensions).normal(size=(7, dimensions))
    matrix = compute_matrix(points, metric)
    problem = hs.TSP.from_points(points, metric=metric)
    np.testing.assert_allclose(problem.distance_matrix(), matrix, atol=1e-12)
    tours = np.array(list(permutations(range(7))))
    expected = matrix[tours, np.roll(tours, 1, axis=1)].sum(axis=1).min()
    result = hs.solve(problem, prove=True, seed=0, threads=1)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(expected)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dimensions", [1, 2, 30])
def test_clustered_vectors_need_no_matrix(monkeypatch, metric, dimensions):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(6, dimensions)).repeat(50, axis=0) * 5
    points = rng.permutation(points + rng.normal(size=points.shape))
    options = {"restarts": 1, "seed": 0, "threads": 1}
    matrix_problem = hs.TSP.from_matrix(compute_matrix(points, metric), open=True, missing=np.inf)
    expected = hs.solve(matrix_problem, **options).objective
    monkeypatch.delattr(hs.TSP, "distance_matrix")
    result = hs.solve(hs.TSP.from_points(points, metric=metric, open=True), **options)
    assert result.objective == pytest.approx(matrix_problem.objective(result.solution))
    assert result.objective <= 1.02 * expected
    assert result.bound <= expected + 1e-9


def test_duplicate_vectors_are_adjacent():
    points = np.tile(np.eye(8)[:3], (100, 1))
    result = hs.solve(hs.TSP.from_points(points, metric="cosine"), restarts=1, seed=0, threads=1)
    assert result.objective == 3


def test_cosine_ignores_magnitude_and_rejects_zero():
    problem = hs.TSP.from_points([(1e-200, 0), (0, 1e90)], metric="cosine")
    assert problem.objective([0, 1]) == 2
    with pytest.raises(hs.InputError, match="city 1 is the zero vector"):
        hs.TSP.from_points([(1, 2), (0, 0)], metric="cosine")


def test_files_and_frames_hold_the_same_vectors(tmp_path):
    points = np.random.default_rng(0).normal(size=(5, 5)).round(3)
    frame = pd.DataFrame(points)
    named_frame = frame.add_prefix("e").assign(word=[*"abcde"])
    np.save(tmp_path / "array.npy", points)
    np.savetxt(tmp_path / "plain.csv", points, delimiter=",")
    frame.to_csv(tmp_path / "indexed.csv")
    frame.to_csv(tmp_path / "numbered.csv", index=False)
    named_frame.to_csv(tmp_path / "named.csv", index=False)
    for path in tmp_path.iterdir():
        problem = hs.read(path, metric="cosine")
        assert problem.metric == "cosine"
        np.testing.assert_allclose(problem.points, points, err_msg=path.name)
    for problem in (
        hs.read(tmp_path / "named.csv", metric="manhattan"),
        hs.TSP.from_points(named_frame, metric="manhattan"),
    ):
        np.testing.assert_allclose(problem.points, points)
        result = hs.solve(problem, seed=0, threads=1)
        assert sorted(result.labels) == [*"abcde"]
        hs.write(tmp_path / "out.csv", problem, result)
        assert read_solution(tmp_path / "out.csv", problem) == result.solution
    assert "estimated" in result.plot(view="solution").axes[0].get_title("left")


def test_saved_tour_has_the_same_vectors(tmp_path):
    problem = hs.TSP.from_points(np.random.default_rng(0).normal(size=(6, 5)), metric="cosine")
    result = hs.solve(problem, seed=0, threads=1)
    hs.write(tmp_path / "out.csv", problem, result)
    saved = hs.read(tmp_path / "out.csv", metric="cosine")
    np.testing.assert_allclose(saved.points, problem.points[result.solution])


def test_metric_applies_only_to_cartesian_coordinates(tmp_path):
    path = tmp_path / "stops.csv"
    path.write_text("name,x,y,demand\na,0,0,5\nb,1.5,2,7\n")
    assert hs.read(path, metric="manhattan").objective([0, 1]) == 7
    for text in ("lat,lon\n1,2\n3,4\n", ",a,b\na,0,1\nb,1,0\n"):
        path.write_text(text)
        with pytest.raises(hs.InputError, match="--metric applies to"):
            hs.read(path, metric="manhattan")
