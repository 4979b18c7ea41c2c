from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import chisquare

import hopsolve as hs
from hopsolve.networks.spin import sampling
from oracles import make_binary_case

DRAW_COUNT = 4000
GRID = [[3 * row + column for column in range(3)] for row in range(3)]
MODELS = {
    "one_hot": (3, [hs.Constraint.one_hot(range(3))]),
    "at_most_one": (4, [hs.Constraint(range(4), "<=", 1)]),
    "cardinality": (6, [hs.Constraint(range(6), "==", 3)]),
    "knapsack": (6, [hs.Constraint(dict(enumerate([3, 1, 2, 2, 4, 1])), "<=", 6)]),
    "assignment": (9, [hs.Constraint.one_hot(line) for line in [*GRID, *zip(*GRID, strict=True)]]),
    "equalities": (4, [hs.Constraint({0: 1, i: -1}, "==", 0) for i in (1, 2)]),
}


@pytest.fixture(params=["block", "chain"])
def sampler(request, monkeypatch):
    if request.param == "chain":
        monkeypatch.setattr(sampling, "MAX_BLOCK_SIZE", 0)


def make_model(costs, constraints, quadratic=None):
    named = {f"c{index}": constraint for index, constraint in enumerate(constraints)}
    return hs.QuadraticModel(dict(enumerate(costs)), quadratic, named)


def assert_boltzmann_distribution(problem, states, temperature, steps=None):
    network = hs.BoltzmannMachine(temperature=temperature, steps=steps)
    result = hs.solve(problem, network=network, samples=DRAW_COUNT, seed=1, threads=1)
    counts = Counter(tuple(sample.solution) for sample in result.samples)
    costs = np.array([problem.compute_cost(state) for state in states])
    expected = DRAW_COUNT * softmax(-costs / temperature)
    observed = np.array([counts[state] for state in states])
    assert observed[costs < np.inf].sum() == DRAW_COUNT
    is_common = expected >= 5
    assert observed[~is_common].sum() <= 2 * expected[~is_common].sum() + 5
    assert is_common.sum() > 1
    assert chisquare(observed[is_common], expected[is_common], sum_check=False).pvalue > 1e-4


@pytest.mark.usefixtures("sampler")
@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (11, 1), (-1e6, 1), (0, 1e-9), (0, 1e9)])
def test_one_hot_draws_do_not_depend_on_shift_or_scale(shift, scale):
    problem = make_model((np.array([-10, -11, -12]) + shift) * scale, MODELS["one_hot"][1])
    assert_boltzmann_distribution(problem, list(product((0, 1), repeat=3)), 0.2 * scale, 200)


@pytest.mark.usefixtures("sampler")
@pytest.mark.parametrize("name", MODELS)
def test_model_draws_follow_exact_distribution(name):
    size, constraints = MODELS[name]
    shift = {"knapsack": 0, "equalities": 0}.get(name, -100)
    costs = np.random.default_rng(size).normal(size=size) + shift
    problem = make_model(costs, constraints, {(0, size - 1): 0.7})
    assert_boltzmann_distribution(problem, list(product((0, 1), repeat=size)), 1.0, 400)


def test_long_constraint_draws_follow_exact_distribution():
    size = sampling.MAX_SCANNED_MEMBERS + 2
    costs = np.random.default_rng(0).normal(size=size) - 50
    problem = make_model(costs, [hs.Constraint.one_hot(range(size))])
    states = [tuple(row) for row in np.eye(size, dtype=int).tolist()]
    assert_boltzmann_distribution(problem, states, 1.0, 300)


@pytest.mark.usefixtures("sampler")
@pytest.mark.parametrize("kind", ["qubo", "ising", "model"])
def test_draws_with_clamps_follow_exact_distribution(kind):
    case = make_binary_case(kind, 4, 5, clamp_count=1)
    assert_boltzmann_distribution(case.problem, list(case.scores), 9.0, 200)


@pytest.mark.usefixtures("sampler")
def test_draws_of_uncoupled_spins_are_uniform_and_independent():
    network = hs.BoltzmannMachine(temperature=1, steps=3)
    result = hs.solve(hs.Ising([0] * 4, None), network=network, samples=8000, seed=1)
    draws = np.array([sample.solution for sample in result.samples])
    assert abs(draws.T @ draws / 8000 - np.eye(4)).max() < 0.05
    assert abs(draws[1:].T @ draws[:-1] / 8000).max() < 0.05
    assert abs(draws.mean(axis=0)).max() < 0.05
