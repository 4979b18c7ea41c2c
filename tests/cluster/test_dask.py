"""Against a real scheduler and workers. The last tests kill them."""

import json
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
from distributed import get_task_stream
from typer.testing import CliRunner

import hopsolve as hs
from cluster_helpers import DaskProcesses, find_free_port
from hopsolve.cluster import dask_cluster
from hopsolve_cli.main import app
from hopsolve_client import Client
from service_helpers import LONG_SECONDS, get_startup_error, start_long_job, start_server
from support import EXAMPLE, make_random_tsp, strip_timings, wait_until

RNG = np.random.default_rng(0)
ENDLESS = {"network": hs.HopfieldTank(steps=10**9), "restarts": 2}  # each task is one long restart


@pytest.fixture(scope="module")
def dask(tmp_path_factory, compiled_kernels):
    with DaskProcesses(tmp_path_factory.mktemp("dask")) as processes:
        processes.start(workers=2)
        yield processes


def solve_on_threads(problem, **options):
    with ThreadPoolExecutor(2) as pool:
        return strip_timings(hs.solve(problem, executor=pool, **{"threads": 2} | options))


def test_client_address_and_executor_give_the_same_result(dask):
    class Unsendable:
        def __reduce__(self):
            raise TypeError("labels must not be sent")

    labelled = hs.QUBO(RNG.normal(size=(30, 30)), labels=[Unsendable() for _ in range(30)])
    large = hs.TSP.from_matrix(
        make_random_tsp(400).distance_matrix()
    )  # too large to go with each task
    qap = hs.QAP(*RNG.integers(0, 9, (2, 9, 9)))
    executors = dask.client, dask.address, dask.client.get_executor()
    with get_task_stream(dask.client) as stream:
        for problem, executor in zip((labelled, large, qap), executors, strict=True):
            result = hs.solve(problem, restarts=4, seed=1, executor=executor)
            assert strip_timings(result) == solve_on_threads(problem, restarts=4, seed=1)
    assert len({task["worker"] for task in stream.data}) == 2
    wait_until(
        lambda: not dask.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
    )


def test_cancelling_stops_the_tasks_that_are_running(dask):
    cancel = Event()
    with ThreadPoolExecutor() as threads:
        call = threads.submit(
            hs.solve, make_random_tsp(60), cancel=cancel, executor=dask.client, **ENDLESS
        )
        try:
            wait_until(lambda: len(dask.list_busy_workers()) == 2)
        finally:
            cancel.set()
    assert call.result().stopped_by == "cancelled"
    wait_until(lambda: not dask.list_busy_workers())


def test_distributed_benchmark_matches_local_runs(dask, tmp_path, monkeypatch):
    monkeypatch.setattr("hopsolve.benchmarking.checkpoint.user_cache_path", lambda _: tmp_path)
    (bad := tmp_path / "bad.tsp").write_text("nonsense")
    arguments = ["bench", str(EXAMPLE), str(bad), "--json", "--cluster", dask.address]
    with get_task_stream(dask.client) as stream:
        invocation = CliRunner().invoke(app, arguments, catch_exceptions=False)
    rows = sorted(
        (r["file"], r["seed"], r["objective"]) for r in json.loads(invocation.stdout)["runs"]
    )
    local = [hs.solve(hs.read(EXAMPLE), seed=seed, threads=1).objective for seed in (1, 2, 3)]
    expected = [(str(EXAMPLE), seed, value) for seed, value in enumerate(local, 1)]
    assert invocation.exit_code == 1
    assert sum(task["key"].startswith("hopsolve_task") for task in stream.data) == 3
    assert rows == (sorted([*expected, (str(bad), 1, None)]))


def test_unreachable_scheduler_raises(monkeypatch):
    monkeypatch.setattr(dask_cluster, "CONNECT_SECONDS", 0.1)
    address = f"127.0.0.1:{find_free_port()}"
    with pytest.raises(hs.ClusterError, match=f"no Dask scheduler answers at {address}"):
        hs.solve(make_random_tsp(5), executor=address)
    with pytest.raises(hs.InputError, match="needs certificates"):
        hs.solve(make_random_tsp(5), executor=f"tls://{address}")
    assert "--cluster: " in get_startup_error("--cluster", "nowhere")


def test_workers_with_another_version_are_rejected(dask, monkeypatch):
    monkeypatch.setattr(dask_cluster, "VERSION", "0.0.1")
    with pytest.raises(hs.ClusterError, match=r"needs hopsolve 0\.0\.1, and answered"):
        hs.solve(make_random_tsp(5), executor=dask.client)


def test_a_worker_killed_in_mid_solve_changes_nothing(dask):
    problem = hs.TSP.from_matrix(make_random_tsp(400).distance_matrix())
    options = {"network": hs.EdgeNetwork(rounds=600), "restarts": 6, "seed": 2}
    with ThreadPoolExecutor() as threads:
        call = threads.submit(hs.solve, problem, executor=dask.client, **options)
        dask.kill_busy_worker()
    assert len(dask.client.nthreads()) == 1
    assert strip_timings(call.result()) == solve_on_threads(problem, **options)


def test_a_cluster_that_loses_every_worker_leaves_the_best_so_far(dask, monkeypatch):
    def kill_all(_):
        for worker in dask.workers.values():
            worker.kill()

    for name in ("LOST_WORKERS_SECONDS", "FIRST_WORKER_SECONDS", "WORKER_POLL_SECONDS"):
        monkeypatch.setattr(dask_cluster, name, 0.1)
    with pytest.raises(hs.ClusterError, match="has no workers") as failure:
        hs.solve(
            make_random_tsp(900), time_limit=LONG_SECONDS, executor=dask.client, progress=kill_all
        )
    assert len(failure.value.result.solution) == 900
    with pytest.raises(hs.ClusterError, match="has no workers"):
        hs.solve(make_random_tsp(5), executor=dask.client)


def test_server_job_resumes_after_scheduler_restart(dask, tmp_path):
    dask.add_worker()
    with (
        start_server(tmp_path, "--cluster", dask.address) as server,
        Client(server.address) as client,
    ):
        options = {"restarts": 3, "seed": 1, "threads": 2}
        result = client.wait_job(client.submit_job(make_random_tsp(300), **options).id)
        assert strip_timings(result) == solve_on_threads(make_random_tsp(300), **options)

        before = start_long_job(client)
        dask.stop()
        wait_until(lambda: server.read_log("cluster unavailable"))
        assert client.solve(make_random_tsp(5)).status == "optimal"  # a brief call needs no cluster
        dask.start(workers=1)
        wait_until(dask.list_busy_workers)
        after = client.cancel_job(before.id)
        wait_until(lambda: not dask.list_busy_workers())
    assert after.result.trace[: len(before.result.trace)] == before.result.trace
    assert (after.state, after.attempts) == ("cancelled", 1)
