"""Compare a loopback cluster of single-threaded workers with threads, at equal time limits.

Usage: python benchmarks/cluster_quality.py [SECONDS [WORKERS [KIND:SIZE...]]]
"""

import json
import sys

from distributed import Client, LocalCluster
from service_support import make_named_problem

import hopsolve as hs

CASES = ["tsp:2000", "tsp:50000", "qubo:5000", "qap:100"]


def main(seconds: str = "4", workers: str = "2", *cases: str) -> None:
    worker_count = int(workers)
    with (
        LocalCluster(
            n_workers=worker_count, threads_per_worker=1, dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster) as client,
    ):
        for case in cases or CASES:
            problem = make_named_problem(case)
            for configuration, threads, executor in (
                ("1 thread", 1, None),
                (f"{worker_count} threads", worker_count, None),
                (f"{worker_count} workers", worker_count, client),
            ):
                result = hs.solve(
                    problem, time_limit=float(seconds), seed=1, threads=threads, executor=executor
                )
                measurements = {"objective": result.objective, "seconds": round(result.seconds, 3)}
                print(json.dumps({"case": case, "on": configuration} | measurements), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
