import math
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

import hopsolve as hs
from random_models import generate_case


@pytest.mark.parametrize("seed", range(16))
def test_claims_and_samples_agree_with_brute_force(seed):
    case = generate_case(seed, size=3)
    network = "spin" if seed % 4 < 2 else "boltzmann"
    result = hs.solve(case.model, network=network, seed=0, threads=1, samples=3, prove=True)
    if case.min_cost == math.inf:
        assert result.status == "infeasible"
        return
    assert result.status == "optimal"
    assert case.model.sign * result.objective == pytest.approx(case.min_cost)
    assert result.violations == case.model.violations(result.solution)
    solutions = [tuple(sample.solution) for sample in result.samples]
    costs = [case.model.sign * sample.objective for sample in result.samples]
    assert costs == pytest.approx([case.costs[solution] for solution in dict.fromkeys(solutions)])
    assert costs[0] == pytest.approx(case.min_cost)


def build_order_model():
    constraints = {
        "area": hs.Constraint(None, "<=", 12, quadratic={("a", "b"): 1}),
        "total": hs.Constraint(["a", "b"], "<=", 6, penalty=1),
    }
    bounds = {"a": (-1, 5), "b": (0, 6)}
    return hs.QuadraticModel({"a": 3, "b": 2}, None, constraints, bounds=bounds, sense="maximize")


def test_network_finds_best_solutions_and_its_settings_can_be_reused():
    model = build_order_model()
    first = hs.solve(model, network="spin", seed=0, threads=1, samples=3, restarts=256)
    assert [sample.objective for sample in first.samples] == [18, 17, 17]
    assert first.energy == {"objective": -first.network_objective, "area": 0, "total": 0}
    second = hs.solve(model, network=first.network, seed=1, warm_start=first.solution, restarts=8)
    assert second.labels == {"a": 5, "b": 2}


def test_draws_follow_boltzmann_distribution_over_integers():
    constraints = {"cap": hs.Constraint(["x"], "<=", 2, penalty=1)}
    model = hs.QuadraticModel({"x": -0.5}, None, constraints, bounds={"x": (-1, 4)})
    network = hs.BoltzmannMachine(temperature=1)
    result = hs.solve(model, network=network, samples=2000, seed=0, threads=1)
    counts = Counter(sample.solution[0] for sample in result.samples)
    weights = np.exp([0.5 * x - max(x - 2, 0) for x in range(-1, 5)])
    observed = [counts[x] for x in range(-1, 5)]
    assert chisquare(observed, 2000 * weights / weights.sum()).pvalue > 1e-3
