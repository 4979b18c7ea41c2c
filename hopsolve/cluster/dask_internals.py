"""Every use of Dask's private API. pyproject.toml caps its version for this module."""

from threading import Event
from typing import Any

from distributed import get_worker
from distributed.cfexecutor import ClientExecutor
from distributed.client import ClosedClientError as ClosedClientError
from distributed.utils import silence_logging_cmgr as silence_logging_cmgr


def unwrap_executor(executor: Any) -> tuple[Any, dict[str, Any]]:
    """Return the client and the submit options behind `get_executor()`; anything else as it is."""
    if isinstance(executor, ClientExecutor):
        return executor._client, dict(executor._kwargs)
    return executor, {}


class TaskCancellationEvent(Event):
    """Also counts as set once the current task is cancelled, or its client has disconnected.

    Dask cannot interrupt a task, but it marks one that no client waits for.
    """

    def __init__(self) -> None:
        super().__init__()
        worker = get_worker()
        self.task = worker.state.tasks[worker.get_current_task()]

    def is_set(self) -> bool:
        return super().is_set() or self.task.state == "cancelled"
