"""dimod's own energies and feasibility checks are the oracle."""

import math
from itertools import product

import dimod
import numpy as np
import pytest

import hopsolve as hs
from hopsolve.formats.dimod_samples import complete_sample


@pytest.mark.parametrize("dtype", [np.float64, np.float32, object])
@pytest.mark.parametrize(("vartype", "kind"), [("BINARY", "qubo"), ("SPIN", "ising")])
def test_binary_model_keeps_energies_and_labels(vartype, kind, dtype):
    bqm = dimod.BQM({"b": 0.5, 3: -1, (0, 1): 2}, {("b", 3): -4}, 7, vartype, dtype=dtype)
    problem = hs.from_dimod(bqm)
    assert problem.kind == kind
    assert list(problem.labels) == list(bqm.variables)
    for sample, energy in dimod.ExactSolver().sample(bqm).data(["sample", "energy"]):
        assert problem.objective(dict(sample)) == energy


@pytest.mark.parametrize("model", [dimod.BQM("SPIN"), dimod.QM(), dimod.CQM(), dimod.DQM()])
def test_empty_model_has_no_variables(model):
    assert hs.from_dimod(model).objective([]) == 0


def test_quadratic_model_mixes_vartypes():
    i = dimod.Integer("i", lower_bound=-2, upper_bound=3)
    qm = 2 * i * i - i * dimod.Spin("s") + 3 * dimod.Binary("x") * dimod.Spin("s") - i + 4
    problem = hs.from_dimod(qm)
    assert problem.is_integral
    for values in product(range(-2, 4), (-1, 1), (0, 1)):
        sample = dict(zip("isx", values, strict=True))
        assert problem.objective(sample) == qm.energy(sample)


def test_constrained_model_keeps_energies_and_feasibility():
    i = dimod.Integer("i", lower_bound=-1, upper_bound=3)
    s = dimod.Spin("s")
    a, b, c = dimod.Binaries("abc")
    cqm = dimod.CQM()
    cqm.set_objective(i * i - 2.5 * i * s + a - b * c + 1)
    cqm.add_discrete("abc", label=("choice", 1))
    cqm.add_constraint(i * a + s + 0.1 + 0.2 <= 2.3, label="objective")
    cqm.add_constraint(i + 2 * s >= 2, label="linear", weight=1.5)
    cqm.add_constraint(a + 3 * b == 1, label="square", weight=2, penalty="quadratic")
    problem = hs.from_dimod(cqm)
    assert list(problem.constraint_names) == ["('choice', 1)", "objective#2", "linear", "square"]
    samples = [
        dict(zip("isabc", values, strict=True))
        for values in product(range(-1, 4), (-1, 1), *[(0, 1)] * 3)
    ]
    sampleset = dimod.SampleSet.from_samples_cqm(samples, cqm)
    for sample, energy, is_feasible in sampleset.data(["sample", "energy", "is_feasible"]):
        assert problem.objective(dict(sample)) == pytest.approx(energy if is_feasible else math.inf)


def test_discrete_model_has_one_variable_per_case():
    dqm = dimod.DQM()
    dqm.add_variable(3, "u")
    dqm.add_variable(2, "v")
    dqm.set_linear("u", [1, 2, -3])
    dqm.set_quadratic("u", "v", {(2, 0): 5, (1, 1): -0.5})
    dqm.offset = 4
    problem = hs.from_dimod(dqm)
    for u, v in product(range(3), range(2)):
        sample = dict.fromkeys(problem.labels, 0) | {("u", u): 1, ("v", v): 1}
        assert problem.objective(sample) == dqm.energy({"u": u, "v": v})
    assert problem.objective([1, 1, 0, 1, 0]) == math.inf


def test_fixed_and_slack_variables_are_removed_and_restored():
    i = dimod.Integer("i", upper_bound=9)
    fixed = dimod.Real("fixed", lower_bound=1.5, upper_bound=1.5)
    cqm = dimod.CQM()
    cqm.set_objective(2 * fixed - i)
    cqm.add_constraint(i + fixed + 2 * dimod.Real("slack") == 6, label="c")
    problem = hs.from_dimod(cqm)
    assert list(problem.labels) == ["i"]
    assert [problem.objective([value]) for value in (4, 5)] == [-1, math.inf]
    assert complete_sample(cqm, {"i": 4}) == {"i": 4, "fixed": 1.5, "slack": 0.25}
    assert complete_sample(cqm, {"i": 5}) == {"i": 5, "fixed": 1.5, "slack": 0}


def build_continuous_model():
    x, y = dimod.Reals("xy")
    cqm = dimod.CQM()
    cqm.set_objective(-x - y)
    cqm.add_constraint(x + 2.5 * y + dimod.Binary("b") <= 4)
    cqm.add_constraint(3.5 * x + y <= 5)
    return cqm


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (build_continuous_model, "the variable 'x' is continuous"),
        (lambda: -dimod.Integer("lots"), "'lots' is an integer and unbounded"),
        (lambda: math.nan * dimod.Integer("i"), "the objective, the coefficient of 'i' is nan"),
        (lambda: dimod.BQM({"a": math.nan}, {}, 0, "BINARY"), "coefficient of 'a' is nan"),
        (dict, "must be a dimod BinaryQuadraticModel.* not a dict"),
    ],
)
def test_unsupported_model_is_rejected_by_name(build, message):
    with pytest.raises(hs.InputError, match=message):
        hs.from_dimod(build())
