"""Configure CP-SAT, and run it under a solve's time limit, cancellation and Ctrl-C."""

from concurrent.futures import wait

from ortools.sat.python import cp_model

from hopsolve.core.context import POLL_SECONDS, SolveContext


def create_solver(threads: int, seed: int = 1) -> cp_model.CpSolver:
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = threads
    solver.parameters.random_seed = seed % 2**31
    solver.parameters.catch_sigint_signal = False
    return solver


def create_solver_without_presolve(threads: int, seed: int = 1) -> cp_model.CpSolver:
    """For models whose bounds come from the LP and its cuts, which presolve and probing delay."""
    solver = create_solver(threads, seed)
    solver.parameters.cp_model_presolve = False
    solver.parameters.cp_model_probing_level = solver.parameters.symmetry_level = 0
    return solver


def solve_until_stopped(
    solver: cp_model.CpSolver,
    model: cp_model.CpModel,
    callback: cp_model.CpSolverSolutionCallback | None,
    context: SolveContext,
) -> object:
    """Solve on a pool thread while this one polls for a stop. Return CP-SAT's status."""
    future = context.pool.submit(solver.solve, model, callback)
    try:
        while (
            not context.poll_stop_reason()
            and wait([future], min(POLL_SECONDS, context.remaining_seconds)).not_done
        ):
            pass
    except KeyboardInterrupt:
        context.cancelled = True
    while not future.done():  # stop_search has no effect before the solve has started
        solver.stop_search()
        wait([future], 0.002)
    return future.result()
