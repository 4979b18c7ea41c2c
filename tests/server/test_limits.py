import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

import hopsolve as hs
from hopsolve.core.options import validate_options
from hopsolve.v1.codec.base import MessageSize
from hopsolve_client import Client
from hopsolve_server.workers.memory_estimate import estimate_solve_bytes
from service_helpers import (
    LONG_SECONDS,
    expect_status,
    get_startup_error,
    occupy_worker,
    start_server,
)
from support import make_random_tsp, strip_timings, wait_until


@pytest.fixture(scope="module")
def limited_server(tmp_path_factory, compiled_kernels):
    flags = "--max-queue", 1, "--max-jobs", 2, "--max-message-mib", 1, "--metrics", "127.0.0.1:0"
    flags += "--max-memory-mib", 2000
    sizes = "tsp=2000,boltzmann=9 qap/hopfield-tank=3 recall=50"
    env = os.environ | {
        "HOPSOLVE_SERVER_MAX_SECONDS": str(LONG_SECONDS),
        "HOPSOLVE_SERVER_MAX_SIZE": sizes,
    }
    with start_server(tmp_path_factory.mktemp("limited_server"), *flags, env=env) as server:
        yield server


@pytest.fixture
def client_without_retries(limited_server):
    with Client(limited_server.address, retry_seconds=0) as client:
        yield client


def read_metric(server, name, **labels):
    url = f"http://{server.read_log('metrics')[0]['address']}/metrics"
    with build_opener(ProxyHandler({})).open(url) as reply:
        families = text_string_to_metric_families(reply.read().decode())
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def test_full_queue_sends_a_retry_delay_that_the_client_follows(
    limited_server, client_without_retries
):
    def count_rejections():
        return read_metric(limited_server, "hopsolve_requests_total", code="RESOURCE_EXHAUSTED")

    with ThreadPoolExecutor() as threads, Client(limited_server.address) as retrying_client:
        with occupy_worker(client_without_retries):
            calls = [
                threads.submit(
                    client_without_retries.solve, make_random_tsp(5), time_limit=LONG_SECONDS
                )
            ]
            wait_until(lambda: read_metric(limited_server, "hopsolve_waiting_calls") == 1)
            with expect_status("RESOURCE_EXHAUSTED", "queue is full") as failure:
                client_without_retries.solve(make_random_tsp(5), time_limit=LONG_SECONDS)
            assert 0 < failure.value.retry_seconds <= 5
            before = count_rejections()
            calls += [
                threads.submit(retrying_client.solve, make_random_tsp(5), time_limit=LONG_SECONDS)
            ]
            wait_until(lambda: count_rejections() >= before + 2)
            short_result = client_without_retries.solve(make_random_tsp(5))  # it has its own queue
            assert short_result.status == "optimal"
        assert [call.result().status for call in calls] == ["optimal"] * 2


def test_speculative_solve_times_out_and_restarts(limited_server, client_without_retries):
    problem = make_random_tsp(900)
    traces = []

    def stop_at_the_third(result):
        traces.append(result.trace)
        if len(traces) == 3:
            raise KeyboardInterrupt

    with ThreadPoolExecutor() as threads:
        with occupy_worker(client_without_retries):
            options = {"restarts": 10**9, "threads": 1, "progress": stop_at_the_third}
            call = threads.submit(client_without_retries.solve, problem, **options)
            wait_until(lambda: read_metric(limited_server, "hopsolve_busy_workers") == 2)
            small = client_without_retries.solve(make_random_tsp(50), seed=1, timeout=60)
            assert strip_timings(small) == strip_timings(hs.solve(make_random_tsp(50), seed=1))
            assert not traces
        assert call.result().stopped_by == "cancelled"
    assert [len(trace) for trace in traces] == [1, 2, 3]


def test_too_many_jobs(client_without_retries):
    with occupy_worker(client_without_retries):
        last = client_without_retries.submit_job(make_random_tsp(5), request_id="last")
        with expect_status("RESOURCE_EXHAUSTED", "2 unfinished jobs") as failure:
            client_without_retries.submit_job(make_random_tsp(5))
        assert failure.value.retry_seconds
        assert (
            client_without_retries.submit_job(make_random_tsp(5), request_id="last").id == last.id
        )
    assert client_without_retries.wait_job(last.id).status == "optimal"


def test_requests_past_a_limit_are_not_retried(limited_server):
    with Client(limited_server.address, retry_seconds=LONG_SECONDS) as client:
        for send in (client.solve, client.submit_job):
            with pytest.raises(hs.InputError, match=r"^time_limit: .* at most 1000 s"):
                send(make_random_tsp(5), time_limit=LONG_SECONDS + 1)
            with expect_status("RESOURCE_EXHAUSTED", "larger than max"):
                send(make_random_tsp(70_000))


def test_sizes_and_memory_are_limited_for_every_sort_of_request(client_without_retries):
    qubo = hs.QUBO(np.eye(10))
    qap = hs.QAP(np.eye(4), np.eye(4))
    wide = hs.QUBO({}, labels=range(10_000))
    rejected = [
        (make_random_tsp(2001), {}, r"size of 2,001, .* at most 2,000 \(its --max-size tsp\)"),
        (qubo, {"network": "boltzmann"}, "--max-size boltzmann"),
        (qap, {"network": "hopfield-tank"}, "--max-size qap/hopfield-tank"),
        (wide, {"samples": 5000}, r"allows 2,000 \(its --max-memory-mib\)"),
    ]
    for problem, options, reason in rejected:
        for send in (
            client_without_retries.solve,
            partial(client_without_retries.solve, progress=id),
            client_without_retries.submit_job,
        ):
            with pytest.raises(hs.InputError, match=reason):
                send(problem, **options)
    with pytest.raises(hs.InputError, match="--max-size recall"):
        client_without_retries.recall(np.ones((1, 51)), np.ones(51))
    assert client_without_retries.recall(np.ones((1, 50)), np.ones(50)).converged
    assert [
        client_without_retries.solve(problem, threads=1).objective for problem in (qubo, qap)
    ] == [0, 4]


def test_max_seconds_and_min_free_mib(tmp_path, compiled_kernels):
    flags = "--max-seconds", 0.5, "--min-free-mib", 2**40
    with start_server(tmp_path, *flags) as server, Client(server.address) as client:
        with expect_status("RESOURCE_EXHAUSTED", "disk is full"):
            client.submit_job(make_random_tsp(5))
        result = client.solve(make_random_tsp(300), restarts=10**9)
    assert result.stopped_by == "time_limit"
    assert len(result.solution) == 300
    assert "after 0.5 s" in result.message


def test_a_setting_out_of_range():
    assert "--max-seconds: must be a finite number" in get_startup_error("--max-seconds", "nan")
    assert "--max-size: 'tps' is not one of tsp" in get_startup_error("--max-size", "tps=5")


@pytest.mark.parametrize(("kind", "entry_count"), [("tsp", 0), ("qubo", 6 * 10**6)])
def test_the_largest_usual_problems_are_admitted_on_a_small_machine(kind, entry_count):
    options = validate_options({"threads": 8})
    assert (
        estimate_solve_bytes(kind, MessageSize(10**6, entry_count), options, request_bytes=10**8)
        < 4 * 2**30
    )


def test_max_seconds_covers_the_baselines_of_calls_and_jobs(tmp_path, compiled_kernels):
    """Guided local search uses all of its time limit, so no baseline can finish in time."""
    options = {"restarts": 1, "time_limit": 2, "baselines": ["routing", "cpsat", "christofides"]}
    with start_server(tmp_path, "--max-seconds", 2) as server, Client(server.address) as client:
        job = client.submit_job(make_random_tsp(100), **options)
        results = [client.wait_job(job.id), client.solve(make_random_tsp(100), **options)]
    for result in results:
        assert len(result.solution) == 100
        assert [row.message for row in result.baselines] == 3 * [
            "stopped: this server stops every request after 2 s (its --max-seconds)"
        ]


def test_max_memory_covers_the_baselines(tmp_path, compiled_kernels):
    with start_server(tmp_path, "--max-memory-mib", 90) as server, Client(server.address) as client:
        options = {
            "restarts": 1,
            "threads": 1,
            "time_limit": LONG_SECONDS,
            "baselines": ["routing"],
        }
        result = client.solve(make_random_tsp(1500), **options)
    assert len(result.solution) == 1500
    assert "above 90 MiB (its --max-memory-mib)" in result.baselines[0].message
