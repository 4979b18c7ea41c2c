import re
from functools import partial

import numpy as np
import pytest

import hopsolve as hs
from sheet_files import read_content
from support import enumerate_best_length

NAMES = ["Köln", "Bad Ems", "x", "y"]
DISTANCES = [[0, 1.5, 2, 3], [1.5, 0, 4, 5], [2, 4, 0, 6], [3, 5, 6, 0]]
HEADER = ",Köln,Bad Ems,x,y\n"
ROWS = "Köln,0,1.5,2,3\nBad Ems,1.5,0,4,5\nx,2,4,0,6\ny,3,5,6,0\n"
CLEAN = HEADER + ROWS
UNLABELLED = "0,1.5,2,3\n1.5,0,4,5\n2,4,0,6\n3,5,6,0\n"


@pytest.fixture
def read(tmp_path):
    return partial(read_content, tmp_path)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "from/to" + CLEAN,
        CLEAN[1:],
        HEADER.upper() + ROWS,
        "Distances in km\nWeek,12,2024\n\n" + CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",0", ",-"),
        CLEAN.replace(",0", ",9999"),
        HEADER.replace("\n", ",Remarks\n") + ROWS.replace("3\n", "3,closed on Monday\n"),
        "no," + HEADER + re.sub("(?m)^(?=.)", "7,", ROWS),
        "\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.splitlines()),
        HEADER + "Köln\nBad Ems,1.5\nx,2,4\ny,3,5,6\n",
        HEADER + "Köln,0,1.5,2,3\nBad Ems,-,0,4,5\nx,-,-,0,6\ny,-,-,-,0\n",
        ROWS,
    ],
)
def test_labelled_matrix_variants(read, content):
    problem = read(content)
    assert list(problem.labels) == NAMES
    assert problem.matrix.tolist() == DISTANCES


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        (UNLABELLED, [1, 2, 3, 4]),
        ("Title\n" + UNLABELLED, [1, 2, 3, 4]),
        ("a,b,c,d\n" + UNLABELLED, [*"abcd"]),
        ("0,1,2,3\n" + UNLABELLED, [0, 1, 2, 3]),
        ("0\n1.5,0\n2,4,0\n3,5,6,0\n", [1, 2, 3, 4]),
        ("0,1.5,2,3\n,0,4,5\n,,0,6\n,,,0\n", [1, 2, 3, 4]),
        (",10,20,30,40\n10,0,1.5,2,3\n20,1.5,0,4,5\n30,2,4,0,6\n40,3,5,6,0\n", [10, 20, 30, 40]),
    ],
)
def test_partly_labelled_matrices(read, content, labels):
    problem = read(content)
    assert list(problem.labels) == labels
    assert problem.matrix.tolist() == DISTANCES


def test_directed_missing_and_integer_distances(read):
    problem = read(",b,c,a\na,1,inf,0\nb,0,2,7\nc,9,0,3\n")
    assert problem.objective([0, 1, 2]) == 6
    assert problem.objective([0, 2, 1]) == np.inf
    assert read(",a,b\na,0,3.0\nb,3,0\n").is_integral
    assert read(",a\na,0\n").size == 1


def test_matrix_with_long_header(read):
    names = ["n" * 900 + str(k) for k in range(30)]
    lines = [",".join(["", *names]), *(name + ",1" * 30 for name in names)]
    assert read("\n".join(lines)).objective(range(30)) == 30


@pytest.mark.parametrize(
    ("content", "message", "options", "length"),
    [
        ("0,1,2\n1,0,3\n2,3,0\n", "Give --matrix or --columns", {"matrix": True}, 6),
        (",a,b,c\na,0,1,2\nb,0,0,3\nc,0,0,0\n", "line 2: every distance on", {"matrix": True}, 4),
        (CLEAN + "Total,1,1,1,1\n", "line 6: .*'Total' .* --skip 6", {"skip": [6]}, 14.5),
        (HEADER + ",km,km,km,km\n" + ROWS, "line 2: .* --skip 2", {"skip": [2]}, 14.5),
    ],
)
def test_suggested_option_resolves_the_error(read, content, message, options, length):
    with pytest.raises(hs.InputError, match=message):
        read(content)
    problem = read(content, **options)
    assert problem.objective(range(problem.size)) == length


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("0,4,5", "0,,5"), "line 3: the distance from 'Bad Ems' to 'x' is ''"),
        (
            CLEAN.replace("0,4,5", "0,4 km,5"),
            "line 3: the distance from 'Bad Ems' to 'x' is '4 km'",
        ),
        (CLEAN.replace("\ny,", "\nx,"), "line 5: in this distance matrix 'x' has two rows"),
        (CLEAN.replace("\ny,", "\nz,"), "line 5: in this distance matrix 'z' has a row, but no"),
        (CLEAN[: CLEAN.index("y,3")], "line 1: in this distance matrix 'y' has a column, but no"),
        (",5,7\n5,,8\n7,8,\n", "line 1: this row may hold names or distances"),
    ],
)
def test_invalid_matrix_error_has_location(read, content, message):
    with pytest.raises(hs.InputError, match=re.escape(message)):
        read(content)


ROADS = (
    ",P,Q,R,S,T,U\nP,?,417,458,?,240,325\nQ,417,?,865,54,?,432\nR,458,865,?,901,218,?\n"
    "S,?,54,901,?,685,422\nT,240,?,218,685,?,504\nU,325,432,?,422,504,?\n"
)


@pytest.mark.parametrize("marker", ["-1", "-999", "0", "NA", "", "-", "nan"])
def test_marker_for_missing_edges_requires_the_missing_option(read, marker):
    content = ROADS.replace("?", marker)
    with pytest.raises(hs.InputError, match=rf"line 2: .* 'P' to 'S' .*--missing '?{marker}"):
        read(content)
    assert enumerate_best_length(read(content, missing=marker).matrix) == 2073


def test_missing_inf_keeps_negative_distances(read):
    assert enumerate_best_length(read(ROADS.replace("?", "-1"), missing=np.inf).matrix) == 594


@pytest.mark.parametrize(
    "content",
    ["0,5,-3,-3\n5,0,4,0\n-3,4,0,-4\n-3,0,-4,0\n", ",a,b,c\na,-2,1,4\nb,1,-3,2\nc,4,2,-1\n"],
)
def test_ising_or_qubo_matrix_requires_the_matrix_option(read, content):
    with pytest.raises(hs.InputError, match=r"Ising or QUBO matrix.*--matrix"):
        read(content)
    assert read(content, matrix=True).kind == "tsp"


@pytest.mark.parametrize(
    ("delimiter", "mark", "decimal"), [(";", ",", "point"), (",", ".", "comma")]
)
def test_thousands_beside_large_integers_require_the_decimal_option(read, delimiter, mark, decimal):
    content = "|A|B|C|D\nA|0|1_500|900|800\nB|1_500|0|700|950\nC|900|700|0|1_200\nD|800|950|1_200|0"
    content = content.replace("|", delimiter).replace("_", mark)
    with pytest.raises(hs.InputError, match=r"line 2: .*Give --decimal"):
        read(content)
    assert enumerate_best_length(read(content, decimal=decimal).matrix) == 3350
