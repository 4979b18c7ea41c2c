"""LP files: writers' dialects, the grammar, the conversion and the errors. Nothing is solved."""

import gzip
import math
from itertools import product
from pathlib import Path

import dimod
import pytest

import hopsolve as hs
from hopsolve.formats import lp
from support import DATA, needs_data

FIXTURES = Path(__file__).with_name("lp_files")
MODEL = """\\ a comment
Maximize
 value: 3 x + 2 y + z + [ 4 x * y ] / 2 + 7
Subject To
 pair: x + y <= 1
 x - z >= 0
Bounds
 0 <= z <= 1
Binary
 x y
Generals
 z
End
"""


@pytest.fixture
def read_model(tmp_path):
    def read_model(content, **options):
        path = tmp_path / "model.lp"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return hs.read(path, **options)

    return read_model


def list_objectives(problem):
    return [problem.objective(state) for state in product((0, 1), repeat=problem.size)]


def find_optimum(problem):
    return (max if problem.sense == "maximize" else min)(list_objectives(problem))


def format_model(objective="a + 2 b + 4 c", rows="", rest=""):
    """The objective is on line 2, and the rows start on line 4."""
    return f"Maximize\n {objective}\nSubject To\n {rows}\n{rest}\nBinaries\n a b c\nEnd\n"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cplex_range", 7),
        ("cplex_umlaut", 5),
        ("gurobi_constant", 12),
        ("gurobi_range", 7),
        ("inflow", 5),
        ("lp_brackets", 10),
        ("lp_constant", 0),
        ("lp_factor", 8),
        ("lp_minus", 8),
        ("lp_name", 9),
        ("lp_relation", 9),
        ("lp_rhs", 8),
        ("lp_section", 8),
        ("pulp_noobj", 0),
        ("pyomo_constant", 12),
    ],
)
def test_fixture_has_expected_optimum(name, expected):
    assert find_optimum(hs.read(FIXTURES / f"{name}.lp")) == expected


def test_sense_offset_and_names_are_kept(read_model):
    problem = read_model(MODEL)
    assert problem.sense == "maximize"
    assert problem.labels == ("x", "y", "z")
    assert list(problem.rows.names) == ["pair", "#2"]
    assert problem.is_integral
    assert find_optimum(problem) == 11
    assert find_optimum(read_model(MODEL.replace("Maximize", "minimise"))) == 7


def test_fixed_binary_variable_is_clamped(read_model):
    problem = read_model(MODEL.replace("Bounds", "Bounds\n x = 0"))
    assert problem.labels == ("x", "y", "z")
    assert find_optimum(problem) == 9


@pytest.mark.parametrize(
    "text",
    [
        MODEL.replace("\n", "\r\n"),
        MODEL.replace("\n", "\r"),
        "\ufeff\n\n" + MODEL.replace("\n", " \n\n"),
        MODEL.replace(" ", "\t").rstrip(),
        MODEL.replace(" ", "\N{NO-BREAK SPACE}").upper(),
        MODEL.replace(":", " :").replace("Subject To", "s.t."),
        MODEL.replace("Subject To\n", "such that: "),
        "max: 3x+2y+z+[4x*y]/2+7\nst\npair:x+y<1\nx-z=>0\nbound\n0<=z<=1\nbin x y\ngen z\nend",
        "max 3 x + 2 y + z + [ 2 x * y ] + 7 st x + y <= 1 b: x >= z binary x y z end",
    ],
)
def test_layout_does_not_change_model(read_model, text):
    assert list_objectives(read_model(text)) == list_objectives(read_model(MODEL))


def test_dimod_output_matches_dimod(read_model):
    model = dimod.generators.random_multi_knapsack(4, 2, seed=1)
    best = dimod.ExactCQMSolver().sample_cqm(model).filter(lambda row: row.is_feasible).first
    assert find_optimum(read_model(dimod.lp.dumps(model))) == best.energy


@pytest.mark.parametrize(
    ("objective", "compute_expected"),
    [
        ("", lambda a, b, c: 0),
        ("- a - - b + -2 c - 1", lambda a, b, c: -a + b - 2 * c - 1),
        ("+1.5e1 a -.5 b + 2.c", lambda a, b, c: 15 * a - b / 2 + 2 * c),
        ("a + a - 3 a + 2 + 3", lambda a, b, c: 5 - a),
        ("[ 2 a ^2 + 4 b^2 - 6 c ^ 2 ]/2 -3", lambda a, b, c: a + 2 * b - 3 * c - 3),
        ("- 3 [ a * b - b * c ] / 4 + [ a * c ]", lambda a, b, c: 0.75 * b * (c - a) + a * c),
        ("a + [ ] / 2", lambda a, b, c: a),
    ],
)
def test_objective_syntax(read_model, objective, compute_expected):
    problem = read_model(format_model(objective))
    for a, b, c in product((0, 1), repeat=3):
        assert problem.objective({"a": a, "b": b, "c": c}) == compute_expected(a, b, c)


@pytest.mark.parametrize(
    ("rows", "rest", "is_feasible"),
    [
        ("a + 1 <= 2 b + c - 1", "", lambda a, b, c: a + 2 <= 2 * b + c),
        ("r: 2 <= a + b + c + 1 <= 3", "", lambda a, b, c: 1 <= a + b + c <= 2),
        ("2 >= a + b + c\n >= 1", "", lambda a, b, c: 1 <= a + b + c <= 2),
        ("a + b <= 1\n - b - c <= -1", "", lambda a, b, c: a + b <= 1 <= b + c),
        ("r:\n+1 a\n+1 b\n>=\n1\n", "", lambda a, b, c: a + b >= 1),
        ("a >= 1 bin: b >= 1\n bound: c <= 0", "", lambda a, b, c: a and b and not c),
        ("empty: <= 1\n a <= 1e+100\n b >= -inf", "", lambda a, b, c: True),
        ("empty: >= 1", "", lambda a, b, c: False),
        ("[ a ^2 + 0 a * b ] + c <= 1", "", lambda a, b, c: a + c <= 1),
        ("", "Lazy Constraints 2\n a >= 1\nUser Cuts\n a + b >= 1", lambda a, b, c: a),
        ("", "semi\nSOS", lambda a, b, c: True),
        ("", "Bounds\n a >= 0.5 b Free\n 0 >= c >= -1", lambda a, b, c: a and not c),
        ("a + b + c - 2 s = 0", "Bounds\n .5 <= s <= 1", lambda a, b, c: 1 <= a + b + c <= 2),
        ("r-1: a + b + Rgr-1 = 2", "Bounds\n Rgr-1 <= 1", lambda a, b, c: a + b >= 1),
        ("[ k * a + b * k + k ^2 ] <= 12", "Bounds\n k = 3", lambda a, b, c: a + b <= 1),
        ("a + b <= ONE\n 2 ONE = 2", "", lambda a, b, c: a + b <= 1),
        ("k = 2", "Bounds\n k <= 1", lambda a, b, c: False),
        ("a + 0 unused >= 1", "Bounds\n free free", lambda a, b, c: a),
    ],
)
def test_constraint_syntax(read_model, rows, rest, is_feasible):
    problem = read_model(format_model(rows=rows, rest=rest))
    expected = [
        a + 2 * b + 4 * c if is_feasible(a, b, c) else -math.inf
        for a, b, c in product((0, 1), repeat=3)
    ]
    assert list_objectives(problem) == expected


@pytest.mark.parametrize(
    "name",
    ["x[a-b,-1]", "x[a[1],2]", "my-var", "x(a,'b')", "x#1$a", "e1", "nan", "info", "end", "東京"],
)
def test_variable_name_is_kept(read_model, name):
    text = f"max\n obj: +2 {name} + [2 y * {name} ]/2\nst\nbinary\n{name}\ny\nend"
    problem = read_model(text)
    assert problem.labels == (name, "y")
    assert find_optimum(problem) == 3


def test_subscripts_need_no_spaces(read_model):
    problem = read_model("max\n3x[0]-x[1]+[4x[0]*x[1]]/2\nbinary\nx[0] x[1]\nend")
    assert list_objectives(problem) == [0, -1, 3, 4]


def test_constraint_names_are_made_unique(read_model):
    rows = "d: a <= 1\n d: b <= 1\n d#2: c <= 1\n objective: a <= 1\n r: 0 <= a <= 1"
    names = read_model(format_model(rows=rows)).rows.names
    assert list(names) == ["d", "d#3", "d#2", "objective#2", "r"]


def test_declared_encoding_is_used():
    assert hs.read(FIXTURES / "cplex_umlaut.lp").labels == ("Müller", "Möller", "Meyer")


def test_invalid_byte_is_rejected_outside_comments(read_model):
    assert read_model(MODEL.replace("comment", "café").encode("cp1252")).size == 3
    data = MODEL.replace(" y", " é").encode("cp1252")
    with pytest.raises(hs.InputError, match=r"line 3: .*--encoding"):
        read_model(data)
    assert read_model(data, encoding="cp1252").labels == ("x", "é", "z")


def test_record_holds_integers_and_quadratic_constraints():
    model = lp.parse_model(
        "min\n y\nst\n q: 2 f + [ 3 y * f ] >= 4\nbounds\n -3 <= y <= 7\n f free\ngen\n y\nend"
    )
    assert model.variables.names == ["y", "f"]
    assert model.variables.is_integer.tolist() == [True, False]
    assert model.variables.lower.tolist() == [-3, -math.inf]
    assert model.variables.upper.tolist() == [7, math.inf]
    assert model.variables.line_numbers.tolist() == [2, 4]
    assert [array.tolist() for array in model.constraints.quadratic] == [[0], [0], [1], [3]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n\nany text at all", "line 3: there is no objective"),
        (MODEL[:-4], "line 12: .*Is the file cut short"),
        ("Minimize multi-objectives\nEnd", "line 1: multiple objectives"),
        (MODEL.replace("End", "SOS\n s: S1:: x:1 y:2\nEnd"), "line 13: 'SOS' sections"),
        (MODEL.replace("End", "Semi-continuous\n z\nEnd"), "line 13: 'Semi-continuous'"),
        (MODEL.replace("End", "General Constraints\n x = OR ( y )\nEnd"), "line 13: 'General Con"),
        (MODEL.replace(" x y\n", " x\n"), "line 3: the variable 'y' .* continuous"),
        (MODEL.replace(" x y\n", " x y 2z\n"), "line 10: unexpected '2'"),
        (MODEL.replace("0 <= z <= 1", "0.2 <= z <= 0.8"), "'z' has the bounds 0.2 and 0.8"),
        (format_model("a b"), "line 2: unexpected 'b'"),
        (format_model("a * b"), r"line 2: unexpected '\*'"),
        (format_model("a +"), "line 2: a sign is not followed by a term"),
        (format_model("1,5 a"), "line 2: unexpected ',"),
        (format_model("1_000 a"), "line 2: unexpected 'a'"),
        (format_model("1e999 a"), "line 2: a coefficient is not finite"),
        (format_model("a + inf"), "line 2: a constant is not finite"),
        (format_model("a <= 1"), "line 2: unexpected '<='"),
        (format_model("[ a * b\n + c ]"), r"line 3: unexpected '\]'. Between"),
        (format_model("[ a * b"), "line 2: the statement is incomplete"),
        (format_model("[ a * b * c ]"), r"line 2: unexpected '\*'"),
        (format_model("[ a ^ 3 ]"), "line 2: an exponent must be 2"),
        (format_model("[ a * b ] / 0"), "line 2: a divisor"),
        (format_model(rows="a + b\n r: c <= 1"), "line 4: the constraint has no <="),
        (format_model(rows="a + b <=\n r: c <= 1"), "line 4: .* no right-hand side"),
        (format_model(rows="a <= 1 b <= 1"), "line 4: .* several relations"),
        (format_model(rows="0 <= a >= 1"), "line 4: .* several relations"),
        (format_model(rows="1 <= a\n + b <= 2"), "line 5: this line could continue"),
        (format_model(rows="a <= 1\n - b\n c <= 1"), "line 6: unexpected 'c'"),
        (format_model(rows="a >= inf"), "line 4: no finite sum"),
        (format_model(rows="i: a = 1 -> b <= 0"), "line 4: indicator constraints"),
        (format_model(rest="Bounds\n a + b <= 1"), "line 6: unexpected 'b'. A bound is"),
        (format_model(rest="Bounds\n a+b <= 1"), r"line 6: 'a\+b' is not a variable"),
        (format_model(rest="Bounds\n a <= b"), "line 6: unexpected 'b'"),
    ],
)
def test_invalid_file_is_rejected_with_line(read_model, text, message):
    with pytest.raises(hs.InputError, match=rf"model\.lp.*{message}"):
        read_model(text)


@needs_data
def test_qplib_files_parse_completely():
    paths = sorted((DATA / "qplib").glob("*.lp.gz"))
    assert paths
    for path in paths:
        text = gzip.decompress(path.read_bytes()).decode()
        model = lp.parse_model(text)
        product_count = len(model.objective.quadratic.rows) + len(model.constraints.quadratic.rows)
        assert product_count == text.count("*") + text.count("^")
        assert model.variables.is_integer.all()
