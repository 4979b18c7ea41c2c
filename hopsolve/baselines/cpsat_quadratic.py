"""OR-Tools' CP-SAT on the exact model of a problem, without a hint from the network."""

from ortools.sat.python import cp_model

from hopsolve.baselines.cpsat import create_tuned_solver
from hopsolve.baselines.protocol import BaselineIncumbent, BaselineOutput, Limits
from hopsolve.exact.formulations import build_formulation
from hopsolve.exact.quadratic_model import solve_formulation
from hopsolve.problems.base import Problem


def solve(problem: Problem, limits: Limits) -> BaselineOutput:
    formulation = build_formulation(problem)
    incumbent = BaselineIncumbent(problem)
    solver = create_tuned_solver(limits, full_lp=formulation.use_lp)

    class IncumbentCallback(cp_model.CpSolverSolutionCallback):
        def on_solution_callback(self) -> None:
            incumbent.update_incumbent(formulation.extract_solution(self.response_proto))

    def run_solver() -> object:
        solver.parameters.max_time_in_seconds = limits.remaining_seconds
        return solver.solve(formulation.model, IncumbentCallback())

    solution, bound = solve_formulation(formulation, solver, run_solver)
    if solution is not None:
        incumbent.update_incumbent(solution)
    return incumbent.build_output(bound)
