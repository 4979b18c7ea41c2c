"""CPU seconds that `prove` takes on one thread, checked against the known optima.

    python benchmarks/tour_proofs.py DATA --max-size 1002

DATA holds tsplib/, atsp/ and best_known.csv. Exits with status 1 on any false claim.
"""

import argparse
import csv
import sys
import time
from pathlib import Path
from threading import Event

import hopsolve as hs
from hopsolve.core.context import SolveContext
from hopsolve.core.options import Options, resolve_options
from hopsolve.engine.factory import create_coordinator
from hopsolve.engine.warmup import prepare_kernels


def solve_by_cpu_time(problem: hs.Problem, requested: Options) -> hs.Result:
    """Solve with the process's CPU time as the clock, which other load does not inflate."""
    options = resolve_options(requested, problem)
    prepare_kernels(problem, options)
    with SolveContext(options, Event(), problem.size, time.process_time) as context:
        coordinator = create_coordinator(problem, context, None)
        return coordinator.tracker.build_final_result(coordinator.run_search(None, None))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--min-size", type=int, default=0)
    parser.add_argument("--max-size", type=int, default=1002)
    parser.add_argument("--time-limit", type=float, default=60)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with (arguments.data / "best_known.csv").open() as file:
        optima = {row["name"]: float(row["best"]) for row in csv.DictReader(file)}
    paths = [*arguments.data.glob("tsplib/*.tsp"), *arguments.data.glob("atsp/*.atsp")]
    problems = {path.name: hs.read(path) for path in paths}
    options = Options(prove=True, threads=1, seed=arguments.seed, time_limit=arguments.time_limit)
    error_count = 0
    for name, problem in sorted(problems.items(), key=lambda item: (item[1].size, item[0])):
        if not arguments.min_size <= problem.size <= arguments.max_size:
            continue
        result = solve_by_cpu_time(problem, options)
        optimum = optima[Path(name).stem]
        is_valid = result.bound is None or result.bound <= optimum <= (result.objective or optimum)
        error_count += not is_valid
        print(
            f"{name:14} {result.seconds:6.2f} s  {result.status:9} {result.objective!s:>9}  "
            f"bound {result.bound!s:>9}  {result.found_by}{'' if is_valid else '  FALSE CLAIM'}",
            flush=True,
        )
    sys.exit(1 if error_count else 0)


if __name__ == "__main__":
    main()
