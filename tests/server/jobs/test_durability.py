import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import psutil
import pytest

import hopsolve as hs
from hopsolve_client import Client, JobError
from service_helpers import (
    LONG_SECONDS,
    expect_status,
    get_startup_error,
    start_long_job,
    start_server,
)
from support import make_random_tsp, wait_until

pytestmark = pytest.mark.usefixtures("compiled_kernels")


def change_database(directory, statement):
    directory.mkdir(exist_ok=True)
    with closing(sqlite3.connect(directory / "jobs.sqlite", isolation_level=None)) as database:
        database.execute(statement)


def test_jobs_and_watchers_survive_a_kill(tmp_path):
    with start_server(tmp_path) as server, Client(server.address) as client:
        finished = client.submit_job(make_random_tsp(30)).id
        result = client.wait_job(finished)
        before = start_long_job(client)
        queued = client.submit_job(make_random_tsp(5))
        watch = client.watch_job(before.id)
        events = [next(watch)]
        assert "another hopsolve-server" in get_startup_error("--data-dir", tmp_path / "data")
        server.process.kill()
        server.process.wait()

        with start_server(tmp_path, listen=server.address):
            while [e.state for e in events if e.objective is None] != ["queued", "running"] * 2:
                events.append(next(watch))
            assert client.wait_job(finished) == result
            after = client.cancel_job(before.id)
            events += watch
            assert client.wait_job(queued.id).status == "optimal"
    assert after.attempts == 2
    assert after.result.seed == before.result.seed
    assert after.result.trace[: len(before.result.trace)] == before.result.trace
    assert (
        after.objective == make_random_tsp(900).objective(after.result.solution) <= before.objective
    )
    assert [event.sequence for event in events] == [*range(1, len(events) + 1)]
    assert [(e.seconds, e.objective) for e in events if e.objective] == after.result.trace


def test_sigterm_drains_calls_and_requeues_jobs(tmp_path):
    with (
        start_server(tmp_path, "--workers", 3, "--drain-seconds", 2) as server,
        Client(server.address) as client,
        ThreadPoolExecutor() as threads,
    ):

        def start_call(time_limit):
            started = Event()
            options = {"time_limit": time_limit, "threads": 1, "progress": lambda _: started.set()}
            call = threads.submit(client.solve, make_random_tsp(900), **options)
            assert started.wait(60)
            return call

        job = start_long_job(client)
        long = start_call(LONG_SECONDS)
        short = start_call(1)
        server.process.terminate()
        assert short.result().stopped_by == "time_limit"
        with expect_status("UNAVAILABLE"):
            client.submit_job(make_random_tsp(5))
        assert long.result().stopped_by == "cancelled"
        assert len(long.result().solution) == 900
        assert server.process.wait() == 0

    # As if the job had then crashed the server repeatedly.
    change_database(tmp_path / "data", "UPDATE jobs SET crash_count = 10")
    with start_server(tmp_path) as server, Client(server.address) as client:
        states = [e.state for e in client.watch_job(job.id) if e.objective is None]
        assert states == ["queued", "running", "queued", "failed"]
        failed = client.get_job(job.id)
    assert "died 10 times" in failed.error
    assert failed.objective <= job.objective
    assert failed.result.stopped_by is None


def test_a_crash_fails_one_job_with_its_reason(tmp_path):
    with start_server(tmp_path) as server, Client(server.address) as client:
        for cause, reason in ((signal.SIGSEGV, "Segmentation"), (signal.SIGKILL, "lack of memory")):
            job = start_long_job(client)
            queued = client.submit_job(make_random_tsp(5))
            server.find_busiest_worker().send_signal(cause)
            with pytest.raises(JobError, match=reason):
                client.wait_job(job.id)
            failed = client.get_job(job.id)
            assert failed.attempts == 1
            assert len(failed.result.solution) == 900
            assert client.wait_job(queued.id).status == "optimal"
        assert len(server.read_log("worker exited")) == 2


@pytest.mark.skipif(not psutil.LINUX, reason="needs prlimit")
def test_full_disk_rejects_new_jobs_and_loses_none(tmp_path):
    with start_server(tmp_path) as server, Client(server.address) as client:
        jobs = [
            client.submit_job(make_random_tsp(900), time_limit=1),
            client.submit_job(make_random_tsp(5)),
        ]
        process = psutil.Process(server.process.pid)
        unlimited = psutil.RLIM_INFINITY
        # Space for the server's log, but for nothing more in SQLite's.
        size = (tmp_path / "data" / "jobs.sqlite-wal").stat().st_size
        process.rlimit(psutil.RLIMIT_FSIZE, (size, unlimited))
        with expect_status("RESOURCE_EXHAUSTED", "disk") as failure:
            client.submit_job(make_random_tsp(6))
        assert failure.value.retry_seconds is None
        # This call waits for the worker, so it returns once the first job is solved.
        assert client.solve(make_random_tsp(5), time_limit=LONG_SECONDS).solution
        assert [job.ended for job in client.list_jobs()] == [None, None]
        process.rlimit(psutil.RLIMIT_FSIZE, (unlimited, unlimited))
        assert [len(client.wait_job(job.id).solution) for job in jobs] == [900, 5]


def test_large_job_round_trips_and_deleting_it_frees_the_disk(tmp_path):
    problem = hs.TSP.from_matrix(make_random_tsp(1500).distance_matrix())  # two stored chunks
    with start_server(tmp_path) as server, Client(server.address) as client:
        id = client.submit_job(problem, time_limit=0.1).id
        client.wait_job(id)
        assert (client.get_job(id).problem.matrix == problem.matrix).all()
        client.delete_job(id)
        assert (tmp_path / "data" / "jobs.sqlite").stat().st_size < 10**5


def test_ended_jobs_expire_and_others_do_not(tmp_path):
    with (
        start_server(tmp_path, "--retention-days", 1e-6) as server,
        Client(server.address) as client,
    ):
        running = start_long_job(client)
        client.cancel_job(client.submit_job(make_random_tsp(5)).id)
        wait_until(lambda: [job.id for job in client.list_jobs()] == [running.id])
        assert wait_until(lambda: server.read_log("jobs expired"))[0]["count"] == 1


def test_unusable_store_is_rejected_and_unchanged(data_dir):
    data_dir.parent.mkdir(exist_ok=True)
    change_database(data_dir, "PRAGMA user_version = 99")
    file = data_dir / "jobs.sqlite"
    for content, message in ((file.read_bytes(), "schema version 99"), (b"x" * 999, "not a data")):
        file.write_bytes(content)
        assert message in get_startup_error()
        assert file.read_bytes() == content
