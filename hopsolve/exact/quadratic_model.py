"""Solve a `Formulation` with CP-SAT, for the proof and for the baseline."""

import math
from collections.abc import Callable

from ortools.sat.python import cp_model

from hopsolve.core.baseline_catalog import get_baseline, get_skip_reason
from hopsolve.core.context import SolveContext
from hopsolve.core.status import is_within_tolerance
from hopsolve.exact.cp_sat import create_solver, solve_until_stopped
from hopsolve.exact.formulations import Formulation, build_formulation
from hopsolve.problems.base import Problem, Solution


def get_proof_skip_reason(problem: Problem) -> str | None:
    return get_skip_reason(get_baseline("cpsat", problem.kind), problem)


def solve_exactly(
    problem: Problem, incumbent: Solution | None, context: SolveContext
) -> tuple[Solution | None, float]:
    """Solve with `incumbent` as a hint. Returns the same as `solve_formulation`."""
    formulation = build_formulation(problem)
    if incumbent is not None:
        formulation.set_hint(incumbent)
    solver = create_solver(1, context.seed)  # more threads would make the solution depend on timing
    solver.parameters.linearization_level = 2 if formulation.use_lp else 0
    solver.parameters.cp_model_presolve = formulation.use_presolve
    return solve_formulation(
        formulation, solver, lambda: solve_until_stopped(solver, formulation.model, None, context)
    )


def solve_formulation(
    formulation: Formulation, solver: cp_model.CpSolver, run_solver: Callable[[], object]
) -> tuple[Solution | None, float]:
    """Raise the model's precision until the bound meets the best cost, or the solver is stopped.

    Args:
        formulation: The model, which this function extends.
        solver: The solver that `run_solver` uses.
        run_solver: Solves the current model, and returns CP-SAT's status.

    Returns:
        The best feasible solution or None, and a lower bound on the cost: -inf if there is no
        bound, inf if the problem is infeasible.
    """
    problem = formulation.problem
    best_solution = None
    best_cost = math.inf
    bound = -math.inf
    while True:
        status = run_solver()
        if status == cp_model.INFEASIBLE and best_solution is None:
            return None, math.inf
        if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):  # UNKNOWN reports a bound of 0
            break
        # Not best_objective_bound: presolve rescales that double, which can round it up.
        stage_bound = solver.response_proto.inner_objective_lower_bound
        exact_bound = formulation.objective.compute_bound(stage_bound)
        # The scorer also rounds to the nearest float, which preserves the order.
        bound = max(bound, math.ceil(exact_bound) if problem.is_integral else float(exact_bound))
        solution = formulation.extract_solution(solver.response_proto)
        cost = problem.compute_cost(solution)
        if cost < best_cost:
            best_solution, best_cost = solution, cost
        if status != cp_model.OPTIMAL or is_within_tolerance(problem, best_cost, bound):
            break
        if cost == math.inf:
            is_refined = formulation.tighten_constraints(solution)
        else:
            is_refined = formulation.objective.advance_stage(stage_bound)
            formulation.set_hint(solution)
        if not is_refined:
            break
    return best_solution, bound
