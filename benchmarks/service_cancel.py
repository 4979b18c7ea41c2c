"""Time how long a worker keeps using its core after its solve is cancelled, and a local solve too.

Usage: python benchmarks/service_cancel.py [TRIALS [KIND:SIZE[@SECONDS]...]]

The cancellations are spread over the first SECONDS of CPU time, by default 1.
"""

import json
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import median
from threading import Event, Timer

import grpc
import psutil
from service_support import make_named_problem, start_temporary_server

import hopsolve as hs
from hopsolve.v1 import solver_pb2
from hopsolve.v1.codec.fields import encode_duration
from hopsolve.v1.codec.problems import encode_problem
from hopsolve.v1.jobs_pb2 import CancelJobRequest
from hopsolve.v1.solver_pb2_grpc import SolverServiceStub
from hopsolve_client import Client

IDLE_SECONDS = 0.25
LONG = 1000
CASES = ["tsp:1000", "tsp:20000", "tsp:100000", "qubo:1000", "qubo:100000", "qap:256"]
CLIENT_SCRIPT = """
import sys, grpc
request = sys.stdin.buffer.read()
grpc.insecure_channel(sys.argv[1]).unary_unary("/hopsolve.v1.SolverService/Solve")(request)
"""


def build_request(problem: hs.Problem) -> solver_pb2.SolveRequest:
    request = solver_pb2.SolveRequest()
    encode_problem(problem, request.problem)
    request.options.time_limit.CopyFrom(encode_duration(LONG))
    request.options.threads = 1
    return request


@contextmanager
def start_call(address: str, problem: hs.Problem) -> Iterator[Callable[[], object]]:
    with grpc.insecure_channel(address) as channel:
        yield SolverServiceStub(channel).Solve.future(build_request(problem)).cancel


@contextmanager
def start_client_process(address: str, problem: hs.Problem) -> Iterator[Callable[[], object]]:
    command = [sys.executable, "-c", CLIENT_SCRIPT, address]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as client:
        assert client.stdin
        with client.stdin:
            client.stdin.write(build_request(problem).SerializeToString())
        yield client.kill


@contextmanager
def start_job(address: str, problem: hs.Problem) -> Iterator[Callable[[], object]]:
    with Client(address) as client, grpc.insecure_channel(address) as channel:
        request = CancelJobRequest(id=client.submit_job(problem, time_limit=LONG, threads=1).id)
        calls = []  # a call that nothing refers to is cancelled
        yield lambda: calls.append(SolverServiceStub(channel).CancelJob.future(request))


def get_cpu_seconds(workers: list[psutil.Process]) -> float:
    try:
        return sum(sum(worker.cpu_times()[:2]) for worker in workers)
    except psutil.NoSuchProcess:
        sys.exit("A worker took so long to stop that the server killed it.")


def measure_seconds_until_idle(workers: list[psutil.Process]) -> float:
    start_time = last_busy_time = time.perf_counter()
    used = get_cpu_seconds(workers)
    while time.perf_counter() - last_busy_time < IDLE_SECONDS:
        time.sleep(0.002)
        if (now := get_cpu_seconds(workers)) != used:
            used = now
            last_busy_time = time.perf_counter()
    return last_busy_time - start_time


def measure_local_delay(problem: hs.Problem, cancel_seconds: float) -> float:
    """Return the seconds from `cancel_seconds` into a solve until it returns its Result."""
    cancel = Event()
    cancel_time = time.perf_counter() + cancel_seconds
    Timer(cancel_seconds, cancel.set).start()
    result = hs.solve(problem, cancel=cancel, time_limit=LONG, threads=1)
    delay = time.perf_counter() - cancel_time
    assert result.solution is not None
    return delay


def summarize_delays(seconds: list[float]) -> dict[str, int]:
    return {"median ms": round(1000 * median(seconds)), "worst ms": round(1000 * max(seconds))}


def main(trials: int, cases: list[str]) -> None:
    rng = random.Random(0)
    report = {}
    with start_temporary_server("--workers", 1) as (server, address):
        workers = psutil.Process(server.pid).children()
        for case in cases:
            name, _, window = case.partition("@")
            problem = make_named_problem(name)
            step = float(window or 1) / trials
            moments = [0.05 + step * (trial + rng.random()) for trial in range(trials)]
            measure_local_delay(problem, 0)  # loads the kernels
            delays = [measure_local_delay(problem, moment) for moment in moments]
            report[f"local, {case}"] = summarize_delays(delays)
            for start_solve in (start_call, start_client_process, start_job):
                delays = []
                for moment in moments:
                    cancel_cpu_seconds = get_cpu_seconds(workers) + moment
                    with start_solve(address, problem) as cancel:
                        while get_cpu_seconds(workers) < cancel_cpu_seconds:
                            time.sleep(0.005)
                        cancel()
                        delays.append(measure_seconds_until_idle(workers))
                report[f"{start_solve.__name__}, {case}"] = summarize_delays(delays)
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    trials, *cases = sys.argv[1:] or ["5"]
    main(int(trials), cases or CASES)
