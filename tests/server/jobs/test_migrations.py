"""The fixtures are a store that commit 60891b0 wrote, and the Results that it returned."""

import json
import sqlite3
from ast import literal_eval
from contextlib import closing
from pathlib import Path

import pytest

import hopsolve as hs
from hopsolve_client import Client
from hopsolve_server.jobs import migrations
from hopsolve_server.jobs.database import open_connection
from service_helpers import start_server

FIXTURES = Path(__file__).parent / "fixtures"


def restore_version_1_store(directory):
    directory.mkdir()
    with closing(sqlite3.connect(directory / "jobs.sqlite")) as connection:
        connection.executescript((FIXTURES / "job_store_v1.sql").read_text())
    return directory / "jobs.sqlite"


def describe_columns(file):
    with closing(open_connection(file)) as connection:
        query = "SELECT t.name, c.* FROM sqlite_schema t, pragma_table_info(t.name) c ORDER BY 1, 2"
        return [tuple(row) for row in connection.execute(query)]


def test_upgraded_store_has_the_schema_of_a_new_one(tmp_path):
    upgraded = describe_columns(restore_version_1_store(tmp_path / "old"))
    assert upgraded == describe_columns(tmp_path / "new" / "jobs.sqlite")
    assert "crash_count" in [column[2] for column in upgraded]


def test_failed_migration_leaves_the_store_at_its_version(tmp_path, monkeypatch):
    monkeypatch.setattr(migrations, "MIGRATIONS", (*migrations.MIGRATIONS, "NOT SQL;"))
    file = restore_version_1_store(tmp_path / "old")
    with closing(sqlite3.connect(file)) as connection, pytest.raises(sqlite3.OperationalError):
        migrations.migrate_schema(connection, 1)
    with closing(sqlite3.connect(file)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (1,)
        assert connection.execute("SELECT count(strikes) FROM jobs").fetchone() == (12,)


def test_commits_are_fully_synced(tmp_path):
    with closing(open_connection(tmp_path / "jobs.sqlite")) as connection:
        for name, expected in {"fullfsync": 1, "checkpoint_fullfsync": 1, "synchronous": 2}.items():
            assert connection.execute(f"PRAGMA {name}").fetchone()[0] == expected


def test_server_serves_and_resumes_a_version_1_store(tmp_path, compiled_kernels):
    restore_version_1_store(tmp_path / "data")
    saved_results = json.loads((FIXTURES / "job_store_v1_results.json").read_text())
    with start_server(tmp_path, "--workers", 3) as server, Client(server.address) as client:
        jobs = {job.request_id: job for job in client.list_jobs()}
        assert len(jobs) == 12
        assert jobs.pop("cancelled tour").state == "cancelled"
        results = {name: client.wait_job(job.id) for name, job in jobs.items()}
        attempts = {job.request_id: job.attempts for job in client.list_jobs()}
        labels = ["depot", "mill", "farm", "quay"]
        tour = hs.TSP.from_points([(0, 0), (4, 3), (4, 0), (0, 3)], labels=labels)
        retried = client.submit_job(tour, request_id="finished tour", seed=1, threads=1)
    assert retried.id == jobs["finished tour"].id
    for name, text in saved_results.items():
        fields = results[name].to_dict()
        # A setting that version 1 did not have is unset.
        assert fields["network"].pop("independent", None) is None
        for key, expected in literal_eval(text).items():
            assert fields[key] == expected, (name, key)
    assert results["queued cut"].objective == 4
    assert results["queued model"].labels == {"a": 0, 5: 1}
    assert results["queued tour"].labels == ["depot", "farm", "mill", "quay"]
    for name in ("interrupted tour", "interrupted qap", "interrupted draws"):
        assert attempts[name] == 2
        assert results[name].seed == 2
        assert results[name].objective == results[name].problem.objective(results[name].solution)
    assert results["interrupted draws"].restarts == 320
    assert len(results["interrupted draws"].samples) == 320
