"""dimod's binary files, against dimod's own energies."""

import dimod
import pytest

import hopsolve as hs
from hopsolve.formats import files
from model_files import list_states
from sheet_files import read_content


def serialize_model(model, **options):
    with model.to_file(**options) as file:
        return file.read()


def create_constrained_model():
    x, s, k = dimod.Binary(("x", 1)), dimod.Spin("s"), dimod.Integer("k", upper_bound=3)
    cqm = dimod.ConstrainedQuadraticModel()
    cqm.set_objective(2 * x * k - k * k + s + 0.5)
    cqm.add_constraint(x * k + s <= 2, label="product")
    cqm.add_constraint(k + x >= 3, label="soft", weight=1.5)
    cqm.add_constraint(k - s >= 0, label="linear")
    return cqm


@pytest.mark.parametrize("vartype", ["BINARY", "SPIN"])
def test_bqm_has_the_same_energies(tmp_path, vartype):
    bqm = dimod.BQM({"a": 1.5, (0, 1): -2}, {("a", (0, 1)): -1, ("a", 7): 4}, 3, vartype)
    problem = read_content(tmp_path, serialize_model(bqm), "model.bqm")
    for state in list_states(problem):
        assert problem.objective(state) == bqm.energy(problem.to_labels(state))


def test_cqm_has_the_same_energies_and_sorted_constraints(tmp_path):
    cqm = create_constrained_model()
    problem = read_content(tmp_path, serialize_model(cqm), "model.cqm")
    assert list(problem.constraint_names) == ["linear", "product", "soft"]
    for row in dimod.ExactCQMSolver().sample_cqm(cqm).data():
        expected = row.energy if row.is_feasible else float("inf")
        assert problem.objective(dict(row.sample)) == expected


def test_qm_and_dqm_are_read(tmp_path):
    k = dimod.Integer("k", upper_bound=3)
    assert read_content(tmp_path, serialize_model(k * k - k), "model.qm").objective([3]) == 6
    dqm = dimod.DQM()
    dqm.set_linear(dqm.add_variable(2, "v"), [4, 5])
    assert read_content(tmp_path, serialize_model(dqm), "model.dqm").objective([0, 1]) == 5


@pytest.mark.parametrize("model", [dimod.generators.ran_r(1, 9), create_constrained_model()])
@pytest.mark.parametrize("fraction", [0.005, 0.05, 0.5, 0.8])
def test_truncated_file_is_rejected(tmp_path, model, fraction):
    data = serialize_model(model)
    with pytest.raises(hs.InputError):
        read_content(tmp_path, data[: int(fraction * len(data))], "model.bqm")


def test_damaged_index_is_rejected(tmp_path):
    data = serialize_model(dimod.BQM({}, {(0, 1): 1}, 0, "SPIN"))
    with pytest.raises(hs.InputError, match="index is out of range"):
        read_content(tmp_path, data[:-12] + b"\xff" * 4 + data[-8:], "model.bqm")


def test_compressed_cqm_stays_within_the_limit(tmp_path, monkeypatch):
    cqm = dimod.CQM()
    cqm.add_variables("BINARY", 5000)
    data = serialize_model(cqm, compress=True)
    monkeypatch.setattr(files, "MAX_FILE_BYTES", len(data))
    with pytest.raises(hs.InputError, match="unpacks to more than the limit"):
        read_content(tmp_path, data, "model.cqm")
