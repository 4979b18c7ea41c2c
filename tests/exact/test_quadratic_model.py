import math
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pytest

import hopsolve as hs
from hopsolve.exact.cp_sat import create_solver
from hopsolve.exact.formulations import build_formulation
from hopsolve.exact.quadratic_model import solve_formulation
from random_models import generate_case

FIXTURES = Path(__file__).parent / "fixtures"


def run_exact_model(problem, max_stage_count=math.inf):
    """Solve without a network, and stop as a time limit would after `max_stage_count` stages."""
    formulation = build_formulation(problem)
    solver = create_solver(1)
    statuses = []

    def run_solver():
        if len(statuses) >= max_stage_count:
            solver.parameters.max_time_in_seconds = 0
        statuses.append(solver.solve(formulation.model))
        return statuses[-1]

    return solve_formulation(formulation, solver, run_solver)


def make_one_hot_qubo(penalty):
    """Four groups of three variables, each under penalty · (Σx − 1)²."""
    groups = np.kron(np.eye(4), np.ones((3, 3)))
    costs = np.random.default_rng(0).normal(size=(12, 12))
    q = np.triu(costs + penalty * (2 * groups - 3 * np.eye(12)))
    selections = product(*np.arange(12).reshape(4, 3).tolist())
    optimum = min(
        math.fsum([4 * penalty, *q[np.ix_(selection, selection)].ravel()])
        for selection in selections
    )
    return hs.QUBO(q, 4 * penalty), optimum


@pytest.mark.parametrize(
    ("name", "expected"), [("qap_big_m.dat", 211.2), ("pulp_mean6.lp", 6), ("pulp_mean_le.lp", 39)]
)
def test_proof_and_baseline_reach_known_optimum(name, expected):
    result = hs.solve(hs.read(FIXTURES / name), prove=True, compare=True, seed=1, threads=1)
    for claims in (result, *result.baselines):
        assert claims.status == "optimal"
        assert claims.bound == claims.objective == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("prove", [False, True])
def test_inactive_big_m_term_does_not_relax_constraint(prove):
    constraints = {"c": hs.Constraint({"a": 1, "b": 1, "z": -1e12}, "<=", 1.5)}
    model = hs.QuadraticModel({"a": 5, "b": 5, "z": -100}, None, constraints, sense="maximize")
    assert hs.solve(model, prove=prove, seed=1).objective == 5


@pytest.mark.parametrize("penalty", [1e6, 1e13, 1e15])
def test_penalty_qubo_is_solved_to_optimality(penalty):
    problem, optimum = make_one_hot_qubo(penalty)
    solution, bound = run_exact_model(problem)
    assert problem.objective(solution) == optimum
    assert bound == pytest.approx(optimum, rel=1e-8)


def test_interrupted_proof_reports_true_bound():
    problem, optimum = make_one_hot_qubo(1e15)
    solution, bound = run_exact_model(problem, max_stage_count=1)
    assert solution is not None
    assert -math.inf < bound < optimum - 1


def test_shifted_float_qap_is_solved_to_optimality():
    flow, distance = np.random.default_rng(0).random((2, 5, 5))
    problem = hs.QAP(flow, distance + 1e10)
    solution, bound = run_exact_model(problem)
    assert bound == problem.objective(solution)
    assert bound == min(map(problem.objective, permutations(range(5))))


def test_constraint_beyond_fifty_bits_is_enforced():
    coefficients = dict(enumerate([0.001] * 20)) | {"y": 1e15, "z": -1e15}
    constraints = {"c": hs.Constraint(coefficients, "<=", 0.007)}
    linear = dict.fromkeys(range(20), -1)
    model = hs.QuadraticModel(linear, None, constraints, clamped={"y": 1})
    solution, bound = run_exact_model(model)
    assert model.objective(solution) == bound == -7


@pytest.mark.parametrize("seed", range(60))
def test_integer_model_is_solved_to_brute_force_optimum(seed):
    case = generate_case(seed)
    solution, bound = run_exact_model(case.model)
    assert bound == pytest.approx(case.min_cost, abs=1e-7)
    cost = math.inf if solution is None else case.costs[tuple(solution.tolist())]
    assert cost == pytest.approx(case.min_cost, abs=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_soft_constraint_without_decimal_grid_is_bounded_tightly(seed):
    rng = np.random.default_rng(seed)
    keyword = "penalty" if seed % 2 else "square_penalty"
    constraints = {
        "soft": hs.Constraint(dict(enumerate(rng.normal(size=3))), "==", 0.3, **{keyword: 2.5}),
        "hard": hs.Constraint(dict(enumerate(rng.normal(size=3))), "<=", 1, {(0, 1): math.pi}),
    }
    model = hs.QuadraticModel(rng.normal(size=3), None, constraints, bounds=(-3, 4))
    expected = min(map(model.objective, product(range(-3, 5), repeat=3)))
    solution, bound = run_exact_model(model)
    assert model.objective(solution) == expected
    assert expected - 1e-7 < bound <= expected
