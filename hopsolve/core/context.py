"""The threads, clock and random number generator of one solve."""

import math
import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from threading import Event
from typing import Any, Self

import numpy as np

from hopsolve.common.interruption import interrupt_when
from hopsolve.common.system import get_cpu_count
from hopsolve.core.options import ResolvedOptions
from hopsolve.core.result import StoppedBy

POLL_SECONDS = 0.02
REPORT_SECONDS_PER_ITEM = 1.5e-7  # reserved from a time limit to build the Result
GRACE_SECONDS = 0.03  # the shortest time limit that applies to the first anneal and its polish
WORK_PER_SECOND = 2.5e9  # approximate; a unit of work is one edge update by a network
MIN_INTERRUPTED_SIZE = 2000  # the set-up of a smaller problem is too short to interrupt
MIN_THREADED_WORK = 2e-4 * WORK_PER_SECOND


class SolveContext:
    """What the engine provides to a network for one solve. Use it as a context manager.

    Attributes:
        deadline: When the search must end, in seconds since the context was created.
        reserved_seconds: The end of the time limit that `deadline` excludes, for other work.
        stop_flag: A one-element array that kernels poll. They return early once it is set.
    """

    def __init__(
        self,
        options: ResolvedOptions,
        cancel: Event,
        problem_size: int,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self.clock = clock
        self.start_time = clock()
        self.options = options
        self.problem_size = problem_size
        self.report_seconds = REPORT_SECONDS_PER_ITEM * problem_size
        self.deadline = max(options.time_limit or math.inf, GRACE_SECONDS) - self.report_seconds
        self.reserved_seconds = 0.0
        self.cancel = cancel
        self.cancelled = False
        self.seed = int.from_bytes(os.urandom(4)) if options.seed is None else int(options.seed)
        self.threads = int(options.threads or get_cpu_count())
        self.stop_flag = np.zeros(1, np.bool_)
        self.shared_objects: dict[object, Any] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop_flag[0] = True
        if "pool" in vars(self):
            self.pool.shutdown(cancel_futures=True)

    # Both are created on first use, as a small tour's solve needs neither.
    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    @cached_property
    def pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.threads, "hopsolve")

    @property
    def elapsed_seconds(self) -> float:
        return self.clock() - self.start_time

    @property
    def remaining_seconds(self) -> float:
        return self.deadline - self.elapsed_seconds

    def end_grace_period(self) -> None:
        """Apply the requested time limit, even if it is shorter than GRACE_SECONDS."""
        time_limit = self.options.time_limit or math.inf
        self.deadline = time_limit - self.report_seconds - self.reserved_seconds

    def set_reserved_seconds(self, seconds: float) -> None:
        """Make networks plan to end `seconds` early. The solve still stops at its time limit."""
        self.deadline += self.reserved_seconds - seconds
        self.reserved_seconds = seconds

    @contextmanager
    def pause_clock(self) -> Iterator[None]:
        """Exclude the block from `elapsed_seconds`, and so from the time limit."""
        pause_time = self.clock()
        yield
        self.start_time += self.clock() - pause_time

    def poll_stop_reason(self) -> StoppedBy | None:
        """Return why the solve must end now, and set `stop_flag`; or return None."""
        self.cancelled |= self.cancel.is_set()
        if not self.cancelled and self.remaining_seconds + self.reserved_seconds > 0:
            return None
        self.stop_flag[0] = True
        return "cancelled" if self.cancelled else "time_limit"

    def interrupt_on_cancel(self) -> AbstractContextManager[None]:
        """Return a context for a set-up step, which raises Interrupted if `cancel` is set."""
        is_large = self.problem_size >= MIN_INTERRUPTED_SIZE
        return interrupt_when(self.cancel.is_set) if is_large else nullcontext()

    def get_shared[Shared](self, key: type[Shared], create: Callable[[], Shared]) -> Shared:
        """Return this solve's one instance of a class that several components use."""
        if key not in self.shared_objects:
            self.shared_objects[key] = create()
        return self.shared_objects[key]

    def map_tasks[Output](
        self, task: Callable[..., Output], *arguments: Iterable[Any]
    ) -> list[Output]:
        """Run tasks on the pool, while this thread polls the clock and receives Ctrl-C."""
        futures = [self.pool.submit(task, *values) for values in zip(*arguments, strict=False)]
        timeout = 0.0
        while wait(futures, timeout).not_done:
            is_stopping = self.poll_stop_reason() is not None
            seconds_to_stop = self.remaining_seconds + self.reserved_seconds
            timeout = POLL_SECONDS if is_stopping else min(POLL_SECONDS, seconds_to_stop)
        return [future.result() for future in futures]

    def map_sized_tasks[Output](
        self, work: float, task: Callable[..., Output], *arguments: Iterable[Any]
    ) -> list[Output]:
        """As `map_tasks`, but tasks of little `work` each run on the calling thread."""
        if work < (MIN_THREADED_WORK if self.threads > 1 else POLL_SECONDS * WORK_PER_SECOND):
            return list(map(task, *arguments, strict=False))
        return self.map_tasks(task, *arguments)

    def run_task[Output](self, task: Callable[..., Output], *arguments: Any) -> Output:
        """Run one task as `map_tasks` does."""
        return self.map_tasks(lambda values: task(*values), [arguments])[0]
