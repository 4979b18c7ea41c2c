"""Mean time to 99.5% of the best known cut, on one thread, beside dwave's annealer.

The annealer gets the schedule of the `dwave-sa-tuned` baseline and its best sweep count for each
graph, chosen afterwards, and is not charged for building its model. The network runs with its
defaults, preprocessing included.

Usage: python benchmarks/compare_annealer.py GSET_FILE...
"""

import sys
import time
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any

from dwave.samplers import SimulatedAnnealingSampler

import hopsolve as hs
from hopsolve.baselines.dwave import build_tuned_schedule, compute_field_scale
from hopsolve.benchmarking.best_known import find_best_known

TARGET_FRACTION = 0.995
TIMEOUT = 10.0  # seconds; a miss counts as this
SEED_COUNT = 15


def time_network(problem: hs.MaxCut, target: float, polish: bool) -> float:
    times = []
    for seed in range(SEED_COUNT):
        result = hs.solve(
            problem, target=target, time_limit=TIMEOUT, threads=1, seed=seed, polish=polish
        )
        times.append(result.trace[-1][0] if result.stopped_by == "target" else TIMEOUT)
        if times == [TIMEOUT] * 2:
            break
    return fmean(times)


def time_annealer(model: Any, target: float) -> float:
    def time_sampler(sweeps: int, reads: int) -> tuple[float, int]:
        schedule = build_tuned_schedule(scale, sweeps)
        start_time = time.perf_counter()
        samples = SimulatedAnnealingSampler().sample(model, num_reads=reads, seed=reads, **schedule)
        return time.perf_counter() - start_time, int((-samples.record.energy >= target).sum())

    scale = compute_field_scale(model)
    best = TIMEOUT
    sweeps = 16
    setup_seconds = min(time_sampler(1, 1)[0] for _ in range(3))
    while (read_seconds := time_sampler(sweeps, 1)[0]) < best:
        reads = max(
            int(min(8 * best, 0.5) / max(read_seconds - setup_seconds, read_seconds / 4)), 2
        )
        seconds, hits = time_sampler(sweeps, reads)
        best = min(best, setup_seconds + (seconds - setup_seconds) / hits if hits else TIMEOUT)
        sweeps *= 2
    return best


if __name__ == "__main__":
    rows = []
    print("milliseconds: network, unpolished, dwave")
    for path in map(Path, sys.argv[1:]):
        problem = hs.read(path)
        best_known = find_best_known(problem, path.stem)
        if best_known is None:
            print(f"{path.stem:5} skipped: no best known value")
            continue
        target = TARGET_FRACTION * best_known
        model = hs.to_qubo(problem).to_dimod().change_vartype("SPIN")
        row = [time_network(problem, target, polish) for polish in (True, False)]
        rows.append([*row, time_annealer(model, target)])
        print(f"{path.stem:5}", *(f"{1e3 * seconds:8.1f}" for seconds in rows[-1]), flush=True)
    means = [geometric_mean(column) for column in zip(*rows, strict=True)]
    print("mean ", *(f"{1e3 * seconds:8.1f}" for seconds in means))
    print("ratio", *(f"{seconds / means[0]:8.1f}" for seconds in means))
