"""Load a server with solves of mixed sizes, and compare it with the library on the same cores.

Usage: python benchmarks/service_load.py [SECONDS [CLIENTS [LARGEST]]]

The library runs before and after the server, each time for a tenth as long, with a process for
each worker. The clients and the health probe share the cores with the server.
"""

import asyncio
import gc
import json
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import count
from multiprocessing import get_context
from statistics import mean, quantiles
from typing import Any

import grpc
import psutil
from grpc_health.v1 import health_pb2, health_pb2_grpc
from service_support import make_random_tsp, start_temporary_server

import hopsolve as hs
from hopsolve.common.system import get_cpu_count
from hopsolve_client import AsyncClient, ServerError

SIZES = (20, 50, 100, 100, 200, 200, 500, 1000, 2000, 5000)
CORES = get_cpu_count()


@cache
def make_case(index: int) -> tuple[hs.TSP, dict[str, Any]]:
    """Counted work, so that both sides do the same."""
    return make_random_tsp(SIZES[index], index), {"seed": index, "threads": 1, "restarts": 2}


def measure_library_rate(seconds: float, case_count: int) -> float:
    """Solves per second, over full rounds of the mix."""

    def solve_each() -> int:
        return len([hs.solve(make_case(k)[0], **make_case(k)[1]) for k in range(case_count)])

    solve_each()
    start_time = time.perf_counter()
    solved = 0
    while time.perf_counter() - start_time < seconds:
        solved += solve_each()
    return solved / (time.perf_counter() - start_time)


def monitor_server(address: str, pid: int, seconds: float) -> tuple[list[float], list[float]]:
    """Samples of the health check's milliseconds, and of the server's and its workers' MiB."""
    server = psutil.Process(pid)
    delays = []
    memory = []
    processes = [server, *server.children()]
    end = time.perf_counter() + seconds
    with grpc.insecure_channel(address) as channel:
        health: Any = health_pb2_grpc.HealthStub(channel)
        health.Check(health_pb2.HealthCheckRequest())  # connects
        gc.disable()  # or this process's own pauses would count as the server's
        while (start_time := time.perf_counter()) < end:
            reply = health.Check(health_pb2.HealthCheckRequest())
            delays.append(1000 * (time.perf_counter() - start_time))
            assert reply.status == reply.SERVING
            memory.append(sum(process.memory_info().rss for process in processes) / 2**20)
            time.sleep(0.1)
    gc.enable()
    return delays, memory


async def generate_load(
    address: str, seconds: float, clients: int, case_count: int
) -> tuple[Counter[str], float]:
    """Return the outcomes, and solves per second. Every solve is sent until it is answered."""
    outcomes = Counter[str]()
    request_numbers = count()
    start_time = time.perf_counter()

    async def keep_solving() -> None:
        async with AsyncClient(address, retry_seconds=0) as client:
            while time.perf_counter() - start_time < seconds:
                problem, options = make_case(next(request_numbers) % case_count)
                while True:
                    try:
                        result = await client.solve(problem, **options)
                        break
                    except ServerError as error:
                        outcomes[error.code.name] += 1
                        await asyncio.sleep(error.retry_seconds or 1)
                is_correct = result.solution and result.objective == problem.objective(
                    result.solution
                )
                outcomes["result" if is_correct else "wrong result"] += 1

    await asyncio.gather(*(keep_solving() for _ in range(clients)))
    return outcomes, outcomes["result"] / (time.perf_counter() - start_time)


def main(seconds: int = 300, clients: int = 64, largest: int = SIZES[-1]) -> None:
    case_count = sum(size <= largest for size in SIZES)
    with ProcessPoolExecutor(CORES, get_context("spawn")) as processes:
        direct = [
            sum(processes.map(measure_library_rate, [seconds / 10] * CORES, [case_count] * CORES))
        ]
        with start_temporary_server("--workers", CORES, "--max-queue", clients // 2) as (
            server,
            address,
        ):
            monitoring = processes.submit(monitor_server, address, server.pid, seconds)
            outcomes, rate = asyncio.run(generate_load(address, seconds, clients, case_count))
            delays, memory = monitoring.result()
        direct += [
            sum(processes.map(measure_library_rate, [seconds / 10] * CORES, [case_count] * CORES))
        ]
    fifth = len(memory) // 5
    report = {
        "outcomes": outcomes,
        "solves per second": round(rate, 2),
        "library, before and after": [round(rate, 2) for rate in direct],
        "fraction of the library": round(rate / mean(direct), 3),
        "health ms, 99th percentile": round(quantiles(delays, n=100, method="inclusive")[-1], 1),
        "health ms, worst": round(max(delays), 1),
        "MiB in each fifth": [round(mean(memory[k * fifth :][:fifth])) for k in range(5)],
    }
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
