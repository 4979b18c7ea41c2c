"""Order generated vectors of 128 dimensions, and report the length, CPU time and peak memory.

Usage: python benchmarks/embeddings.py COUNT METRIC CPU_SECONDS
"""

import resource
import sys
import time
from threading import Event, Thread

import numpy as np
from inputs import generate_clustered_vectors

import hopsolve as hs

SAMPLE_SIZE = 100


def main(count: str, metric: str, seconds: str) -> None:
    problem = hs.TSP.from_points(generate_clustered_vectors(int(count)), metric=metric)
    assert problem.points is not None
    hs.solve(hs.TSP.from_points(problem.points[:300], metric=metric), restarts=1)  # loads kernels
    start = time.process_time()
    cancel = Event()

    def cancel_at_limit() -> None:
        while time.process_time() - start < float(seconds):
            time.sleep(0.1)
        cancel.set()

    def print_progress(result: hs.Result) -> None:
        cpu_seconds = time.process_time() - start
        print(f"{cpu_seconds:.1f} CPU-s: {result.objective:.1f} by {result.found_by}", flush=True)

    Thread(target=cancel_at_limit, daemon=True).start()
    result = hs.solve(problem, threads=2, seed=0, cancel=cancel, progress=print_progress)
    cpu_seconds = time.process_time() - start
    peak_mebibytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    # A city's two tour edges are at least as long as those to its two nearest neighbours.
    order = np.array(result.solution)
    cities = np.arange(problem.size)
    tour_sum = nearest_sum = 0
    for index in np.linspace(1, problem.size - 2, SAMPLE_SIZE).astype(int):
        distances = problem.compute_distances(order[index], cities)
        tour_sum += distances[order[[index - 1, index + 1]]].sum()
        nearest_sum += np.partition(distances, 2)[:3].sum()
    print(
        f"length {result.objective:.1f} by {result.found_by}, unpolished {result.network_objective}"
        f", bound {result.bound}, input order {problem.objective(cities):.1f}, "
        f"{tour_sum / nearest_sum - 1:.1%} above the two nearest neighbours of a sample, "
        f"{result.seconds:.1f} s, {cpu_seconds:.1f} CPU-s, peak {peak_mebibytes:.0f} MiB"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
