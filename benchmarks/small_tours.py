"""Random tours of 10 to 40 stops on one thread, against OR-Tools routing's first local optimum.

Each time is CPU time per tour, and includes building the model from points. For gRPC it is the sum
over the client, the server and its workers. Gaps are to proven optima.
"""

import argparse
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
import psutil
from ortools.routing import enums_pb2
from ortools.routing.python import routing
from service_support import start_temporary_server

import hopsolve as hs
from hopsolve_client import Client

SIZES = (10, 20, 30, 40)
COST_SCALE = 1e6  # routing needs integers
FAST_REPETITIONS = 3  # the CPU time of other processes has a resolution of 10 ms


def solve_with_routing(points: Any) -> list[int]:
    costs = np.rint(COST_SCALE * np.hypot(*(points[:, None] - points).T)).astype(int)
    manager = routing.IndexManager(len(points), 1, 0)
    model = routing.Model(manager)
    model.set_arc_cost_evaluator_of_all_vehicles(model.register_transit_matrix(costs.tolist()))
    search = routing.default_routing_search_parameters()
    search.first_solution_strategy = enums_pb2.FirstSolutionStrategy.PATH_CHEAPEST_ARC
    assignment = model.solve_with_parameters(search)
    order = [0]
    while len(order) < len(points):
        order.append(model.next(assignment, order[-1]))
    return order


def measure_size(
    point_sets: Any, seed: int, client: Client | None, get_cpu_seconds: Callable[[], float]
) -> dict[str, tuple[float, ...]]:
    """Return each method's CPU seconds per tour, mean relative gap and optimal fraction."""
    problems = list(map(hs.TSP.from_points, point_sets))
    proofs = hs.solve_batch(problems, prove=True, threads=1, seed=0)
    assert all(result.status == "optimal" for result in proofs)
    optima = np.array([result.objective for result in proofs])

    def run_fast(solver: Any, *, polish: bool = True) -> list[Any]:
        batch = map(hs.TSP.from_points, np.tile(point_sets, (FAST_REPETITIONS, 1, 1)))
        results = solver.solve_batch(batch, effort="fast", polish=polish, threads=1, seed=seed)
        return [result.solution for result in results]

    methods: dict[str, Callable[[], list[Any]]] = {
        "OR-Tools": lambda: list(map(solve_with_routing, point_sets)),
        "fast": lambda: run_fast(hs),
        "fast, no polish": lambda: run_fast(hs, polish=False),
        "default solve": lambda: [
            hs.solve(hs.TSP.from_points(points), threads=1, seed=seed).solution
            for points in point_sets
        ],
    }
    if client:
        methods["fast, gRPC"] = lambda: run_fast(client)
    measurements: dict[str, tuple[float, ...]] = {}
    for name, method in methods.items():
        clock = get_cpu_seconds if name == "fast, gRPC" else time.process_time
        start_seconds = clock()
        tours = method()
        seconds = (clock() - start_seconds) / len(tours)
        lengths = list(map(hs.TSP.objective, problems, tours, strict=False))
        gaps = lengths / optima - 1
        measurements[name] = seconds, float(gaps.mean()), float(np.mean(gaps < 1e-9))
    return measurements


def print_table(title: str, runs: list[dict[str, tuple[float, ...]]]) -> None:
    means = {name: np.mean([run[name] for run in runs], axis=0) for name in runs[0]}
    for name, (seconds, gap, optimal_fraction) in means.items():
        speedup = means["OR-Tools"][0] / seconds
        fast_rate = means["fast"][0] / seconds
        print(
            f"{title:>5}  {name:<16} {1e3 * seconds:7.3f} {1 / seconds:8.0f} {speedup:10.2f} "
            f"{fast_rate:7.2f} {100 * gap:7.3f} {100 * optimal_fraction:10.1f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=50, help="tours per size and seed")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--no-server", action="store_true", help="omit gRPC")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        client = None
        processes: list[psutil.Process] = []
        if not arguments.no_server:
            server, address = stack.enter_context(start_temporary_server("--workers", 1))
            client = stack.enter_context(Client(address))
            processes = [psutil.Process(server.pid), *psutil.Process(server.pid).children()]

        def get_cpu_seconds() -> float:
            return time.process_time() + sum(sum(one.cpu_times()[:2]) for one in processes)

        measure_size(np.random.default_rng(0).random((2, 20, 2)), 0, client, get_cpu_seconds)
        print("stops  method            CPU ms  tours/s  /OR-Tools   /fast   gap %  optimal %")
        all_runs = []
        for size in SIZES:
            runs = []
            for seed in range(1, arguments.seeds + 1):
                point_sets = np.random.default_rng([size, seed]).random((arguments.count, size, 2))
                runs.append(measure_size(point_sets, seed, client, get_cpu_seconds))
            print_table(str(size), runs)
            all_runs += runs
        print_table("all", all_runs)


if __name__ == "__main__":
    main()
