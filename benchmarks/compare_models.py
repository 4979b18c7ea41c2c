"""Models after 1 s, beside the best of CP-SAT and SCIP after 2 s, on equal threads.

CP-SAT runs twice: as the baseline, and with its default parameters, which include presolve.
SCIP searches on one thread whatever it is given.

Usage: python benchmarks/compare_models.py THREADS SEED MODEL_FILE...
"""

import math
import sys
from pathlib import Path
from threading import Event

import hopsolve as hs
from hopsolve.baselines.runner import run_baseline
from hopsolve.exact.cp_sat import create_solver
from hopsolve.exact.formulations import build_formulation
from hopsolve.exact.quadratic_model import solve_formulation

NETWORK_SECONDS = 1.0
PEER_SECONDS = 2.0
PEERS = ("cpsat", "scip")


def to_cost(problem: hs.Problem, objective: float | None) -> float:
    return math.inf if objective is None else problem.sign * objective


def run_default_cpsat(problem: hs.Problem, threads: int, seed: int) -> float | None:
    """Return the objective that CP-SAT reaches. Building its model is not charged."""
    formulation = build_formulation(problem)
    solver = create_solver(threads, seed)
    solver.parameters.max_time_in_seconds = PEER_SECONDS
    solution, _ = solve_formulation(formulation, solver, lambda: solver.solve(formulation.model))
    return None if solution is None else problem.objective(solution)


def main(threads: int, seed: int, paths: list[Path]) -> None:
    outcomes = {"better": 0, "equal": 0, "worse": 0}
    feasible_count = 0
    print("model", "hopsolve", "network", "found by", *PEERS, "default cpsat", "outcome", sep="\t")
    for path in paths:
        problem = hs.read(path)
        result = hs.solve(problem, time_limit=NETWORK_SECONDS, threads=threads, seed=seed)
        rows = [run_baseline(name, problem, PEER_SECONDS, threads, seed, Event()) for name in PEERS]
        cost = to_cost(problem, result.objective)
        objectives = [*(row.objective for row in rows), run_default_cpsat(problem, threads, seed)]
        peer_cost = min(to_cost(problem, objective) for objective in objectives)
        outcome = "better" if cost < peer_cost else "worse"
        if math.isclose(cost, peer_cost, rel_tol=1e-9) and cost < math.inf:
            outcome = "equal"
        outcomes[outcome] += 1
        feasible_count += cost < math.inf
        own = result.objective, result.network.name, result.found_by
        print(path.stem, *own, *objectives, outcome, sep="\t", flush=True)
    print(f"feasible on {feasible_count} of {len(paths)}:", outcomes)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), [Path(name) for name in sys.argv[3:]])
