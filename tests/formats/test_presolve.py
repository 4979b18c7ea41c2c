"""Presolve, through LP text, against enumeration and scipy's MILP solver. Nothing is annealed."""

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

import hopsolve as hs
from hopsolve.formats import lp
from model_files import find_optimum


def parse_model(objective, rows, bounds="", generals=""):
    return lp.parse_problem(
        f"Minimize\n {objective}\nSubject To\n {rows}\nBounds\n {bounds}\nGenerals\n {generals}\n"
        "Binaries\n a b c\nEnd\n",
        "model",
    )


@pytest.mark.parametrize(
    ("objective", "rows", "bounds", "expected"),
    [
        ("-a - b - c", "a + b + c + s = 2", "", -2),
        ("-a - b - c", "a + b + c - s <= 0", "s <= 1.5", -1),
        ("z", "z - 3 a + 2 b + [ 4 b * c ] = 1", "z free", -5),
        ("z", "z - 3 a + 2 b + [ 4 b * c ] = 1", "z >= -2.5", -2),
        ("2 z", "3 z - a + 6 b >= 1.5", "z free", -3),
        ("z - 3 a - 3 b", "z - 2.5 a - 2.5 b >= -1", "", -2),
        ("[ 2 z ^ 2 ] / 2 - 3 a - 3 b", "z - 2 a - 2 b >= -1", "", -2),
        ("2 u + v", "1.5 a + 2 b + 4 c + u - v = 3", "", 0.5),
        ("u + v - 5 a", "u - 0.5 a - b = 0.25\n v - u + c = 0", "", -3.5),
        ("z - a", "a + b <= 1", "z >= 1.5", 0.5),
    ],
    ids=[
        "slack", "slack in an inequality", "objective variable", "bounded objective variable",
        "epigraph", "violation", "squared violation", "deviations", "chain", "unconstrained",
    ],
)  # fmt: skip
def test_continuous_variables_are_removed(objective, rows, bounds, expected):
    problem = parse_model(objective, rows, bounds)
    assert sorted(problem.labels) == ["a", "b", "c"]
    assert find_optimum(problem) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("objective", "rows", "bounds", "expected"),
    [
        ("z", "z - 3 a - 4 b - 5 c >= 0\n z + 3 a + 4 b + 5 c >= 12", "", 7),
        ("[ 2 z ^ 2 ] / 2 - 7 z", "z - a - 2 b - 4 c = 0", "z free", -12),
        ("a + b - 3 z", "z - a <= 0\n z - b <= 0\n z - a - b >= -1", "z <= 1", -1),
    ],
    ids=["makespan", "square of a sum", "linearised product"],
)
def test_implied_integers_are_kept(objective, rows, bounds, expected):
    problem = parse_model(objective, rows, bounds)
    assert "z" in problem.labels
    assert find_optimum(problem) == expected


@pytest.mark.parametrize(
    ("objective", "rows", "bounds", "expected"),
    [
        ("-k", "3 k + a <= 10", "", (0, 3)),
        ("-k", "0.1 k <= 0.7", "k <= 1e15", (0, 7)),
        ("-k", "k - 2 m <= 1\n m + a <= 4", "", (0, 9)),
        ("k", "[ k ^ 2 ] <= 10", "k free", (-3, 3)),
        ("k", "k - 5 a - 2 b >= 1", "", (0, 8)),
        ("k", "a <= 1", "4.5 <= k <= 5.5", (5, 5)),
    ],
)
def test_integer_bounds_are_derived(objective, rows, bounds, expected):
    problem = parse_model(objective, rows, bounds, "k m" if " m" in rows else "k")
    index = problem.labels.index("k")
    assert (problem.domains.lower[index], problem.domains.upper[index]) == expected


@pytest.mark.parametrize(
    ("objective", "rows", "generals", "message"),
    [
        ("-k", "k - a >= 1", "k", "line 2: the variable 'k' is an integer and unbounded.* upper"),
        ("z", "2 z - a >= 0\n 2 z + a >= 1", "", "line 2: the variable 'z' is continuous"),
        ("[ z * a ] - z", "z + a <= 1", "", "the variable 'z' is continuous"),
        ("-z", "a <= 1", "", "the variable 'z' is continuous"),
    ],
)
def test_remaining_variable_is_rejected_by_name(objective, rows, generals, message):
    with pytest.raises(hs.InputError, match=message):
        parse_model(objective, rows, generals=generals)


def test_long_chain_of_definitions_is_removed():
    rows = [f"s{t + 1} - s{t} - 0.5 a = 0" for t in range(500)]
    assert find_optimum(parse_model("-s500", "\n ".join(rows), "s0 = 1")) == -251


def test_random_models_keep_their_optimum():
    rng = np.random.default_rng(5)
    names = ["a", "b", "c", "k", "u", "v"]
    compared_count = 0
    for _ in range(400):
        matrix = rng.integers(-3, 4, (3, 6)) * (rng.random((3, 6)) < 0.55)
        costs = rng.integers(-3, 4, 6)
        relations = rng.choice(["<=", ">=", "="], 3)
        limits = rng.integers(-4, 9, 3) / rng.choice([1, 2])
        lower = np.r_[0, 0, 0, 0, rng.choice([0, -2, -np.inf], 2)]
        upper = np.r_[1, 1, 1, rng.choice([3, np.inf]), rng.choice([2.5, 4, np.inf], 2)]

        def format_sum(values):
            return " ".join(f"{value:+} {name}" for value, name in zip(values, names, strict=True))

        rows = map("{} {} {}".format, map(format_sum, matrix), relations, limits, strict=True)
        bounds = map("{:+} <= {} <= {:+}".format, lower, names, upper, strict=True)
        try:
            problem = parse_model(format_sum(costs), "\n ".join(rows), "\n ".join(bounds), "k")
        except hs.InputError:
            continue
        row_lower = np.where(relations == "<=", -np.inf, limits)
        row_upper = np.where(relations == ">=", np.inf, limits)
        reference = milp(
            costs,
            constraints=LinearConstraint(matrix, row_lower, row_upper),
            integrality=[1, 1, 1, 1, 0, 0],
            bounds=Bounds(lower, upper),
            options={"presolve": False},
        )
        expected = reference.fun if reference.success else np.inf
        assert find_optimum(problem) == pytest.approx(expected, abs=1e-4)
        compared_count += reference.success
    assert compared_count > 50
