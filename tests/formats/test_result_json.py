import json

import numpy as np
import pytest

import hopsolve as hs
from hopsolve.formats.readers import read_solution
from hopsolve.formats.result_json import format_json

LABELS = [("a", 1), ("a", (2, "b")), "text", 7, frozenset("xy")]
ORDER = [3, 0, 4, 2, 1]
SHUFFLED = [LABELS[index] for index in ORDER]
ZEROS = np.zeros((5, 5))


@pytest.fixture
def load(tmp_path):
    def load_solution(text, problem):
        (tmp_path / "saved.json").write_text(text)
        return read_solution(tmp_path / "saved.json", problem)

    return load_solution


@pytest.mark.parametrize(
    ("build_problem", "solution"),
    [
        (lambda labels: hs.TSP.from_matrix(ZEROS, labels=labels), [2, 0, 1, 4, 3]),
        (lambda labels: hs.QUBO(ZEROS, labels=labels), [1, 1, 0, 0, 1]),
        (lambda labels: hs.Ising(np.zeros(5), ZEROS, labels=labels), [1, -1, -1, 1, 1]),
        (lambda labels: hs.QAP(ZEROS, ZEROS, labels=labels, locations=labels), [2, 0, 1, 4, 3]),
    ],
)
def test_saved_solution_is_matched_by_label(load, build_problem, solution):
    labels = build_problem(LABELS).to_labels(solution)
    text = format_json({"solution": solution, "labels": labels, "samples": [{"labels": labels}]})
    shuffled = build_problem(SHUFFLED)
    assert shuffled.to_labels(load(text, shuffled)) == labels


def test_tuple_key_is_its_json_text():
    assert json.loads(format_json({("a", 1): 0, 2: 1})) == {'["a", 1]': 0, "2": 1}


def test_file_from_version_0_1_loads(load):
    text = '{"solution": [1, 0], "labels": {"1": 1, "2": 0}, "walk": null, "objective": 3}'
    assert load(text, hs.QUBO(np.eye(2), labels=[2, 1])) == [0, 1]


@pytest.mark.parametrize(
    "text", ['{"solution": [0, 2, 1]}', '{"solution": [0, 2, 1], "labels": [0, 2, 1]}']
)
def test_solution_without_names_is_read_by_position(load, text):
    assert load(text, hs.TSP.from_matrix(np.ones((3, 3)), labels="abc")) == [0, 2, 1]


@pytest.mark.parametrize(
    ("labels", "message"),
    [(["x", "y", "z"], "none of the problem's stops"), ({"a": 1}, "not a tour")],
)
def test_labels_of_another_problem_are_rejected(load, labels, message):
    problem = hs.TSP.from_matrix(np.ones((3, 3)), labels="abc")
    with pytest.raises(hs.InputError, match=message):
        load(json.dumps({"solution": [0, 1, 2], "labels": labels}), problem)


def test_result_with_tuple_labels_round_trips(tmp_path):
    problem = hs.QUBO({(("a", 0), ("a", 0)): -1, (("a", 0), ("a", 1)): 3})
    result = hs.solve(problem, seed=1, samples=2)
    hs.write(tmp_path / "out.json", problem, result)
    assert read_solution(tmp_path / "out.json", problem) == result.solution
