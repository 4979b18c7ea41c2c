"""Enumeration, and other solvers as oracles for model files."""

from itertools import product

import pytest


def list_states(problem):
    lower, upper, is_spin = problem.domains
    ranges = map(range, lower.tolist(), (upper + 1).tolist(), (1 + is_spin).tolist(), strict=True)
    return list(product(*ranges))


def find_optimum(problem):
    return problem.sign * min(map(problem.compute_cost, list_states(problem)))


def solve_with_scip(path):
    model = pytest.importorskip("pyscipopt").Model()
    model.hideOutput()
    model.readProblem(str(path))
    model.optimize()
    return model.getObjVal() if model.getStatus() == "optimal" else None


def solve_with_highs(path):
    solver = pytest.importorskip("highspy").Highs()
    solver.silent()
    assert solver.readModel(str(path)).name != "kError"
    solver.run()
    return solver.getObjectiveValue() if solver.getModelStatus().name == "kOptimal" else None
