import math
import subprocess
import sys
import time
from itertools import product

import numpy as np
import pytest

import hopsolve as hs
from hopsolve.baselines import scip
from hopsolve.baselines.protocol import Limits
from random_models import generate_case


def run_scip(problem):
    return scip.solve(problem, Limits(time.perf_counter() + 60, 1, 0))


@pytest.mark.parametrize("seed", range(40))
def test_scip_proves_brute_force_optimum(seed):
    case = generate_case(seed)
    solution, bound = run_scip(case.model)
    cost = math.inf if solution is None else case.costs[tuple(solution)]
    assert cost == pytest.approx(case.min_cost, abs=1e-9)
    assert bound == pytest.approx(case.min_cost, abs=1e-4)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e12])
@pytest.mark.parametrize("build", [hs.QUBO, hs.MaxCut, lambda J: hs.Ising(J[0], J)])
def test_scip_solves_each_binary_kind_at_any_scale(build, scale):
    problem = build(scale * np.triu(np.random.default_rng(0).normal(size=(6, 6)), 1))
    expected = min(map(problem.compute_cost, product(problem.values, repeat=6)))
    solution, bound = run_scip(problem)
    assert problem.compute_cost(solution) == pytest.approx(expected, rel=1e-12, abs=0)
    assert bound == pytest.approx(expected, rel=1e-5, abs=0)


def test_scip_claims_no_bound_beside_big_m_coefficient():
    constraints = {"c": hs.Constraint({0: 10**12, 1: 1}, "<=", 10**12)}
    assert run_scip(hs.QuadraticModel([-1, -1], None, constraints)).bound is None


def test_baseline_reports_trace_and_bound():
    model = hs.builders.knapsack([6, 5, 4], [3, 2, 2], 4)
    [row] = hs.solve(model, seed=0, baselines=["scip"]).baselines
    assert row.status == "optimal"
    assert row.objective == row.bound == row.trace[-1][1] == 9


@pytest.mark.parametrize("modules", ["scip, cpsat_quadratic", "cpsat_quadratic, scip"])
def test_scip_and_ortools_run_in_one_process(modules):
    program = f"""
import time
from hopsolve.baselines import {modules}
from hopsolve.baselines.protocol import Limits
from hopsolve.problems.binary import QUBO
for module in ({modules}):
    assert module.solve(QUBO([[1, -3], [0, 1]]), Limits(time.perf_counter() + 60, 1, 0))[1] == -1
"""
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True, timeout=120)
