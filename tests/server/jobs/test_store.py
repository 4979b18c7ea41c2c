"""A real server whose store is damaged, or must forget a job."""

import sqlite3
from contextlib import closing

import pytest

import hopsolve as hs
from hopsolve_client import Client, JobError
from service_helpers import LONG_SECONDS, start_long_job, start_server
from support import make_random_tsp

pytestmark = pytest.mark.usefixtures("compiled_kernels")
PAGE_BYTES = 4096


def test_damaged_pages_fail_their_jobs_and_no_other(tmp_path):
    problems = [make_random_tsp(2000, seed) for seed in (1, 2)]
    with start_server(tmp_path) as server, Client(server.address) as client:
        blocker = start_long_job(client)
        damaged = [client.submit_job(problem, time_limit=LONG_SECONDS) for problem in problems]
        intact = client.submit_job(make_random_tsp(5))
    file = tmp_path / "data" / "jobs.sqlite"
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    content = bytearray(file.read_bytes())
    offsets = [content.index(problem.points[1000, 0].tobytes()) for problem in problems]
    page_start = offsets[0] - offsets[0] % PAGE_BYTES
    content[page_start : page_start + PAGE_BYTES] = b"\xff" * PAGE_BYTES  # SQLite detects this
    content[offsets[1] + 5] ^= 1  # only the checksum detects this
    file.write_bytes(content)

    with start_server(tmp_path) as server, Client(server.address) as client:
        client.cancel_job(blocker.id)
        for job, reason in zip(damaged, ("malformed", "checksum"), strict=True):
            with pytest.raises(JobError, match=f"the job store is damaged .*{reason}"):
                client.wait_job(job.id, timeout=60)
        assert client.wait_job(intact.id).status == "optimal"


def test_deleted_job_leaves_no_label_in_any_file(tmp_path):
    def find_files_with(text):
        return [file for file in (tmp_path / "data").iterdir() if text in file.read_bytes()]

    with start_server(tmp_path) as server, Client(server.address) as client:
        ids = []
        for size, name in ((5, "secret"), (1000, "secret"), (5, "retained"), (1000, "retained")):
            labels = [f"{name}{index}" for index in range(size)]
            problem = hs.TSP.from_points(make_random_tsp(size).points, labels=labels, name=name)
            ids.append(client.submit_job(problem, restarts=1, request_id=f"{name}{size}").id)
        client.wait_job(ids[-1])
        assert find_files_with(b"secret")
        for id in ids[:2]:
            client.delete_job(id)
        assert find_files_with(b"secret") == []
        assert find_files_with(b"retained")
