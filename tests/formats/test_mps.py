"""MPS and .qplib files."""

import re

import pytest

import hopsolve as hs
from model_files import find_optimum, list_states, solve_with_highs, solve_with_scip
from sheet_files import read_content

FREE = """* a comment
NAME example
OBJSENSE
    MAX
ROWS
 N  value
 L  weight
 G  count
 E  balance
 N  unused
COLUMNS
    M1 'MARKER' 'INTORG'
    x value 3 weight 2
    x count 1 unused 9
    y value 2 weight 1
    y balance 1
    z value -1 count 1
    z balance -1
    M2 'MARKER' 'INTEND'
RHS
    rhs weight 5 count 1
    rhs value -10 balance 2
RANGES
    rng count 2 balance -1
BOUNDS
 UP bnd y 4
 LO bnd z -1
 UP bnd z 3
ENDATA
"""
FIXED = """NAME          TWO WORDS
ROWS
 N  THE COST
 L  LIM 1
COLUMNS
    MARK 0    'MARKER'                 'INTORG'
    X 1       THE COST          -2.0   LIM 1              3.0
    X 2       THE COST       -0.3D+1   LIM 1              4.0
    MARK 1    'MARKER'                 'INTEND'
RHS
              LIM 1             10.0
BOUNDS
 UP BND       X 1                5.0
 PL BND       X 2
ENDATA
"""
QPLIB = """example
QGQ
maximize
3 # variables
2 # constraints
2 # quadratic terms in the objective
1 1 4
2 1 -6
1 # default linear coefficient
1
3 -2
7.0 # constant
1 # quadratic terms in constraints
2 2 1 2
4 # linear terms in constraints
1 1 1
1 2 1
1 3 -1
2 1 1
1.79769313486232E+308 # infinity
-1.79769313486232E+308
1
1 0
0
1
2 4
0 # default lower bound
0
3
1
3 1e309
1 # default type
1
3 0
0
0
0
0
0
0
1 # variable names
2 second
0
"""


def is_feasible(x, y, z):
    return 2 * x + y <= 5 and 1 <= x + z <= 3 and 1 <= y - z <= 2


@pytest.mark.parametrize(
    ("section", "compute_extra"),
    [
        ("", lambda x, y, z: 0),
        ("QUADOBJ\n x y 3\n z z -4\n", lambda x, y, z: 3 * x * y - 2 * z * z),
        ("QSECTION value\n x y 3\n z z -4\n", lambda x, y, z: 3 * x * y - 2 * z * z),
        ("QMATRIX\n x y 3\n y x 3\n z z -4\n", lambda x, y, z: 3 * x * y - 2 * z * z),
    ],
)
def test_every_state_has_the_stated_objective(tmp_path, section, compute_extra):
    problem = read_content(tmp_path, FREE.replace("ENDATA", f"{section}ENDATA"), "model.mps")
    states = list_states(problem)
    assert len(states) == 2 * 5 * 5
    for x, y, z in states:
        expected = 10 + 3 * x + 2 * y - z + compute_extra(x, y, z)
        assert problem.objective([x, y, z]) == (expected if is_feasible(x, y, z) else -float("inf"))


@pytest.mark.parametrize(
    ("section", "solve"),
    [
        ("", solve_with_highs),
        ("QUADOBJ\n x y 3\n z z -4\n", solve_with_scip),
        ("QMATRIX\n x y 3\n y x 3\n z z -4\n", solve_with_scip),
        ("QCMATRIX weight\n x y 0.5\n y x 0.5\n z z 1\n", solve_with_scip),
    ],
)
def test_optimum_equals_that_of_another_solver(tmp_path, section, solve):
    problem = read_content(tmp_path, FREE.replace("ENDATA", f"{section}ENDATA"), "model.mps")
    assert find_optimum(problem) == pytest.approx(solve(tmp_path / "model.mps"))


def test_fixed_layout_allows_spaces_in_names(tmp_path):
    problem = read_content(tmp_path, FIXED, "model.mps")
    assert problem.labels == ("X 1", "X 2")
    assert find_optimum(problem) == -7


@pytest.mark.parametrize(
    "text",
    [
        FREE.replace("OBJSENSE\n    MAX", "OBJSENSE MAXIMIZE"),
        "*SENSE:Maximize\n" + FREE.replace("OBJSENSE\n    MAX\n", ""),
        re.sub("(?m)^ +", "", FREE),
        re.sub(" (rhs|rng|bnd)", "", FREE),
        FREE.replace("y balance 1", "y balance 1 $ a comment").replace("\n", "\r\n"),
    ],
    ids=["sense on one line", "PuLP", "no indentation", "no set names", "comment"],
)
def test_dialects_have_the_same_optimum(tmp_path, text):
    assert find_optimum(read_content(tmp_path, text, "model.mps")) == 18


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ENDATA", "", "line 28: the last line is not ENDATA"),
        ("y balance 1", "y typo 1", "line 16: the row 'typo' is not declared"),
        ("y balance 1", "y balance nan", "line 16: 'nan' is not a number"),
        ("y balance 1", "y balance", "line 16: expected a variable"),
        ("UP bnd y", "UP bnd w", "line 26: the variable 'w' is not declared"),
        ("UP bnd y", "SC bnd y", "line 26: semi-continuous"),
        ("rhs value", "other value", "line 22: RHS has the sets 'rhs' and 'other'"),
        ("ENDATA", "SOS\n S1 SOS s 1\nENDATA", "line 30: SOS sections are not supported"),
        ("ENDATA", "QUADOBJ\n x y 1\n y x 1\nENDATA", "line 31: QUADOBJ holds one triangle"),
    ],
)
def test_invalid_mps_is_rejected_with_line(tmp_path, old, new, message):
    with pytest.raises(hs.InputError, match=message):
        read_content(tmp_path, FREE.replace(old, new), "model.mps")


def test_qplib_halves_every_quadratic_entry(tmp_path):
    problem = read_content(tmp_path, QPLIB, "model.qplib")
    assert problem.labels == ("x1", "second")
    for x, y in list_states(problem):
        expected = 7 + x + y - 2 * (x + y) + 2 * x * x - 3 * x * y
        assert problem.objective([x, y]) == (expected if x + x * y <= 4 else -float("inf"))


def test_unconstrained_binary_qplib(tmp_path):
    text = "name\nQBN\nminimize\n2\n1\n2 1 -10\n1\n0\n0\n1e308\n0\n0\n0\n0\n0\n0\n"
    assert find_optimum(read_content(tmp_path, text, "model.qplib")) == -3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (QPLIB[:120], "cut short"),
        (QPLIB.replace("2 1 -6", "4 1 -6"), "line 8: expected one of the quadratic terms"),
        (QPLIB.replace("2 1 -6", "2 1 six"), "line 8: expected one of the quadratic terms"),
        (QPLIB.replace("3 # var", "3e9 # var"), "line 4: expected the number of variables"),
        (QPLIB.replace("QGQ", "MIP"), "line 2: expected a problem type"),
    ],
)
def test_invalid_qplib_is_rejected(tmp_path, text, message):
    with pytest.raises(hs.InputError, match=message):
        read_content(tmp_path, text, "model.qplib")
