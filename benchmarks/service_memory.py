"""Compare the server's estimate of a solve's memory with the peak of a real worker. Linux only.

Usage: python benchmarks/service_memory.py [SCALE [SECONDS [CASE...]]]

SCALE multiplies the number of values in each solve. Each solve gets SECONDS and two threads.
"""

import json
import re
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from service_support import make_random_tsp, make_sparse_matrix

import hopsolve as hs
from hopsolve.core.options import validate_options
from hopsolve.engine.warmup import warm_up_all_kernels
from hopsolve.v1.codec.options import decode_options, encode_options
from hopsolve.v1.codec.problems import encode_problem, get_problem_kind, measure_problem
from hopsolve.v1.codec.recall import encode_recall
from hopsolve.v1.problem_pb2 import Problem
from hopsolve.v1.recall_pb2 import RecallRequest
from hopsolve.v1.solver_pb2 import SolveRequest
from hopsolve_server.config import MIB, Limits
from hopsolve_server.workers.cancellation import Cancellation
from hopsolve_server.workers.handlers import HANDLERS, Task
from hopsolve_server.workers.memory_estimate import estimate_recall_bytes, estimate_solve_bytes
from hopsolve_server.workers.protocol import FrameKind

RNG = np.random.default_rng(0)


def make_square_matrix(values: int) -> Any:
    return RNG.random((round(values**0.5),) * 2)


def make_symmetric_tsp(values: int) -> hs.TSP:
    return hs.TSP.from_matrix((table := make_square_matrix(values)) + table.T)


def make_ring_graph(values: int) -> Any:
    size = round(values**0.5)
    ring = [{"a": k, "b": (k + 1) % size, "weight": RNG.random()} for k in range(size)]
    return {"tsp": {"graph": {"size": size, "roads": ring}}}


def make_one_hot_model(size: int) -> Any:
    groups = [range(k, k + 10) for k in range(0, size - 9, 10)]
    rows = [{"name": str(group), "variables": group, "limit": 1} for group in groups]
    terms = {"rows": range(size), "columns": range(size), "values": RNG.random(size)}
    return {"model": {"objective": {"size": size, "terms": terms}, "constraints": rows}}


def make_qap(values: int) -> hs.QAP:
    return hs.QAP(make_square_matrix(values), make_square_matrix(values))


# The values at a scale of 1, what builds a problem or its message of them, and the options.
CASES: dict[str, tuple[int, Callable[[int], Any], Any]] = {
    "points": (1_000_000, make_random_tsp, {}),
    "points, 8 threads": (50_000, make_random_tsp, {"threads": 8}),
    "listed points": (
        200_000,
        lambda n: {"tsp": {"points": [{"x": x, "y": y} for x, y in RNG.random((n, 2))]}},
        {},
    ),
    "matrix": (9_000_000, make_symmetric_tsp, {}),
    "asymmetric matrix": (9_000_000, lambda n: hs.TSP.from_matrix(make_square_matrix(n)), {}),
    "listed matrix": (
        2_000_000,
        lambda n: {"tsp": {"matrix": {"rows": [{"values": row} for row in make_square_matrix(n)]}}},
        {},
    ),
    "graph": (9_000_000, make_ring_graph, {}),
    "hopfield-tank tour": (1_000_000, make_symmetric_tsp, {"network": "hopfield-tank"}),
    "qap": (1_000_000, make_qap, {}),
    "hopfield-tank qap": (90_000, make_qap, {"network": "hopfield-tank"}),
    "sparse qubo": (1_000_000, lambda n: hs.QUBO(make_sparse_matrix(n, 5 * n)), {}),
    "dense qubo": (4_000_000, lambda n: hs.QUBO(make_square_matrix(n)), {}),
    "model": (300_000, make_one_hot_model, {}),
    "samples": (
        2_000_000,
        lambda n: hs.QUBO(make_sparse_matrix(n // 200, n // 50)),
        {"samples": 200},
    ),
}
# Patterns, probes, neurons and the rule.
RECALLS = {
    "recall, many probes": (100, 4000, 1000, "hebbian"),
    "recall, dense": (500, 10, 4096, "projection"),
    "recall, wide": (8, 8, 500_000, "storkey"),
}


def build_request(case: str, scale: float, seconds: float) -> bytes:
    if case in RECALLS:
        *counts, neurons, rule = RECALLS[case]
        patterns, probes = (RNG.choice([-1, 1], (count, neurons)) for count in counts)
        return encode_recall(patterns, probes, rule).SerializeToString()
    values, build, options = CASES[case]
    validated = validate_options({"time_limit": seconds, "threads": 2} | options)
    problem = build(round(scale * values))
    request = SolveRequest(options=encode_options(validated))
    if isinstance(problem, hs.Problem):
        encode_problem(problem, request.problem)
    else:
        request.problem.MergeFrom(Problem(**problem))
    return request.SerializeToString()


def read_status_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure_case(case: str, scale: float, seconds: float) -> dict[str, int]:
    """Return the peak and the estimate, beyond an idle worker's memory."""
    idle = read_status_bytes("VmRSS")
    payload = run_in_subprocess(build_request, case, scale, seconds)
    limits = Limits(max_seconds=seconds, max_memory_mib=2**30, max_size={})
    kind = FrameKind.RECALL if case in RECALLS else FrameKind.SOLVE
    task = Task(
        kind=kind, payload=payload, limits=limits, cancel=Cancellation(limits), send_progress=print
    )
    HANDLERS[kind](task).SerializeToString()
    peak = read_status_bytes("VmHWM") - idle
    if case in RECALLS:
        estimate = estimate_recall_bytes(RecallRequest.FromString(payload), len(payload))
    else:
        request = SolveRequest.FromString(payload)
        estimate = estimate_solve_bytes(
            get_problem_kind(request.problem),
            measure_problem(request.problem),
            decode_options(request.options),
            len(payload),
        )
    return {"peak MiB": peak // MIB, "estimate MiB": estimate // MIB}


def run_in_subprocess(function: Callable[..., Any], *arguments: object) -> Any:
    """Run in a new process, so that what it allocates is not counted elsewhere."""
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def main(scale: str = "1", seconds: str = "3", *cases: str) -> None:
    warm_up_all_kernels()
    for case in cases or [*CASES, *RECALLS]:
        print(
            json.dumps(
                {"case": case} | run_in_subprocess(measure_case, case, float(scale), float(seconds))
            ),
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
