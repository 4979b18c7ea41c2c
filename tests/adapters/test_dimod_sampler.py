import unittest
from functools import partial

import dimod
import dimod.testing
import networkx as nx
import numpy as np
import pytest

import hopsolve as hs
from hopsolve_client import Client


@dimod.testing.load_sampler_bqm_tests(hs.HopfieldSampler)
class TestDimodConformance(unittest.TestCase):
    def test_api(self):
        dimod.testing.assert_sampler_api(hs.HopfieldSampler())


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
def test_sampler_returns_lowest_energies(vartype):
    model = dimod.generators.gnp_random_bqm("abcdefgh", 0.7, vartype, random_state=1)
    exact = dimod.ExactSolver().sample(model)
    reads = hs.HopfieldSampler().sample(
        model, num_solutions=10, num_sweeps=50, seed=1, initial_states=exact.first.sample
    )
    assert reads.record.energy == pytest.approx(np.sort(exact.record.energy)[:10])
    with pytest.warns(dimod.exceptions.SamplerUnknownArgWarning):
        hs.HopfieldSampler().sample(model, chain_strength=2)


def create_spin_glass(size=60):
    return dimod.generators.ran_r(1, nx.random_regular_graph(4, size, seed=1), seed=1)


def test_reads_keep_duplicates_and_are_independent():
    pair = dimod.BQM({}, {"ab": -1}, 0, "SPIN")
    reads = hs.HopfieldSampler().sample(pair, num_reads=1001, num_sweeps=20, seed=1, threads=2)
    assert reads.record.energy.tolist() == [-1] * 1001
    spins = reads.record.sample[:, 0].astype(float)
    for lag in (1, 16, 32):  # the next lane, the next thread and the next round
        assert abs((spins[lag:] * spins[:-lag]).mean()) < 0.15


@pytest.mark.parametrize("network", ["spin", "boltzmann"])
def test_reads_are_annealed_and_reproducible(network):
    model = create_spin_glass()
    short, long, repeated = (
        hs.HopfieldSampler().sample(model, num_reads=40, num_sweeps=n, seed=1, network=network)
        for n in (1, 300, 300)
    )
    assert len(short.aggregate()) == 40
    assert long.record.energy.mean() < short.record.energy.mean() - 5
    assert np.array_equal(long.record, repeated.record)


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
@pytest.mark.parametrize("lower", [-1, 0])
def test_zero_sweeps_return_initial_states(vartype, lower):
    model = dimod.BQM({"a": 1, "b": 2}, {"ab": 1}, 0, vartype)
    states = [{"b": lower, "a": 1}, {"b": 1, "a": lower}]
    sample = partial(hs.HopfieldSampler().sample, model, num_sweeps=0, initial_states=states)
    assert (sample().record.sample > 0).tolist() == [[True, False], [False, True]]
    tiled = sample(num_reads=5, initial_states_generator="tile")
    assert (tiled.record.sample[:, 0] > 0).tolist() == [True, False, True, False, True]
    assert len(sample(num_reads=100, seed=1).aggregate()) == 4


def test_each_read_starts_from_its_state():
    ferromagnet = dimod.BQM({}, dict.fromkeys(nx.complete_graph(20).edges, -1), 0, "SPIN")
    bits = np.array([1, 0, 0, 1, 1] * 8)
    states = (bits[:, None].repeat(20, axis=1), range(20))
    reads = hs.HopfieldSampler().sample(ferromagnet, initial_states=states, num_sweeps=5, seed=1)
    assert reads.record.sample[:, 0].tolist() == (2 * bits - 1).tolist()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"num_reads": 0}, "num_reads"),
        ({"num_sweeps": -1}, "num_sweeps"),
        ({"num_reads": 2, "num_solutions": 2}, "cannot be combined"),
        ({"initial_states": {"a": 1}}, "has no value for 'b'"),
        ({"initial_states": {"a": 2, "b": 0}}, "must hold only"),
        ({"num_reads": 2, "initial_states_generator": "none"}, "has 0 states for 2 reads"),
    ],
)
def test_invalid_parameter_is_named(parameters, message):
    with pytest.raises(hs.InputError, match=message):
        hs.HopfieldSampler().sample_qubo({"ab": 1}, **parameters)


def test_server_gives_the_same_reads(server):
    model = create_spin_glass().relabel_variables({0: ("row", 0)}, inplace=False)
    parameters = {"num_reads": 20, "num_sweeps": 30, "seed": 1, "threads": 1}
    with Client(server[1]) as client:
        remote = hs.HopfieldSampler(client).sample(model, **parameters)
    assert np.array_equal(remote.record, hs.HopfieldSampler().sample(model, **parameters).record)
    with pytest.raises(ValueError, match="closed"):
        hs.HopfieldSampler(client).sample(model, **parameters)


def create_cqm():
    lots = dimod.Integer("lots", lower_bound=-2, upper_bound=200)
    is_open = dimod.Binary(("open", 1))
    side = dimod.Spin("side")
    cqm = dimod.ConstrainedQuadraticModel()
    cqm.set_objective(lots * lots - 330 * lots + 70 * is_open + 1.5 * side)
    cqm.add_constraint(lots - 150 * is_open <= 0, label="link")
    cqm.add_constraint(lots * side >= 0, label=("sign", 1))
    cqm.add_constraint(lots <= 140, label="soft", weight=3)
    return cqm


def test_cqm_samples_match_the_exact_solver():
    cqm = create_cqm()
    exact = dimod.ExactCQMSolver().sample_cqm(cqm).filter(lambda row: row.is_feasible)
    samples = hs.HopfieldSampler().sample_cqm(
        cqm, num_solutions=3, prove=True, label="plan", seed=1
    )
    assert samples.first.sample == exact.first.sample
    assert samples.record.energy == pytest.approx(np.sort(exact.record.energy)[:3])
    assert samples.record.is_feasible.all()
    assert samples.first.is_satisfied.tolist() == [True, True, False]
    assert samples.info["constraint_labels"] == ["link", ("sign", 1), "soft"]
    assert samples.info["problem_label"] == "plan"


def test_infeasible_cqm_gives_its_least_violated_state(client):
    a, b = dimod.Binaries("ab")
    cqm = dimod.ConstrainedQuadraticModel()
    cqm.add_variable("REAL", "fixed", lower_bound=0.5, upper_bound=0.5)
    cqm.add_constraint(a + b >= 2)
    cqm.add_constraint(a + b <= 1)
    samples = hs.HopfieldSampler(client).sample_cqm(cqm, initial_states={"a": 1}, seed=1)
    assert samples.record.is_feasible.tolist() == [False]
    assert samples.first.is_satisfied.sum() == 1
    assert samples.first.sample["fixed"] == 0.5
    assert samples.info["status"] == "infeasible"
