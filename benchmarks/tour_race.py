"""Race the edge network against LKH and GA-EAX: wall seconds to within given gaps of the optimum.

    python benchmarks/tour_race.py DATA [--eax EXECUTABLE]

DATA holds best_known.csv, and TSPLIB files in its subdirectories. Preprocessing is timed; reading
files, starting processes and loading kernels are not. The polish never feeds back into the network,
so one solve gives the times with and without it, and the latter include the polish's own time.
"""

import argparse
import csv
import math
import os
import pty
import re
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from statistics import fmean, geometric_mean
from tempfile import TemporaryDirectory
from threading import Event, Timer
from typing import NamedTuple, cast

import hopsolve as hs
from hopsolve.baselines.runner import run_baseline
from hopsolve.core.context import SolveContext
from hopsolve.core.options import Options, resolve_options
from hopsolve.engine.factory import create_coordinator
from hopsolve.engine.warmup import prepare_kernels

LKH_BASELINES = ("lkh-tuned", "lkh-popmusic")
EAX_ARGUMENTS = ("1000", "output", "100", "30")  # trials, file prefix, population, children
EAX_COST_PATTERN = re.compile(r"(?:Cost =|\d+:) (\d+)")
MISS_FACTOR = 2  # a miss counts as this multiple of the time limit

Trace = list[tuple[float, float]]  # (seconds, length)


class Trial(NamedTuple):
    path: Path
    optimum: float
    time_limit: float
    target: float  # the length at which the trial ends
    seed: int


Results = dict[str, dict[str, list[tuple[Trial, Trace]]]]  # by instance and solver


@cache
def read_problem(path: Path) -> hs.TSP:
    return cast(hs.TSP, hs.read(path))


def run_network(trial: Trial, threads: int) -> dict[str, Trace]:
    problem = read_problem(trial.path)
    # Under the trial's own limit, the solve would give its last part to the lower bound.
    requested = Options(threads=threads, seed=trial.seed, time_limit=10 * trial.time_limit)
    options = resolve_options(requested, problem)
    prepare_kernels(problem, options)
    unpolished: Trace = []
    with SolveContext(options, Event(), problem.size) as context:
        coordinator = create_coordinator(problem, context, None)
        tracker = coordinator.tracker

        def record_chunk(_: object) -> None:
            unpolished.append((context.elapsed_seconds, tracker.network_cost))
            if tracker.network_cost <= trial.target or context.elapsed_seconds > trial.time_limit:
                context.cancel.set()

        coordinator.run_search(None, record_chunk)
    polished = [(one.seconds, one.cost) for one in tracker.improvements]
    return {f"edge/{threads}": polished, f"unpolished/{threads}": unpolished}


def run_lkh(trial: Trial, name: str) -> dict[str, Trace]:
    problem = read_problem(trial.path)
    result = run_baseline(name, problem, trial.time_limit, 1, trial.seed, Event(), trial.target)
    if result.message.startswith(("skipped", "failed")):
        raise RuntimeError(f"{name} on {trial.path.name}: {result.message}")
    return {name: result.trace}


def run_eax(trial: Trial, executable: Path) -> dict[str, Trace]:
    """Read the best length of each generation, through a terminal so that it is not buffered."""
    problem = read_problem(trial.path)
    assert problem.points is not None
    rows = (f"{city} {x} {y}\n" for city, (x, y) in enumerate(problem.points[:, :2].tolist(), 1))
    header = f"DIMENSION : {problem.size}\nEDGE_WEIGHT_TYPE : {problem.metric}\n"
    trace: Trace = []
    reader, writer = pty.openpty()
    with TemporaryDirectory() as directory, open(reader) as output:
        Path(directory, "input.tsp").write_text(f"{header}NODE_COORD_SECTION\n{''.join(rows)}EOF\n")
        command = [str(executable.resolve()), *EAX_ARGUMENTS, "input.tsp"]
        environment = os.environ | {"SEED": str(trial.seed)}
        with subprocess.Popen(command, stdout=writer, cwd=directory, env=environment) as process:
            start_time = time.perf_counter()
            os.close(writer)
            timer = Timer(trial.time_limit, process.kill)
            timer.start()
            with suppress(OSError):  # how a terminal reports the end of the process
                for match in filter(None, map(EAX_COST_PATTERN.match, output)):
                    trace.append((time.perf_counter() - start_time, int(match[1])))
                    if trace[-1][1] <= trial.target:
                        break
            timer.cancel()
            process.kill()
        if not trace and time.perf_counter() - start_time < trial.time_limit:
            raise RuntimeError(f"{executable} printed no length for {trial.path.name}")
    return {"ga-eax": trace}


def compute_target(optimum: float, gap_percent: float) -> float:
    return optimum * (1 + gap_percent / 100)


def summarize_times(runs: list[tuple[Trial, Trace]], gap_percent: float) -> tuple[float, int]:
    """Return the geometric mean of the seconds to `gap_percent`, and the number of misses."""
    times = []
    miss_count = 0
    for trial, trace in runs:
        target = compute_target(trial.optimum, gap_percent)
        seconds = min((seconds for seconds, length in trace if length <= target), default=math.inf)
        is_miss = seconds > trial.time_limit
        miss_count += is_miss
        times.append(MISS_FACTOR * trial.time_limit if is_miss else seconds)
    return geometric_mean(times), miss_count


def compute_final_gap(trial: Trial, trace: Trace) -> float:
    lengths = (length for seconds, length in trace if seconds <= trial.time_limit)
    return 100 * (min(lengths, default=math.inf) / trial.optimum - 1)


def print_row(label: str, cells: list[str]) -> None:
    print(f"{label:18}" + "".join(f"{cell:>14}" for cell in cells))


def print_times(results: Results, gap_percent: float) -> None:
    rows = {
        name: {solver: summarize_times(runs, gap_percent) for solver, runs in by_solver.items()}
        for name, by_solver in results.items()
    }
    solvers = list(next(iter(rows.values())))
    if peers := [solver for solver in solvers if "/" not in solver]:
        solvers.append("best peer")
        for row in rows.values():
            row["best peer"] = min(row[peer] for peer in peers)
    print(f"\nSeconds to within {gap_percent}% (misses, counted as {MISS_FACTOR} time limits)")
    print_row("instance", solvers)
    for name, row in rows.items():
        print_row(name, [f"{row[solver][0]:.2f} ({row[solver][1]})" for solver in solvers])
    columns = [[row[solver] for row in rows.values()] for solver in solvers]
    means = [geometric_mean(seconds for seconds, _ in column) for column in columns]
    print_row("geometric mean", [f"{mean:.2f}" for mean in means])
    print_row("misses", [str(sum(count for _, count in column)) for column in columns])
    if peers:
        print_row("best peer / this", [f"{means[-1] / mean:.2f}" for mean in means])
        # A peer's miss is an estimate of its time, so these rows test the ratio without any.
        if reached := [row for row in rows.values() if row["best peer"][1] == 0]:
            ratios = [[row["best peer"][0] / row[one][0] for row in reached] for one in solvers]
            print(f"On the {len(reached)} instances where the best peer has no miss:")
            print_row("best peer / this", [f"{geometric_mean(one):.2f}" for one in ratios])


def print_final_gaps(results: Results) -> None:
    print("\nMean gap in percent at the time limit, or on reaching the smallest of the gaps")
    print_row("instance", list(next(iter(results.values()))))
    for name, by_solver in results.items():
        gaps = [fmean(compute_final_gap(*run) for run in runs) for runs in by_solver.values()]
        print_row(name, [f"{gap:.3f}" for gap in gaps])


def list_trials(arguments: argparse.Namespace) -> list[Trial]:
    """Return the trials on the instances of points, largest first."""
    with (arguments.data / "best_known.csv").open() as file:
        optima = {row["name"]: float(row["best"]) for row in csv.DictReader(file)}
    trials = []
    for path in sorted([*arguments.data.glob("*/*.tsp"), *arguments.data.glob("*/*.tsp.gz")]):
        name = path.name.partition(".tsp")[0]
        if name not in optima or (arguments.instances and name not in arguments.instances):
            continue
        problem = read_problem(path)
        if problem.points is not None and arguments.min_size <= problem.size <= arguments.max_size:
            time_limit = arguments.time_limit or arguments.seconds_per_city * problem.size
            target = compute_target(optima[name], min(arguments.gaps))
            trials += [
                Trial(path, optima[name], time_limit, target, seed)
                for seed in range(1, arguments.seeds + 1)
            ]
    return sorted(trials, key=lambda trial: -read_problem(trial.path).size)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--eax", type=Path, help="a GA-EAX 1.0 executable; SEED is set for it")
    parser.add_argument("--no-lkh", action="store_true")
    parser.add_argument("--instances", nargs="+", metavar="NAME")
    parser.add_argument("--min-size", type=int, default=1000)
    parser.add_argument("--max-size", type=int, default=5000)
    parser.add_argument("--gaps", type=float, nargs="+", default=[0.1, 0.02, 0], help="in percent")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], help="of the network")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--seconds-per-city", type=float, default=0.002)
    parser.add_argument("--time-limit", type=float, help="overrides --seconds-per-city")
    parser.add_argument("--workers", type=int, default=2, help="concurrent one-thread trials")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    trials = list_trials(arguments)
    if not trials:
        raise SystemExit(f"no instance in {arguments.data} matches the sizes and names")
    solvers: list[tuple[Callable[..., dict[str, Trace]], object]] = []
    solvers += [(run_network, 1)] if 1 in arguments.threads else []
    solvers += [] if arguments.no_lkh else [(run_lkh, name) for name in LKH_BASELINES]
    solvers += [(run_eax, arguments.eax)] if arguments.eax else []
    with ProcessPoolExecutor(arguments.workers) as pool:
        futures = [
            (trial, pool.submit(run, trial, setting))
            for trial in trials
            for run, setting in solvers
        ]
        outcomes = [(trial, future.result()) for trial, future in futures]
    for threads in sorted(set(arguments.threads) - {1}):
        outcomes += [(trial, run_network(trial, threads)) for trial in trials]
    results: Results = defaultdict(lambda: defaultdict(list))
    for trial, traces in outcomes:
        for solver, trace in traces.items():
            results[trial.path.name.partition(".tsp")[0]][solver].append((trial, trace))
    for gap_percent in arguments.gaps:
        print_times(results, gap_percent)
    print_final_gaps(results)


if __name__ == "__main__":
    main()
