"""One interface to the executors that run tasks in other threads, processes or machines."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor, CancelledError, Executor
from contextlib import suppress
from threading import Event
from typing import Any, Protocol, Self

from hopsolve.common.errors import HopsolveError, InputError
from hopsolve.common.system import MAX_THREADS, get_cpu_count
from hopsolve.core.result import Result
from hopsolve.problems.base import Problem
lazy from hopsolve.engine.warmup import warm_up_all_kernels

POLL_SECONDS = 0.005

TaskFunction = Callable[[Problem, Event], Any]  # the event is set when the task is cancelled


class ClusterError(HopsolveError):
    """The executor of a solve failed.

    Attributes:
        result: The best result so far, or None if the solve had not begun.
    """

    result: Result | None = None


class ClusterUnavailableError(ClusterError):
    """The scheduler or all of the workers are gone. They may come back."""


class TaskFuture(Protocol):
    def done(self) -> bool: ...
    def result(self) -> Any: ...
    def cancel(self) -> object: ...


class Cluster:
    """Wraps a `concurrent.futures.Executor`, whose running tasks cannot be cancelled."""

    concurrent_solves = 1  # solves that run on it at once, and so divide its threads

    def __init__(self, executor: Any) -> None:
        self.executor = executor

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def get_thread_count(self) -> int:
        """Return the number of tasks that can run at once."""
        return get_cpu_count()

    def get_task_count(self, requested_threads: int | None) -> int:
        """Return `requested_threads`, or this solve's fraction of the cluster's threads."""
        if requested_threads is not None:
            return requested_threads
        return min(max(self.get_thread_count() // self.concurrent_solves, 1), MAX_THREADS)

    def warm_up(self, cancel: Event, device: str = "cpu") -> None:
        """Have the workers load their kernels, before any clock starts."""
        self.wait_for_tasks(
            [self.executor.submit(load_kernels, device) for _ in range(self.get_thread_count())],
            cancel,
        )

    def upload_problem(self, problem: Problem) -> Any:
        """Return the handle that tasks are submitted with. It holds none of the user's labels."""
        return problem.strip_metadata()

    def submit_task(self, task_function: TaskFunction, problem_handle: Any) -> TaskFuture:
        try:
            return self.executor.submit(run_uncancellable_task, task_function, problem_handle)
        except RuntimeError as error:
            raise ClusterError(f"the executor takes no more tasks: {error}") from error

    def get_output(self, task: TaskFuture) -> Any:
        try:
            return task.result()
        except (BrokenExecutor, CancelledError) as error:
            raise ClusterError(f"the executor lost a task: {error!r}") from error

    def wait_poll_interval(self) -> None:
        """Sleep for one poll interval. Raises ClusterUnavailableError if no worker is left."""
        time.sleep(POLL_SECONDS)

    def wait_for_tasks(self, tasks: list[TaskFuture], cancel: Event) -> None:
        while not (cancel.is_set() or all(task.done() for task in tasks)):
            self.wait_poll_interval()

    def cancel_tasks(self, tasks: Iterable[TaskFuture]) -> None:
        for task in tasks:
            task.cancel()


def open_cluster(executor: object, parameter: str = "executor") -> Cluster:
    """Return a context manager, which closes only a connection that this call opened."""
    if isinstance(executor, Cluster):
        return executor
    is_dask = any(kind.__module__.startswith("distributed.") for kind in type(executor).__mro__)
    if is_dask or isinstance(executor, str):
        try:
            from hopsolve.cluster.dask_cluster import DaskCluster
        except ModuleNotFoundError:
            reason = 'needs Dask: pip install ".[cluster]" in the source directory'
            raise InputError(reason, parameter) from None
        return DaskCluster(executor, parameter)
    if isinstance(executor, Executor):
        return Cluster(executor)
    raise InputError(
        "must be a Dask client, its scheduler's address or a concurrent.futures.Executor, "
        f"not a {type(executor).__name__}",
        parameter,
    )


def load_kernels(device: str) -> None:
    with suppress(InputError):  # a worker that lacks the device reports that if it gets a task
        warm_up_all_kernels(device)


def run_uncancellable_task(task_function: TaskFunction, problem: Problem) -> Any:
    return task_function(problem, Event())
