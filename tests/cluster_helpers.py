"""A real Dask scheduler and its worker processes, all on loopback."""

import socket
import subprocess
from contextlib import ExitStack

from distributed import Client

from support import build_command, wait_until

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class DaskProcesses(ExitStack):
    def __init__(self, directory):
        super().__init__()
        self.directory, self.port, self.workers = directory, find_free_port(), {}
        self.address = f"tcp://127.0.0.1:{self.port}"

    def start_process(self, *arguments):
        log = self.enter_context((self.directory / "dask.log").open("a"))
        start = build_command("dask", *arguments, *LOOPBACK)
        process = self.enter_context(subprocess.Popen(start, stderr=log, cwd=self.directory))
        self.callback(process.kill)
        return process

    def start(self, workers):
        self.scheduler = self.start_process("scheduler", "--port", self.port)
        for _ in range(workers):
            self.add_worker()
        self.client = self.enter_context(Client(self.address, set_as_default=False))
        self.client.wait_for_workers(workers, timeout=60)

    def add_worker(self):
        name = f"worker-{len(self.workers)}"
        flags = "--no-nanny", "--nthreads", 1, "--name", name, "--local-directory", self.directory
        self.workers[name] = self.start_process("worker", self.address, *flags)

    def list_busy_workers(self):
        """Those in the middle of a task, even one that the scheduler has given up on."""
        replies = self.client.run(
            lambda dask_worker: dask_worker.active_keys and dask_worker.name, on_error="ignore"
        )
        return [self.workers[name] for name in replies.values() if name]

    def kill_busy_worker(self):
        wait_until(self.list_busy_workers)[0].kill()

    def stop(self):
        self.client.close()
        for process in (self.scheduler, *self.workers.values()):
            process.kill()
            process.wait()
