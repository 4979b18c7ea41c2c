"""The quick form of benchmarks/brute_force_claims.py."""

import importlib

import pytest

from hopsolve.core.status import Assessment
from support import ROOT

SEEDS = (*range(480), 100_663)  # in the last, CP-SAT reports a bound that is not an integer


@pytest.fixture
def brute_force(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("brute_force_claims")


def test_no_false_claim_on_mixed_magnitudes(brute_force):
    outcomes = [outcome for seed in SEEDS for outcome in brute_force.check_case(seed)]
    assert [outcome for outcome in outcomes if outcome.error] == []
    exact_statuses = {
        outcome.status
        for outcome in outcomes
        if outcome.method == "prove" or (outcome.method == "cpsat" and outcome.kind != "tsp")
    }
    assert exact_statuses == {"optimal", "infeasible"}


def test_no_false_claim_on_integer_models(brute_force):
    outcomes = [
        outcome for seed in range(60) for outcome in brute_force.check_case(seed, has_integers=True)
    ]
    assert [outcome for outcome in outcomes if outcome.error] == []
    exact_statuses = {outcome.status for outcome in outcomes if outcome.method != "network"}
    assert exact_statuses == {"optimal", "infeasible"}


@pytest.mark.parametrize("seed", range(1, 5))
def test_checker_detects_false_claims(brute_force, seed):
    case = brute_force.make_case(seed)
    worst = list(max(case.costs, key=case.costs.get))
    objective = case.problem.objective(worst)
    true_claims = Assessment("feasible", objective, bound=None, gap=None)
    assert brute_force.find_false_claim(case, worst, true_claims) is None
    for change in (
        {"status": "optimal"},
        {"status": "infeasible"},
        {"bound": objective},
        {"objective": 2 * objective + 1},
    ):
        assert brute_force.find_false_claim(case, worst, true_claims._replace(**change))
