import pytest

import hopsolve as hs
from hopsolve.formats.readers import read_solution

MODEL = hs.QuadraticModel({"a": 1, "b": 1, "new": 1})


@pytest.mark.parametrize(
    "text",
    [
        "variable,value\nb,1\ndropped,1\na,0\n",
        "b;1\n\nnew;\n",
        "name\tchosen\nb\t1.0\t\n",
        '{"solution": [1, 1], "labels": {"dropped": 1, "b": 1}}',
        '{"solution": null, "labels": null, "best_infeasible": {"b": 1, "a": 0}}',
    ],
)
def test_values_are_matched_by_label(tmp_path, text):
    path = tmp_path / ("start.json" if text.startswith("{") else "start.csv")
    path.write_text(text)
    assert read_solution(path, MODEL) == [0, 1, 0]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".json"])
def test_saved_values_round_trip(tmp_path, suffix):
    labels = ["=sum", ("ann", 3), 7, "a;b", " padded", 'say "x"']
    problem = hs.QuadraticModel(dict.fromkeys(labels, -1))
    hs.write(tmp_path / f"start{suffix}", problem, hs.solve(problem, seed=1))
    extended = hs.QuadraticModel(dict.fromkeys(["new", *labels], -1))
    assert read_solution(tmp_path / f"start{suffix}", extended) == [0] + [1] * len(labels)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,1\nb,yes\n", "line 2: 'yes' is not an integer"),
        ("a,0.5\n", "'0.5' is not an integer"),
        ("a,1\nb,nan\n", "'nan' is not an integer"),
        ("a,1\na,0\n", "'a' has two values"),
        ("a,1,0\n", "expected two columns"),
        ("variable,value\n", "holds no values"),
        ("p,1\nq,0\n", "none of these variables, such as 'p'"),
    ],
)
def test_invalid_table_is_rejected(tmp_path, text, message):
    (tmp_path / "start.csv").write_text(text)
    with pytest.raises(hs.InputError, match=message):
        read_solution(tmp_path / "start.csv", MODEL)
