"""Stop a running request when it is cancelled, or when it exceeds one of the server's limits."""

import math
import time
from contextlib import suppress
from dataclasses import replace
from threading import Event

import psutil

from hopsolve.baselines.process import CANCELLED
from hopsolve.core.result import Result
from hopsolve_server.config import MIB, Limits

MEMORY_POLL_SECONDS = 0.25


def measure_child_bytes() -> int:
    """Return the resident memory of this process's descendants, which run the baselines."""
    total = 0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):  # it has exited
            total += child.memory_info().rss
    return total


class Cancellation(Event):
    """An event that is also set past a limit. Solves poll it, so it needs no timer thread.

    `--max-seconds` is not passed as a `time_limit`, which a solve would use up entirely.
    """

    def __init__(self, limits: Limits) -> None:
        super().__init__()
        self.limits = limits
        self.deadline = math.inf
        self.next_memory_poll = math.inf
        self.is_over_memory = False

    def start_enforcing(self, *, used_seconds: float = 0, has_baselines: bool = False) -> None:
        now = time.monotonic()
        self.deadline = now + self.limits.max_seconds - used_seconds
        self.next_memory_poll = now if has_baselines else math.inf

    def is_overdue(self) -> bool:
        return time.monotonic() > self.deadline

    def is_set(self) -> bool:
        if (now := time.monotonic()) >= self.next_memory_poll:
            self.next_memory_poll = now + MEMORY_POLL_SECONDS
            self.is_over_memory |= measure_child_bytes() > self.limits.max_memory_mib * MIB
        return super().is_set() or now > self.deadline or self.is_over_memory

    def report_exceeded_limit(self, result: Result) -> Result:
        """Return `result` with the limit, if one was exceeded, as the cause of what it stopped."""
        if self.is_over_memory:
            limit = f"above {self.limits.max_memory_mib:,} MiB (its --max-memory-mib)"
        elif self.is_overdue():
            limit = f"after {self.limits.max_seconds:g} s (its --max-seconds)"
        else:
            return result
        reason = f"server stops every request {limit}"
        baselines = [
            replace(row, message=f"stopped: this {reason}") if row.message == CANCELLED else row
            for row in result.baselines
        ]
        result = replace(result, baselines=baselines)
        if result.stopped_by != "cancelled":
            return result
        message = f"{result.message} This {reason}.".strip()
        return replace(result, stopped_by="time_limit", message=message)
