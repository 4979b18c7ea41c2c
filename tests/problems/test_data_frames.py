import io
import math

import numpy as np
import pandas as pd
import pytest

import hopsolve as hs

STOPS = pd.DataFrame({"lon": [10.79, 10.71, 10.87], "lat": [59.92, 59.85, 59.81]})
DISTANCES = [[0, 1, 2], [3, 0, 4], [5, 6, 0]]
MATRIX = pd.DataFrame(DISTANCES, index=[*"abc"], columns=[*"abc"])


@pytest.mark.parametrize("build_problem", [hs.TSP.from_points, hs.TSP.from_latlon])
def test_degrees_are_read_by_heading(build_problem):
    problem = build_problem(STOPS)
    assert problem.metric == "latlon"
    assert problem.points.tolist() == STOPS[["lat", "lon"]].to_numpy().tolist()


def test_degrees_under_x_and_y_require_a_metric():
    frame = STOPS.set_axis(["x", "y"], axis=1)
    with pytest.raises(hs.InputError, match=r"look like degrees.*metric='euclidean'"):
        hs.TSP.from_points(frame)
    assert hs.TSP.from_latlon(frame).points[0].tolist() == [59.92, 10.79]
    assert hs.TSP.from_points(frame, metric="euclidean").points[0].tolist() == [10.79, 59.92]


@pytest.mark.parametrize(
    "text",
    ["id,x,y\n7,0,0\n9,3,4\n", "y,Opens,x,City\n0,,0,A\n4,8:00,3,A\n", "z,y,x\n1,2,3\n4,5,6\n"],
)
def test_frame_and_csv_give_the_same_problem(tmp_path, text):
    (tmp_path / "stops.csv").write_text(text)
    expected = hs.read(tmp_path / "stops.csv")
    problem = hs.TSP.from_points(pd.read_csv(io.StringIO(text)))
    assert problem.points.tolist() == expected.points.tolist()
    if "name" in expected.sheet.roles:
        assert problem.labels == expected.labels
        assert problem.sheet.unused_columns == expected.sheet.unused_columns


@pytest.mark.parametrize("columns", [None, ["pc1", "pc2"]])
def test_unknown_headings_are_read_by_position(columns):
    problem = hs.TSP.from_points(pd.DataFrame([[1, 2], [3, 4]], columns=columns))
    assert problem.points.tolist() == [[1, 2], [3, 4]]
    assert list(problem.labels) == [0, 1]


@pytest.mark.parametrize(
    "frame",
    [
        MATRIX,
        MATRIX[[*"cab"]],
        MATRIX[[*"cab"]].reset_index(),
        MATRIX.reset_index(drop=True),
        MATRIX.astype("Int64"),
    ],
)
def test_matrix_columns_are_matched_to_rows(frame):
    problem = hs.TSP.from_matrix(frame)
    assert problem.labels == ("a", "b", "c")
    assert problem.matrix.tolist() == DISTANCES


def test_missing_cells_of_other_columns_are_empty():
    frame = STOPS.assign(due=pd.to_datetime(["2024-01-01", None, None]), note=["a", None, "b"])
    assert hs.TSP.from_points(frame).sheet.rows[1][2:] == ("", "")


def test_saved_index_is_not_a_coordinate():
    frame = pd.read_csv(io.StringIO(pd.DataFrame([[5, 6], [7, 8]]).to_csv()))
    assert hs.TSP.from_points(frame).points.tolist() == [[5, 6], [7, 8]]


def test_labels_that_are_the_frames_names_reorder_it():
    assert hs.TSP.from_matrix(MATRIX, labels="cba").matrix[0].tolist() == [0, 6, 5]


def test_sentinels_in_a_frame():
    with pytest.raises(hs.InputError, match=r"city 'b' to 'c' is -1.*missing=-1"):
        hs.TSP.from_matrix(MATRIX.replace(4, -1))
    nullable = MATRIX.astype("Int64").replace(4, pd.NA)
    assert hs.TSP.from_matrix(nullable, missing=math.nan).matrix[1, 2] == np.inf


@pytest.mark.parametrize(
    ("build_problem", "message"),
    [
        (lambda: hs.TSP.from_matrix(MATRIX.rename(index={"c": "d"})), "'d' has a row, but no col"),
        (lambda: hs.TSP.from_points(STOPS.assign(x=1, y=2)), "may be any of 'lon'"),
        (lambda: hs.TSP.from_points(STOPS.assign(lat="north")), "the column 'lat' must hold"),
    ],
)
def test_ambiguous_frame_is_rejected(build_problem, message):
    with pytest.raises(hs.InputError, match=message):
        build_problem()
