"""Time and memory to reach a length of FACTOR·√n on n uniform points in the unit square.

Usage: python benchmarks/tour_scale.py N FACTOR
"""

import resource
import sys

import numpy as np

import hopsolve as hs

if __name__ == "__main__":
    size = int(sys.argv[1])
    factor = float(sys.argv[2])
    problem = hs.TSP.from_points(np.random.default_rng(1).random((size, 2)))
    result = hs.solve(problem, target=factor * size**0.5, time_limit=300, seed=1)
    assert result.objective is not None
    reached_factor = result.objective / size**0.5
    peak_gib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{size:,} cities: {reached_factor:.4f}·√n at {result.seconds:.1f} s, {peak_gib:.2f} GiB")
