"""`write_lp`: its files read back here, and in SCIP and HiGHS if they are installed."""

import math

import numpy as np
import pytest

import hopsolve as hs
from model_files import find_optimum, list_states, solve_with_highs, solve_with_scip
from random_models import generate_case

LABELS = ["end", "inflow", "e1", "night shift", "night_shift", 3, ("a", 1), "x[0]", "ø", "st", ""]


def create_linear_model():
    costs = dict(zip(LABELS, range(-5, 6), strict=True))
    constraints = {
        "a range": hs.Constraint(LABELS, "between", (4, 6)),
        "soft": hs.Constraint(LABELS[-4:], "==", 2, penalty=1.5),
        "bounds": hs.Constraint({}, "<=", 1),
    }
    return hs.QuadraticModel(
        costs, None, constraints, bounds={"e1": (-1, 2)}, offset=2.5, sense="maximize"
    ).with_clamped({"end": 1})


@pytest.mark.parametrize("seed", range(40))
def test_random_model_reads_back_with_the_same_objectives(tmp_path, seed):
    problem = generate_case(seed).model
    label_by_name = hs.write_lp(tmp_path / "model.lp", problem)
    copy = hs.read(tmp_path / "model.lp")
    assert [label_by_name[name] for name in copy.labels] == list(problem.labels)
    for state in np.array(list_states(problem))[:: 1 + problem.size]:
        if math.isfinite(expected := problem.objective(state)):
            values = np.where(problem.domains.is_spin, state > 0, state)
            assert copy.objective(values) == pytest.approx(expected)
    assert find_optimum(copy) == pytest.approx(find_optimum(problem))


@pytest.mark.parametrize("seed", range(15))
def test_scip_finds_the_same_optimum(tmp_path, seed):
    problem = generate_case(seed).model
    hs.write_lp(tmp_path / "model.lp", problem)
    optimum = find_optimum(problem)
    expected = pytest.approx(optimum, abs=1e-3) if math.isfinite(optimum) else None
    assert solve_with_scip(tmp_path / "model.lp") == expected


@pytest.mark.parametrize(
    "solve", [solve_with_highs, solve_with_scip, lambda path: find_optimum(hs.read(path))]
)
def test_awkward_labels_become_valid_names(tmp_path, solve):
    problem = create_linear_model()
    label_by_name = hs.write_lp(tmp_path / "model.lp", problem)
    assert list(label_by_name.values()) == LABELS
    assert label_by_name["night_shift"] == "night_shift"
    assert solve(tmp_path / "model.lp") == pytest.approx(find_optimum(problem))


@pytest.mark.parametrize(
    "problem",
    [
        hs.QUBO([[-1, 2], [0.5, -3]], offset=4),
        hs.Ising([1, -2, 0], {(0, 1): 3, (1, 2): -1}, clamped={0: -1}),
        hs.MaxCut({(0, 1): 2, (1, 2): 3, (0, 2): 4}),
    ],
    ids=repr,
)
def test_unconstrained_problems_keep_their_objectives(tmp_path, problem):
    hs.write_lp(tmp_path / "model.lp.xz", problem)
    copy = hs.read(tmp_path / "model.lp.xz")
    expected = list(map(problem.objective, list_states(problem)))
    assert list(map(copy.objective, list_states(copy))) == expected


def test_tour_is_rejected(tmp_path):
    with pytest.raises(hs.InputError, match="must be a QuadraticModel"):
        hs.write_lp(tmp_path / "model.lp", hs.TSP.from_points([(0, 0), (1, 1)]))
