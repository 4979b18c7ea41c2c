"""A Dask cluster. Its scheduler assigns the tasks, and reruns those of a worker that dies."""

import asyncio
import logging
import pickle
import time
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from threading import Event
from typing import Any
from uuid import uuid4

from distributed import Client, KilledWorker, Security
from distributed.deploy import Cluster as Deployment

from hopsolve.cluster.dask_internals import (
    ClosedClientError,
    TaskCancellationEvent,
    silence_logging_cmgr,
    unwrap_executor,
)
from hopsolve.cluster.executors import (
    Cluster,
    ClusterError,
    ClusterUnavailableError,
    TaskFunction,
    TaskFuture,
    load_kernels,
)
from hopsolve.common.addresses import split_address
from hopsolve.common.errors import InputError, quote_value
from hopsolve.common.version import VERSION
from hopsolve.problems.base import Problem

CONNECT_SECONDS = 3.0
# Timeouts while the cluster has no worker.
FIRST_WORKER_SECONDS = 5.0
LOST_WORKERS_SECONDS = 30.0
WORKER_POLL_SECONDS = 1.0
MAX_INLINE_BYTES = 2**20  # bytes of a problem that goes with each task
SCHEMES = ("", "tcp", "tls")


class DaskCluster(Cluster):
    def __init__(self, executor: Any, parameter: str) -> None:
        # The futures of `get_executor()` cannot cancel a running task, but its client's can.
        executor, self.submit_options = unwrap_executor(executor)
        self.is_borrowed = isinstance(executor, Client)
        self.client: Any = executor if self.is_borrowed else connect_client(executor, parameter)
        if self.client.asynchronous or self.client.status != "running":
            raise InputError("must be a Dask client that is open, and not asynchronous", parameter)
        self.address = self.client.scheduler.address
        self.last_poll_time = self.last_worker_time = time.monotonic()
        self.no_worker_timeout = FIRST_WORKER_SECONDS

    def __exit__(self, *_: object) -> None:
        if not self.is_borrowed:
            with silence_logging_cmgr(logging.CRITICAL):  # it logs a reconnection that is cut short
                self.client.close()

    @contextmanager
    def translate_connection_errors(self) -> Iterator[None]:
        try:
            if self.client.status != "running":
                raise ConnectionError
            yield
        except (OSError, CancelledError, ClosedClientError) as error:
            raise ClusterUnavailableError(
                f"the Dask scheduler at {self.address} is gone"
            ) from error

    def get_thread_count(self) -> int:
        with self.translate_connection_errors():
            return sum(self.client.nthreads().values())

    def wait_poll_interval(self) -> None:
        super().wait_poll_interval()
        if (now := time.monotonic()) - self.last_poll_time < WORKER_POLL_SECONDS:
            return
        if (
            now - self.last_poll_time > 2 * WORKER_POLL_SECONDS
        ):  # the caller was busy and did not poll
            self.last_worker_time = now
        self.last_poll_time = now
        if self.get_thread_count():
            self.last_worker_time = now
        elif now - self.last_worker_time > self.no_worker_timeout:
            raise ClusterUnavailableError(f"the Dask cluster at {self.address} has no workers")

    def warm_up(self, cancel: Event, device: str = "cpu") -> None:
        while not (self.get_thread_count() or cancel.is_set()):
            self.wait_poll_interval()
        self.no_worker_timeout = LOST_WORKERS_SECONDS
        handshake = asyncio.run_coroutine_threadsafe(
            self.run_handshake(device), self.client.loop.asyncio_loop
        )
        try:
            self.wait_for_tasks([handshake], cancel)
        finally:
            handshake.cancel()
        for worker, reply in () if handshake.cancelled() else self.get_output(handshake).items():
            if reply != VERSION and not isinstance(reply, OSError):  # one that died
                raise ClusterError(
                    f"the Dask worker at {worker} needs hopsolve {VERSION}, "
                    f"and answered {quote_value(reply)}"
                )
        self.wait_for_tasks(
            [self.submit_function("idle_check", id, 0)], cancel
        )  # until a worker is free

    async def run_handshake(self, device: str) -> Any:
        """`run` reaches every worker at once, even one that is busy."""
        return await self.client.run(prepare_worker, device, on_error="return")

    def upload_problem(self, problem: Problem) -> Any:
        """Not `scatter`, whose data is lost with its worker: the scheduler can run this again."""
        pickled = pickle.dumps(problem.strip_metadata(), pickle.HIGHEST_PROTOCOL)
        if len(pickled) <= MAX_INLINE_BYTES:  # tasks that depend on nothing spread out at once
            return pickled
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.submit_function("problem", pickle.loads, pickled)

    def submit_task(self, task_function: TaskFunction, problem_handle: Any) -> TaskFuture:
        return self.submit_function(
            "task", partial(run_cancellable_task, task_function), problem_handle
        )

    def submit_function(self, name: str, function: Any, argument: object) -> Any:
        options = self.submit_options | {"key": f"hopsolve_{name}-{uuid4().hex}", "pure": False}
        with self.translate_connection_errors():
            return self.client.submit(function, argument, **options)

    def get_output(self, task: TaskFuture) -> Any:
        try:
            with self.translate_connection_errors():
                return task.result()
        except KilledWorker as error:
            deaths = error.allowed_failures + 1
            reason = f"{deaths} Dask workers died on one task, perhaps for lack of memory"
            raise ClusterError(reason) from error

    def cancel_tasks(self, tasks: Iterable[TaskFuture]) -> None:
        with suppress(ClusterUnavailableError), self.translate_connection_errors():
            self.client.cancel(list(tasks))


def connect_client(target: object, parameter: str) -> Client:
    if isinstance(target, str):  # given an empty one, Dask would start a cluster of its own
        scheme, _, address = target.rpartition("://")
        if scheme not in SCHEMES:
            raise InputError(
                f"must begin with tcp:// or tls://, not {quote_value(target)}", parameter
            )
        split_address(address, parameter)
        if scheme == "tls" and not Security().tls_ca_file:
            raise InputError("tls:// needs certificates in Dask's distributed.comm.tls", parameter)
    elif not isinstance(target, Deployment):
        raise InputError(f"must be a Dask client, not a {type(target).__name__}", parameter)
    try:
        return Client(target, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise ClusterUnavailableError(f"no Dask scheduler answers at {target}") from error
    except (TypeError, ValueError, RuntimeError) as error:
        raise ClusterError(f"cannot connect to {target}: {error}") from error


async def prepare_worker(device: str) -> str:
    """Load the kernels on a thread: a worker whose event loop blocks misses its heartbeats."""
    await asyncio.to_thread(load_kernels, device)
    return VERSION


def run_cancellable_task(task_function: TaskFunction, problem_handle: bytes | Problem) -> Any:
    return task_function(
        pickle.loads(problem_handle) if isinstance(problem_handle, bytes) else problem_handle,
        TaskCancellationEvent(),
    )
