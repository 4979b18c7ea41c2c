import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import hopsolve as hs

FACILITIES = ["lab", "shop", "store"]
LOCATIONS = ["east", "north", "south", "west"]
FLOW, DISTANCE, LINEAR = (
    pd.DataFrame(np.random.default_rng(0).integers(1, 99, (len(rows), len(columns))), rows, columns)
    for rows, columns in [(FACILITIES, FACILITIES), (LOCATIONS, LOCATIONS), (FACILITIES, LOCATIONS)]
)
ASSIGNMENT = {"lab": "west", "shop": "east", "store": "north"}


@pytest.mark.parametrize("labels", [None, ["store", "lab", "shop"]])
def test_data_frames_are_read_by_heading(labels):
    expected = sum(
        LINEAR.loc[a, ASSIGNMENT[a]]
        + sum(FLOW.loc[a, b] * DISTANCE.loc[ASSIGNMENT[a], ASSIGNMENT[b]] for b in FACILITIES)
        for a in FACILITIES
    )
    problem = hs.QAP(FLOW.iloc[:, ::-1], DISTANCE.iloc[::-1], LINEAR.iloc[::-1], labels=labels)
    assert list(problem.labels) == (labels or FACILITIES)
    assert problem.objective(ASSIGNMENT) == expected


def test_data_frames_without_headings_are_read_by_index():
    matrices = [frame.to_numpy() for frame in (FLOW, DISTANCE, LINEAR)]
    problem = hs.QAP(*map(pd.DataFrame, matrices), labels=FACILITIES, locations=LOCATIONS)
    assert problem.objective(ASSIGNMENT) == hs.QAP(*matrices).objective([3, 0, 1])


def test_unmatched_headings_are_rejected():
    with pytest.raises(hs.InputError, match=r"flow: .*'lab'"):
        hs.QAP(FLOW.rename(columns={"lab": "office"}), DISTANCE)
    with pytest.raises(hs.InputError, match="linear: there is no column 'east'"):
        hs.QAP(FLOW, DISTANCE, LINEAR.rename(columns={"east": "roof"}))


@pytest.mark.parametrize("size", [2, 60])
def test_objective_is_accurate_when_products_cancel(size):
    flow = np.zeros((size, size))
    distance = np.zeros((size, size))
    flow[0, 1], flow[1, 0] = 0.1, -0.1
    distance[0, 1], distance[1, 0] = 1e15 + 1, 1e15
    assert hs.QAP(flow, distance).objective(range(size)) == Fraction(0.1)


def test_strip_metadata_removes_user_text():
    problem = hs.QAP(FLOW, DISTANCE, name="campus")
    stripped = problem.strip_metadata()
    serialized = pickle.dumps(stripped)
    assert not [text for text in (b"shop", b"east", b"campus") if text in serialized]
    assert stripped.objective([3, 0, 1]) == problem.objective(ASSIGNMENT)
