"""Keep worker processes warm, and assign them in order of arrival.

There is one process more than `--workers`. While the others are busy, this spare runs short
requests speculatively: one that times out is queued again for a regular worker.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from grpc import StatusCode

from hopsolve.common.errors import HopsolveError
from hopsolve_server import telemetry
from hopsolve_server.config import MIB, Limits, Settings
from hopsolve_server.errors import SHUTDOWN_MESSAGE, StatusError
from hopsolve_server.workers.process import ProgressCallback, StopSignal, Worker, request_stop
from hopsolve_server.workers.protocol import Frame, FrameKind
from hopsolve_server.workers.request_classification import MAX_SHORT_SECONDS

RESPAWN_SECONDS = 1.0
MIN_RETRY_SECONDS = 0.1
MAX_RETRY_SECONDS = 5.0

QueueName = Literal["short", "long", "admitted"]  # the last is unbounded


@dataclass(eq=False)
class WorkerRequest:
    queue: QueueName
    payload_bytes: int = 0
    arrival_time: float = field(default_factory=lambda: asyncio.get_running_loop().time())
    worker: asyncio.Future[Worker] = field(default_factory=asyncio.Future)
    is_speculative: bool = False


class WorkerPool:
    """Its clock is the event loop's."""

    def __init__(
        self, settings: Settings, start_worker: Callable[[Limits], Awaitable[Worker]] = Worker.start
    ) -> None:
        self.settings = settings
        self.start_worker = start_worker
        self.idle: list[Worker] = []
        self.waiting: list[WorkerRequest] = []
        self.assigned: set[WorkerRequest] = set()
        self.supervisors: list[asyncio.Task[None]] = []
        telemetry.WAITING_CALLS.set_function(lambda: len(self.waiting))
        telemetry.BUSY_WORKERS.set_function(lambda: len(self.assigned))

    async def start(self) -> None:
        """Return once all workers are warm. The first compiles the kernels for the others."""

        async def add_worker() -> None:
            worker = await self.start_worker(self.settings.limits)
            self.supervisors.append(asyncio.create_task(self.supervise_worker(worker)))

        await add_worker()
        await asyncio.gather(*(add_worker() for _ in range(self.settings.workers)))

    async def close(self) -> None:
        for supervisor in self.supervisors:
            supervisor.cancel()
        await asyncio.gather(*self.supervisors, return_exceptions=True)

    async def supervise_worker(self, worker: Worker) -> None:
        """Add a worker to the pool, and replace it whenever it exits."""
        while True:
            self.idle.append(worker)
            self.assign_workers()
            try:
                status = await worker.wait_for_exit()
            finally:
                await worker.close()
            telemetry.LOST_WORKERS.inc()
            telemetry.log_event("worker exited", logging.WARNING, pid=worker.pid, status=status)
            while not worker.is_alive:
                try:
                    worker = await self.start_worker(self.settings.limits)
                except (HopsolveError, OSError) as error:
                    telemetry.log_event("worker not replaced", logging.ERROR, error=str(error))
                    await asyncio.sleep(RESPAWN_SECONDS)

    def assign_workers(self) -> None:
        self.idle = [worker for worker in self.idle if worker.is_alive]
        while self.idle:
            regular_count = sum(not request.is_speculative for request in self.assigned)
            is_spare = regular_count >= self.settings.workers
            eligible = (other for other in self.waiting if not is_spare or other.queue == "short")
            if (request := next(eligible, None)) is None:
                return
            self.waiting.remove(request)
            self.assigned.add(request)
            request.is_speculative = is_spare
            request.worker.set_result(self.idle.pop())

    def check_capacity(self, request: WorkerRequest) -> None:
        """Each queue has its own bounds, so that many long calls cannot exclude a short one."""
        queue = [other for other in self.waiting if other.queue == request.queue]
        queued_bytes = sum(other.payload_bytes for other in queue)
        is_too_large = queued_bytes > self.settings.max_message_mib * MIB
        if request in queue and (is_too_large or len(queue) > self.settings.max_queue):
            longest_wait = request.arrival_time - queue[0].arrival_time
            delay = min(max(longest_wait / 2, MIN_RETRY_SECONDS), MAX_RETRY_SECONDS)
            raise StatusError(StatusCode.RESOURCE_EXHAUSTED, "the server's queue is full", delay)

    @asynccontextmanager
    async def acquire_worker(
        self, request: WorkerRequest, stop: StopSignal
    ) -> AsyncIterator[Worker | None]:
        """Yield a worker, or None if `stop` completes first."""
        self.waiting.append(request)
        self.waiting.sort(key=lambda other: other.arrival_time)
        try:
            self.assign_workers()
            if request.queue != "admitted":
                self.check_capacity(request)
            if not request.worker.done():
                futures: list[asyncio.Future[Any]] = [request.worker, stop]
                await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)
            yield None if stop.done() else request.worker.result()
        finally:
            if request.worker.done():
                self.assigned.remove(request)
                self.idle.append(request.worker.result())
                self.assign_workers()
            else:
                self.waiting.remove(request)

    async def run_call(
        self, frame: Frame, on_progress: ProgressCallback, stop: StopSignal, *, is_short: bool
    ) -> Frame:
        """Return a worker's final frame. Stop the call through `stop`, never by cancelling it."""
        request = WorkerRequest("short" if is_short else "long", len(frame.payload))
        while True:
            async with self.acquire_worker(request, stop) as worker:
                if worker is None:
                    raise StatusError(StatusCode.UNAVAILABLE, SHUTDOWN_MESSAGE)
                if not request.is_speculative:
                    return await worker.run_request([frame], on_progress, stop)
                if response := await run_with_timeout(worker, frame, on_progress, stop):
                    return response
            request = WorkerRequest("admitted", arrival_time=request.arrival_time)


async def run_with_timeout(
    worker: Worker, frame: Frame, on_progress: ProgressCallback, stop: StopSignal
) -> Frame | None:
    """Return None on a timeout. Progress is buffered, as the solve would then start again."""
    buffered: list[bytes] = []
    stop_or_timeout = StopSignal()
    stop.add_done_callback(lambda _: request_stop(stop_or_timeout))
    timer = asyncio.get_running_loop().call_later(MAX_SHORT_SECONDS, request_stop, stop_or_timeout)
    response = await worker.run_request([frame], buffered.append, stop_or_timeout)
    timer.cancel()
    if stop_or_timeout.done() and not stop.done() and response.kind != FrameKind.INVALID:
        return None
    for payload in buffered:
        on_progress(payload)
    return response
