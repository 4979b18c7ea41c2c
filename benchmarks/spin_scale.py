"""Time and memory of a random Ising model with five couplings per variable.

Usage: python benchmarks/spin_scale.py VARIABLES
"""

import resource
import sys
import time

import numpy as np
from scipy import sparse

import hopsolve as hs

if __name__ == "__main__":
    size = int(sys.argv[1])
    rng = np.random.default_rng(1)
    endpoints = np.sort(rng.integers(size, size=(2, 5 * size)), axis=0)
    endpoints = endpoints[:, endpoints[0] < endpoints[1]]
    couplings = sparse.coo_array((rng.normal(size=endpoints.shape[1]), endpoints), (size, size))
    hs.solve(hs.QUBO([[1, -3], [0, 1]]))  # loads the kernels
    start_time = time.perf_counter()
    problem = hs.Ising(None, couplings)
    build_seconds = time.perf_counter() - start_time
    result = hs.solve(problem, network=hs.SpinNetwork(steps=100), restarts=32, seed=1)
    peak_gib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"{size:,} variables: built in {build_seconds:.2f} s, 32 restarts of 100 sweeps in "
        f"{result.seconds:.2f} s, {(result.objective or 0) / size:.4f} per variable, "
        f"{peak_gib:.2f} GiB"
    )
