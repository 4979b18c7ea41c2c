import asyncio
import os
import signal
from dataclasses import replace
from threading import Timer

import grpc
import networkx as nx
import numpy as np
import pytest

import hopsolve as hs
from hopsolve_client import AsyncClient, Client, ServerError
from support import make_random_tsp, strip_timings

RNG = np.random.default_rng(0)
CASES = {
    "floats": (make_random_tsp(300), {}),
    "rounded": (
        hs.TSP.from_points(RNG.random((60, 2)) * 999, metric="ATT", labels=range(1, 61)),
        {"prove": True},
    ),
    "space": (hs.TSP.from_points(RNG.random((20, 3)), start=3, end=7, fixed_edges=[(1, 2)]), {}),
    "globe": (
        hs.TSP.from_latlon(RNG.random((20, 2)) * 80, forbidden_edges=[(0, 1)], open=True),
        {},
    ),
    "huge": (hs.TSP.from_matrix(RNG.integers(2**58, 2**59, (9, 9))), {"polish": False}),
    "graph": (hs.TSP.from_graph(nx.grid_2d_graph(3, 3)), {"warm_start": range(9)}),
    "impossible": (hs.TSP.from_graph(nx.empty_graph(4)), {}),
    "hopfield-tank": (make_random_tsp(15), {"network": hs.HopfieldTank(A=600), "restarts": 3}),
    "float32": (hs.builders.knapsack([1, 1, 1], np.float32([0.1, 0.2, 0.3]), 0.6), {}),
    "invalid": (make_random_tsp(15), {"network": hs.HopfieldTank(A=1), "restarts": 3}),
}


@pytest.mark.parametrize("case", CASES)
def test_remote_equals_local(client, case):
    problem, options = CASES[case]
    remote, local = (
        solve(problem, seed=5, threads=2, **options) for solve in (client.solve, hs.solve)
    )
    assert strip_timings(remote) == strip_timings(local)
    assert type(remote.objective) is type(local.objective)


def test_baselines_round_trip(client):
    remote, local = (
        solve(make_random_tsp(9), baselines=["cpsat"]) for solve in (client.solve, hs.solve)
    )
    assert replace(remote.baselines[0], seconds=0, trace=[]) == replace(
        local.baselines[0], seconds=0, trace=[]
    )
    assert remote.baselines[0].status == "optimal"


def test_each_improvement_is_streamed(client):
    improvements = []
    result = client.solve(make_random_tsp(1500), restarts=2, progress=improvements.append)
    assert [report.trace for report in improvements] == [
        result.trace[: k + 1] for k in range(len(result.trace))
    ]
    assert len(improvements) > 1


def test_ctrl_c_keeps_the_best_and_frees_the_server(client):
    def raise_interrupt(_):
        raise KeyboardInterrupt

    result = client.solve(make_random_tsp(900), time_limit=1000, progress=raise_interrupt)
    assert result.stopped_by == "cancelled"
    assert len(result.solution) == 900
    assert client.solve(
        make_random_tsp(5), time_limit=60, timeout=60
    ).solution  # too long for the spare worker


def test_ctrl_c_keeps_the_best_without_a_callback_too(client):
    client.solve(make_random_tsp(5))
    Timer(3, os.kill, (os.getpid(), signal.SIGINT)).start()
    problem = make_random_tsp(900)
    result = client.solve(problem, time_limit=1000)
    assert result.stopped_by == "cancelled"
    assert result.trace[-1][1] == result.objective == problem.objective(result.solution)


def test_asyncio_solves_and_cancels(server):
    async def main():
        async with AsyncClient(server[1]) as client:
            started = asyncio.Event()
            endless = asyncio.create_task(
                client.solve(
                    make_random_tsp(900), time_limit=1000, progress=lambda _: started.set()
                )
            )
            await started.wait()
            endless.cancel()
            await client.solve(
                make_random_tsp(5), time_limit=60, timeout=60
            )  # too long for the spare worker
            return await asyncio.gather(
                *(client.solve(make_random_tsp(n), seed=1, timeout=60) for n in (20, 30))
            )

    assert [strip_timings(result) for result in asyncio.run(main())] == [
        strip_timings(hs.solve(make_random_tsp(n), seed=1)) for n in (20, 30)
    ]


def test_errors_are_the_same_as_local_ones(client):
    with pytest.raises(TypeError, match="timelimit"):
        client.solve(make_random_tsp(5), timelimit=1)
    with pytest.raises(hs.InputError, match=r"^network: hopfield-tank has"):
        client.solve(make_random_tsp(1001), network="hopfield-tank")


def test_both_clients_recall_as_the_library_does(server, client):
    async def recall_async(*arguments, **options):
        async with AsyncClient(server[1]) as other:
            return await other.recall(*arguments, **options)

    patterns, probes = np.random.default_rng(0).choice([-1, 1], (2, 5, 8, 8))
    arguments = (patterns, probes, "projection")
    options = {"order": "random", "seed": 1}
    local = vars(hs.memory.recall(*arguments, **options))
    np.testing.assert_equal(vars(client.recall(*arguments, **options)), local)
    np.testing.assert_equal(vars(asyncio.run(recall_async(*arguments, **options))), local)
    with pytest.raises(hs.InputError, match=r"^max_steps: must be from 1 to 1,000"):
        client.recall(patterns, probes, max_steps=1001)


def test_solve_fails_at_once_without_a_server():
    with (
        Client("127.0.0.1:1") as client,
        pytest.raises(ServerError, match="running there") as failure,
    ):
        client.solve(make_random_tsp(5))
    assert failure.value.code == grpc.StatusCode.UNAVAILABLE
