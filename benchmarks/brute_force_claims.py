"""Check each status, bound and objective against exhaustive enumeration.

    python benchmarks/brute_force_claims.py --cases 20000 --seed 0 --processes 2

Each case is solved without `prove`, with `prove`, and by the CP-SAT baseline. The networks get
little effort, so that many incumbents are suboptimal. Exits with status 1 on any false claim.
"""

import argparse
import io
import math
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from typing import NamedTuple

from awkward_problems import Case, make_case, make_integer_case

import hopsolve as hs
from hopsolve.baselines import cpsat, cpsat_quadratic
from hopsolve.baselines.protocol import Limits
from hopsolve.core.network_settings import Network
from hopsolve.core.status import Assessment, assess_solution

# Absolute, so that neither big-M entries nor shifts widen it. Ordinary coefficients are near 10.
TOLERANCE = 1e-5
BASELINE_TIMEOUT = 20.0
NETWORKS: dict[str, Network] = {
    "tsp": hs.EdgeNetwork(rounds=1),
    "qap": hs.PermutationNetwork(steps=1),
}


class Outcome(NamedTuple):
    seed: int
    kind: str
    method: str
    status: str
    error: str | None


def find_false_claim(case: Case, solution: list[int] | None, claims: Assessment) -> str | None:
    """Return the first claim that the enumerated costs contradict, or None."""
    sign = case.problem.sign
    to_number = int if case.problem.is_integral else float
    optimum = to_number(min(case.costs.values())) if case.costs else math.inf
    if claims.status == "infeasible" and case.costs:
        return f"infeasible, but the optimum is {sign * optimum}"
    if claims.bound is not None and sign * claims.bound - optimum > TOLERANCE:
        return f"{claims.status} with the bound {claims.bound}, but the optimum is {sign * optimum}"
    if solution is None:
        has_claim = claims.objective is not None or claims.status in ("optimal", "feasible")
        return f"{claims.status} without a solution" if has_claim else None
    if tuple(solution) not in case.costs:
        return f"the solution {solution} is infeasible"
    cost = to_number(case.costs[tuple(solution)])
    if claims.objective != sign * cost:
        return f"the objective is {claims.objective}, but the solution's is {sign * cost}"
    if claims.status == "optimal" and cost - optimum > TOLERANCE:
        return f"optimal at {claims.objective}, but the optimum is {sign * optimum}"
    return None


def run_network(problem: hs.Problem, seed: int, prove: bool) -> tuple[list[int] | None, Assessment]:
    network = NETWORKS.get(problem.kind, hs.SpinNetwork(steps=1))
    result = hs.solve(
        problem, network=network, restarts=1, polish=False, prove=prove, seed=seed, threads=1
    )
    return result.solution, Assessment(result.status, result.objective, result.bound, result.gap)


def run_baseline(problem: hs.Problem, seed: int) -> tuple[list[int] | None, Assessment]:
    limits = Limits(deadline=time.perf_counter() + BASELINE_TIMEOUT, threads=1, seed=seed)
    baseline = cpsat if problem.kind == "tsp" else cpsat_quadratic
    with redirect_stdout(io.StringIO()):  # the worker protocol's progress lines
        solution, bound = baseline.solve(problem, limits)
    cost = math.inf if solution is None else problem.compute_cost(solution)
    return solution, assess_solution(problem, solution, cost, -math.inf if bound is None else bound)


def check_case(seed: int, *, has_integers: bool = False) -> list[Outcome]:
    case = make_integer_case(seed) if has_integers else make_case(seed)
    runs = {
        "network": run_network(case.problem, seed, prove=False),
        "prove": run_network(case.problem, seed, prove=True),
        "cpsat": run_baseline(case.problem, seed),
    }
    return [
        Outcome(
            seed, case.problem.kind, method, claims.status, find_false_claim(case, solution, claims)
        )
        for method, (solution, claims) in runs.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0, help="the first case's seed")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument(
        "--integers",
        action="store_true",
        help="check models with integer variables, and quadratic and soft constraints",
    )
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.cases)
    status_counts: dict[tuple[str, str], Counter[str]] = {}
    error_count = 0
    check = partial(check_case, has_integers=arguments.integers)
    with ProcessPoolExecutor(arguments.processes) as executor:
        for outcomes in executor.map(check, seeds, chunksize=30):
            for seed, kind, method, status, error in outcomes:
                status_counts.setdefault((kind, method), Counter())[status] += 1
                if error:
                    error_count += 1
                    print(f"seed {seed}, {kind}, {method}: {error}", flush=True)
    for (kind, method), counts in sorted(status_counts.items()):
        print(f"{kind:8} {method:8} {dict(sorted(counts.items()))}")
    print(f"{error_count} false claims in {arguments.cases} cases")
    sys.exit(1 if error_count else 0)


if __name__ == "__main__":
    main()
