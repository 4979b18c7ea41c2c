import math

import numpy as np
import pytest
from ortools.sat.python import cp_model

import hopsolve as hs
from hopsolve.core.status import assess_solution
from hopsolve.exact.cp_sat import create_solver_without_presolve
from hopsolve.exact.formulations import build_formulation
from hopsolve.exact.quadratic_model import solve_formulation
from prize_helpers import create_prize_case


def solve_to_optimality(problem):
    formulation = build_formulation(problem)
    solver = create_solver_without_presolve(1)
    solution, bound = solve_formulation(
        formulation, solver, lambda: solver.solve(formulation.model)
    )
    cost = math.inf if solution is None else problem.compute_cost(solution)
    return assess_solution(problem, solution, cost, bound)


@pytest.mark.parametrize("seed", range(200))
def test_the_proven_optimum_is_that_of_brute_force(seed):
    case = create_prize_case(seed, max_size=5)
    assessment = solve_to_optimality(case.problem)
    assert assessment.status == ("infeasible" if case.optimum is None else "optimal")
    assert assessment.objective == (case.optimum and pytest.approx(case.optimum, rel=1e-8))


@pytest.mark.parametrize("seed", range(40))
def test_a_hint_is_a_solution_of_the_model(seed):
    problem, _, objectives = create_prize_case(seed, max_size=4)
    formulation = build_formulation(problem)
    solver = create_solver_without_presolve(1)
    solver.parameters.fix_variables_to_their_hinted_value = True
    for order in list(objectives)[::5]:
        formulation.set_hint(np.array(order))
        assert solver.solve(formulation.model) == cp_model.OPTIMAL
        solution = formulation.extract_solution(solver.response_proto)
        assert problem.objective(solution) == problem.objective(order)


@pytest.mark.parametrize(("max_length", "expected"), [(0.3, 3), (0.1 + 0.1 + 0.1, 4)])
def test_the_limit_is_compared_in_full_precision(max_length, expected):
    problem = hs.TSP.from_matrix(np.full((8, 8), 0.1), open=True, max_length=max_length)
    assert solve_to_optimality(problem)[:2] == ("optimal", expected)
