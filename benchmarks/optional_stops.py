"""Compare orienteering with the listed prizes, and with OR-Tools routing after 10 s.

For each file: the prize after 5 s on all cores, and the time that one thread needs for the prize
of routing, which runs on one thread too. Both are over three seeds.

Usage: python benchmarks/optional_stops.py FILE.oplib...
"""

import sys
from pathlib import Path
from statistics import fmean, geometric_mean
from threading import Event

import hopsolve as hs
from hopsolve.baselines.runner import run_baseline
from hopsolve.benchmarking.best_known import find_best_known

SECONDS = 5
ROUTING_SECONDS = 10
SEEDS = (1, 2, 3)


def main(files: list[str]) -> None:
    excesses = []
    ratios = []
    print("| instance | listed | 5 s | routing, 10 s | seconds to that |")
    for file in files:
        problem = hs.read(file)
        name = Path(file).name.partition(".")[0]
        listed = find_best_known(problem, name)
        if listed is None:
            sys.exit(f"{file} has no listed prize")
        prizes = [hs.solve(problem, time_limit=SECONDS, seed=seed).objective or 0 for seed in SEEDS]
        routing = run_baseline("routing", problem, ROUTING_SECONDS, 1, 1, Event()).objective
        results = [
            hs.solve(problem, target=routing, time_limit=ROUTING_SECONDS, threads=1, seed=seed)
            for seed in SEEDS
        ]
        seconds = geometric_mean(result.seconds for result in results)
        miss_count = sum(result.stopped_by != "target" for result in results)
        excesses.append(fmean(prizes) / listed - 1)
        ratios.append(ROUTING_SECONDS / seconds)
        print(
            f"| {name} | {listed:,} | {min(prizes):,}-{max(prizes):,} | {routing:,} "
            f"| {seconds:.3f}, {miss_count} missed |",
            flush=True,
        )
    print(f"prize above the listed one: mean {fmean(excesses):.2%}, minimum {min(excesses):.2%}")
    print(f"{geometric_mean(ratios):.0f} times faster than routing, minimum {min(ratios):.0f}")


if __name__ == "__main__":
    main(sys.argv[1:])
