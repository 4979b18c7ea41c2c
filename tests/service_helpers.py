"""Real servers whose logs and workers a test can inspect."""

import json
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from hopsolve_client import Client, ServerError
from support import build_command, make_random_tsp, wait_until

LONG_SECONDS = 1000  # seconds: a solve that no test waits for


@dataclass
class Server:
    process: subprocess.Popen
    address: str
    log_file: Path

    def read_log(self, event):
        lines = map(json.loads, self.log_file.read_text().split("\n")[:-1])
        return [line for line in lines if line["event"] == event]

    def find_busiest_worker(self):
        workers = psutil.Process(self.process.pid).children()
        return max(workers, key=lambda worker: worker.cpu_percent(0.2))


@contextmanager
def start_server(directory, *flags, listen="127.0.0.1:0", env=None):
    """Start a server with one worker, whose jobs and log are in the directory."""
    arguments = ["--listen", listen, "--workers", 1, "--data-dir", directory / "data", *flags]
    with (
        (directory / "log").open("w") as log,
        subprocess.Popen(
            build_command("hopsolve-server", *arguments),
            stdout=subprocess.PIPE,
            stderr=log,
            env=env,
        ) as process,
    ):
        try:
            yield Server(process, process.stdout.readline().decode().split()[-1], directory / "log")
        finally:
            process.kill()


def get_startup_error(*flags, env=None):
    command = build_command("hopsolve-server", "--listen", "127.0.0.1:0", *flags)
    process = subprocess.run(command, capture_output=True, text=True, env=env, timeout=60)
    assert process.returncode == 1
    assert not process.stdout
    assert len(process.stderr.splitlines()) == 1
    return process.stderr


@contextmanager
def expect_status(code, match=None):
    with pytest.raises(ServerError, match=match) as failure:
        yield failure
    assert failure.value.code.name == code


def start_long_job(client: Client, problem=None, **options):
    """Submit a long job, and return it once it has saved a solution."""
    id = client.submit_job(
        problem or make_random_tsp(900), time_limit=LONG_SECONDS, threads=1, **options
    ).id
    return wait_until(lambda: (job := client.get_job(id)).objective is not None and job)


@contextmanager
def occupy_worker(client):
    """Keep the server's one worker busy."""
    job = start_long_job(client)
    try:
        yield job
    finally:
        client.cancel_job(job.id)
