"""Time the unpolished edge network to the length that OR-Tools routing reaches in 10 s.

Both run on one thread.

Usage: python benchmarks/compare_routing.py FILE.tsp...
"""

import sys
from statistics import geometric_mean
from threading import Event

import hopsolve as hs
from hopsolve.baselines.runner import run_baseline

SECONDS = 10


def main(files: list[str]) -> None:
    ratios = []
    for problem in map(hs.read, files):
        length = run_baseline("routing", problem, SECONDS, 1, 1, Event()).objective
        if length is None:
            print(f"{problem.name}: routing has no tour")
            continue
        result = hs.solve(
            problem, target=length, time_limit=SECONDS, polish=False, threads=1, seed=1
        )
        assert result.stopped_by == "target"
        ratios.append(SECONDS / result.seconds)
        print(
            f"{problem.name}: routing {length}, ours {result.objective} at {result.seconds:.3f} s"
        )
    print(
        f"{len(ratios)} files: {geometric_mean(ratios):.0f} times faster, minimum {min(ratios):.0f}"
    )


if __name__ == "__main__":
    main(sys.argv[1:])
